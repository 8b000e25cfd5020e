//! Where a job's time goes.

use std::fmt;
use std::time::{Duration, Instant};

pub(crate) const INPUT: &str = "input";
pub(crate) const OUTPUT: &str = "output";
pub(crate) const UPLOADS: &str = "copies to the GPU";
pub(crate) const DOWNLOADS: &str = "copies from the GPU";

/// The time of each stage, of the copies, and of input and output, summed over threads.
#[derive(Clone, Debug, Default)]
pub struct Timing(Vec<(&'static str, Duration)>);

impl Timing {
    pub(crate) fn add(&mut self, name: &'static str, time: Duration) {
        match self.0.iter_mut().find(|(other, _)| *other == name) {
            Some((_, sum)) => *sum += time,
            None => self.0.push((name, time)),
        }
    }

    pub(crate) fn add_all(&mut self, other: Self) {
        other.0.into_iter().for_each(|(name, time)| self.add(name, time));
    }

    /// Each part's name and time. A stage is named by its crate and type.
    pub fn parts(&self) -> impl Iterator<Item = (String, Duration)> {
        self.0.iter().map(|&(name, time)| {
            let path = name.trim_end_matches('>').rsplit('<').next().unwrap_or(name);
            let short = match path.split_once("::").zip(path.rsplit_once("::")) {
                Some(((krate, _), (_, last))) => {
                    format!("{}::{last}", krate.trim_start_matches("cessy_"))
                }
                None => name.into(),
            };
            (short, time)
        })
    }

    /// The sum of all parts.
    pub fn total(&self) -> Duration {
        self.0.iter().map(|&(_, time)| time).sum()
    }
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Time, summed over threads:")?;
        self.parts().try_for_each(|(name, time)| {
            let share = 100.0 * time.div_duration_f64(self.total().max(Duration::from_nanos(1)));
            write!(f, "\n  {name:<32}{:>10.4} s {share:>5.1}%", time.as_secs_f64())
        })
    }
}

/// Collects a [`Timing`], if it is switched on.
#[derive(Default)]
pub(crate) struct Stopwatch(Option<parking_lot::Mutex<Timing>>);

impl Stopwatch {
    pub fn new(is_on: bool) -> Self {
        Self(is_on.then(Default::default))
    }

    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    /// Counts the time of `work` under `name`.
    pub fn time<T>(&self, name: &'static str, work: impl FnOnce() -> T) -> T {
        let Some(timing) = &self.0 else { return work() };
        let (start, result) = (Instant::now(), work());
        timing.lock().add(name, start.elapsed());
        result
    }

    /// Likewise, less what `work` counts itself. Only one thread may be using this stopwatch.
    pub fn time_rest<T>(&self, name: &'static str, work: impl FnOnce() -> T) -> T {
        let Some(timing) = &self.0 else { return work() };
        let before = timing.lock().total();
        let (start, result) = (Instant::now(), work());
        let mut timing = timing.lock();
        let counted = timing.total() - before;
        timing.add(name, start.elapsed().saturating_sub(counted));
        result
    }

    pub fn take(&self) -> Timing {
        self.0.as_ref().map(|timing| std::mem::take(&mut *timing.lock())).unwrap_or_default()
    }
}
