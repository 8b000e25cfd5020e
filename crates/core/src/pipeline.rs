//! A checked graph, bound to a processor.

use crate::executor::{Crew, run_in_order};
use crate::graph::{Action, Node, Parts, Wanted};
use crate::store::{Key, Side, Store};
use crate::{BatchSize, ConditionsSource, Cpu, Error, Gpu, GpuDevice, Graph, Output, Provenance};
use crate::{RawEvents, Request, Result, Setup, SimdLevel, TableData, TableSchema};
use parking_lot::Mutex;
use std::fmt;
use std::num::NonZeroUsize;
use std::sync::Arc;

/// Batches being worked on for a GPU. A thread stages raw data at only a few GB/s, so it takes this
/// many to keep a large card busy. Each costs up to 300 MB of device memory.
const STREAMS: usize = 16;
/// How far workers may run ahead of a slow batch, in batches per worker. More would ride out longer
/// stalls, at the cost of memory.
const LEAD: usize = 2;

/// The processor that stages run on.
#[derive(Clone)]
pub enum Backend {
    /// The CPU, with this instruction set.
    Cpu(SimdLevel),
    /// A GPU. Stages without kernels still run on the CPU.
    Gpu(GpuDevice),
}

impl Backend {
    /// Every SIMD level from `scalar` up, the GPU if there is one, and the emulator: all that a
    /// stage can be tested on here.
    pub fn available() -> Vec<Self> {
        let gpus = GpuDevice::cuda(0).into_iter().chain([GpuDevice::emulator()]).map(Self::Gpu);
        SimdLevel::available().into_iter().map(Self::Cpu).chain(gpus).collect()
    }

    /// The batch size that suits it.
    pub fn batch_size(&self) -> BatchSize {
        match self {
            Self::Cpu(_) => BatchSize::CPU,
            Self::Gpu(_) => BatchSize::GPU,
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu(simd) => write!(f, "cpu ({})", simd.name()),
            Self::Gpu(device) => match device.card() {
                Some(card) => write!(f, "cuda ({card})"),
                None => write!(f, "emulator"),
            },
        }
    }
}

/// What processes one batch at a time.
struct Worker {
    cpu: Cpu,
    gpu: Option<Gpu>,
}

struct RequestedTable {
    schema: Arc<TableSchema>,
    product: Key,
    parts: Parts,
}

/// The stages that a request needs, with their conditions loaded. It can run many times.
pub struct Pipeline {
    nodes: Vec<Node>,
    wanted: Wanted,
    conditions: Store,
    provenance: Provenance,
    tables: Vec<RequestedTable>,
    request: Request,
    backend: Backend,
    threads: NonZeroUsize,
    workers: Vec<Mutex<Worker>>,
}

impl Pipeline {
    /// Checks the graph, then loads the conditions that `request` needs and copies them to the
    /// device. `threads` counts the caller's own.
    pub fn new(
        graph: &Graph,
        request: Request,
        source: &ConditionsSource,
        backend: Backend,
        threads: NonZeroUsize,
    ) -> Result<Self> {
        let tables = request.resolve(graph)?;
        let goals = request.goals(graph)?;
        let nodes = graph.schedule(&goals)?;
        let wanted = Wanted::new(&goals, &nodes);

        source.check()?;
        let mut setup = Setup { source, provenance: Provenance::default() };
        let mut conditions = Store::default();
        for node in &nodes {
            if let Action::Conditions(load) = &node.action {
                load(&mut setup, &mut conditions)?;
            }
        }

        let (simd, device, workers) = match &backend {
            Backend::Cpu(simd) => (*simd, None, threads.get()),
            Backend::Gpu(device) => (SimdLevel::best(), Some(device), threads.get().min(STREAMS)),
        };
        let new_gpu = || device.map(|device| Gpu::new(device, wanted.clone())).transpose();
        if let Some(gpu) = new_gpu()? {
            upload_conditions(&nodes, &mut conditions, &gpu)?;
        }
        let workers = (0..workers)
            .map(|_| {
                Ok(Mutex::new(Worker {
                    cpu: Cpu::new(simd, wanted.clone(), device),
                    gpu: new_gpu()?,
                }))
            })
            .collect::<Result<_>>()?;

        let tables = tables.into_iter().map(|(table, only)| RequestedTable {
            schema: Arc::new(TableSchema::new(table, &only, &conditions)),
            product: table.product,
            parts: table.parts.clone(),
        });
        let (tables, provenance) = (tables.collect(), setup.provenance);
        Ok(Self {
            nodes,
            wanted,
            conditions,
            provenance,
            tables,
            request,
            backend,
            threads,
            workers,
        })
    }

    /// The tables of every [`Output`].
    pub fn schemas(&self) -> impl Iterator<Item = &TableSchema> {
        self.tables.iter().map(|table| &*table.schema)
    }

    /// The parameters and conditions in use.
    pub fn provenance(&self) -> &Provenance {
        &self.provenance
    }

    /// The processor.
    pub fn backend(&self) -> &Backend {
        &self.backend
    }

