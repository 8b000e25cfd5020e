//! Options that several subcommands share.

use super::report::note;
use anyhow::Result;
use cessy::{Backend, BatchSize, GpuDevice, Job, Parameters, PreparedJob, Request, SimdLevel};
use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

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
    /// The first visible NVIDIA GPU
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
        job.backend = match self.backend {
            BackendChoice::Auto | BackendChoice::Cpu => {
                Backend::Cpu(self.simd.unwrap_or_else(SimdLevel::best))
            }
            BackendChoice::Cuda => Backend::Gpu(GpuDevice::cuda(0)?),
            BackendChoice::Emulator => Backend::Gpu(GpuDevice::emulator()),
        };
        job.gpu_if_quicker = matches!(self.backend, BackendChoice::Auto);
        job.batch = self.batch.map(BatchSize::events);
        job.threads = self.threads.unwrap_or(job.threads);
        Ok(())
    }
}

/// What `run` and `bench` work on.
#[derive(clap::Args)]
pub struct JobOptions {
    /// Raw files, or folders that hold a raw.bin or input tables such as ecal_digis.parquet
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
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
    #[command(flatten)]
    processor: ProcessorOptions,
}

impl JobOptions {
    /// Runs the validation if it was asked for, and gives the exit code.
    pub fn validate(&self, out: &mut impl Write) -> Result<ExitCode> {
        if !self.validate {
            return Ok(ExitCode::SUCCESS);
        }
        let validation = self.job(false)?.validate()?;
        // The verdict is in the exit code, even if nobody reads the rest.
        let _ = writeln!(out, "{validation}");
        Ok(if validation.mismatches.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    pub fn prepare(&self, keep_on_device: bool) -> Result<PreparedJob> {
        let job = self.job(keep_on_device)?.prepare()?;
        job.notes().iter().for_each(note);
        Ok(job)
    }

    fn job(&self, keep_on_device: bool) -> Result<Job> {
        let mut job = Job::new(&self.inputs);
        job.conditions = self.conditions.clone();
        job.parameters =
            self.config.as_deref().map_or(Ok(Parameters::default()), Parameters::from_file)?;
        self.set.iter().try_for_each(|assignment| job.parameters.set(assignment))?;
        let trimmed =
            |names: &[String]| Vec::from_iter(names.iter().map(|name| name.trim().to_owned()));
        let request =
            Request::default().tables(trimmed(&self.tables)).columns(trimmed(&self.columns));
        job.request = request.keep_on_device(keep_on_device);
        self.processor.apply(&mut job)?;
        Ok(job)
    }
}
