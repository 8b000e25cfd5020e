//! Pixels to FED fragments: the unpacker's inverse.

use crate::PixelConditions;
use crate::physics::topology::{CHIP_COLS, CHIP_ROWS, CHIPS, MODULES};
use crate::physics::word::{Address, Chip, SLOTS};
use cessy_core::{RawEvent, fed};

/// A pixel as its chip reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub struct RawPixel {
    pub module: u16,
    pub row: u16,
    pub col: u16,
    pub adc: u8,
}

/// Writes pixels as data words, by any cabling.
pub struct Packer {
    feds: Vec<u16>,
    /// By [`chip_number`]: the chip's entry in the unpacker's table, and what that holds.
    chips: Vec<Option<(usize, Chip)>>,
}

fn chip_number(module: u32, half: u32, col: u32) -> usize {
    (module * CHIPS + half * CHIPS / 2 + col / CHIP_COLS as u32) as usize
}

impl Packer {
    /// A packer for the cabling of `conditions`.
    pub fn new(conditions: &PixelConditions) -> Self {
        let mut chips = vec![None; MODULES * CHIPS as usize];
        for (entry, &chip) in conditions.chips.iter().enumerate() {
            let place = Address(chip);
            if place.is_pixel() {
                chips[chip_number(place.module(), place.row(), place.col())] =
                    Some((entry, Chip(chip)));
            }
        }
        Self { feds: conditions.feds.to_vec(), chips }
    }

    /// The FED that reads a pixel, and the pixel's data word; `None` if its chip is not cabled.
    pub fn word(&self, RawPixel { module, row, col, adc }: RawPixel) -> Option<(u16, u32)> {
        let half = u32::from(row) / CHIP_ROWS as u32;
        let (entry, chip) = self.chips[chip_number(module.into(), half, col.into())]?;
        Some((self.feds[entry / SLOTS], chip.pack(entry % SLOTS, row.into(), col.into(), adc)))
    }

    /// An event with a fragment for every FED, holding its `words` in their order.
    pub fn event(&self, trigger: u32, words: impl IntoIterator<Item = (u16, u32)>) -> RawEvent {
        let mut payloads = vec![Vec::new(); usize::from(fed::MAX_ID) + 1];
        words.into_iter().for_each(|(fed, word)| payloads[usize::from(fed)].push(word));
        let mut event = RawEvent::default();
        for &id in &self.feds {
            let fragment =
                fed::frame(id, trigger, bytemuck::cast_slice(&payloads[usize::from(id)]));
            assert!(event.insert(id, &fragment), "the conditions list each FED once");
        }
        event
    }
}
