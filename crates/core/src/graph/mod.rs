//! Everything that could run, and the choice of what does.

mod table;

pub(crate) use table::Source;
pub use table::{HasTable, TableDefinition};

use crate::events::SummariseEvents;
use crate::input::JoinInput;
use crate::pipeline::CablingCheck;
use crate::store::{Key, Store};
use crate::{
    Cpu, Error, EventFault, EventSummary, Gpu, GpuStage, Inputs, Outputs, Product, RawEvents,
};
use crate::{InputRow, InputTable, Request, Result, Setup, Stage, Table};
use std::any::{TypeId, type_name};
use std::collections::HashSet;
use std::marker::PhantomData;
use std::sync::Arc;

type Run<W> = Arc<dyn Fn(&W, &mut Store) -> Result<()> + Send + Sync>;
type Load = Arc<dyn Fn(&mut Setup, &mut Store) -> Result<()> + Send + Sync>;

/// Something that makes products.
#[derive(Clone)]
pub(crate) struct Node {
    pub name: &'static str,
    pub inputs: Vec<Key>,
    pub outputs: Vec<Key>,
    pub action: Action,
}

#[derive(Clone)]
pub(crate) enum Action {
    /// The batch itself.
    Input,
    /// Runs before the first event, and when a run changes the conditions.
    Conditions(Load),
    Stage {
        cpu: Run<Cpu>,
        gpu: Option<Run<Gpu>>,
        gains_from_gpu: bool,
    },
}

/// The conditions, stages and tables on offer. It starts with the `events` table.
pub struct Graph {
    nodes: Vec<Node>,
    tables: Vec<TableDefinition>,
    inputs: Vec<InputTable>,
    /// The input tables that the input has.
    pub(crate) given: Vec<&'static str>,
    pub(crate) cabling_checks: Vec<CablingCheck>,
}

impl Default for Graph {
    fn default() -> Self {
        let outputs = vec![Key::of::<RawEvents>()];
        let input = Node { name: "the input", inputs: Vec::new(), outputs, action: Action::Input };
        let (tables, inputs, given, cabling_checks) = Default::default();
        let mut graph = Self { nodes: vec![input], tables, inputs, given, cabling_checks };
        graph.host_stage(SummariseEvents);
        let reason = ("reason", "The fault in words, or nothing.");
        graph.table::<Table<EventSummary>>("events", "One row for every event of the job.").text(
            reason,
            "fault",
            EventFault::REASONS,
        );
        graph
    }
}

impl Graph {
    /// Adds conditions. `load` runs once for each range of runs, and only if they are needed.
    pub fn conditions<C: Product>(
        &mut self,
        load: impl Fn(&mut Setup) -> Result<C> + Send + Sync + 'static,
    ) {
        let load: Load = Arc::new(move |setup, store| load(setup).map(|loaded| store.put(loaded)));
        self.add_conditions::<C>(Vec::new(), load);
    }

    /// Likewise adds conditions that build on the conditions `B`.
    pub fn conditions_from<B: Product, C: Product>(
        &mut self,
        load: impl Fn(&mut Setup, &B) -> Result<C> + Send + Sync + 'static,
    ) {
        let load: Load = Arc::new(move |setup, store| {
            load(setup, store.on_host()).map(|loaded| store.put(loaded))
        });
        self.add_conditions::<C>(vec![Key::of::<B>()], load);
    }

    fn add_conditions<C: Product>(&mut self, inputs: Vec<Key>, load: Load) {
        let (outputs, action) = (vec![Key::of::<C>()], Action::Conditions(load));
        self.nodes.push(Node { name: "a conditions loader", inputs, outputs, action });
    }

    /// Lets the input supply `Table<R>`, and returns whether it does. If so, add no stage that makes it.
    pub fn input<R: InputRow>(&mut self) -> bool {
        self.inputs.push(InputTable::of::<R>());
        let given = self.given.contains(&R::TABLE);
        if given {
            self.host_stage(JoinInput::<R>(PhantomData));
        }
        given
    }

    /// The tables that input may start at.
    pub fn inputs(&self) -> &[InputTable] {
        &self.inputs
    }

