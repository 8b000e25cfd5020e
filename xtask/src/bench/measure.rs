//! Timing one case through one interface.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;
use wait4::Wait4;

/// How long `bench` is timed for, in seconds.
const TIMED: f64 = 0.3;
/// The median time of calls after the first, which loads the conditions, unless that takes long.
const PYTHON: &str = "import cessy, statistics, sys, timeit
options = dict(zip(sys.argv[2::2], sys.argv[3::2]))
time = lambda: timeit.timeit(lambda: cessy.reconstruct(sys.argv[1], **options), number=1)
first = time()
print(first if first > 5 else statistics.median(time() for _ in range(3 if first > 0.5 else 9)))";

pub struct Programs {
    pub cessy: PathBuf,
    pub python: PathBuf,
    /// Where `run` may write.
    pub output: PathBuf,
}

#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub input: &'a Path,
    pub tables: &'a str,
    pub options: &'a [(&'a str, &'a str)],
}

/// What a first look at a case shows.
pub struct Probe {
    events: f64,
    /// Of its first table.
    pub rows_per_event: f64,
    rate: f64,
    /// A single event is timed alone, on one thread, so that its time is a latency.
    is_single: bool,
}

#[derive(Clone, Copy)]
pub enum Interface {
    Bench,
    Run(&'static str),
    Python,
}

impl Interface {
    pub const ALL: [Self; 4] =
        [Self::Bench, Self::Run("parquet"), Self::Run("arrow"), Self::Python];
}

pub fn median(mut measure: impl FnMut() -> Result<f64>) -> Result<f64> {
    let mut values = [measure()?, measure()?, measure()?];
    values.sort_by(f64::total_cmp);
    Ok(values[1])
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// The number before `unit`.
fn number_before(text: &str, unit: &str) -> Result<f64> {
    let before = text.split_once(unit).and_then(|(before, _)| before.split_whitespace().last());
    Ok(before.with_context(|| format!("no {unit} in: {text}"))?.replace(',', "").parse()?)
}

/// Per event.
pub fn peer_seconds(peer: &Path, input: &Path) -> Result<f64> {
    let mut command = Command::new(peer);
    command.arg("--data").arg(input).args(["--warmupEvents", "5", "--maxEvents", "50"]);
    Ok(1.0 / number_before(&output(&mut command)?, "events/s")?)
}

impl Programs {
    fn cessy(&self, subcommand: &str, case: Case) -> Command {
        let mut command = Command::new(&self.cessy);
        command.arg(subcommand).arg(case.input).args(["--tables", case.tables]);
        command.args(case.options.iter().map(|(name, value)| format!("--{name}={value}")));
        command
    }

    fn bench_events(&self, case: Case, events: f64, is_single: bool) -> Result<Value> {
        let mut command = self.cessy("bench", case);
        command.args(["--json", "--events", &events.ceil().to_string()]);
        if is_single {
            command.arg("--batch=1");
            command.args(
                case.options.iter().all(|&(name, _)| name != "threads").then_some("--threads=1"),
            );
        }
        Ok(serde_json::from_str(&output(&mut command)?)?)
    }

    pub fn probe(&self, case: Case) -> Result<Probe> {
        let listing =
            output(Command::new(&self.cessy).arg("inspect").arg(case.input.join("raw.bin")))?;
        let events = number_before(&listing, " events")?;
        let result = self.bench_events(case, events, events == 1.0)?;
        let rows = &result["rows"][case.tables.split(',').next().unwrap_or_default()];
        Ok(Probe {
            events,
            rows_per_event: rows.as_f64().context("no rows")? / events,
            rate: result["events_per_s"].as_f64().context("no rate")?,
            is_single: events == 1.0,
        })
    }

    /// Events per second.
    pub fn bench(&self, case: Case, probe: &Probe) -> Result<f64> {
        if probe.events / probe.rate > 10.0 * TIMED {
            return Ok(probe.rate);
        }
        let events = (TIMED * probe.rate / probe.events).ceil() * probe.events;
        self.bench_events(case, events, probe.is_single)?["events_per_s"]
            .as_f64()
            .context("no rate")
    }

    /// Seconds and megabytes.
    fn run(&self, case: Case, format: &str) -> Result<(f64, u64)> {
        let mut command = self.cessy("run", case);
        command.args(["--format", format, "--output"]).arg(&self.output);
        let start = Instant::now();
        let ended = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?.wait4()?;
        let seconds = start.elapsed().as_secs_f64();
        ensure!(ended.status.success(), "{command:?} failed");
        std::fs::remove_dir_all(&self.output)?;
        Ok((seconds, ended.rusage.maxrss / 1_000_000))
    }

    fn python(&self, case: Case) -> Result<f64> {
        let mut command = Command::new(&self.python);
        command.args(["-c", PYTHON]).arg(case.input).args(["tables", case.tables]);
        command.args(case.options.iter().flat_map(|&(name, value)| [name, value]));
        Ok(output(&mut command)?.trim().parse()?)
    }

    /// The rate, or for a single event its time.
    pub fn cell(&self, interface: Interface, case: Case, probe: &Probe) -> Result<String> {
        let show = |seconds: f64| match probe.events / seconds {
            _ if probe.is_single => format!("{:.2} ms", 1e3 * seconds),
            rate => format!("{rate:.*}", usize::from(rate < 100.0)),
        };
        Ok(match interface {
            Interface::Bench => show(probe.events / self.bench(case, probe)?),
            Interface::Run(format) => {
                let (seconds, megabytes) = self.run(case, format)?;
                format!("{}, {megabytes} MB", show(seconds))
            }
            Interface::Python => show(self.python(case)?),
        })
    }
}
