//! CMS's answers, from the folder that `CESSY_TEST_DATA` names.
//!
//! The cases are reported as ignored without it, and so are those for a GPU that is not there.

mod daq;
mod ecal;
mod tracking;

use cessy::io::Comparison;
use cessy::{Backend, Destination, GpuDevice, Job, Request, SimdLevel};
use libtest_mimic::{Arguments, Failed, Trial};
use std::path::{Path, PathBuf};

/// Each system and case, with its expected tables and whether their order is fixed. The ECAL's
/// tolerances depend on the row, so its tables are checked apart.
const CASES: [(&str, &str, Expected); 19] = [
    ("pixel", "opendata", &[("pixel_digis", true), ("pixel_rechits", true)]),
    ("pixel", "errors", &[("pixel_errors", false), ("pixel_rechits", true)]),
    ("pixel", "dense", &[("pixel_rechits", false)]),
    ("strip", "typical", STRIP_CLUSTERS),
    ("strip", "ttbar", STRIP_CLUSTERS),
    ("strip", "collision", STRIP_CLUSTERS),
    ("strip", "modes", STRIP_CLUSTERS),
    ("strip", "edges", STRIP_CLUSTERS),
    ("strip", "edges_cuts", STRIP_CLUSTERS),
    ("strip", "edges_holes", STRIP_CLUSTERS),
    ("ecal", "typical", &[]),
    ("ecal", "edges", &[]),
    ("ecal", "calibration", &[]),
    ("ecal", "phase2", &[]),
    ("hgcal", "typical", HGCAL_HITS),
    ("hgcal", "calibration", &[("hgcal_rechits", true)]),
    ("hgcal", "edges", HGCAL_HITS),
    ("hgcal", "v19_aged", HGCAL_HITS),
    ("hgcal", "simulated", HGCAL_HITS),
];
type Expected = &'static [(&'static str, bool)];
const STRIP_CLUSTERS: Expected = &[("strip_clusters", true)];
const HGCAL_HITS: Expected = &[("hgcal_uncalibrated_hits", true), ("hgcal_rechits", true)];
const TOLERANCES: &str = "x_local=2e-5 y_local=2e-5 x=2e-5 y=2e-5 z=2e-5 r=2e-5 iphi=1 \
                          x_local_var=1e-4% y_local_var=1e-4% amplitude=1e-4% jitter=1e-4% \
                          energy=1e-4% time=1e-4% time_error=1e-4%";

fn main() -> std::process::ExitCode {
    let data = std::env::var_os("CESSY_TEST_DATA").map(PathBuf::from);
    let backends = [
        ("cpu", Some(Backend::Cpu(SimdLevel::best()))),
        ("emulator", Some(Backend::Gpu(GpuDevice::emulator()))),
        ("cuda", GpuDevice::cuda(0).ok().map(Backend::Gpu)),
    ];
    let mut trials = Vec::new();
    for (system, case, tables) in CASES {
        for (name, backend) in backends.clone() {
            let needs = data.clone().zip(backend);
            let ignored = needs.is_none();
            let test = move || {
                let (data, backend) = needs.ok_or("needs CESSY_TEST_DATA and the backend")?;
                check(system, &data.join(system), case, tables, backend)
            };
            trials.push(
                Trial::test(format!("{system}::{case}::{name}"), test).with_ignored_flag(ignored),
            );
        }
    }
    let ignored = data.is_none();
    let folder = data.clone();
    let frd = move || daq::check(&folder.ok_or("needs CESSY_TEST_DATA")?.join("daq"));
    trials.push(Trial::test("daq::frd", frd).with_ignored_flag(ignored));
    let packing = move || ecal::check_packing(&data.ok_or("needs CESSY_TEST_DATA")?.join("ecal"));
    trials.push(Trial::test("ecal::typical::packing", packing).with_ignored_flag(ignored));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn check(
    name: &str,
    system: &Path,
    case: &str,
    tables: Expected,
    backend: Backend,
) -> Result<(), Failed> {
    let run = |backend| -> Result<_, Failed> {
        let mut job = Job::new([system.join(case)]);
        let conditions = match case {
            "v19_aged" => "conditions_v19_aged",
            "simulated" => "conditions_v10",
            _ => "conditions",
        };
        (job.conditions, job.backend) = (vec![system.join(conditions)], backend);
        let graph = cessy::graph(&job.parameters)?;
        let all_tables = graph.tables().iter().map(|table| table.name);
        let is_expected =
            |table: &str| system.join(case).join(format!("expected/{table}.parquet")).exists();
        let is_raw = system.join(case).join("raw.bin").exists();
        let wanted =
            all_tables.filter(|table| table.starts_with(name) && is_raw || is_expected(table));
        job.request = Request::default().tables(wanted);
        if let Ok(text) = std::fs::read_to_string(system.join(case).join("parameters.json")) {
            for (key, value) in serde_json::from_str::<serde_json::Map<_, _>>(&text)? {
                job.parameters.set(&format!("{name}.{key}={value}"))?;
            }
        }
        let folder = tempfile::tempdir()?;
        job.prepare()?.write(&Destination::new(folder.path()), |_| {})?;
        Ok(folder)
    };
    let (ours, scalar) = (run(backend)?, run(Backend::Cpu(SimdLevel::available()[0]))?);
    let mut reports = Comparison::default().folders(ours.path(), scalar.path())?;
    if case == "opendata" {
        tracking::check(ours.path(), system)?;
    }
    if name == "ecal" {
        ecal::check(ours.path(), &system.join(case))?;
    }
    for &(table, ordered) in tables {
        let tolerances = TOLERANCES.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
        let comparison = Comparison {
            tables: vec![table.into()],
            subset: true,
            any_order: !ordered,
            tolerances,
        };
        reports.extend(comparison.folders(ours.path(), &system.join(case).join("expected"))?);
    }
    reports
        .iter()
        .find(|report| !report.differences.is_empty())
        .map_or(Ok(()), |report| Err(report.into()))
}
