//! The digi and error tables.

use super::Samples;
use crate::physics::cabling::FED_SLOTS;
use crate::physics::channel::Digi;
use crate::physics::fault::DataError;
use cessy_lane::{Atomics, In, Listing, Pass};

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

/// Lists the faults. A thread per event and FED.
#[repr(C)]
#[expect(missing_docs)]
pub struct ListErrors<'a, 'b> {
    pub feds: In<'a, u16>,
    /// By event and slot. No slot has a fault in both.
    pub faults: [In<'a, u8>; 2],
    pub errors: Listing<'b, DataError>,
}

impl Pass for ListErrors<'_, '_> {
    const NAME: &'static str = "strip_list_errors";

    #[inline(always)]
    fn item(&self, _: &impl Atomics, index: usize) {
        let mut count = 0;
        let first_slot = index % self.feds.len() * FED_SLOTS;
        let early = &self.faults[0][index * FED_SLOTS..][..FED_SLOTS];
        let late = &self.faults[1][index * FED_SLOTS..][..FED_SLOTS];
        for (slot, (early, late)) in (first_slot..).zip(early.iter().zip(late)) {
            if let Some(error) = DataError::of_slot(&self.feds, slot, early | late) {
                self.errors.push(index, &mut count, error);
            }
        }
        self.errors.counts[index].set(count);
    }
}
