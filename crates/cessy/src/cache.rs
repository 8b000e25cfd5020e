//! Keeping conditions loaded from one job to the next.

use crate::Result;
use cessy_core::Pipeline;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

const KEPT: usize = 4;

/// The pipelines of the last few jobs that [share it](crate::Job::cache). A job takes one over if it has
/// the same settings, and its conditions files have the same paths, sizes and times.
#[derive(Default)]
pub struct PipelineCache(Mutex<VecDeque<(String, Arc<Pipeline>)>>);

impl PipelineCache {
    /// Lets go of them, with their conditions and memory.
    pub fn clear(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    /// Other threads wait for `make`, so that they do not load the same conditions again.
    pub(crate) fn get(
        &self,
        key: String,
        make: impl FnOnce() -> Result<Pipeline>,
    ) -> Result<Arc<Pipeline>> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let found = kept.iter().position(|(other, _)| *other == key).and_then(|i| kept.remove(i));
        let entry = found.map_or_else(|| make().map(|pipeline| (key, Arc::new(pipeline))), Ok)?;
        kept.truncate(KEPT - 1);
        Ok(kept.push_front_mut(entry).1.clone())
    }
}
