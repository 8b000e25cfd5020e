//! The FED buffers of a batch, on the host.

use super::conditions::Cabling;
use crate::physics::crystal::NO_CRYSTAL;
use crate::physics::dcc::{
    Buffer, CRYSTAL_WORDS, CrystalBlock, FED_SLOTS, FEDS, Slot, TOWER_CRYSTALS, TOWERS, place,
};
use cessy_core::{Coverage, RawEvents};
use cessy_lane::cells;

/// The buffers of a batch, by event and FED, absent ones included.
pub(super) struct Fragments<'a> {
    fragments: Vec<&'a [u8]>,
    pub buffers: Vec<Buffer>,
    pub words: usize,
}

impl<'a> Fragments<'a> {
    pub fn of(raw: &'a RawEvents) -> Self {
        let fragments = raw.events().iter().flat_map(|event| FEDS.map(|fed| event.fragment(fed)));
        let (fragments, mut words) = (Vec::from_iter(fragments), 0);
        let buffers = Vec::from_iter(fragments.iter().map(|bytes| {
            let buffer = Buffer { start: words as u32, bytes: bytes.len() as u32 };
            words += bytes.len().div_ceil(8);
            buffer
        }));
        Self { fragments, buffers, words }
    }

    pub fn copy_to(&self, words: &mut [u64]) {
        for (bytes, buffer) in self.fragments.iter().zip(&self.buffers) {
            bytemuck::cast_slice_mut(&mut words[buffer.start as usize..])[..bytes.len()]
                .copy_from_slice(bytes);
        }
    }

    pub fn most_digis(&self) -> usize {
        let most = |bytes: &&[u8]| (bytes.len() / 8 / CRYSTAL_WORDS).min(TOWERS * TOWER_CRYSTALS);
        self.fragments.iter().map(most).sum()
    }
}

impl Cabling {
    /// The payload is the crystals of the towers that can be read.
    pub fn coverage(&self, fed: u16, fragment: &[u8]) -> Coverage {
        let words = bytemuck::cast_slice(&fragment[..fragment.len() / 8 * 8]);
        let (mut slots, mut sum) = ([Slot::default(); FED_SLOTS], Coverage::default());
        let buffer = Buffer { start: 0, bytes: fragment.len() as u32 };
        let first = usize::from(fed - FEDS.start()) * FED_SLOTS;
        buffer.find_towers(fed, words, &self.is_cabled[first..], cells(&mut slots));
        for (slot, crystals) in
            slots.into_iter().zip(self.crystals.chunks(TOWER_CRYSTALS).skip(first))
        {
            for position in 0..slot.crystals.into() {
                if let Some(place) = place(CrystalBlock::of(slot, position, words).address()) {
                    sum.add(8 * CRYSTAL_WORDS, crystals[place] != NO_CRYSTAL);
                }
            }
        }
        sum
    }
}
