//! Every system through every interface, on every processor, at three sizes.

mod measure;

use crate::{root, run};
use anyhow::Result;
use measure::{Case, Interface, Programs};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

#[derive(clap::Args)]
pub struct Bench {
    /// pixeltrack-standalone's `serial` without its track and vertex modules. The baselines of the other
    /// detectors are scaled from it
    #[arg(long, value_name = "PROGRAM")]
    peer: Option<PathBuf>,
    /// The whole of `serial`
    #[arg(long, value_name = "PROGRAM")]
    tracking_peer: Option<PathBuf>,
    /// A pixeltrack-standalone data folder, as the usual sample of pixel events [default: simulated]
    #[arg(long, value_name = "DIR")]
    pixel_data: Option<PathBuf>,
    /// Only these jobs
    #[arg(long, value_delimiter = ',', value_parser = JOBS.map(|job| job.name))]
    jobs: Vec<String>,
    /// Only these sizes
    #[arg(long, value_delimiter = ',', value_parser = SIZES, default_values = SIZES)]
    sizes: Vec<String>,
    /// For the simulation [default: a fresh one]
    #[arg(long)]
    seed: Option<u64>,
    /// A `cessy` to measure, in place of building one
    #[arg(long, value_name = "PROGRAM")]
    cessy: Option<PathBuf>,
    /// Likewise a Python that has the package
    #[arg(long, value_name = "PROGRAM")]
    python: Option<PathBuf>,
}

/// How long the peer takes.
#[derive(Clone, Copy)]
enum Baseline {
    Hits,
    Tracks,
    /// For each row of the job's first table, in units of the time of [`Hits`](Self::Hits) for an event
    /// of 60,000 words. docs/performance.md has their origin.
    Scaled(f64),
}

struct Job {
    name: &'static str,
    system: &'static str,
    tables: &'static str,
    /// Of the usual sample.
    events: u32,
    collisions: u32,
    baseline: Baseline,
}

#[rustfmt::skip]
const JOBS: [Job; 5] = [
    Job { name: "hits", system: "pixel", tables: "pixel_rechits", events: 200, collisions: 80, baseline: Baseline::Hits },
    Job { name: "vertices", system: "pixel", tables: "pixel_tracks,pixel_vertices", events: 200, collisions: 80, baseline: Baseline::Tracks },
    Job { name: "strip", system: "strip", tables: "strip_clusters,strip_errors", events: 60, collisions: 54, baseline: Baseline::Scaled(0.96 / 99_000.0) },
    Job { name: "ecal", system: "ecal", tables: "ecal_rechits,ecal_errors", events: 100, collisions: 50, baseline: Baseline::Scaled(6.3 / 6_826.0) },
    Job { name: "hgcal", system: "hgcal", tables: "hgcal_rechits", events: 20, collisions: 200, baseline: Baseline::Scaled(23e-9 / 9.9e-3) },
];

const SIZES: [&str; 3] = ["single", "usual", "tenfold"];

const PROCESSORS: [(&str, &[(&str, &str)]); 4] = [
    ("one core", &[("backend", "cpu"), ("threads", "1")]),
    ("one core, AVX2", &[("backend", "cpu"), ("threads", "1"), ("simd", "avx2")]),
    ("all cores", &[("backend", "cpu")]),
    ("GPU", &[("backend", "cuda")]),
];

