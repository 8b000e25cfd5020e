//! Turning counts into offsets, across a batch, without leaving the device.

use crate::{Block, In, Kernel, Out, Strided, THREADS};

/// Adds up each event's counts. One block per event.
#[repr(C)]
pub struct SumByEvent<'a> {
    /// `per_event` counts for each event.
    pub counts: In<'a, u32>,
    /// Counts per event.
    pub per_event: u32,
    /// The sum for each event.
    pub totals: Out<'a, u32>,
}

impl Kernel for SumByEvent<'_> {
    const NAME: &'static str = "sum_by_event";

    #[inline(always)]
    fn run(&self, block: &impl Block) {
        let first = block.index() * self.per_event;
        let total = sum_range(block, &self.counts, first, first + self.per_event);
        if block.thread() == 0 {
            self.totals[block.index() as usize].set(total);
        }
    }
}

/// The exclusive prefix sum of the counts. One block per event.
#[repr(C)]
pub struct ScanByEvent<'a> {
    /// `per_event` counts for each event.
    pub counts: In<'a, u32>,
    /// Counts per event.
    pub per_event: u32,
    /// From [`SumByEvent`].
    pub totals: In<'a, u32>,
    /// The sum before each count, then the grand total.
    pub starts: Out<'a, u32>,
    /// The sum before each event, then the grand total.
    pub event_starts: Out<'a, u32>,
}

impl Kernel for ScanByEvent<'_> {
    const NAME: &'static str = "scan_by_event";

    #[inline(always)]
    fn run(&self, block: &impl Block) {
        let event = block.index();
        let (first, end) = (event * self.per_event, (event + 1) * self.per_event);
        let event_start = sum_range(block, &self.totals, 0, event);
        let mut running = event_start;
        for chunk in (Strided { next: first, end, step: THREADS }) {
            let i = chunk + block.thread();
            let (before, total) = block.scan(if i < end { self.counts[i as usize] } else { 0 });
            if i < end {
                self.starts[i as usize].set(running + before);
            }
            running += total;
        }
        if block.thread() == 0 {
            self.event_starts[event as usize].set(event_start);
            if event as usize + 1 == self.totals.len() {
                self.event_starts[event as usize + 1].set(running);
                self.starts[end as usize].set(running);
            }
        }
    }
}

#[inline(always)]
fn sum_range(block: &impl Block, values: &[u32], start: u32, end: u32) -> u32 {
    block.sum(block.share(start..end).map(|i| values[i as usize]).sum())
}
