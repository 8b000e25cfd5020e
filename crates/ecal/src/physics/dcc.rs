//! The buffer of a data concentrator card (DCC), in 64-bit words.
//!
//! Headers and blocks of trigger data come first, then a block for each tower that was read out, then
//! the trailer. A tower's block is a header and three words for each crystal.

use super::digi::{SAMPLES, adc, gain};
use super::fault::Fault;
use core::cell::Cell;
use core::ops::RangeInclusive;

/// The FEDs of the calorimeter.
pub const FEDS: RangeInclusive<u16> = 601..=654;
/// Their number.
pub const FED_COUNT: usize = (*FEDS.end() - *FEDS.start() + 1) as usize;
/// Those of the barrel.
pub const BARREL_FEDS: RangeInclusive<u16> = 610..=645;
/// Towers of a FED. Calibration triggers add two blocks that hold no crystal.
pub const TOWERS: usize = 68;
/// A FED's slots: one for itself, then one for each tower.
pub const FED_SLOTS: usize = TOWERS + 1;
/// Strips in a tower, and crystals in a strip.
pub const SIDE: u8 = 5;
/// Crystals in a tower.
pub const TOWER_CRYSTALS: usize = (SIDE * SIDE) as usize;
/// Words before the trigger data.
pub const HEADER_WORDS: usize = 9;
/// Words for one crystal.
pub const CRYSTAL_WORDS: usize = 3;
/// The state of a tower that selective readout suppressed.
pub const SUPPRESSED: u32 = 7;
/// The last bunch crossing of an orbit, which towers call 0.
pub const LAST_CROSSING: u32 = 3564;
/// After a switch, the electronics hold a gain for this many samples.
pub const GAIN_HOLD: u32 = 5;
const PHYSICS: u32 = 1;
const CALIBRATION: u32 = 2;
const DISABLED: u32 = 1;
const TIMED_OUT: u32 = 2;
/// A bit for each state that means a broken link.
const FAULTY_STATES: u32 = 1 << TIMED_OUT | 1 << 3 | 1 << 5 | 1 << 6 | 1 << 8 | 1 << 12;

/// Some bits of a buffer, or of a tower's block.
#[derive(Clone, Copy)]
pub struct Field {
    word: usize,
    lowest: u32,
    width: u32,
}

#[expect(missing_docs)]
impl Field {
    pub const FED: Self = Self::new(0, 8, 12);
    pub const CROSSING: Self = Self::new(0, 20, 12);
    pub const COUNTER: Self = Self::new(0, 32, 24);
    pub const TRIGGER_TYPE: Self = Self::new(0, 56, 4);
    pub const LENGTH: Self = Self::new(1, 0, 24);
    pub const VERSION: Self = Self::new(2, 48, 4);
    pub const SELECTIVE_READOUT: Self = Self::new(3, 32, 1);

    pub const TOWER_ID: Self = Self::new(0, 0, 7);
    pub const TOWER_SAMPLES: Self = Self::new(0, 8, 7);
    pub const TOWER_CROSSING: Self = Self::new(0, 16, 12);
    pub const TOWER_COUNTER: Self = Self::new(0, 32, 12);
    pub const TOWER_LENGTH: Self = Self::new(0, 48, 9);

    pub const STRIP: Self = Self::new(0, 0, 3);
    pub const XTAL: Self = Self::new(0, 4, 3);

    const fn new(word: usize, lowest: u32, width: u32) -> Self {
        Self { word, lowest, width }
    }

    /// The state of the selective-readout input (0) or of a trigger input (1 to 4).
    pub const fn input_state(input: usize) -> Self {
        Self::new(3, 36 + 4 * input as u32, 4)
    }

    /// The state of a tower, which count from 1.
    pub const fn tower_state(tower: usize) -> Self {
        Self::new(4 + (tower - 1) / 14, 4 * ((tower - 1) % 14) as u32, 4)
    }

    /// A sample, in a crystal's words.
    pub const fn sample(k: usize) -> Self {
        Self::new((k + 1) / 4, 16 * ((k + 1) % 4) as u32, 14)
    }

    #[inline(always)]
    pub fn get(self, words: &[u64]) -> u32 {
        (words[self.word] >> self.lowest) as u32 & ((1 << self.width) - 1)
    }

    pub fn set(self, words: &mut [u64], value: u32) {
        let mask = ((1 << self.width) - 1) << self.lowest;
        words[self.word] = words[self.word] & !mask | u64::from(value) << self.lowest & mask;
    }
}

/// The words that each input sends ahead of the towers, by [`Field::input_state`].
pub fn input_words(fed: u16) -> [usize; 5] {
    if BARREL_FEDS.contains(&fed) { [6, 18, 0, 0, 0] } else { [6, 9, 9, 9, 9] }
}

