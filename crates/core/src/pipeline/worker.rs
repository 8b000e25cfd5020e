//! Taking one batch through the stages.

use super::Plan;
use super::sets::ConditionsSet;
use crate::graph::{Action, Node};
use crate::store::{Side, Store};
use crate::timing::Stopwatch;
use crate::{Cpu, Error, Gpu, Output, RawEvents, Result, TableData, TableDefinition, TableSchema};
use std::cell::Cell;
use std::sync::Arc;

/// A core, and a stream if there is a GPU.
pub(super) struct Worker {
    cpu: Cpu,
    gpu: Option<Gpu>,
    /// The GPU's place in the backend.
    device: usize,
    /// The limit on batches that its memory pool was filled under.
    max_weight: Cell<usize>,
    pub stopwatch: Arc<Stopwatch>,
}

impl Worker {
    pub fn new(plan: &Plan, number: usize) -> Result<Self> {
        let devices = plan.backend.devices();
        let (device, stopwatch) =
            (number % devices.len().max(1), Arc::new(Stopwatch::new(plan.request.timing)));
        let gpu = devices.get(device).map(|d| Gpu::new(d, plan.wanted.clone(), stopwatch.clone()));
        Ok(Self {
            cpu: Cpu::new(plan.backend.simd(), plan.wanted.clone(), devices.get(device)),
            gpu: gpu.transpose()?,
            device,
            max_weight: usize::MAX.into(),
            stopwatch,
        })
    }

    /// Gives back the memory that it kept for larger batches.
    pub fn adapt_to(&self, max_weight: usize) -> Result<()> {
        let is_new = self.max_weight.replace(max_weight) != max_weight;
        self.gpu.as_ref().filter(|_| is_new).map_or(Ok(()), Gpu::release_memory)
    }

    pub fn process(&self, plan: &Plan, set: &ConditionsSet, batch: RawEvents) -> Result<Output> {
        let Some(gpu) = &self.gpu else { return self.process_with(None, plan, set, batch) };
        gpu.enter()?;
        let result = self.process_with(Some(gpu), plan, set, batch);
        if let Err(Error::OutOfGpuMemory) = result {
            gpu.release_memory()?;
        }
        result
    }

    pub fn process_with(
        &self,
        gpu: Option<&Gpu>,
        plan: &Plan,
        set: &ConditionsSet,
        batch: RawEvents,
    ) -> Result<Output> {
        let events = batch.first_event..batch.first_event + batch.events.len() as u32;
        let raw_bytes = batch.events.iter().map(|event| event.bytes()).sum();
        let damaged = batch.events.iter().filter(|event| event.fault().is_some()).count();
        let mut store = set.stores[self.device].clone();
        store.put(batch);
        plan.nodes.iter().try_for_each(|node| self.run_stage(gpu, plan, node, &mut store))?;

        let products = &plan.request.products;
        products.iter().try_for_each(|&key| store.bring(key, Side::Host, gpu))?;
        let tables =
            plan.tables.iter().zip(&set.schemas).map(|((table, _), schema)| {
                fetch(gpu, plan, (table, schema), events.start, &store)
            });
        let tables = tables.collect::<Result<_>>()?;
        gpu.map_or(Ok(()), Gpu::wait)?;
        store.keep_on_host(products);
        Ok(Output { events, raw_bytes, damaged, tables, products: store })
    }

    fn run_stage(
        &self,
        gpu: Option<&Gpu>,
        plan: &Plan,
        node: &Node,
        store: &mut Store,
    ) -> Result<()> {
        let Action::Stage { cpu: run_cpu, gpu: run_gpu, .. } = &node.action else { return Ok(()) };
        let on_gpu = run_gpu.as_ref().zip(gpu);
        let side = if on_gpu.is_some() { Side::Device } else { Side::Host };
        self.stopwatch.time_rest(node.name, || {
            node.inputs.iter().try_for_each(|&input| store.bring(input, side, gpu))?;
            match on_gpu {
                Some((run_gpu, gpu)) => run_gpu(gpu, store).and_then(|()| gpu.wait_if_timing()),
                None => run_cpu(&self.cpu, store),
            }
        })?;
        let is_missing = |&&key: &&_| plan.wanted.contains_key(key) && !store.has(key, side);
        match node.outputs.iter().find(is_missing) {
            Some(key) => Err(Error::NotProduced { stage: node.name, product: key.name }),
            None => Ok(()),
        }
    }
}

/// Brings the table's requested columns, and only those, to the host.
fn fetch(
    gpu: Option<&Gpu>,
    plan: &Plan,
    (table, schema): (&TableDefinition, &Arc<TableSchema>),
    first_event: u32,
    store: &Store,
) -> Result<TableData> {
    let gpu = gpu.filter(|_| !store.has(table.product, Side::Host));
    let (event_starts, buffers) = (table.parts)(store, gpu)?;
    let stays = gpu.is_some() && plan.request.keep_on_device;
    let needed = Vec::from_iter((0..buffers.len()).filter(|&i| !stays && schema.needs(i)));
    let sources = needed.iter().map(|&i| buffers[i].clone());
    let fetched = match gpu {
        Some(gpu) => gpu.download(sources)?,
        None => sources.collect(),
    };
    let mut stored = vec![None; buffers.len()];
    needed.into_iter().zip(fetched).for_each(|(i, buffer)| stored[i] = Some(buffer));
    Ok(TableData { schema: schema.clone(), first_event, event_starts, stored })
}
