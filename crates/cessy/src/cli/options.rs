//! Options that several subcommands share.

use super::Systems;
use crate::{Backend, BatchSize, GpuDevice, Job, Parameters, Request, Selection, Shard, SimdLevel};
use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

/// Parses one of `choices` by its name.
pub fn one_of<T: Copy + Send + Sync + 'static>(
    choices: impl Into<Vec<T>>,
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    let choices = choices.into();
    PossibleValuesParser::new(choices.iter().map(|&choice| name(choice))).map(move |text| {
        *choices.iter().find(|&&choice| name(choice) == text).expect("clap checked the name")
    })
}

pub fn thread_count() -> impl TypedValueParser<Value = NonZeroUsize> {
    RangedU64ValueParser::<usize>::new().range(1..=1024).try_map(NonZeroUsize::try_from)
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum BackendChoice {
    /// The GPU if there is one and the job gains from it, else the CPU
    Auto,
    /// The CPU
    Cpu,
    /// NVIDIA GPUs
    Cuda,
    /// The GPU's algorithms on the CPU; slow, for debugging
    Emulator,
}

/// Where a job runs. None of this changes the results.
#[derive(clap::Args)]
#[command(next_help_heading = "Processor")]
pub struct ProcessorOptions {
    /// What to run on
    #[arg(long, default_value = "auto")]
    backend: BackendChoice,
    /// The GPUs to spread batches over, by their number among the visible ones [default: 0]
    #[arg(long, value_name = "0,1", value_delimiter = ',')]
    devices: Vec<usize>,
    /// The most memory to take on each GPU, besides the driver's [default: what is free]
    #[arg(long, value_name = "MB")]
    gpu_memory: Option<u32>,
    /// Threads in all [default: one per core]
    #[arg(long, value_name = "N", value_parser = thread_count())]
    threads: Option<NonZeroUsize>,
    /// Events per batch [default: by their size and the backend]
    #[arg(long, value_name = "N")]
    batch: Option<NonZeroUsize>,
    /// The CPU backend's instruction set [default: the best]
    #[arg(long, value_name = "LEVEL", value_parser = one_of(SimdLevel::available(), SimdLevel::name))]
    simd: Option<SimdLevel>,
}

impl ProcessorOptions {
    /// Sets up `job`.
    pub fn apply(&self, job: &mut Job) -> Result<()> {
        let (ordinals, is_auto) = (&self.devices[..], matches!(self.backend, BackendChoice::Auto));
        let names_gpus = !ordinals.is_empty() || self.gpu_memory.is_some();
        let gpus = |open: &dyn Fn(usize) -> cessy_core::Result<GpuDevice>| {
            let limit =
                self.gpu_memory.map_or(usize::MAX, |megabytes| megabytes as usize * 1_000_000);
            let ordinals = if ordinals.is_empty() { &[0] } else { ordinals }.iter();
            let devices =
                ordinals.map(|&ordinal| open(ordinal).map(|gpu| gpu.with_memory_limit(limit)));
            devices.collect::<Result<_, _>>().map(Backend::Gpus)
        };
        job.backend = match self.backend {
            BackendChoice::Cpu if names_gpus => {
                bail!("--devices and --gpu-memory do not go with --backend cpu")
            }
            BackendChoice::Auto | BackendChoice::Cpu if !names_gpus => {
                Backend::Cpu(self.simd.unwrap_or_else(SimdLevel::best))
            }
            BackendChoice::Emulator => gpus(&|_| Ok(GpuDevice::emulator()))?,
            _ => gpus(&GpuDevice::cuda)?,
        };
        job.gpu_if_quicker = is_auto && !names_gpus;
        job.batch = self.batch.map(BatchSize::events);
        job.threads = self.threads.unwrap_or(job.threads);
        Ok(())
    }
}

/// What `run` and `bench` work on.
#[derive(clap::Args)]
pub struct JobOptions {
    /// Raw files (FRD or raw.bin), or folders that hold those or input tables such as ecal_digis.parquet
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Pass over this many events first; they still count in `event`
    #[arg(long, value_name = "N", default_value_t = 0)]
    skip: u32,
    /// Take at most this many events after those
    #[arg(long, value_name = "N")]
    max_events: Option<u32>,
    /// Take only share i of n consecutive ones, with i from 0
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// The `event` of the inputs' first event, if they follow those of another job
    #[arg(long, value_name = "N")]
    first_event: Option<u32>,
    /// A folder of conditions; repeatable, and later files replace earlier ones
    /// [default: the input's folder and its conditions/]
    #[arg(long, value_name = "DIR")]
    conditions: Vec<PathBuf>,
    /// The tables to make, besides `events` [default: the hits, clusters and errors of every
    /// detector with both conditions and input]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    tables: Vec<String>,
    /// Keep only these columns, and `event`, in the tables that have them; each is `column` or
    /// `table.column`
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Vec<String>,
    /// A TOML file of parameters, with a section for each system
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// One parameter, such as pixel.charge_cut=3000; repeatable, and overrides --config
    #[arg(long, value_name = "SYSTEM.KEY=VALUE")]
    set: Vec<String>,
    /// Also check the counts of a pixeltrack-standalone data folder, with that program's tolerances
    #[arg(long, visible_alias = "validation")]
    validate: bool,
    /// Print each stage's share of the time, and the copies'; this slows a GPU
    #[arg(long)]
    timing: bool,
    #[command(flatten)]
    processor: ProcessorOptions,
}

impl JobOptions {
    /// Runs the validation if it was asked for, and gives the exit code.
    pub fn validate(&self, job: &Job, out: &mut impl Write) -> Result<u8> {
        if !self.validate {
            return Ok(super::DONE);
        }
        let validation = job.validate()?;
        // The verdict is in the exit code, even if nobody reads the rest.
        let _ = writeln!(out, "{validation}");
        Ok(if validation.mismatches.is_empty() { super::DONE } else { super::CHECK_FAILED })
    }

    pub fn job(&self, systems: Systems) -> Result<Job> {
        let mut job = Job::new(&self.inputs);
        job.systems = systems.into();
        job.selection = Selection {
            skip: self.skip,
            max_events: self.max_events,
            shard: self.shard,
            first_event: self.first_event,
        };
        job.conditions = self.conditions.clone();
        job.parameters =
            self.config.as_deref().map_or(Ok(Parameters::default()), Parameters::from_file)?;
        self.set.iter().try_for_each(|assignment| job.parameters.set(assignment))?;
        let trimmed =
            |names: &[String]| Vec::from_iter(names.iter().map(|name| name.trim().to_owned()));
        let request =
            Request::default().tables(trimmed(&self.tables)).columns(trimmed(&self.columns));
        job.request = request.timing(self.timing);
        self.processor.apply(&mut job)?;
        Ok(job)
    }
}
