//! Simulated events in memory, with their truth.

use crate::inputs::Inputs;
use crate::simulation::{Detector, ideal_conditions};
use crate::{
    Error, Job, Output, Parameters, PreparedJob, RawEvent, Result, Simulation, Throughput,
};
use cessy_core::{ConditionsSource, Origin, RawEvents};
use cessy_io::{RAW_FILE, RawReader};
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

impl Simulation {
    /// Simulates one batch in memory: all events, or the first 4096.
    pub fn sample(&self) -> Result<Sample> {
        let detectors = self.detectors()?;
        let conditions = ConditionsSource::Memory(ideal_conditions(&detectors));
        let batch = self.empty_batches(NonZeroUsize::MAX).next().ok_or(Error::NoEvents)??;
        let truth = self.pipeline(&conditions)?.process(batch)?;
        let mut raw = Vec::new();
        self.write_readout(&mut raw, &detectors, &truth).expect("writing to memory cannot fail");
        let mut events: Vec<_> =
            RawReader::new(&raw[..], Path::new(RAW_FILE)).collect::<Result<_>>()?;
        let mut given = Vec::new();
        for input in crate::graph(&Parameters::default())?.inputs() {
            let Some(table) = truth.table(input.name) else { continue };
            given.push(input.name);
            let (rows, ranges) = (table.to_arrow(), table.event_starts().array_windows());
            for ((event, &[start, end]), number) in events.iter_mut().zip(ranges).zip(0..) {
                let origin = Origin { path: Path::new(input.name).into(), event: number };
                let rows =
                    input.event_rows(&rows.slice(start as usize, (end - start) as usize), origin);
                Arc::make_mut(event).insert_rows(rows.expect("simulated rows are valid"))?;
            }
        }
        Ok(Sample { events, conditions, truth, detectors, inputs: Inputs::in_memory(given) })
    }
}

/// Simulated events in memory.
pub struct Sample {
    /// Their raw data and input tables.
    pub events: Vec<Arc<RawEvent>>,
    /// The conditions that go with them.
    pub conditions: ConditionsSource,
    /// Their truth tables.
    pub truth: Output,
    detectors: Vec<Detector>,
    inputs: Inputs,
}

impl Sample {
    /// Prepares `job` for these events, in place of its own inputs and conditions.
    pub fn prepare(&self, job: &Job) -> Result<PreparedJob> {
        job.prepare_with(&self.conditions, self.inputs.clone())
    }

    /// Times `count` reconstructions with the settings of `job`.
    pub fn bench(&self, job: &Job, count: usize) -> Result<Throughput> {
        self.prepare(job)?.bench_events(&self.events, count, |_| {})
    }

    /// Times as many rounds through the events as take about `duration`, and at least one.
    pub fn bench_for(&self, job: &PreparedJob, duration: Duration) -> Result<Throughput> {
        let trial = job.bench_events(&self.events, self.events.len(), |_| {})?;
        match duration.div_duration_f64(trial.elapsed) as usize {
            0 | 1 => Ok(trial),
            rounds => job.bench_events(&self.events, rounds * self.events.len(), |_| {}),
        }
    }

    /// Reconstructs the events with the settings of `job`, and gives each detector's name with its verdict on the
    /// result against the truth.
    pub fn check_against_truth(&self, job: &Job) -> Result<Vec<(&'static str, String)>> {
        let mut job = job.clone();
        job.request =
            self.detectors.iter().fold(job.request, |request, d| d.request_for_summary(request));
        let batch =
            RawEvents::of(self.events.iter().cloned()).ok_or(cessy_core::Error::BatchTooLarge)?;
        let result = self.prepare(&job)?.pipeline.process(batch)?;
        Ok(self.detectors.iter().map(|d| (d.name(), d.summarise(&self.truth, &result))).collect())
    }
}
