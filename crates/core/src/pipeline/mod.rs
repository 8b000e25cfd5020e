//! A checked graph, bound to a processor.

mod cabling;
mod executor;
mod sets;
mod worker;

pub(crate) use cabling::CablingCheck;
pub use cabling::Coverage;

use crate::graph::{Action, Node, Wanted};
use crate::timing::{self, Stopwatch};
use crate::{Backend, ConditionsSource, Error, Graph, Output, Provenance, RawEvents, Request};
use crate::{Result, TableDefinition, TableSchema, Timing};
use executor::{Crew, run_in_order};
use parking_lot::Mutex;
use sets::{ConditionsSet, ConditionsSets};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use worker::Worker;

/// Batches being worked on for a GPU. A thread stages raw data at only a few GB/s, so it takes this
/// many to keep a large card busy. Each costs up to 300 MB of device memory.
const STREAMS: usize = 16;
/// How far workers may run ahead of a slow batch, in batches per worker. More would ride out longer
/// stalls, at the cost of memory.
const LEAD: usize = 2;

type Workers = Vec<Mutex<Worker>>;

/// What a request comes to.
struct Plan {
    nodes: Vec<Node>,
    wanted: Wanted,
    /// With the columns that were named for each.
    tables: Vec<(TableDefinition, Vec<String>)>,
    request: Request,
    backend: Backend,
}

/// The stages that a request needs, with their conditions loaded. It can run many times.
pub struct Pipeline {
    plan: Plan,
    conditions: ConditionsSets,
    cabling_checks: Vec<CablingCheck>,
    threads: NonZeroUsize,
    /// How many a run has.
    workers: usize,
    /// The workers of runs that have ended. Runs that overlap each have their own.
    idle: Mutex<Vec<Workers>>,
    /// Lets the devices take turns if there are fewer threads than those.
    turn: AtomicUsize,
    /// The [weight](RawEvents::weight) above which a batch is split, once a GPU has run out of memory.
    max_weight: AtomicUsize,
    /// Events that did not fit a GPU by themselves.
    events_on_cpu: AtomicUsize,
    stopwatch: Stopwatch,
}

impl Pipeline {
    /// Checks the graph, then loads the conditions that `request` needs and copies them to the
    /// devices. Those of later runs are loaded when their events come. `threads` counts the caller's own.
    pub fn new(
        graph: &Graph,
        request: Request,
        source: &ConditionsSource,
        backend: Backend,
        threads: NonZeroUsize,
    ) -> Result<Self> {
        let tables = request.resolve(graph)?.into_iter();
        let tables = tables
            .map(|(table, only)| (table.clone(), only.into_iter().map(Into::into).collect()))
            .collect();
        let goals = request.goals(graph)?;
        let nodes = graph.schedule(&goals)?;
        let plan = Plan { wanted: Wanted::new(&goals, &nodes), nodes, tables, request, backend };
        let workers = match plan.backend.devices().len() {
            0 => threads.get(),
            devices => threads.get().clamp(devices, devices * STREAMS),
        };
        let is_used = |check: &&CablingCheck| plan.wanted.contains_key(check.conditions);
        Ok(Self {
            conditions: ConditionsSets::open(source, &plan)?,
            cabling_checks: graph.cabling_checks.iter().filter(is_used).cloned().collect(),
            threads,
            workers,
            idle: Mutex::default(),
            turn: 0.into(),
            max_weight: usize::MAX.into(),
            events_on_cpu: 0.into(),
            stopwatch: Stopwatch::new(plan.request.timing),
            plan,
        })
    }

    /// The tables of every [`Output`].
    pub fn schemas(&self) -> impl Iterator<Item = &TableSchema> {
        self.conditions.first_schemas.iter().map(|schema| &**schema)
    }

    /// The parameters, and the conditions that have been loaded so far.
    pub fn provenance(&self) -> Provenance {
        self.conditions.provenance()
    }

    /// The processor.
    pub fn backend(&self) -> &Backend {
        &self.plan.backend
    }

    /// The threads that [`run`](Self::run) uses.
    pub fn threads(&self) -> NonZeroUsize {
        self.threads
    }

    /// The most batches that [`run`](Self::run) has started and not yet handed over.
    pub fn batches_in_flight(&self) -> usize {
        LEAD * self.workers
    }

    /// Where the time has gone since the last call, if the request asked for
    /// [timing](Request::timing).
    pub fn take_timing(&self) -> Option<Timing> {
        let stages = self.plan.nodes.iter().filter(|n| matches!(n.action, Action::Stage { .. }));
        let names = [timing::INPUT, timing::UPLOADS].into_iter();
        let names = names.chain(stages.map(|node| node.name));
        let mut all = Timing::default();
        names.chain([timing::DOWNLOADS]).for_each(|name| all.add(name, Default::default()));
        self.idle
            .lock()
            .iter()
            .flatten()
            .for_each(|worker| all.add_all(worker.lock().stopwatch.take()));
        all.add_all(self.stopwatch.take());
        self.stopwatch.is_on().then_some(all)
    }

