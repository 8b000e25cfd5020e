//! Turning counts into offsets, across a batch, without leaving the device.

use crate::{Block, In, Kernel, Out, Strided, THREADS};
use core::ops::Range;

/// Counts per block. Shorter segments run sooner, but every block adds up all earlier totals.
const SEGMENT: u32 = 4 * THREADS;

/// Equally many counts for each event, cut into segments that stay within an event.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Counts<'a> {
    /// The counts of all events.
    pub values: In<'a, u32>,
    /// How many each event has; at least one.
    pub per_event: u32,
}

impl Counts<'_> {
    /// The number of segments, and so of blocks for both kernels.
    pub fn segments(&self) -> usize {
        self.values.len() / self.per_event as usize * self.per_event.div_ceil(SEGMENT) as usize
    }

    /// A block's event and counts.
    #[inline(always)]
    fn segment(&self, block: &impl Block) -> (u32, Range<u32>) {
        let segments = self.per_event.div_ceil(SEGMENT);
        let event = block.index() / segments;
        let first = event * self.per_event + block.index() % segments * SEGMENT;
        (event, first..(first + SEGMENT).min((event + 1) * self.per_event))
    }
}

/// Adds up each segment.
#[repr(C)]
pub struct SumSegments<'a> {
    /// What to add.
    pub counts: Counts<'a>,
    /// The sum of each segment.
    pub totals: Out<'a, u32>,
}

impl Kernel for SumSegments<'_> {
    const NAME: &'static str = "sum_segments";

    #[inline(always)]
    fn run(&self, block: &impl Block) {
        let total = sum_range(block, &self.counts.values, self.counts.segment(block).1);
        if block.thread() == 0 {
            self.totals[block.index() as usize].set(total);
        }
    }
}

/// The exclusive prefix sum of the counts.
#[repr(C)]
pub struct ScanSegments<'a> {
    /// What to add.
    pub counts: Counts<'a>,
    /// From [`SumSegments`].
    pub totals: In<'a, u32>,
    /// The sum before each count, then the grand total.
    pub starts: Out<'a, u32>,
    /// The sum before each event, then the grand total.
    pub event_starts: Out<'a, u32>,
}

impl Kernel for ScanSegments<'_> {
    const NAME: &'static str = "scan_segments";

    #[inline(always)]
    fn run(&self, block: &impl Block) {
        let (event, Range { start, end }) = self.counts.segment(block);
        let mut running = sum_range(block, &self.totals, 0..block.index());
        if block.thread() == 0 && start == event * self.counts.per_event {
            self.event_starts[event as usize].set(running);
        }
        for chunk in (Strided { next: start, end, step: THREADS }) {
            let i = chunk + block.thread();
            let (before, total) =
                block.scan(if i < end { self.counts.values[i as usize] } else { 0 });
            if i < end {
                self.starts[i as usize].set(running + before);
            }
            running += total;
        }
        if block.thread() == 0 && end as usize == self.counts.values.len() {
            self.event_starts[event as usize + 1].set(running);
            self.starts[end as usize].set(running);
        }
    }
}

#[inline(always)]
fn sum_range(block: &impl Block, values: &[u32], range: Range<u32>) -> u32 {
    block.sum(block.share(range).map(|i| values[i as usize]).sum())
}
