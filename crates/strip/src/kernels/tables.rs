//! The digi and error tables.

use super::Samples;
use crate::physics::cabling::FED_SLOTS;
use crate::physics::channel::Digi;
use crate::physics::fault::DataError;
use cessy_lane::{Atomics, Block, In, Kernel, Listing, Pass, compact};

/// Lists the digis. A thread per event and module.
#[repr(C)]
#[expect(missing_docs)]
pub struct ListDigis<'a, 'b> {
    pub samples: Samples<'a>,
    pub digis: Listing<'b, Digi>,
}

impl Pass for ListDigis<'_, '_> {
    const NAME: &'static str = "strip_list_digis";

    #[inline(always)]
    fn item(&self, _: &impl Atomics, index: usize) {
        let mut count = 0;
        self.samples.for_each_digi(index, |digi| self.digis.push(index, &mut count, digi));
        self.digis.counts[index].set(count);
    }
}

/// Lists the faults. A block per event and FED.
#[repr(C)]
#[expect(missing_docs)]
pub struct ListErrors<'a, 'b> {
    pub feds: In<'a, u16>,
    /// By event and slot. No slot has a fault in both.
    pub faults: [In<'a, u8>; 2],
    pub errors: Listing<'b, DataError>,
}

impl Kernel for ListErrors<'_, '_> {
    const NAME: &'static str = "strip_list_errors";

    #[inline(always)]
    fn run(&self, block: &impl Block) {
        let (index, event_slots) = (block.index() as usize, (self.feds.len() * FED_SLOTS) as u32);
        let slots = block.index() * FED_SLOTS as u32..(block.index() + 1) * FED_SLOTS as u32;
        let error = |i: u32| {
            let code = self.faults[0][i as usize] | self.faults[1][i as usize];
            DataError::of_slot(&self.feds, (i % event_slots) as usize, code)
        };
        if let Some(&start) = self.errors.starts.get(index) {
            return compact(block, slots, error, &self.errors.rows, start);
        }
        let count = block.sum(block.share(slots).filter_map(error).count() as u32);
        if block.thread() == 0 {
            self.errors.counts[index].set(count);
        }
    }
}
