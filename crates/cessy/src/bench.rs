//! Timing a job.

use crate::{Error, PreparedJob, RawEvent, Result, Totals};
use cessy_core::batches;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Untimed batches per thread, to load the kernels and fill the pools.
const WARM_UP_BATCHES: usize = 4;

/// A measurement.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Throughput {
    /// What was reconstructed in the timed part.
    pub totals: Totals,
    /// How long that took.
    pub elapsed: Duration,
}

impl Throughput {
    /// The rate.
    pub fn events_per_second(&self) -> f64 {
        self.totals.events as f64 / self.elapsed.as_secs_f64()
    }
}

impl PreparedJob {
    /// Loads up to `count` events into ordinary host memory, and times `count` reconstructions,
    /// cycling through them.
    pub fn bench(&self, count: usize, progress: impl FnMut(&Totals) + Send) -> Result<Throughput> {
        let events = self.events().take(count).collect::<Result<Vec<_>>>()?;
        self.bench_events(&events, count, progress)
    }

    pub(crate) fn bench_events(
        &self,
        events: &[Arc<RawEvent>],
        count: usize,
        mut progress: impl FnMut(&Totals) + Send,
    ) -> Result<Throughput> {
        if events.is_empty() {
            return Err(Error::NoEvents);
        }
        let cycle = || batches(events.iter().cloned().cycle().take(count).map(Ok), self.batch);
        let warm_up = cycle().take(WARM_UP_BATCHES * self.pipeline.threads().get());
        self.pipeline.run::<Error>(warm_up, |_| Ok(()))?;

        let (mut totals, start) = (Totals::new(&self.pipeline), Instant::now());
        self.pipeline.run(cycle(), |output| {
            totals.add(&output);
            progress(&totals);
            Ok(())
        })?;
        Ok(Throughput { totals, elapsed: start.elapsed() })
    }
}
