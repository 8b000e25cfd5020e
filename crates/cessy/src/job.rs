//! From files to tables.

use crate::{
    Backend, BatchSize, Compression, Format, Output, Parameters, Request, Result, SimdLevel,
};
use cessy_core::{ConditionsSource, Pipeline, RawEvent, RawEvents, System, batches};
use cessy_io::{OutputFolder, RAW_FILE, RawReader, TableWriter, is_own_table};
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// What to reconstruct, and how.
#[derive(Clone)]
#[non_exhaustive]
pub struct Job {
    /// Raw files, or folders that hold a `raw.bin`. Events are numbered across all of them.
    pub inputs: Vec<PathBuf>,
    /// Folders of conditions; a later one's file replaces an earlier one's. If there is none, each
    /// input's folder and its `conditions/` are searched.
    pub conditions: Vec<PathBuf>,
    /// Values that replace the defaults.
    pub parameters: Parameters,
    /// What to make, besides `events`. If it names no table or product, the default tables of
    /// every detector with both conditions and input.
    pub request: Request,
    /// The processor; by default the CPU.
    pub backend: Backend,
    /// Threads in all; by default one per core.
    pub threads: NonZeroUsize,
    /// By default, what suits the backend.
    pub batch: Option<BatchSize>,
}

/// Where and how tables are written.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Destination {
    /// The folder, which may exist.
    pub folder: PathBuf,
    /// The files' format.
    pub format: Format,
    /// For Parquet.
    pub compression: Compression,
    /// Whether to replace tables that are already there.
    pub overwrite: bool,
}

impl Destination {
    /// Parquet files in `folder`, which must not hold any yet.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        let (format, compression) = Default::default();
        Self { folder: folder.into(), format, compression, overwrite: false }
    }
}

/// How much was reconstructed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Totals {
    /// Events.
    pub events: u64,
    /// The size of their raw data.
    pub raw_bytes: u64,
    /// Rows, by table.
    pub rows: BTreeMap<&'static str, u64>,
}

impl Totals {
    pub(crate) fn new(pipeline: &Pipeline) -> Self {
        Self {
            rows: pipeline.schemas().map(|table| (table.name(), 0)).collect(),
            ..Self::default()
        }
    }

    pub(crate) fn add(&mut self, output: &Output) {
        self.events += output.events().len() as u64;
        self.raw_bytes += output.raw_bytes() as u64;
        for table in output.tables() {
            *self.rows.entry(table.schema().name()).or_default() += table.rows() as u64;
        }
    }
}

const EVENTS_TABLE: &str = "events";

impl Job {
    /// A job with the defaults.
    pub fn new(inputs: impl IntoIterator<Item: Into<PathBuf>>) -> Self {
        Self {
            inputs: inputs.into_iter().map(Into::into).collect(),
            conditions: Vec::new(),
            parameters: Parameters::default(),
            request: Request::default(),
            backend: Backend::Cpu(SimdLevel::best()),
            threads: crate::all_cores(),
            batch: None,
        }
    }

    /// Finds the inputs, checks the request and loads the conditions.
    pub fn prepare(&self) -> Result<PreparedJob> {
        let raw_file =
            |input: &PathBuf| if input.is_dir() { input.join(RAW_FILE) } else { input.clone() };
        let files: Vec<_> = self.inputs.iter().map(raw_file).collect();
        let size = |path: &PathBuf| match path.metadata() {
            Ok(metadata) => Ok(metadata.len()),
            Err(source) => Err(cessy_core::Error::Read { path: path.clone(), source }),
        };
        let input_bytes = files.iter().map(size).sum::<Result<_, _>>()?;
        let conditions = match self.conditions.as_slice() {
            [] => ConditionsSource::Candidates(folders_near(&files)),
            chosen => ConditionsSource::Folders(chosen.into()),
        };
        Ok(PreparedJob { input_bytes, ..self.prepare_with(&conditions, files)? })
    }

