//! The tolerances of tracks and vertices. A cut can go either way, so a few may miss.

use crate::ecal::read;
use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use cessy::Job;
use libtest_mimic::Failed;
use std::collections::HashMap;
use std::path::Path;

/// Absolute and relative.
const TOLERANCES: [(&str, f64, f64); 9] = [
    ("pt", 0.0, 0.005),
    ("chi2", 0.01, 0.02),
    ("tip_var", 0.0, 0.02),
    ("zip_var", 0.0, 0.02),
    ("eta", 1e-4, 0.0),
    ("phi", 1e-4, 0.0),
    ("tip", 2e-4, 0.0),
    ("zip", 2e-4, 0.0),
    ("charge", 0.0, 0.0),
];

/// Each track's row, by its hits and event.
fn rows_by_hits(path: &Path) -> Result<HashMap<(Vec<u32>, u32), usize>, Failed> {
    let mut keys = Vec::new();
    for rows in cessy::io::read_table(path)? {
        let rows = rows?;
        let hits = rows["hits"].as_list::<i32>().iter().flatten();
        let hits = hits.map(|hits| hits.as_primitive::<UInt32Type>().values().to_vec());
        keys.extend(hits.zip(rows["event"].as_primitive::<UInt32Type>().values().to_vec()));
    }
    Ok(keys.into_iter().zip(0..).collect())
}

pub fn check(ours: &Path, system: &Path) -> Result<(), Failed> {
    let both = |file: &str| [ours.join(file), system.join("opendata/expected").join(file)];
    let [found, expected] = both("pixel_tracks.parquet");
    let (found_rows, expected_rows) = (rows_by_hits(&found)?, rows_by_hits(&expected)?);
    let common = found_rows.iter().filter_map(|(key, &row)| Some((row, *expected_rows.get(key)?)));
    let common = Vec::from_iter(common);
    assert!(100 * common.len() >= 99 * found_rows.len().max(expected_rows.len()));
    let (found, expected) = (read(&found)?, read(&expected)?);
    for (name, absolute, relative) in TOLERANCES {
        let pairs = common.iter().map(|&(a, b)| (found[name][a], expected[name][b]));
        let near = pairs.filter(|(a, b)| (a - b).abs() <= absolute + relative * b.abs());
        assert!(100 * near.count() >= 99 * common.len(), "{name}");
    }

    let [found, expected] = both("pixel_vertices.parquet").map(|path| read(&path));
    let [found, expected] = [found?, expected?].map(|mut table| {
        Vec::from_iter(table.remove("z").into_iter().flatten().zip(table["event"].clone()))
    });
    let is_found = |b: &&(f64, f64)| found.iter().any(|a| a.1 == b.1 && (a.0 - b.0).abs() < 0.005);
    assert!(10 * expected.iter().filter(is_found).count() >= 9 * expected.len());

    let mut job = Job::new([system.join("opendata")]);
    job.conditions = vec![system.join("conditions")];
    assert_eq!(job.validate()?.mismatches, []);
    Ok(())
}