    /// Adds a stage that runs on the pipeline's backend.
    pub fn stage<S: GpuStage>(&mut self, stage: S) {
        let stage = Arc::new(stage);
        self.add_stage(
            stage.clone(),
            Some(Arc::new(move |gpu, store| {
                let outputs = stage.run_gpu(gpu, S::Inputs::on_device(store))?;
                S::Outputs::put_on_device(outputs, store);
                Ok(())
            })),
            !S::IS_BOUND_BY_COPIES,
        );
    }

    /// Adds a stage that runs on the CPU whatever the backend.
    pub fn host_stage<S: Stage>(&mut self, stage: S) {
        self.add_stage(Arc::new(stage), None, false);
    }

    fn add_stage<S: Stage>(&mut self, stage: Arc<S>, gpu: Option<Run<Gpu>>, gains_from_gpu: bool) {
        let cpu: Run<Cpu> = Arc::new(move |cpu, store| {
            stage.run_cpu(cpu, S::Inputs::on_host(store))?.put(store);
            Ok(())
        });
        let (inputs, outputs) = (S::Inputs::keys(), S::Outputs::keys());
        let action = Action::Stage { cpu, gpu, gains_from_gpu };
        self.nodes.push(Node { name: type_name::<S>(), inputs, outputs, action });
    }

    /// Offers the table of the product `P` under `name`.
    ///
    /// # Panics
    /// If the name is taken.
    pub fn table<P: HasTable>(
        &mut self,
        name: &'static str,
        doc: &'static str,
    ) -> &mut TableDefinition {
        assert!(self.tables.iter().all(|table| table.name != name), "two tables are named {name}");
        self.tables.push_mut(TableDefinition::of::<P>(name, doc))
    }

    /// The tables on offer.
    pub fn tables(&self) -> &[TableDefinition] {
        &self.tables
    }

    /// Whether `request` needs a stage with kernels that is not [bound by
    /// copies](GpuStage::IS_BOUND_BY_COPIES).
    pub fn gains_from_gpu(&self, request: &Request) -> Result<bool> {
        let nodes = self.schedule(&request.goals(self)?)?;
        Ok(nodes
            .iter()
            .any(|node| matches!(node.action, Action::Stage { gains_from_gpu: true, .. })))
    }

    /// The nodes that `goals` need, each after those that it reads from.
    pub(crate) fn schedule(&self, goals: &[Key]) -> Result<Vec<Node>> {
        let mut order = Vec::new();
        goals.iter().try_for_each(|&goal| self.visit(goal, &mut Vec::new(), &mut order))?;
        Ok(order.into_iter().map(|node| self.nodes[node].clone()).collect())
    }

    fn visit(&self, product: Key, path: &mut Vec<usize>, order: &mut Vec<usize>) -> Result<()> {
        let name = |node: usize| self.nodes[node].name;
        let mut producers = (0..self.nodes.len())
            .filter(|&node| self.nodes[node].outputs.iter().any(|key| key.id == product.id));
        let Some(node) = producers.next() else {
            if let Some(input) = self.inputs.iter().find(|input| input.product.id == product.id) {
                return Err(Error::NoInput { table: input.name });
            }
            let consumer = path.last().map_or("the request", |&node| name(node));
            return Err(Error::NoProducer { product: product.name, consumer });
        };
        if let Some(other) = producers.next() {
            let (first, second) = (name(node), name(other));
            return Err(Error::TwoProducers { product: product.name, first, second });
        }
        if let Some(start) = path.iter().position(|&other| other == node) {
            let stages = path[start..].iter().chain([&node]).map(|&node| name(node)).collect();
            return Err(Error::Cycle { stages });
        }
        if !order.contains(&node) {
            path.push(node);
            self.nodes[node].inputs.iter().try_for_each(|&input| self.visit(input, path, order))?;
            path.pop();
            order.push(node);
        }
        Ok(())
    }
}

/// The products that something reads.
#[derive(Clone)]
pub(crate) struct Wanted(Arc<HashSet<TypeId>>);

impl Wanted {
    pub fn new(goals: &[Key], nodes: &[Node]) -> Self {
        let keys = goals.iter().chain(nodes.iter().flat_map(|node| &node.inputs));
        Self(Arc::new(keys.map(|key| key.id).collect()))
    }

    pub fn contains<P: Product>(&self) -> bool {
        self.contains_key(Key::of::<P>())
    }

    pub fn contains_key(&self, key: Key) -> bool {
        self.0.contains(&key.id)
    }
}