/// The crossing and event counter that the towers of a buffer must have.
#[inline(always)]
pub fn tower_stamp(buffer: &[u64]) -> (u32, u32) {
    let crossing = Field::CROSSING.get(buffer);
    (
        if crossing == LAST_CROSSING { 0 } else { crossing },
        Field::COUNTER.get(buffer).wrapping_sub(1) & 0xfff,
    )
}

/// What was found for a tower, or for a FED as a whole.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Slot {
    /// The first word of its first crystal, among the batch's words.
    pub start: u32,
    /// How many crystals its block holds.
    pub crystals: u16,
    /// A [`Fault`] of the whole.
    pub fault: u16,
    /// A bit for each of those crystals that gives a digi. A second step fills it in.
    pub kept: u32,
}

impl Slot {
    #[inline(always)]
    fn faulty(fault: Fault) -> Self {
        Self { fault: fault as u16, ..Self::default() }
    }
}

/// Where a FED's buffer lies among the batch's words.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Buffer {
    /// Its first word.
    pub start: u32,
    /// Its size, which is 0 if the FED sent nothing.
    pub bytes: u32,
}

impl Buffer {
    /// Follows the chain of tower blocks, and fills in the FED's `slots`, which start as zeros.
    /// `is_cabled` is 1 for the slots that have crystals.
    #[inline(always)]
    pub fn find_towers(self, fed: u16, words: &[u64], is_cabled: &[u8], slots: &[Cell<Slot>]) {
        let buffer = &words[self.start as usize..][..self.bytes as usize / 8];
        let mut at = match self.first_block(fed, buffer) {
            Ok(at) => at,
            Err(fault) => return slots[0].set(Slot::faulty(fault)),
        };
        let blocks = &buffer[..buffer.len() - 1];
        // After a broken block, `at` has skipped ahead to the header of this tower.
        let mut resumes_at = 0;
        for tower in 1..=TOWERS {
            let state = Field::tower_state(tower).get(buffer);
            if FAULTY_STATES >> state & 1 != 0 {
                slots[tower].set(Slot::faulty(Fault::BadState));
            }
            let is_here = at < blocks.len() && Field::TOWER_ID.get(&blocks[at..]) as usize == tower;
            if !sends_block(state) || !is_here && is_cabled[tower] == 0 {
                continue;
            }
            if !is_here && tower >= resumes_at {
                (at, resumes_at) = next_header(blocks, at, tower);
                if resumes_at == tower {
                    slots[0].set(Slot::faulty(Fault::StrayWords));
                }
            }
            if tower < resumes_at {
                slots[tower].set(Slot::faulty(Fault::Missing));
                continue;
            }
            match block_length(&blocks[at..]) {
                Ok(length) => {
                    let (start, crystals) =
                        (self.start + at as u32 + 1, (length / CRYSTAL_WORDS) as u16);
                    slots[tower].set(match is_in_sync(buffer, at) {
                        true => Slot { start, crystals, ..Slot::default() },
                        false => Slot::faulty(Fault::OutOfSync),
                    });
                    at += length;
                }
                Err(fault) => {
                    slots[tower].set(Slot::faulty(fault));
                    (at, resumes_at) = next_header(blocks, at + 1, tower + 1);
                }
            }
        }
        if at < blocks.len() && Field::TRIGGER_TYPE.get(buffer) == PHYSICS {
            slots[0].set(Slot::faulty(Fault::StrayWords));
        }
    }

    /// Checks the headers, and gives the word at which the towers start.
    #[inline(always)]
    fn first_block(self, fed: u16, buffer: &[u64]) -> Result<usize, Fault> {
        if buffer.len() <= HEADER_WORDS {
            return Err(if self.bytes == 0 { Fault::None } else { Fault::TooShort });
        }
        if Field::FED.get(buffer) != u32::from(fed) {
            return Err(Fault::WrongFed);
        }
        if Field::LENGTH.get(buffer) * 8 != self.bytes {
            return Err(Fault::WrongLength);
        }
        if !matches!(Field::TRIGGER_TYPE.get(buffer), PHYSICS | CALIBRATION) {
            return Err(Fault::TriggerType);
        }
        let (mut at, words) = (HEADER_WORDS, input_words(fed));
        for input in 0..words.len() {
            if !matches!(Field::input_state(input).get(buffer), DISABLED | TIMED_OUT) {
                at += words[input];
            }
        }
        if at < buffer.len() { Ok(at) } else { Err(Fault::TooShort) }
    }
}

