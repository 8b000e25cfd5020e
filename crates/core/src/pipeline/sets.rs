//! The conditions for each range of runs.

use super::Plan;
use crate::conditions::Layers;
use crate::graph::Action;
use crate::store::{Side, Store};
use crate::{ConditionsSource, Error, Gpu, GpuDevice, Provenance, RawEvent, RawEvents, Result};
use crate::{Setup, TableSchema};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::Arc;

/// Sets that stay loaded, for input that goes back and forth between runs.
const KEPT: usize = 4;

/// All conditions that a plan needs, from one run until the next change.
pub(super) struct ConditionsSet {
    /// `None` before the first change.
    pub first_run: Option<u32>,
    /// One for each device, or one for the CPU.
    pub stores: Vec<Store>,
    /// By table. Derived columns depend on the conditions.
    pub schemas: Vec<Arc<TableSchema>>,
}

impl ConditionsSet {
    fn load(layers: &Layers, first_run: Option<u32>, plan: &Plan) -> Result<(Self, Provenance)> {
        let mut setup = Setup { layers, first_run, provenance: Provenance::default() };
        let mut store = Store::default();
        for node in &plan.nodes {
            if let Action::Conditions(load) = &node.action {
                load(&mut setup, &mut store)?;
            }
        }
        let schemas = plan.tables.iter().map(|(table, only)| TableSchema::new(table, only, &store));
        let schemas = schemas.map(Arc::new).collect();
        let stores = match plan.backend.devices() {
            [] => vec![store],
            devices => {
                devices.iter().map(|d| upload(store.clone(), plan, d)).collect::<Result<_>>()?
            }
        };
        Ok((Self { first_run, stores, schemas }, setup.provenance))
    }
}

/// Copies the conditions that kernels read to the device, once for all its streams.
fn upload(mut store: Store, plan: &Plan, device: &GpuDevice) -> Result<Store> {
    let gpu = Gpu::new(device, plan.wanted.clone(), Arc::default())?;
    gpu.enter()?;
    let with_kernels =
        plan.nodes.iter().filter(|n| matches!(n.action, Action::Stage { gpu: Some(_), .. }));
    let mut inputs = with_kernels.flat_map(|node| &node.inputs);
    let result = inputs.try_for_each(|&input| match store.has(input, Side::Host) {
        true => store.bring(input, Side::Device, Some(&gpu)),
        false => Ok(()),
    });
    gpu.wait().and(result).map(|()| store)
}

pub(super) struct ConditionsSets {
    layers: Layers,
    /// The runs at which they change, rising.
    changes: Vec<u32>,
    pub first_schemas: Vec<Arc<TableSchema>>,
    loaded: Mutex<Loaded>,
}

struct Loaded {
    /// The newest first.
    sets: VecDeque<Arc<ConditionsSet>>,
    provenance: Provenance,
}

impl ConditionsSets {
    /// Loads the earliest set that is complete.
    pub fn open(source: &ConditionsSource, plan: &Plan) -> Result<Self> {
        let layers = source.layers()?;
        let changes = layers.changes();
        let mut result = ConditionsSet::load(&layers, None, plan);
        for &run in &changes {
            if let Err(Error::MissingConditions { .. }) = result {
                result = ConditionsSet::load(&layers, Some(run), plan);
            }
        }
        let (set, mut provenance) = result?;
        if let Some((first, last)) = changes.first().zip(changes.last()) {
            let when = match changes.len() {
                1 => format!("at run {first}"),
                times => format!("{times} times, from run {first} to run {last}"),
            };
            provenance.notes.push(format!(
                "conditions change {when}; an event without a run takes the files outside the run folders"
            ));
        }
        let first_schemas = set.schemas.clone();
        let loaded = Mutex::new(Loaded { sets: [Arc::new(set)].into(), provenance });
        Ok(Self { layers, changes, first_schemas, loaded })
    }

    pub fn provenance(&self) -> Provenance {
        self.loaded.lock().provenance.clone()
    }

    /// The first run of the set that `event` needs.
    pub fn first_run(&self, event: &RawEvent) -> Option<u32> {
        self.changes.first()?;
        let run = event.stamp().run?;
        self.changes[..self.changes.partition_point(|&first| first <= run)].last().copied()
    }

    /// The set that `event` needs.
    pub fn of(&self, event: &RawEvent, plan: &Plan) -> Result<Arc<ConditionsSet>> {
        let (first_run, mut loaded) = (self.first_run(event), self.loaded.lock());
        if let Some(set) = loaded.sets.iter().find(|set| set.first_run == first_run) {
            return Ok(set.clone());
        }
        loaded.sets.truncate(KEPT - 1);
        let (set, provenance) =
            ConditionsSet::load(&self.layers, first_run, plan).map_err(|source| {
                Error::RunConditions { run: event.stamp().run, source: source.into() }
            })?;
        loaded.provenance.add(first_run, provenance);
        Ok(loaded.sets.push_front_mut(Arc::new(set)).clone())
    }

    /// How many of the first events of `batch` share a set.
    pub fn leading_events(&self, batch: &RawEvents) -> usize {
        let first_run = self.first_run(&batch.events()[0]);
        batch.events().iter().take_while(|event| self.first_run(event) == first_run).count()
    }

    /// Splits `batches` where the conditions change, and gives each part its set.
    pub fn attach<E: From<Error>>(
        &self,
        mut batches: impl Iterator<Item = Result<RawEvents, E>>,
        plan: &Plan,
    ) -> impl Iterator<Item = Result<(RawEvents, Arc<ConditionsSet>), E>> {
        let mut rest = None;
        std::iter::from_fn(move || {
            Some(rest.take().map(Ok).or_else(|| batches.next())?.and_then(|mut batch| {
                let events = self.leading_events(&batch);
                if events < batch.events().len() {
                    let [first, second] = batch.split_at(events);
                    (batch, rest) = (first, Some(second));
                }
                let set = self.of(&batch.events()[0], plan)?;
                Ok((batch, set))
            }))
        })
    }
}
