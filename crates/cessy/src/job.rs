//! From files to tables.

use crate::inputs::Inputs;
use crate::stream::EventStream;
use crate::{
    Backend, BatchSize, Compression, Error, Format, GpuDevice, Output, Parameters, PipelineCache,
    Request, Result, Selection, SimdLevel,
};
use cessy_core::{ConditionsSource, Graph, Pipeline, RawEvent, RawEvents, System, batches_from};
use cessy_io::{EVENTS_TABLE, InMemory, OutputFolder, TableWriter, is_own_table};
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// What to reconstruct, and how.
#[derive(Clone)]
#[non_exhaustive]
pub struct Job {
    /// Raw files, or folders that hold a `raw.bin` or `.raw` files, input tables such as
    /// `ecal_digis.parquet`, or both. Events are numbered across all of them.
    pub inputs: Vec<PathBuf>,
    /// Contents that stand in for some of those paths.
    pub in_memory: BTreeMap<PathBuf, InMemory>,
    /// Which of their events to take; by default all.
    pub selection: Selection,
    /// The systems on offer; by default Cessy's own.
    pub systems: Vec<&'static dyn System>,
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
    /// Whether to take the first GPU instead, if there is one and the job is quicker on it.
    pub gpu_if_quicker: bool,
    /// Threads in all; by default one per core.
    pub threads: NonZeroUsize,
    /// By default, what suits the backend.
    pub batch: Option<BatchSize>,
    /// Lets jobs that share it load the same conditions only once.
    pub cache: Option<Arc<PipelineCache>>,
    /// Once this is set, no further event is read, and the job ends with [`Error::Interrupted`].
    pub interrupt: Arc<AtomicBool>,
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
    /// Those of them that have a `fault` in the `events` table, and were not reconstructed.
    pub damaged_events: u64,
    /// The size of their raw data and input tables.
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
        self.damaged_events += output.damaged_events() as u64;
        self.raw_bytes += output.raw_bytes() as u64;
        for table in output.tables() {
            *self.rows.entry(table.schema().name()).or_default() += table.rows() as u64;
        }
    }
}

impl Job {
    /// A job with the defaults.
    pub fn new(inputs: impl IntoIterator<Item: Into<PathBuf>>) -> Self {
        Self {
            inputs: inputs.into_iter().map(Into::into).collect(),
            in_memory: BTreeMap::new(),
            cache: None,
            selection: Selection::default(),
            systems: crate::systems().into(),
            conditions: Vec::new(),
            parameters: Parameters::default(),
            request: Request::default(),
            backend: Backend::Cpu(SimdLevel::best()),
            gpu_if_quicker: false,
            threads: crate::all_cores(),
            batch: None,
            interrupt: Arc::default(),
        }
    }

    /// Finds the inputs, checks the request and loads the conditions.
    pub fn prepare(&self) -> Result<PreparedJob> {
        let inputs = Inputs::open(self)?;
        let conditions = match self.conditions.as_slice() {
            [] => ConditionsSource::Candidates(inputs.folders_for_conditions()),
            chosen => ConditionsSource::Folders(chosen.into()),
        };
        self.prepare_with(&conditions, inputs)
    }

    /// The number of whole events in its inputs, and the fault of each file that breaks off.
    pub fn count_events(&self) -> Result<(u64, Vec<Error>)> {
        EventStream::count(&Inputs::open(self)?.inputs, u64::MAX, &self.interrupt)
    }

    pub(crate) fn prepare_with(
        &self,
        conditions: &ConditionsSource,
        inputs: Inputs,
    ) -> Result<PreparedJob> {
        let graph = Graph::starting_at(&inputs.given, &self.systems, &self.parameters)?;
        let (mut request, mut notes) = (self.request.clone(), Vec::new());
        if request.is_empty() {
            let tables;
            (tables, notes) = inputs.default_tables(conditions)?;
            request = request.tables(tables);
        }
        let request = request.tables([EVENTS_TABLE]);
        let (backend, why_not_gpu) = self.choose_backend(&graph, &request)?;
        let names = self.systems.iter().flat_map(|system| system.conditions_files());
        let conditions_files = conditions.layers()?.fingerprint(names.copied());
        let make = || {
            Ok(Pipeline::new(&graph, request.clone(), conditions, backend.clone(), self.threads)?)
        };
        let pipeline = match self.cache.as_ref().zip(conditions_files.as_ref()) {
            Some((cache, files)) => {
                let systems = Vec::from_iter(self.systems.iter().map(|system| system.name()));
                let settings =
                    (systems, &self.parameters, &request, &inputs.given, &backend, self.threads);
                cache.get(format!("{:?}", (settings, files, std::env::current_dir().ok())), make)?
            }
            None => make()?.into(),
        };
        Ok(PreparedJob {
            conditions_files: conditions_files.unwrap_or_default(),
            first_event: self.selection.first_event,
            batch: self.batch.unwrap_or(backend.batch_size()),
            pipeline,
            why_not_gpu,
            notes,
            range: self.selection.range(|most| {
                EventStream::count(&inputs.inputs, most, &self.interrupt).map(|(events, _)| events)
            })?,
            interrupt: self.interrupt.clone(),
            all_tables: graph.tables().iter().map(|table| table.name).collect(),
            input_bytes: inputs.bytes()?,
            inputs,
        })
    }