    pub(crate) fn prepare_with(
        &self,
        conditions: &ConditionsSource,
        files: Vec<PathBuf>,
    ) -> Result<PreparedJob> {
        let graph = crate::graph(&self.parameters)?;
        let mut request = self.request.clone();
        if request.is_empty() {
            let systems = with_input(conditions.systems_covered(&crate::systems())?, &files)?;
            request =
                request.tables(systems.iter().flat_map(|system| system.default_tables()).copied());
        }
        let request = request.tables([EVENTS_TABLE]);
        Ok(PreparedJob {
            pipeline: Pipeline::new(
                &graph,
                request,
                conditions,
                self.backend.clone(),
                self.threads,
            )?,
            batch: self.batch.unwrap_or(self.backend.batch_size()),
            all_tables: graph.tables().iter().map(|table| table.name).collect(),
            files,
            input_bytes: 0,
        })
    }
}

fn read_events(files: &[PathBuf]) -> impl Iterator<Item = Result<Arc<RawEvent>>> + Send {
    files.iter().flat_map(|path| {
        let (reader, failure) = match RawReader::open(path) {
            Ok(reader) => (Some(reader), None),
            Err(error) => (None, Some(Err(error))),
        };
        reader.into_iter().flatten().chain(failure)
    })
}

/// Those of `systems` that sent data, reading only until all have. All of them if none did, or if
/// an input is a pipe, which cannot be read twice.
fn with_input<'a>(systems: Vec<&'a dyn System>, files: &[PathBuf]) -> Result<Vec<&'a dyn System>> {
    let mut silent = systems.clone();
    if systems.len() > 1 && files.iter().all(|file| file.is_file()) {
        let mut events = read_events(files);
        while !silent.is_empty()
            && let Some(event) = events.next().transpose()?
        {
            silent.retain(|system| system.feds().all(|fed| event.fragment(fed).is_empty()));
        }
    }
    let is_silent = |system: &&dyn System| silent.iter().any(|other| other.name() == system.name());
    Ok(systems
        .iter()
        .copied()
        .filter(|system| silent.len() == systems.len() || !is_silent(system))
        .collect())
}

fn folders_near(files: &[PathBuf]) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for file in files {
        let folder = file.parent().filter(|parent| *parent != "").unwrap_or(Path::new("."));
        if !folders.iter().any(|known| known == folder) {
            folders.extend([folder.into(), folder.join("conditions")]);
        }
    }
    folders
}

/// A job that is ready to run, any number of times.
pub struct PreparedJob {
    pub(crate) pipeline: Pipeline,
    pub(crate) batch: BatchSize,
    /// Requested or not; `events` comes first.
    all_tables: Vec<&'static str>,
    files: Vec<PathBuf>,
    input_bytes: u64,
}

impl PreparedJob {
    /// Its pipeline, which also takes events from memory.
    pub fn pipeline(&self) -> &Pipeline {
        &self.pipeline
    }

    /// The size of its input files.
    pub fn input_bytes(&self) -> u64 {
        self.input_bytes
    }

    /// Streams the events of its inputs.
    pub fn events(&self) -> impl Iterator<Item = Result<Arc<RawEvent>>> + Send {
        read_events(&self.files)
    }

    fn batches(&self) -> impl Iterator<Item = Result<RawEvents>> + Send {
        batches(self.events(), self.batch)
    }

    /// Reconstructs all events, and hands over each batch's output in order.
    pub fn for_each(&self, accept: impl FnMut(Output) -> Result<()> + Send) -> Result<()> {
        self.pipeline.run(self.batches(), accept)
    }

    /// Reconstructs all events into one file per table. After an error, the folder is as it was.
    pub fn write(
        &self,
        to: &Destination,
        mut progress: impl FnMut(&Totals) + Send,
    ) -> Result<Totals> {
        let ours =
            Vec::from_iter(self.pipeline.schemas().map(|table| to.format.file_name(table.name())));
        // Tables left from an earlier result must go too, but not a user's file of such a name.
        let names =
            self.all_tables.iter().flat_map(|table| Format::ALL.map(|f| f.file_name(table)));
        let names = names.filter(|name| ours.contains(name) || is_own_table(&to.folder.join(name)));
        let folder = OutputFolder::create(&to.folder, names.collect(), to.overwrite)?;
        let mut totals = Totals::new(&self.pipeline);
        let writer = TableWriter::create(&self.pipeline, &folder, to.format, to.compression)?;
        writer.run(self.batches(), |output| {
            totals.add(output);
            progress(&totals);
            Ok(())
        })?;
        folder.commit()?;
        Ok(totals)
    }
}
