//! The ECAL's tolerances. Thresholds inside the fit make rare jumps unavoidable, so a few rows may miss.

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_schema::DataType;
use cessy::ecal::physics::{digi::Digi, fault::DataError};
use cessy::ecal::{files, simulation::Packer};
use cessy::framework::{ConditionsFile, ConditionsSource, Pipeline, RawEvents, Table};
use cessy::{Backend, Parameters, Request};
use cessy_lane::Row;
use libtest_mimic::Failed;
use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

pub type Columns = BTreeMap<String, Vec<f64>>;

pub fn read(path: &Path) -> Result<Columns, Failed> {
    let mut columns = Columns::new();
    for rows in cessy::io::read_table(path)? {
        let rows = rows?;
        for (field, values) in rows.schema().fields().iter().zip(rows.columns()) {
            if field.data_type().is_nested() {
                continue;
            }
            let values = arrow_cast::cast(values, &DataType::Float64)?;
            columns
                .entry(field.name().clone())
                .or_default()
                .extend(values.as_primitive::<Float64Type>().values());
        }
    }
    if let Some(extra) = columns.remove("extra") {
        for (name, lowest, mask) in
            [("extra_chi2", 0, 255), ("extra_error", 8, 0xffff), ("extra_time", 24, 255)]
        {
            columns.insert(
                name.into(),
                extra.iter().map(|&word| (word as u32 >> lowest & mask).into()).collect(),
            );
        }
    }
    Ok(columns)
}

pub fn check(ours: &Path, case: &Path) -> Result<(), Failed> {
    let [hits_file, rechits_file] = ["ecal_uncalibrated_hits.parquet", "ecal_rechits.parquet"];
    let is_fitted = case.join("ecal_digis.parquet").exists();
    let share = if !is_fitted {
        0.0
    } else if case.ends_with("edges") {
        5e-3
    } else {
        1e-4
    };
    let crystals = read(&case.join("../conditions").join(files::CRYSTALS))?;
    let ids = crystals["det_id"].iter().map(|&id| id as u32);
    let noise: HashMap<_, _> = ids.zip(&crystals["pedestal_rms_g12"]).collect();
    let hits = read(&case.join("expected").join(hits_file)).unwrap_or_default();

    let tolerance = |column: &str, row: usize, expected: f64| {
        let rms = || noise[&(hits["det_id"][row] as u32)];
        let amplitude = || hits["amplitude"][row].abs();
        let of_amplitude = || 0.01 * rms() + 1e-4 * amplitude();
        let pulses = || {
            hits.iter().filter(|(name, _)| name.starts_with("oot_")).map(|(_, values)| values[row])
        };
        match (column, is_fitted) {
            ("energy", false) => 1e-5 * expected,
            ("time", false) => 1e-5 + 1e-6 * expected,
            ("extra_error", false) | ("extra_chi2", true) => 1.0,
            (_, false) => 0.0,
            ("amplitude", _) => of_amplitude(),
            ("amplitude_error", _) => 0.1 * expected,
            ("chi2", _) => 0.01 + 1e-3 * expected,
            ("jitter", _) => 1e-3,
            ("energy", _) if amplitude() == 0.0 => of_amplitude(),
            ("energy", _) => expected * (1e-5 + of_amplitude() / amplitude()),
            ("time", _) => 0.025 + 1e-6 * expected,
            ("extra_error", _) => f64::INFINITY,
            _ if column.starts_with("oot_") => {
                0.1 * rms() + 1e-3 * (amplitude() + pulses().sum::<f64>())
            }
            _ => 0.0,
        }
    };
    for file in [hits_file, rechits_file].into_iter().skip(hits.is_empty().into()) {
        let ours = read(&ours.join(file))?;
        for (column, expected) in read(&case.join("expected").join(file))? {
            let agrees = |(row, (a, b)): &(usize, (&f64, &f64))| {
                a == b
                    || (*a - *b).abs() <= tolerance(&column, *row, b.abs())
                    || a.is_nan() && b.is_nan()
            };
            let misses =
                ours[&column].iter().zip(&expected).enumerate().filter(|row| !agrees(row)).count();
            let allowed = if ["event", "det_id"].contains(&&*column) {
                0.0
            } else {
                share * expected.len() as f64
            };
            if ours[&column].len() != expected.len() || misses as f64 > allowed {
                return Err(format!(
                    "{file}: {column} differs in {misses} of {} rows",
                    expected.len()
                )
                .into());
            }
        }
    }
    Ok(())
}

fn rows<R: Row>(path: &Path) -> Result<Vec<R>, Failed> {
    Ok(ConditionsFile { path: path.into(), bytes: std::fs::read(path)? }.rows()?)
}

/// The digis of `typical` survive packing and unpacking with CMS's electronics map.
pub fn check_packing(system: &Path) -> Result<(), Failed> {
    let (file, conditions) = (system.join("typical/ecal_digis.parquet"), system.join("conditions"));
    let numbered =
        Vec::from_iter(read(&file)?.remove("event").unwrap().into_iter().zip(rows::<Digi>(&file)?));
    let events = numbered
        .chunk_by(|a, b| a.0 == b.0)
        .map(|event| Vec::from_iter(event.iter().map(|row| row.1)));
    let (events, packer) =
        (Vec::from_iter(events), Packer::new(&rows(&conditions.join(files::ELECTRONICS_MAP))?));
    let raw = events
        .iter()
        .zip(1..)
        .map(|(digis, counter)| Arc::new(packer.pack(counter, digis.iter().copied())));
    let (raw, graph) = (RawEvents::of(raw).unwrap(), cessy::graph(&Parameters::default())?);
    let source = ConditionsSource::Folders(vec![conditions]);
    for backend in Backend::available() {
        let request = Request::default().product::<Table<Digi>>().product::<Table<DataError>>();
        let output = Pipeline::new(&graph, request, &source, backend, NonZeroUsize::MIN)?
            .process(raw.clone())?;
        let digis = output.product::<Table<Digi>>().unwrap();
        assert!(
            (0..digis.events())
                .map(|event| Vec::from_iter(digis.rows(event)))
                .eq(events.iter().cloned())
        );
        assert!(output.product::<Table<DataError>>().unwrap().columns.is_empty());
    }
    Ok(())
}