impl Bench {
    pub fn execute(self) -> Result<()> {
        let seed =
            self.seed.map_or_else(|| SystemTime::UNIX_EPOCH.elapsed().map(|t| t.as_secs()), Ok)?;
        let scratch = tempfile::tempdir()?;
        let programs = Programs {
            cessy: self.cessy.clone().map_or_else(build, Ok)?,
            python: self.python.clone().map_or_else(|| crate::test::python("release"), Ok)?,
            output: scratch.path().join("output"),
        };
        let simulate = |system: &str, events: u32, collisions: u32| {
            let folder = scratch.path().join(format!("{system}-{events}-{collisions}"));
            let options = format!(
                "--systems {system} --events {events} --collisions {collisions} --seed {seed}"
            );
            let mut command = Command::new(&programs.cessy);
            command.arg("simulate").args(options.split(' ')).arg("--output").arg(&folder);
            if folder.exists() {
                Ok(folder)
            } else {
                run(command.stdout(Stdio::null())).map(|()| folder)
            }
        };
        let usual = |job: &Job| match &self.pixel_data {
            Some(folder) if job.system == "pixel" => Ok(folder.clone()),
            _ => simulate(job.system, job.events, job.collisions),
        };
        println!(
            "Seed {seed}. Rates are in events/s. `run` is the whole process, with its peak memory."
        );
        for job in JOBS
            .iter()
            .filter(|job| self.jobs.is_empty() || self.jobs.iter().any(|j| j == job.name))
        {
            let input = |size: &str| match (size, job.baseline) {
                ("single", _) => simulate(job.system, 1, job.collisions),
                ("usual", _) => usual(job),
                // Tracking takes a core many seconds for each.
                (_, Baseline::Tracks) => simulate(job.system, 1, 10 * job.collisions),
                _ => simulate(job.system, job.events / 10, 10 * job.collisions),
            };
            let sizes = self.sizes.iter().map(|size| Ok((size.as_str(), input(size)?)));
            let sizes = sizes.collect::<Result<Vec<_>>>()?;
            println!("\n## {}\n", job.name);
            print_table(&programs, job, &sizes)?;
            self.print_ratios(&programs, job, &usual(job)?, || usual(&JOBS[0]))?;
        }
        Ok(())
    }

    /// The peer and Cessy take turns, since a shared machine's speed drifts.
    fn print_ratios(
        &self,
        programs: &Programs,
        job: &Job,
        input: &Path,
        pixel_input: impl Fn() -> Result<PathBuf>,
    ) -> Result<()> {
        let peer =
            if let Baseline::Tracks = job.baseline { &self.tracking_peer } else { &self.peer };
        let Some(peer) = peer else { return Ok(()) };
        println!();
        for (processor, options) in &PROCESSORS[..2] {
            let case = Case { input, tables: job.tables, options };
            let Ok(probe) = programs.probe(case) else { continue };
            let ratio = measure::median(|| {
                let scale = if let Baseline::Scaled(by) = job.baseline {
                    by * probe.rows_per_event
                } else {
                    1.0
                };
                Ok(scale
                    * measure::peer_seconds(peer, &pixel_input()?)?
                    * programs.bench(case, &probe)?)
            })?;
            let kind =
                if let Baseline::Scaled(_) = job.baseline { "scaled baseline" } else { "peer" };
            println!("- {processor}: {ratio:.1} times the {kind}");
        }
        Ok(())
    }
}

fn build() -> Result<PathBuf> {
    run(Command::new(env!("CARGO")).current_dir(root()).args([
        "build",
        "--release",
        "--package",
        "cessy",
    ]))?;
    Ok(root().join("target/release/cessy"))
}

fn print_table(programs: &Programs, job: &Job, sizes: &[(&str, PathBuf)]) -> Result<()> {
    println!(
        "| size | rows an event | processor | `bench` | `run`, Parquet | `run`, Arrow | Python |"
    );
    println!("|---|---|---|---|---|---|---|");
    for (size, input) in sizes {
        for (processor, options) in PROCESSORS {
            let case = Case { input, tables: job.tables, options };
            let probe = match programs.probe(case) {
                Ok(probe) => probe,
                // This machine has no such processor.
                Err(_) if options != PROCESSORS[0].1 => continue,
                Err(error) => return Err(error),
            };
            let cells = Interface::ALL.map(|interface| programs.cell(interface, case, &probe));
            let cells = cells.into_iter().collect::<Result<Vec<_>>>()?.join(" | ");
            println!("| {size} | {:.0} | {processor} | {cells} |", probe.rows_per_event);
        }
    }
    Ok(())
}
