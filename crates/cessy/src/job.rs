//! What to reconstruct, and getting it ready.

use crate::inputs::Inputs;
use crate::stream::EventStream;
use crate::{
    Backend, BatchSize, Error, GpuDevice, Parameters, PipelineCache, PreparedJob, Request, Result,
    Selection, SimdLevel,
};
use cessy_core::{ConditionsSource, Graph, Pipeline, System};
use cessy_io::{EVENTS_TABLE, InMemory};
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// A core is done with this many bytes of usual events before the driver has opened a GPU, in 0.4 s.
const SHORT_INPUT: u64 = 4 << 20;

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
    /// Whether it will run only once, so that the time to open a GPU counts against that.
    pub is_one_off: bool,
    /// Threads in all; by default one per core.
    pub threads: NonZeroUsize,
    /// By default, what suits the backend.
    pub batch: Option<BatchSize>,
    /// Lets jobs that share it load the same conditions only once.
    pub cache: Option<Arc<PipelineCache>>,
    /// Once this is set, no further event is read, and the job ends with [`Error::Interrupted`].
    pub interrupt: Arc<AtomicBool>,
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
            is_one_off: false,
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
        let (backend, why_not_gpu) = self.choose_backend(&graph, &request, &inputs)?;
        let names = self.systems.iter().flat_map(|system| system.conditions_files());
        let (names, layers) = (Vec::from_iter(names.copied()), conditions.layers()?);
        layers.check_run_folders(&names, &self.inputs)?;
        let conditions_files = layers.fingerprint(&names);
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
            first_event: self.selection.first_event.unwrap_or(inputs.first_event()),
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
        inputs: &Inputs,
    ) -> Result<(Backend, Option<String>)> {
        if !self.gpu_if_quicker {
            return Ok((self.backend.clone(), None));
        }
        let gpu = match graph.gains_from_gpu(request)? {
            true if self.is_one_off
                && inputs.is_within(SHORT_INPUT * self.threads.get() as u64)? =>
            {
                Err("the CPU is done with so little input before a GPU is open".into())
            }
            true => GpuDevice::cuda(0).map_err(|why| why.to_string()),
            false => Err("a GPU would not be quicker for these tables".into()),
        };
        Ok(gpu
            .map_or_else(|why| (self.backend.clone(), Some(why)), |gpu| (Backend::Gpu(gpu), None)))
    }
}
