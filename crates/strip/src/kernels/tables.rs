//! The digi and error tables. Without `starts`, these kernels only count.

use super::Samples;
use crate::physics::cabling::FED_SLOTS;
use crate::physics::channel::DigiColumns;
use crate::physics::fault::{DataError, DataErrorColumns};
use cessy_lane::{Block, In, Kernel, Out, Row, Writing, compact};

/// Lists the digis. A thread per event and module.
#[repr(C)]
#[expect(missing_docs)]
pub struct ListDigis<'a> {
    pub samples: Samples<'a>,
    pub counts: Out<'a, u32>,
    pub starts: In<'a, u32>,
    pub digis: DigiColumns<Writing<'a>>,
}

impl Kernel for ListDigis<'_> {
    const NAME: &'static str = "strip_list_digis";

    #[inline(always)]
    fn run(&self, block: &impl Block) {
        let (index, mut count) = (block.thread_in_grid(), 0);
        if index >= self.samples.modules() {
            return;
        }
        let start = self.starts.get(index);
        self.samples.for_each_digi(index, |digi| {
            start.inspect(|&start| digi.write(&self.digis, (start + count) as usize));
            count += 1;
        });
        self.counts[index].set(count);
    }
}

/// Lists the faults. A block per event and FED.
#[repr(C)]
#[expect(missing_docs)]
pub struct ListErrors<'a> {
    pub feds: In<'a, u16>,
    /// By event and slot. No slot has a fault in both.
    pub faults: [In<'a, u8>; 2],
    pub counts: Out<'a, u32>,
    pub starts: In<'a, u32>,
    pub errors: DataErrorColumns<Writing<'a>>,
}

impl Kernel for ListErrors<'_> {
    const NAME: &'static str = "strip_list_errors";

    #[inline(always)]
    fn run(&self, block: &impl Block) {
        let (index, event_slots) = (block.index() as usize, (self.feds.len() * FED_SLOTS) as u32);
        let slots = block.index() * FED_SLOTS as u32..(block.index() + 1) * FED_SLOTS as u32;
        let error = |i: u32| {
            let code = self.faults[0][i as usize] | self.faults[1][i as usize];
            DataError::of_slot(&self.feds, (i % event_slots) as usize, code)
        };
        if let Some(&start) = self.starts.get(index) {
            return compact(block, slots, error, &self.errors, start);
        }
        let count = block.sum(block.share(slots).filter_map(error).count() as u32);
        if block.thread() == 0 {
            self.counts[index].set(count);
        }
    }
}