    /// What it has done about a GPU that ran out of memory, if one did.
    pub fn memory_note(&self) -> Option<String> {
        let is_shrunk = self.max_weight.load(Relaxed) != usize::MAX;
        match self.events_on_cpu.load(Relaxed) {
            0 => {
                is_shrunk.then(|| "the GPU ran out of memory, so batches were made smaller".into())
            }
            events => Some(format!("the GPU ran out of memory, so {events} events ran on the CPU")),
        }
    }

    /// Processes one batch on the calling thread. Its events must share their conditions.
    pub fn process(&self, batch: RawEvents) -> Result<Output> {
        if self.conditions.leading_events(&batch) < batch.events().len() {
            return Err(Error::MixedConditions);
        }
        let set = self.conditions.of(&batch.events()[0], &self.plan)?;
        self.with_workers(|workers| {
            let worker = workers[0].lock();
            match worker.process(&self.plan, &set, batch.clone()) {
                Err(Error::OutOfGpuMemory) => self.fall_back(&worker, &set, batch),
                result => result,
            }
        })
    }

    fn with_workers<T, E: From<Error>>(
        &self,
        work: impl FnOnce(&Workers) -> Result<T, E>,
    ) -> Result<T, E> {
        let new =
            || (0..self.workers).map(|i| Worker::new(&self.plan, i).map(Mutex::new)).collect();
        let idle = self.idle.lock().pop();
        let workers = idle.map_or_else(new, Ok::<_, Error>)?;
        let result = work(&workers);
        self.idle.lock().push(workers);
        result
    }

    /// Processes `batches` in parallel, and hands their outputs to `accept` in order. A batch is split
    /// where the conditions change, or if a GPU has too little memory. The first error ends the run.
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
        mut accept: impl FnMut(Output) -> Result<(), E> + Send,
        chores: impl Fn() -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        let mut batches = self.conditions.attach(batches, &self.plan);
        let batches = std::iter::from_fn(|| self.stopwatch.time(timing::INPUT, || batches.next()));
        let threads = self.threads.get();
        let process = |workers: &Workers, thread, (batch, set): (RawEvents, Arc<ConditionsSet>)| {
            let number = match threads < self.workers {
                true => self.turn.fetch_add(1, Relaxed) % self.workers,
                false => thread,
            };
            let mut outputs = Vec::new();
            self.process_in_parts(&workers[number].lock(), &set, batch, &mut outputs)?;
            Ok(outputs)
        };
        let accept = |outputs: Vec<Output>| {
            self.stopwatch.time(timing::OUTPUT, || outputs.into_iter().try_for_each(&mut accept))
        };
        let processors = threads.min(self.workers);
        let crew = Crew { threads, processors, lead: self.batches_in_flight() };
        let chores = || self.stopwatch.time(timing::OUTPUT, &chores);
        self.with_workers(|workers| {
            run_in_order(
                crew,
                batches,
                |thread, item| process(workers, thread, item),
                accept,
                chores,
            )
        })
    }

    fn process_in_parts(
        &self,
        worker: &Worker,
        set: &ConditionsSet,
        batch: RawEvents,
        outputs: &mut Vec<Output>,
    ) -> Result<()> {
        let (events, max_weight) = (batch.events().len(), self.max_weight.load(Relaxed));
        worker.adapt_to(max_weight)?;
        if events == 1 || batch.weight() <= max_weight {
            match worker.process(&self.plan, set, batch.clone()) {
                Err(Error::BatchTooLarge) if events > 1 => {}
                Err(Error::OutOfGpuMemory) if events > 1 => {
                    self.max_weight.fetch_min(batch.weight() / 2, Relaxed);
                }
                Err(Error::OutOfGpuMemory) => {
                    return self.fall_back(worker, set, batch).map(|output| outputs.push(output));
                }
                result => return result.map(|output| outputs.push(output)),
            }
        }
        let halves = batch.split_at(events / 2);
        halves.into_iter().try_for_each(|half| self.process_in_parts(worker, set, half, outputs))
    }

    /// The CPU gives the same bits.
    fn fall_back(&self, worker: &Worker, set: &ConditionsSet, batch: RawEvents) -> Result<Output> {
        self.events_on_cpu.fetch_add(batch.events().len(), Relaxed);
        worker.process_with(None, &self.plan, set, batch)
    }
}
