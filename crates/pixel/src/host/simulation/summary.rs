//! Reconstructed hits against the truth.

use super::TrueHit;
use crate::Hits;
use cessy_core::Table;
use std::fmt;

/// A true hit counts as found if a hit lies this close, in cm.
const MATCH_DISTANCE: f32 = 0.05;

/// How well the hits of a batch match the simulation's.
#[derive(Clone, Copy, Debug)]
pub struct Accuracy {
    /// The share of true hits with a reconstructed one within 0.5 mm on the same module.
    pub efficiency: f32,
    /// The distance in local x and y, in cm, within which 68% of those lie.
    pub resolution: [f32; 2],
}

impl Accuracy {
    /// Matches each true hit to the nearest reconstructed one.
    pub fn new(truth: &Table<TrueHit>, hits: &Hits) -> Self {
        let columns = hits.table.columns.read();
        let distance = |[dx, dy]: [f32; 2]| dx.hypot(dy);
        let mut residuals = Vec::new();
        for event in 0..truth.events() {
            let (index, first) = (hits.index(event), hits.table.event_range(event).start);
            residuals.extend(truth.rows(event).filter_map(|true_hit| {
                let rows = index.module(true_hit.module.into()).map(|hit| first + hit as usize);
                rows.map(|i| {
                    [columns.x_local[i] - true_hit.x_local, columns.y_local[i] - true_hit.y_local]
                })
                .filter(|&residual| distance(residual) < MATCH_DISTANCE)
                .min_by(|&a, &b| distance(a).total_cmp(&distance(b)))
            }));
        }
        let resolution = [0, 1]
            .map(|axis| cessy_sim::central_68(residuals.iter().map(|r| r[axis].abs()).collect()));
        Self { efficiency: residuals.len() as f32 / truth.columns.len().max(1) as f32, resolution }
    }
}

impl fmt::Display for Accuracy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (found, [x, y]) = (100.0 * self.efficiency, self.resolution.map(|cm| 1e4 * cm));
        write!(
            f,
            "{found:.1}% of true hits found; 68% of them within {x:.0} um in x and {y:.0} um in y"
        )
    }
}
