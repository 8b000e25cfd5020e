//! The framework, with toy stages.

use cessy_core::*;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

product! {
    struct Sizes<M> {
        values: Array<u32, M>,
    }
}
product! {
    struct Offsets<M> {
        values: Array<u32, M>,
    }
}
product! {
    struct Scale<M> {
        factor: Array<u32, M>,
    }
}
cessy_lane::columns! {
    struct Scaled in ScaledColumns {
        /// Bytes before the event in its batch, times the scale.
        before: u32 = "B",
        /// Unused.
        spare: f32,
    }
}

struct Measure;

impl Stage for Measure {
    type Inputs = (RawEvents,);
    type Outputs = Sizes;
    fn run_cpu(&self, cpu: &Cpu, (raw,): HostInputs<'_, Self>) -> Result<Sizes> {
        Ok(Sizes {
            values: cpu.copy(&Vec::from_iter(raw.events().iter().map(|e| e.bytes() as u32)))?,
        })
    }
}

struct Accumulate;

impl Stage for Accumulate {
    type Inputs = (Sizes,);
    type Outputs = Offsets;
    fn run_cpu(&self, cpu: &Cpu, (sizes,): HostInputs<'_, Self>) -> Result<Offsets> {
        let sums = (0..=sizes.values.len()).map(|i| sizes.values[..i].iter().sum());
        Ok(Offsets { values: cpu.copy(&Vec::from_iter(sums))? })
    }
}

impl GpuStage for Accumulate {
    fn run_gpu(&self, gpu: &Gpu, (sizes,): DeviceInputs<'_, Self>) -> Result<Offsets<Device>> {
        Ok(Offsets { values: gpu.scan(&sizes.values, sizes.values.len())?.starts })
    }
}

struct Tabulate;

impl Stage for Tabulate {
    type Inputs = (Offsets, Scale);
    type Outputs = Table<Scaled>;
    fn run_cpu(&self, cpu: &Cpu, (offsets, scale): HostInputs<'_, Self>) -> Result<Table<Scaled>> {
        cpu.collect(offsets.values.len() - 1, |event, rows| {
            rows.push(Scaled { before: offsets.values[event] * scale.factor[0], spare: 0.0 });
        })
    }
}

/// Claims to turn `I` into `O`, and makes nothing.
struct Idle<I, O>(PhantomData<(I, O)>);

impl<I: Product, O: Product> Stage for Idle<I, O> {
    type Inputs = (I,);
    type Outputs = Option<O>;
    fn run_cpu(&self, _: &Cpu, _: HostInputs<'_, Self>) -> Result<Option<O>> {
        Ok(None)
    }
}

fn toy_graph(loads: &Arc<AtomicUsize>) -> Graph {
    let (mut graph, loads) = (Graph::default(), loads.clone());
    graph.host_stage(Tabulate);
    graph.stage(Accumulate);
    graph.host_stage(Measure);
    graph.conditions(move |_| {
        loads.fetch_add(1, SeqCst);
        Ok(Scale { factor: [10][..].into() })
    });
    graph.table::<Table<Scaled>>("scaled", "A toy.");
    graph
}

fn cpu() -> Backend {
    Backend::Cpu(SimdLevel::best())
}

fn build(graph: &Graph, request: Request, backend: Backend) -> Result<Pipeline> {
    let threads = NonZeroUsize::new(3).unwrap();
    Pipeline::new(graph, request, &ConditionsSource::Memory(BTreeMap::new()), backend, threads)
}

/// Events of 8, 16, 24... bytes, three to a batch.
fn events(count: usize) -> impl Iterator<Item = Result<RawEvents>> {
    let event = |i| {
        let mut event = RawEvent::default();
        assert!(event.insert(1, &vec![0; 8 * i]));
        Ok(Arc::new(event))
    };
    batches((1..=count).map(event), BatchSize::events(NonZeroUsize::new(3).unwrap()))
}

#[test]
fn products_cross_to_the_device_and_back_and_conditions_load_once() {
    for backend in [cpu(), Backend::Gpu(GpuDevice::emulator())] {
        let loads = Arc::default();
        let request = Request::default().tables(["scaled"]).columns(["before"]);
        let pipeline = build(&toy_graph(&loads), request, backend).unwrap();
        let (mut numbers, mut values) = (Vec::<u32>::new(), Vec::<u32>::new());
        let accept = |output: Output| {
            let table = output.table("scaled").unwrap().to_arrow();
            assert_eq!(table.num_columns(), 2);
            numbers.extend(table["event"].to_data().buffer::<u32>(0));
            values.extend(table["before"].to_data().buffer::<u32>(0));
            Ok(())
        };
        pipeline.run(events(5), accept).unwrap();
        assert_eq!((numbers, values), (vec![0, 1, 2, 3, 4], vec![0, 80, 240, 0, 320]));
        assert_eq!(loads.load(SeqCst), 1);
    }
}

#[test]
fn only_what_is_asked_for_runs() {
    let loads = Arc::default();
    let pipeline =
        build(&toy_graph(&loads), Request::default().product::<Offsets>(), cpu()).unwrap();
    let output = pipeline.process(events(2).next().unwrap().unwrap()).unwrap();
    assert_eq!(*output.product::<Offsets>().unwrap().values, [0, 8, 24]);
    assert!(output.product::<Sizes>().is_none() && output.tables().is_empty());
    assert_eq!(loads.load(SeqCst), 0);
}

#[test]
fn a_broken_graph_is_reported_before_the_first_event() {
    let error =
        |graph: &Graph| build(graph, Request::default().product::<Offsets>(), cpu()).err().unwrap();
    let mut graph = Graph::default();
    graph.stage(Accumulate);
    assert!(matches!(error(&graph), Error::NoProducer { product, consumer }
        if product.ends_with("Sizes") && consumer.ends_with("Accumulate")));
    graph.host_stage(Idle::<Offsets, Sizes>(PhantomData));
    assert!(matches!(error(&graph), Error::Cycle { stages } if stages.len() == 3));
    graph.host_stage(Measure);
    assert!(matches!(error(&graph), Error::TwoProducers { .. }));
}

#[test]
fn a_stage_must_make_what_is_wanted() {
    let mut graph = Graph::default();
    graph.host_stage(Idle::<RawEvents, Sizes>(PhantomData));
    let pipeline = build(&graph, Request::default().product::<Sizes>(), cpu()).unwrap();
    assert!(matches!(pipeline.run(events(1), |_| Ok(())), Err(Error::NotProduced { .. })));
}

#[test]
fn the_events_before_an_error_still_form_a_batch() {
    let events = [Ok(Arc::default()), Err(Error::TooManyEvents), Ok(Arc::default())];
    let sizes = batches(events, BatchSize::CPU).map(|batch| batch.ok().map(|b| b.events().len()));
    assert_eq!(Vec::from_iter(sizes), [Some(1), None]);
}
