//! The conditions, as flat tables.
//!
//! A module has up to three pairs of APV chips, and each pair is read by one channel of a FED.
//! The channels of good modules are numbered by module and pair; that is a channel's *row*.

use bytemuck::{Pod, Zeroable};
use cessy_lane::In;

/// Strips of one APV chip.
pub const APV_STRIPS: u32 = 128;
/// Strips of one channel.
pub const CHANNEL_STRIPS: u32 = 2 * APV_STRIPS;
/// The most channels of one module.
pub const PAIRS: usize = 3;
/// Channels of one front-end unit.
pub const UNIT_CHANNELS: usize = 12;
/// Front-end units of one FED.
pub const UNITS: usize = 8;
/// A FED has a slot for itself, followed by one for each channel.
pub const FED_SLOTS: usize = 1 + UNITS * UNIT_CHANNELS;
/// In place of a row: no channel.
pub const NO_ROW: u32 = u32::MAX;

/// A *position* is a module's index above this many bits for the strip. Those leave a gap between
/// modules that no cluster can bridge.
pub const STRIP_BITS: u32 = 10;

/// A strip's entry in the noise table: its noise in tenths of a count, and above that either
/// [`BAD`](entry::BAD) or the widest gap before it that a cluster bridges because it is all bad.
pub mod entry {
    /// The width of the noise.
    pub const NOISE_BITS: u32 = 9;
    /// Marks a bad strip.
    pub const BAD: u16 = u16::MAX >> NOISE_BITS;
    /// [`BAD`] at its place in an entry.
    pub const BAD_BITS: u16 = BAD << NOISE_BITS;
}

/// One channel of a good module.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Connection {
    /// The position of its strip 0.
    pub position: u32,
    /// Its place among the slots of all FEDs.
    pub slot: u32,
    /// One over the gain of each APV.
    pub inverse_gains: [f32; 2],
}

/// The tables that clustering reads.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tables<'a> {
    /// By row.
    pub connections: In<'a, Connection>,
    /// By row and strip; see [`entry`].
    pub noise: In<'a, u16>,
    /// By module, the row of each pair's channel, or [`NO_ROW`].
    pub modules: In<'a, [u32; PAIRS]>,
    /// By module, in 1/cm.
    pub inverse_thicknesses: In<'a, f32>,
}

impl Tables<'_> {
    /// Whether a strip is bad. One that is off the module or not cabled is not.
    #[inline(always)]
    pub fn is_bad(&self, module: u32, strip: u32) -> bool {
        match self.modules[module as usize].get((strip / CHANNEL_STRIPS) as usize) {
            None | Some(&NO_ROW) => false,
            Some(row) => {
                let index = row * CHANNEL_STRIPS + strip % CHANNEL_STRIPS;
                self.noise[index as usize] >> entry::NOISE_BITS == entry::BAD
            }
        }
    }
}
