//! Fitting candidates, and writing those that are left. An item is a candidate.

use super::candidates::NO_POINT;
use super::duplicates::length;
use super::points::PointColumns;
use crate::physics::doublet::MAX_HITS;
use crate::physics::fit::{self, Measurement, POINTS};
use crate::physics::track::{QualityCuts, Track, TrackColumns};
use cessy_lane::starts::range;
use cessy_lane::{
    Arithmetic, Atomics, In, Lane, Lanes, Out, Pass, Reading, Record, Row, Scalar, Writing, select,
    unroll,
};
use cessy_pixel::physics::hit::HitColumns;
use core::borrow::Borrow;

/// Fits the candidates that are still in, and takes out those that fail the cuts. It writes the columns
/// of the helix.
#[repr(C)]
#[expect(missing_docs)]
pub struct FitCandidates<'a> {
    pub hits: HitColumns<Reading<'a>>,
    /// By point.
    pub rows: In<'a, u32>,
    /// By module, the directions of its x and y.
    pub axes: In<'a, Record<16>>,
    pub candidates: In<'a, u32>,
    pub is_in: Out<'a, u32>,
    pub fits: TrackColumns<Writing<'a>>,
    pub cuts: QualityCuts,
    pub gev_per_cm: f32,
}

impl FitCandidates<'_> {
    #[inline(always)]
    fn measurement<L: Lanes>(&self, lanes: L, point: L::Int) -> Measurement<L> {
        let (hits, row) = (&self.hits, lanes.gather(&self.rows, point));
        let axes = lanes.record(&self.axes, lanes.gather(&hits.module, row));
        let &[xx, xy, xz, yx, yy, yz, ..] = axes.borrow();
        Measurement {
            position: [
                lanes.gather_float(&hits.x, row),
                lanes.gather_float(&hits.y, row),
                lanes.gather_float(&hits.z, row),
            ],
            axes: [[xx, xy, xz], [yx, yy, yz]],
            variances: [
                lanes.gather_float(&hits.x_local_var, row),
                lanes.gather_float(&hits.y_local_var, row),
            ],
        }
    }

    /// Fits a candidate in each lane, by its first four hits. One may be in several lanes.
    #[inline(always)]
    pub fn fit<L: Lanes>(&self, lanes: L, index: L::Int) {
        let first = index * MAX_HITS as i32;
        let has_fourth = !lanes.gather(&self.candidates, first + 3).is_eq(NO_POINT as i32);
        let last = lanes.gather(&self.candidates, first + 2 + lanes.when(has_fourth, 1));
        let mut hits = [self.measurement(lanes, last); POINTS];
        unroll!(I < 4 => if I < 3 {
            hits[I] = self.measurement(lanes, lanes.gather(&self.candidates, first + I as i32));
        });
        let (helix, fits) = (fit::fit(lanes, &hits, has_fourth, self.gev_per_cm), &self.fits);
        let pt = lanes.float(1.0) / helix.q_over_pt.abs().at_least(1e-6);
        let is_good = self.cuts.accept(lanes, !has_fourth, [pt, helix.tip, helix.zip, helix.chi2])
            & helix.variances[4].is_gt(0.0);
        lanes.scatter(&self.is_in, index, lanes.when(is_good, 1));
        lanes.scatter(
            &fits.charge,
            index,
            select(helix.q_over_pt.is_lt(0.0), lanes.int(-1), lanes.int(1)),
        );
        macro_rules! write {
            ($($column:ident = $values:expr),+) => { $(lanes.scatter_float(&fits.$column, index, $values);)+ };
        }
        let (variances, covariances) = (helix.variances, helix.covariances);
        write!(
            pt = pt,
            eta = helix.eta,
            phi = helix.phi,
            tip = helix.tip,
            zip = helix.zip,
            chi2 = helix.chi2
        );
        write!(phi_var = variances[0], tip_var = variances[1], q_over_pt_var = variances[2]);
        write!(cot_theta_var = variances[3], zip_var = variances[4]);
        write!(phi_tip_cov = covariances[0], phi_q_over_pt_cov = covariances[1]);
        write!(tip_q_over_pt_cov = covariances[2], cot_theta_zip_cov = covariances[3]);
    }
}

impl Pass for FitCandidates<'_> {
    const NAME: &'static str = "tracking_fit_candidates";

    #[inline(always)]
    fn item(&self, _: &impl Atomics, index: usize) {
        if self.is_in[index].get() != 0 {
            self.fit(Scalar, index as i32);
        }
    }
}

/// Copies the fits of the candidates that are left, with their hits and without a vertex.
#[repr(C)]
#[expect(missing_docs)]
pub struct WriteTracks<'a> {
    pub points: PointColumns<Reading<'a>>,
    pub hit_starts: In<'a, u32>,
    pub candidates: In<'a, u32>,
    pub fits: TrackColumns<Reading<'a>>,
    pub starts: In<'a, u32>,
    pub tracks: TrackColumns<Writing<'a>>,
}

impl Pass for WriteTracks<'_> {
    const NAME: &'static str = "tracking_write_tracks";

    #[inline(always)]
    fn item(&self, _: &impl Atomics, index: usize) {
        let Some(row) = range(&self.starts, index).next() else { return };
        let points = &self.candidates[index * MAX_HITS..][..MAX_HITS];
        let first_hit = self.hit_starts[usize::from(self.points.event[points[0] as usize])];
        let hit =
            |i: usize| self.points.row.get(points[i] as usize).map_or(0, |row| row - first_hit);
        let (hit_0, hit_1, hit_2, hit_3, hit_4, hit_5) =
            (hit(0), hit(1), hit(2), hit(3), hit(4), hit(5));
        let (n_hits, fit) = (length(&self.candidates, index) as u8, Track::read(&self.fits, index));
        Track { vertex: -1, n_hits, hit_0, hit_1, hit_2, hit_3, hit_4, hit_5, ..fit }
            .write(&self.tracks, row);
    }
}