#[inline(always)]
fn sends_block(state: u32) -> bool {
    (FAULTY_STATES | 1 << DISABLED | 1 << SUPPRESSED) >> state & 1 == 0
}

/// The words of the block that `rest` starts with.
#[inline(always)]
fn block_length(rest: &[u64]) -> Result<usize, Fault> {
    let length = Field::TOWER_LENGTH.get(rest) as usize;
    if Field::TOWER_SAMPLES.get(rest) as usize != SAMPLES {
        return Err(Fault::SampleCount);
    }
    let is_possible = length % CRYSTAL_WORDS == 1 && length / CRYSTAL_WORDS <= TOWER_CRYSTALS;
    if is_possible && length <= rest.len() { Ok(length) } else { Err(Fault::BadLength) }
}

/// Version 0 is CMS's simulation, whose towers do not keep count.
#[inline(always)]
fn is_in_sync(buffer: &[u64], at: usize) -> bool {
    let stamp = (Field::TOWER_CROSSING.get(&buffer[at..]), Field::TOWER_COUNTER.get(&buffer[at..]));
    Field::VERSION.get(buffer) == 0 || stamp == tower_stamp(buffer)
}

/// The first word from `from` on that looks like the header of a tower from `lowest` on, and that tower.
#[inline(always)]
fn next_header(blocks: &[u64], from: usize, lowest: usize) -> (usize, usize) {
    for at in from..blocks.len() {
        let id = Field::TOWER_ID.get(&blocks[at..]) as usize;
        if (lowest..=TOWERS).contains(&id)
            && sends_block(Field::tower_state(id).get(blocks))
            && is_in_sync(blocks, at)
            && let Ok(length) = block_length(&blocks[at..])
        {
            // A corrupt id shows in that the next block's does not rise above it.
            let next = &blocks[at + length..];
            if next.is_empty()
                || block_length(next).is_err()
                || Field::TOWER_ID.get(next) as usize > id
            {
                return (at, id);
            }
        }
    }
    (blocks.len(), FED_SLOTS)
}

/// The three words of one crystal.
#[derive(Clone, Copy)]
pub struct CrystalBlock(pub [u64; CRYSTAL_WORDS]);

impl CrystalBlock {
    /// The crystal that comes `index`th in the block of `slot`.
    #[inline(always)]
    pub fn of(slot: Slot, index: usize, words: &[u64]) -> Self {
        let words = &words[slot.start as usize + index * CRYSTAL_WORDS..][..CRYSTAL_WORDS];
        Self([words[0], words[1], words[2]])
    }

    /// Its strip and its place in that, each from 1 if they are sound.
    #[inline(always)]
    pub fn address(self) -> (u8, u8) {
        (Field::STRIP.get(&self.0) as u8, Field::XTAL.get(&self.0) as u8)
    }

    /// Its samples.
    #[inline(always)]
    pub fn samples(self) -> [u16; SAMPLES] {
        let mut samples = [0; SAMPLES];
        for k in 0..SAMPLES {
            samples[k] = Field::sample(k).get(&self.0) as u16;
        }
        samples
    }

    /// Whether the electronics could have given this sequence of gains.
    #[inline(always)]
    pub fn check_gains(self) -> Fault {
        const FIRST_SATURATED: usize = 3;
        let samples = self.samples();
        let (mut held, mut returns_early) = (1, false);
        let (mut plateau, mut plateau_left, mut is_broken) = (None, GAIN_HOLD, false);
        for k in 0..SAMPLES {
            let (sample, before) = (i32::from(samples[k]), i32::from(samples[k.saturating_sub(1)]));
            returns_early |= gain(sample) < gain(before) && held < GAIN_HOLD;
            held = if k > 0 && gain(sample) == gain(before) { held + 1 } else { 1 };
            if plateau.is_none() && gain(sample) == 0 {
                (plateau, is_broken) = (Some(adc(sample)), k < FIRST_SATURATED);
            }
            if let Some(level) = plateau.filter(|_| plateau_left > 0) {
                is_broken |= gain(sample) != 0 || adc(sample) != level;
                plateau_left -= 1;
            }
        }
        match plateau {
            Some(_) if is_broken => Fault::GainZero,
            None if returns_early => Fault::GainSwitch,
            _ => Fault::None,
        }
    }
}

/// An address's place among the crystals of a tower, if it is in range.
#[inline(always)]
pub fn place((strip, xtal): (u8, u8)) -> Option<usize> {
    let (strip, xtal) = (strip.wrapping_sub(1), xtal.wrapping_sub(1));
    (strip < SIDE && xtal < SIDE).then(|| usize::from(strip * SIDE + xtal))
}
