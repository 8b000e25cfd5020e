//! Setting a reconstruction against the truth.

use cessy_core::{Output, Table};
use cessy_lane::Row;

/// The size that 68% of `residuals` stay within, or 0 if there are none.
pub fn central_68(mut residuals: Vec<f32>) -> f32 {
    residuals.sort_by(f32::total_cmp);
    residuals.get(residuals.len() * 68 / 100).copied().unwrap_or(0.0)
}

/// One line on how well a calorimeter measured its true hits above `threshold` GeV, in the cells that
/// are read. `True` and `Found` have the columns `det_id` and `energy`, and their tables were requested.
pub fn compare_energies<True: Row, Found: Row>(
    simulated: &Output,
    reconstructed: &Output,
    threshold: f32,
    is_read: impl Fn(u32) -> bool,
) -> String {
    let tables = simulated.product::<Table<True>>().zip(reconstructed.product::<Table<Found>>());
    let (truth, hits) = tables.expect("both were requested");
    let ids = [truth.columns.column::<u32>("det_id"), hits.columns.column("det_id")];
    let energies = [truth.columns.column::<f32>("energy"), hits.columns.column("energy")];
    let ([true_ids, ids], [true_energies, energies]) =
        ([&*ids[0], &*ids[1]], [&*energies[0], &*energies[1]]);
    let (mut residuals, mut wanted) = (Vec::new(), 0);
    for event in 0..truth.events() {
        let rows = hits.event_range(event);
        for row in truth
            .event_range(event)
            .filter(|&row| true_energies[row] > threshold && is_read(true_ids[row]))
        {
            let found = ids[rows.clone()].binary_search(&true_ids[row]).ok();
            residuals.extend(
                found.map(|hit| {
                    100.0 * (energies[rows.start + hit] / true_energies[row] - 1.0).abs()
                }),
            );
            wanted += 1;
        }
    }
    let found = 100.0 * residuals.len() as f32 / wanted.max(1) as f32;
    let resolution = central_68(residuals);
    format!(
        "{found:.1}% of true hits above {threshold} GeV found; 68% of them within {resolution:.1}% in energy"
    )
}
