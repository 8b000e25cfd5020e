//! Timing a job.

use crate::{Error, PreparedJob, RawEvent, Result, Totals};
use cessy_core::batches;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The untimed start, which loads the kernels and fills the pools, takes this many times the
/// batches in flight. It is cut short after a while, for slow jobs.
const WARM_UP_ROUNDS: usize = 4;
const WARM_UP_LIMIT: Duration = Duration::from_secs(2);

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
        let cycle = |count| batches(events.iter().cloned().cycle().take(count).map(Ok), self.batch);

        // Holding on to outputs grows the pools as far as the worst stall would.
        let (in_flight, mut held, start) =
            (self.pipeline.batches_in_flight(), VecDeque::new(), Instant::now());
        let warm_up = cycle(usize::MAX).take(WARM_UP_ROUNDS * in_flight);
        self.pipeline.run::<Error>(
            warm_up.take_while(|_| start.elapsed() < WARM_UP_LIMIT),
            move |output| {
                held.truncate(in_flight / 2);
                held.push_front(output);
                Ok(())
            },
        )?;

        self.pipeline.take_timing();
        let (mut totals, start) = (Totals::new(&self.pipeline), Instant::now());
        self.pipeline.run(cycle(count), |output| {
            totals.add(&output);
            progress(&totals);
            Ok(())
        })?;
        Ok(Throughput { totals, elapsed: start.elapsed() })
    }
}