    /// The threads that [`run`](Self::run) uses.
    pub fn threads(&self) -> NonZeroUsize {
        self.threads
    }

    /// The most batches that [`run`](Self::run) has started and not yet handed over.
    pub fn batches_in_flight(&self) -> usize {
        LEAD * self.workers.len()
    }

    /// Processes one batch on the calling thread.
    pub fn process(&self, batch: RawEvents) -> Result<Output> {
        self.process_on(0, batch)
    }

    /// Processes `batches` in parallel, and hands their outputs to `accept` in order.
    /// The first error ends the run.
    pub fn run<E: From<Error> + Send>(
        &self,
        batches: impl Iterator<Item = Result<RawEvents, E>> + Send,
        accept: impl FnMut(Output) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        self.run_with_chores(batches, accept, || Ok(()))
    }

    /// Like [`run`](Self::run), and every thread calls `chores` before and after each batch.
    /// That lets work queued by `accept`, such as encoding, share the same cores.
    pub fn run_with_chores<E: From<Error> + Send>(
        &self,
        batches: impl Iterator<Item = Result<RawEvents, E>> + Send,
        accept: impl FnMut(Output) -> Result<(), E> + Send,
        chores: impl Fn() -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        let process = |worker, batch| Ok(self.process_on(worker, batch)?);
        let (threads, processors) = (self.threads.get(), self.workers.len());
        let crew = Crew { threads, processors, lead: self.batches_in_flight() };
        run_in_order(crew, batches, process, accept, chores)
    }

    fn process_on(&self, worker: usize, batch: RawEvents) -> Result<Output> {
        let worker = self.workers[worker].lock();
        let gpu = worker.gpu.as_ref();
        gpu.map_or(Ok(()), Gpu::enter)?;

        let events = batch.first_event..batch.first_event + batch.events.len() as u32;
        let raw_bytes = batch.events.iter().map(|event| event.bytes()).sum();
        let mut store = self.conditions.clone();
        store.put(batch);
        self.nodes.iter().try_for_each(|node| self.run_stage(node, &worker, &mut store))?;

        let products = &self.request.products;
        products.iter().try_for_each(|&key| store.bring(key, Side::Host, gpu))?;
        let tables = self.tables.iter().map(|table| self.fetch(table, events.start, &store, gpu));
        let tables = tables.collect::<Result<_>>()?;
        gpu.map_or(Ok(()), Gpu::wait)?;
        store.keep_on_host(products);
        Ok(Output { events, raw_bytes, tables, products: store })
    }

    fn run_stage(&self, node: &Node, worker: &Worker, store: &mut Store) -> Result<()> {
        let Action::Stage { cpu: run_cpu, gpu: run_gpu, .. } = &node.action else { return Ok(()) };
        let gpu = worker.gpu.as_ref();
        let on_gpu = run_gpu.as_ref().zip(gpu);
        let side = if on_gpu.is_some() { Side::Device } else { Side::Host };
        node.inputs.iter().try_for_each(|&input| store.bring(input, side, gpu))?;
        match on_gpu {
            Some((run_gpu, gpu)) => run_gpu(gpu, store)?,
            None => run_cpu(&worker.cpu, store)?,
        }
        match node
            .outputs
            .iter()
            .find(|&&key| self.wanted.contains_key(key) && !store.has(key, side))
        {
            Some(key) => Err(Error::NotProduced { stage: node.name, product: key.name }),
            None => Ok(()),
        }
    }

    /// Brings the table's requested columns, and only those, to the host.
    fn fetch(
        &self,
        table: &RequestedTable,
        first_event: u32,
        store: &Store,
        gpu: Option<&Gpu>,
    ) -> Result<TableData> {
        let gpu = gpu.filter(|_| !store.has(table.product, Side::Host));
        let (event_starts, buffers) = (table.parts)(store, gpu)?;
        let stays = gpu.is_some() && self.request.keep_on_device;
        let needed: Vec<_> =
            (0..buffers.len()).filter(|&i| !stays && table.schema.needs(i)).collect();
        let sources = needed.iter().map(|&i| buffers[i].clone());
        let fetched = match gpu {
            Some(gpu) => gpu.download(sources)?,
            None => sources.collect(),
        };
        let mut stored = vec![None; buffers.len()];
        needed.into_iter().zip(fetched).for_each(|(i, buffer)| stored[i] = Some(buffer));
        Ok(TableData { schema: table.schema.clone(), first_event, event_starts, stored })
    }
}

/// Copies the conditions that kernels read to the device, once for all streams.
fn upload_conditions(nodes: &[Node], conditions: &mut Store, gpu: &Gpu) -> Result<()> {
    gpu.enter()?;
    let with_kernels =
        nodes.iter().filter(|n| matches!(n.action, Action::Stage { gpu: Some(_), .. }));
    for &input in with_kernels.flat_map(|node| &node.inputs) {
        if conditions.has(input, Side::Host) {
            conditions.bring(input, Side::Device, Some(gpu))?;
        }
    }
    gpu.wait()
}