    fn choose_backend(
        &self,
        graph: &Graph,
        request: &Request,
    ) -> Result<(Backend, Option<String>)> {
        if !self.gpu_if_quicker {
            return Ok((self.backend.clone(), None));
        }
        let gpu = match graph.gains_from_gpu(request)? {
            true => GpuDevice::cuda(0).map_err(|why| why.to_string()),
            false => Err("a GPU would not be quicker for these tables".into()),
        };
        Ok(gpu
            .map_or_else(|why| (self.backend.clone(), Some(why)), |gpu| (Backend::Gpu(gpu), None)))
    }
}

/// A job that is ready to run, any number of times.
pub struct PreparedJob {
    pub(crate) pipeline: Arc<Pipeline>,
    conditions_files: Vec<String>,
    first_event: u32,
    pub(crate) batch: BatchSize,
    /// Requested or not; `events` comes first.
    all_tables: Vec<&'static str>,
    why_not_gpu: Option<String>,
    notes: Vec<String>,
    inputs: Inputs,
    range: Range<u64>,
    interrupt: Arc<AtomicBool>,
    input_bytes: u64,
}

impl PreparedJob {
    /// Its pipeline, which also takes events from memory.
    pub fn pipeline(&self) -> &Pipeline {
        &self.pipeline
    }

    /// Its processor, and automatic choices that the user should see.
    pub fn notes(&self) -> Vec<String> {
        let (backend, threads) = (self.pipeline.backend(), self.pipeline.threads());
        let why = self.why_not_gpu.as_ref().map(|why| format!("; {why}")).unwrap_or_default();
        let first = [format!("backend: {backend}, threads: {threads}{why}")].into_iter();
        first
            .chain(
                self.inputs
                    .notes(&Vec::from_iter(self.pipeline.schemas().map(|table| table.name()))),
            )
            .chain(self.notes.clone())
            .chain(self.pipeline.provenance().notes)
            .collect()
    }

    /// Its raw files and tables.
    pub fn input_files(&self) -> impl Iterator<Item = &Path> {
        self.inputs.inputs.iter().flat_map(|input| {
            let raw = input.raw_files().iter().map(|file| &*file.path);
            raw.chain(input.tables().map(|(_, path)| path)).chain(input.events_file())
        })
    }

    /// A line for each conditions file that it could read, which changes if the file does.
    pub fn conditions_files(&self) -> &[String] {
        &self.conditions_files
    }

    /// The size of its raw files, and of its input tables in memory.
    pub fn input_bytes(&self) -> u64 {
        self.input_bytes
    }

    /// Streams its events, and [checks](Pipeline::check_cabling) that the conditions fit them. If raw files
    /// break off, it gives all whole events and then [`Error::Incomplete`].
    pub fn events(&self) -> impl Iterator<Item = Result<Arc<RawEvent>>> + Send {
        let events = EventStream::new(&self.inputs.inputs, self.range.clone(), &self.interrupt);
        self.pipeline.check_cabling(events)
    }

    fn batches(&self) -> impl Iterator<Item = Result<RawEvents>> + Send {
        let first = self.range.start + u64::from(self.first_event);
        batches_from(first.try_into().unwrap_or(u32::MAX), self.events(), self.batch)
    }

    /// Reconstructs its [events](Self::events), and hands over each batch's output in order.
    pub fn for_each(&self, accept: impl FnMut(Output) -> Result<()> + Send) -> Result<()> {
        self.pipeline.run(self.batches(), accept)
    }

    /// Reconstructs its events into one file per table. After [`Error::Incomplete`] or
    /// [`Error::Interrupted`], any events that were read are in valid files that say so. After another
    /// error, the folder is as it was.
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
        let names = Vec::from_iter(names);
        let takes_all = self.range == (0..u64::MAX) && self.first_event == 0;
        names
            .iter()
            .try_for_each(|name| self.inputs.check_replaceable(&to.folder.join(name), takes_all))?;
        let folder = OutputFolder::create(&to.folder, names, to.overwrite)?;
        let mut totals = Totals::new(&self.pipeline);
        let writer = TableWriter::create(&self.pipeline, &folder, to.format, to.compression)?;
        let result = writer.write(self.batches(), |output| {
            totals.add(output);
            progress(&totals);
            Ok(())
        });
        let ending = match result {
            Err(end @ (Error::Incomplete { .. } | Error::Interrupted { .. }))
                if totals.events > 0 =>
            {
                Some(end)
            }
            other => other.map(|()| None)?,
        };
        writer.close(ending.as_ref().map(Error::to_string))?;
        match ending {
            None => folder.commit().map(|()| totals),
            Some(Error::Interrupted { .. }) => {
                Err(Error::Interrupted { kept_in: Some(folder.commit_unfinished()?) })
            }
            Some(incomplete) => folder.commit().and(Err(incomplete)),
        }
    }
}
