//! Offsets for items of which events have different numbers.

use super::PTX;
use crate::kernels::FindEventStarts;
use cessy_core::{Array, Processor, Result, Scan};

pub(super) type Numbers<P> = Array<u32, <P as Processor>::Memory>;

pub(super) trait Offsets: Processor {
    /// The offsets for items with these `counts`, of which each event has those from its `first_items` on.
    fn offsets(
        &self,
        counts: &Numbers<Self>,
        first_items: &Numbers<Self>,
    ) -> Result<Scan<Self::Memory>> {
        self.by_event(self.scan(counts, 1)?.starts, first_items)
    }

    fn by_event(
        &self,
        starts: Numbers<Self>,
        first_items: &Numbers<Self>,
    ) -> Result<Scan<Self::Memory>> {
        let mut event_starts = self.array(first_items.len())?;
        let pass = FindEventStarts {
            starts: starts.read(),
            first_items: first_items.read(),
            event_starts: event_starts.write(),
        };
        self.each(PTX, first_items.len(), pass)?;
        Ok(Scan { starts, event_starts })
    }

    /// Waits for each event's number of rows. They are right even if their sum has wrapped around.
    fn sizes(&self, event_starts: &Numbers<Self>) -> Result<Vec<u32>> {
        let starts = self.read(event_starts)?;
        Ok(starts.array_windows().map(|[start, end]| end.wrapping_sub(*start)).collect())
    }
}

impl<P: Processor> Offsets for P {}
