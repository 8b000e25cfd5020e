//! One channel's data: runs of samples on consecutive strips.

use super::cabling::CHANNEL_STRIPS;
use super::fault::Fault;
use bytemuck::{Pod, Zeroable};

/// How samples are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Encoding {
    /// Bits per sample: 8, 10 or 16.
    pub bits: u8,
    /// Low bits that were dropped from each.
    pub shift: u8,
}

impl Encoding {
    /// One byte each.
    pub const BYTE: Self = Self { bits: 8, shift: 0 };
    /// One byte of half the value.
    pub const HALVED: Self = Self { bits: 8, shift: 1 };
    /// One byte of a quarter of the value.
    pub const QUARTERED: Self = Self { bits: 8, shift: 2 };
    /// Packed, most significant bit first.
    pub const TEN_BITS: Self = Self { bits: 10, shift: 0 };
    /// The low ten bits of two bytes.
    pub const WORD: Self = Self { bits: 16, shift: 0 };

    /// Sample number `i` of the run whose samples start at byte `start`.
    #[inline(always)]
    pub fn sample(self, bytes: &[u8], start: u32, i: u32) -> u32 {
        let bit = i * u32::from(self.bits);
        let byte = |k| u32::from(bytes[(start + bit / 8 + k) as usize]);
        match self.bits {
            8 => byte(0) << self.shift,
            10 => (byte(0) << 8 | byte(1)) >> (6 - bit % 8) & 0x3ff,
            _ => (byte(1) << 8 | byte(0)) & 0x3ff,
        }
    }
}

/// Where a channel's runs are in the batch's payload. All zeros is a channel without any.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(8))]
pub struct Channel {
    /// The first byte after its header.
    pub start: u32,
    /// Bytes from there on.
    pub len: u16,
    /// How its samples are stored.
    pub encoding: Encoding,
}

/// Samples on consecutive strips.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    /// The first strip, within the channel.
    pub strip: u32,
    /// Samples, all of which are within the channel's bytes and strips. There may be none.
    pub count: u32,
    /// The byte at which they start.
    pub start: u32,
}

/// Each run starts with its first strip and its count.
const RUN_HEADER: u32 = 2;

impl Channel {
    /// Calls `visit` for each run, and says what ended the channel early, if anything.
    #[inline(always)]
    pub fn for_each_run(self, bytes: &[u8], mut visit: impl FnMut(Run)) -> Fault {
        let (mut at, end, bits) =
            (self.start, self.start + u32::from(self.len), u32::from(self.encoding.bits));
        let (mut next_strip, mut fault) = (0, Fault::None);
        while at + RUN_HEADER < end {
            let (strip, claimed) =
                (u32::from(bytes[at as usize]), u32::from(bytes[at as usize + 1]));
            if strip < next_strip {
                return Fault::RunOutOfOrder;
            }
            let mut run = Run { strip, count: claimed, start: at + RUN_HEADER };
            (at, next_strip) = (run.start + (claimed * bits).div_ceil(8), strip + claimed);
            if at > end || next_strip > CHANNEL_STRIPS {
                core::hint::cold_path();
                fault = if at > end { Fault::RunCutOff } else { Fault::RunPastLastStrip };
                run.count = claimed.min((end - run.start) * 8 / bits).min(CHANNEL_STRIPS - strip);
                at = end;
            }
            visit(run);
        }
        fault
    }

    /// Calls `visit(strip, sample)` for each sample, likewise.
    #[inline(always)]
    pub fn for_each_sample(self, bytes: &[u8], mut visit: impl FnMut(u32, u32)) -> Fault {
        self.for_each_run(bytes, |run| {
            (0..run.count)
                .for_each(|i| visit(run.strip + i, self.encoding.sample(bytes, run.start, i)));
        })
    }
}

cessy_lane::columns! {
    /// A strip that was read out.
    pub struct Digi in DigiColumns {
        /// The module's index among the good ones.
        module: u16,
        /// The strip on the module, 0 to 767.
        strip: u16,
        /// The sample before gain, up to 1023. Clustering takes only its low 8 bits, as CMSSW does.
        adc: u16 = "ADC",
    }
}
