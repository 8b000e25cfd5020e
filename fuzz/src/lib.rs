//! What the fuzz targets share. Most of them change a valid input, so they need no corpus.

use cessy::framework::{ConditionsSource, Pipeline, RawEvents};
use cessy::io::RawReader;
use cessy::{Backend, Parameters, RawEvent, Request, Sample, SimdLevel, Simulation};
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

/// Reading a file and skipping through it must find the same events and the same end.
pub fn read_raw(file: &[u8], name: &str) {
    let (mut events, mut skipper) =
        (RawReader::new(file, Path::new(name)), RawReader::new(file, Path::new(name)));
    loop {
        match (events.next().transpose(), skipper.skip_event()) {
            (Ok(Some(event)), Ok(true)) => {
                assert!(
                    event.fragments().map(|(_, bytes)| bytes.len()).sum::<usize>() < file.len()
                );
            }
            (Ok(None), Ok(false)) => return,
            (Err(read), Err(skipped)) => return assert_eq!(read.to_string(), skipped.to_string()),
            other => panic!("{other:?}"),
        }
    }
}

/// One small event of `system`.
pub fn sample(system: &str) -> Sample {
    let systems = vec![system.into()];
    Simulation { events: 1, collisions: 3, systems, ..Simulation::default() }.sample().unwrap()
}

/// A pipeline on one core.
pub fn pipeline(
    tables: &[&str],
    conditions: &ConditionsSource,
    simd: SimdLevel,
) -> cessy::Result<Pipeline> {
    let (graph, request) =
        (cessy::graph(&Parameters::default())?, Request::default().tables(tables.iter().copied()));
    Ok(Pipeline::new(&graph, request, conditions, Backend::Cpu(simd), NonZeroUsize::MIN)?)
}

/// A detector's valid fragments, and its scalar and SIMD code.
pub struct Unpacker {
    fragments: Vec<(u16, Vec<u8>)>,
    pipelines: [Pipeline; 2],
}

impl Unpacker {
    pub fn new(system: &str, tables: &[&str]) -> Self {
        let sample = sample(system);
        let levels = [SimdLevel::available()[0], SimdLevel::best()];
        Self {
            fragments: sample.events[0]
                .fragments()
                .map(|(fed, bytes)| (fed, bytes.into()))
                .collect(),
            pipelines: levels.map(|simd| pipeline(tables, &sample.conditions, simd).unwrap()),
        }
    }

    /// Takes a fragment, resizes it, and flips the bits of its first and last bytes that `data` says.
    /// No fragment is an error, and both pipelines must agree.
    pub fn check(&self, data: &[u8]) {
        let [choice, growth, end @ ..] = data else { return };
        let (end, start) = end.split_at(end.len().min(8));
        let (fed, mut bytes) = self.fragments[usize::from(*choice) % self.fragments.len()].clone();
        let trailer = bytes.split_off(bytes.len() - 8);
        bytes.resize(bytes.len().saturating_add_signed(4 * isize::from(*growth as i8)), 0);
        bytes.extend(trailer);
        bytes.iter_mut().zip(start).for_each(|(byte, flips)| *byte ^= flips);
        bytes.iter_mut().rev().zip(end).for_each(|(byte, flips)| *byte ^= flips);

        let mut event = RawEvent::default();
        assert!(event.insert(fed, &bytes));
        let events = [Ok::<_, cessy::Error>(Arc::new(event))];
        let events = self.pipelines[0].check_cabling(events.into_iter()).map(Result::unwrap);
        let batch = RawEvents::of(events).unwrap();
        let [scalar, simd] = self.pipelines.each_ref().map(|p| p.process(batch.clone()).unwrap());
        for (a, b) in scalar.tables().iter().zip(simd.tables()) {
            assert_eq!(a.to_arrow(), b.to_arrow());
        }
    }
}
