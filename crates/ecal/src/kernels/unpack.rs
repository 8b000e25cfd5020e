//! Raw data to digis and errors.
//!
//! Crystals arrive in the order of the electronics and leave in that of their `det_id`. So each event
//! has a bit for every crystal, and a digi's row is the number of bits that are set before its own.

use crate::physics::crystal::{NO_CRYSTAL, NUMBERS};
use crate::physics::dcc::{
    self, Buffer, CrystalBlock, FED_COUNT, FED_SLOTS, FEDS, Slot, TOWER_CRYSTALS,
};
use crate::physics::digi::{Digi, DigiColumns};
use crate::physics::fault::{DataError, Fault};
use cessy_lane::{Atomics, In, Listing, Out, Pass, Row, Writing};

/// The words that an event's bits take.
pub const BITMAP_WORDS: usize = NUMBERS.div_ceil(32);
/// Slots in an event.
const EVENT_SLOTS: usize = FED_COUNT * FED_SLOTS;

/// Follows each FED's chain of towers. A thread per event and FED.
#[repr(C)]
#[expect(missing_docs)]
pub struct FindTowers<'a> {
    pub words: In<'a, u64>,
    pub buffers: In<'a, Buffer>,
    /// 1 for each of an event's slots that has crystals.
    pub is_cabled: In<'a, u8>,
    /// By event, FED and slot. Must start as zeros.
    pub slots: Out<'a, Slot>,
}

impl Pass for FindTowers<'_> {
    const NAME: &'static str = "ecal_find_towers";

    #[inline(always)]
    fn item(&self, _: &impl Atomics, index: usize) {
        let fed = index % FED_COUNT;
        let is_cabled = &self.is_cabled[fed * FED_SLOTS..][..FED_SLOTS];
        let slots = &self.slots[index * FED_SLOTS..][..FED_SLOTS];
        self.buffers[index].find_towers(FEDS.start() + fed as u16, &self.words, is_cabled, slots);
    }
}

/// The raw data of a batch, and the way from its addresses to crystals.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Batch<'a> {
    /// The buffers, end to end.
    pub words: In<'a, u64>,
    /// The crystal for each of an event's slots and each place in its tower.
    pub cabling: In<'a, u32>,
}

impl Batch<'_> {
    #[inline(always)]
    fn crystal(&self, index: usize, place: usize) -> u32 {
        self.cabling[index % EVENT_SLOTS * TOWER_CRYSTALS + place]
    }

    /// The word and bit of a crystal, in the event of the batch's slot number `index`.
    #[inline(always)]
    fn bit(&self, index: usize, crystal: u32) -> (u32, u32) {
        ((index / EVENT_SLOTS) as u32 * BITMAP_WORDS as u32 + crystal / 32, 1 << (crystal % 32))
    }

    /// Gives `visit` each crystal's position in the block of `slot`, its words, and its number or fault.
    #[inline(always)]
    fn check_crystals(
        &self,
        index: usize,
        slot: Slot,
        mut visit: impl FnMut(usize, CrystalBlock, Result<u32, Fault>),
    ) {
        let mut lowest = 0;
        for position in 0..slot.crystals.into() {
            let block = CrystalBlock::of(slot, position, &self.words);
            let Some(place) = dcc::place(block.address()).filter(|&place| place >= lowest) else {
                return visit(position, block, Err(Fault::BadAddress));
            };
            lowest = place + 1;
            let verdict = match (self.crystal(index, place), block.check_gains()) {
                (NO_CRYSTAL, _) => Err(Fault::NotCabled),
                (crystal, Fault::None) => Ok(crystal),
                (_, fault) => Err(fault),
            };
            visit(position, block, verdict);
        }
    }

    /// Calls `visit` for each error of the batch's slot number `index`.
    #[inline(always)]
    pub fn for_each_error(&self, index: usize, slot: Slot, mut visit: impl FnMut(DataError)) {
        let error = |(strip, xtal), code| {
            let fed = FEDS.start() + (index % EVENT_SLOTS / FED_SLOTS) as u16;
            DataError { fed, tower: (index % FED_SLOTS) as u8, strip, xtal, code }
        };
        if slot.fault != 0 {
            visit(error((0, 0), slot.fault as u8));
        } else if slot.kept + 1 != 1 << slot.crystals {
            self.check_crystals(index, slot, |_, block, verdict| {
                if let Err(fault) = verdict {
                    visit(error(block.address(), fault as u8));
                }
            });
        }
    }
}

/// Sets the bits of the good crystals, and notes them in their slots. A thread per slot.
#[repr(C)]
#[expect(missing_docs)]
pub struct MarkCrystals<'a> {
    pub batch: Batch<'a>,
    pub slots: Out<'a, Slot>,
    /// Must start as zeros.
    pub bitmap: Out<'a, u32>,
    /// The bits set in each word. Must start as zeros.
    pub counts: Out<'a, u32>,
}

impl Pass for MarkCrystals<'_> {
    const NAME: &'static str = "ecal_mark_crystals";

    #[inline(always)]
    fn item(&self, atomics: &impl Atomics, index: usize) {
        let (batch, slot, mut kept) = (&self.batch, self.slots[index].get(), 0);
        batch.check_crystals(index, slot, |position, _, verdict| {
            if let Ok(crystal) = verdict {
                let (word, bit) = batch.bit(index, crystal);
                // No crystal comes twice, so adding sets the bit.
                atomics.add(&self.bitmap, word, bit);
                atomics.add(&self.counts, word, 1);
                kept |= 1 << position;
            }
        });
        self.slots[index].set(Slot { kept, ..slot });
    }
}

/// Writes the digis. A thread per slot.
#[repr(C)]
#[expect(missing_docs)]
pub struct WriteDigis<'a> {
    pub batch: Batch<'a>,
    pub slots: In<'a, Slot>,
    pub bitmap: In<'a, u32>,
    /// The bits set before each word.
    pub starts: In<'a, u32>,
    /// By crystal.
    pub det_ids: In<'a, u32>,
    pub digis: DigiColumns<Writing<'a>>,
}

impl Pass for WriteDigis<'_> {
    const NAME: &'static str = "ecal_write_digis";

    #[inline(always)]
    fn item(&self, _: &impl Atomics, index: usize) {
        let slot = self.slots[index];
        let mut left = slot.kept;
        while left != 0 {
            let block = CrystalBlock::of(slot, left.trailing_zeros() as usize, &self.batch.words);
            left &= left - 1;
            let crystal =
                self.batch.crystal(index, dcc::place(block.address()).expect("it was kept"));
            let (word, bit) = self.batch.bit(index, crystal);
            let row =
                self.starts[word as usize] + (self.bitmap[word as usize] & (bit - 1)).count_ones();
            Digi::new(self.det_ids[crystal as usize], block.samples())
                .write(&self.digis, row as usize);
        }
    }
}

/// Lists the errors. A thread per slot.
#[repr(C)]
#[expect(missing_docs)]
pub struct ListErrors<'a, 'b> {
    pub batch: Batch<'a>,
    pub slots: In<'a, Slot>,
    pub errors: Listing<'b, DataError>,
}

impl Pass for ListErrors<'_, '_> {
    const NAME: &'static str = "ecal_list_errors";

    #[inline(always)]
    fn item(&self, _: &impl Atomics, index: usize) {
        let mut count = 0;
        self.batch.for_each_error(index, self.slots[index], |error| {
            self.errors.push(index, &mut count, error)
        });
        self.errors.counts[index].set(count);
    }
}
