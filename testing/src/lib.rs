//! What the tests of Cessy's systems share.

use cessy_core::*;
use cessy_sim::Simulated;
use proptest::test_runner::{Config, RngSeed};
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

/// Conditions files, by name.
pub type Files = BTreeMap<String, Vec<u8>>;

/// Those of an ideal detector.
pub fn ideal_files(system: &dyn Simulated) -> Files {
    system.ideal_conditions().into_iter().map(|(name, bytes)| (name.into(), bytes)).collect()
}

/// The best that the CPU has.
pub fn cpu() -> Backend {
    Backend::Cpu(SimdLevel::best())
}

/// The graph for input that has the tables `given`, with `settings` such as `pixel.charge_cut=1`.
pub fn graph(
    systems: &[&dyn System],
    given: &[&'static str],
    settings: impl IntoIterator<Item: AsRef<str>>,
) -> Result<Graph> {
    let mut parameters = Parameters::default();
    settings.into_iter().try_for_each(|setting| parameters.set(setting.as_ref()))?;
    Graph::starting_at(given, systems, &parameters)
}

/// A pipeline on one thread.
pub fn pipeline(
    graph: &Graph,
    request: Request,
    files: Files,
    backend: Backend,
) -> Result<Pipeline> {
    Pipeline::new(graph, request, &ConditionsSource::Memory(files), backend, NonZeroUsize::MIN)
}

/// Event `number` of a file `rows`, with these rows of an input table.
pub fn event_with<R: InputRow>(number: u64, rows: &[R]) -> RawEvent {
    let origin = Origin { path: Path::new("rows").into(), event: number };
    let rows = InputTable::of::<R>().event_rows(&rows_to_arrow(rows.iter().copied()), origin);
    let mut event = RawEvent::default();
    event.insert_rows(rows.unwrap()).unwrap();
    event
}

/// The events as one batch.
pub fn batch(events: &[RawEvent]) -> RawEvents {
    RawEvents::of(events.iter().cloned().map(Arc::new)).unwrap()
}

/// The same pipeline on each backend that this machine has.
pub struct Pipelines(pub Vec<Pipeline>);

impl Pipelines {
    /// Makes them.
    pub fn new(pipeline: impl Fn(Backend) -> Result<Pipeline>) -> Self {
        Self(Backend::available().into_iter().map(|backend| pipeline(backend).unwrap()).collect())
    }

    /// The output, whose tables must have the same bits on every backend.
    pub fn process(&self, events: &[RawEvent]) -> Output {
        let tables =
            |output: &Output| Vec::from_iter(output.tables().iter().map(TableData::to_arrow));
        let first = self.0[0].process(batch(events)).unwrap();
        for pipeline in &self.0[1..] {
            let output = pipeline.process(batch(events)).unwrap();
            assert_eq!(tables(&output), tables(&first), "on {}", pipeline.backend());
        }
        first
    }
}

/// For a property test that is seeded and quick.
pub fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), max_shrink_time: 10_000, ..Config::default() }
}
