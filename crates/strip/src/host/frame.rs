//! A FED buffer's headers and trailer.
//!
//! In order: the DAQ header, the tracker header, the front-end header, the payload, the DAQ trailer.

use super::FED_IDS;
use crate::physics::cabling::{UNIT_CHANNELS, UNITS};
use crate::physics::fault::Fault;
use crate::physics::payload::{Mode, Payload};
use bytemuck::Zeroable;
use cessy_core::fed::{Header, Trailer};
use serde::Deserialize;

/// The bytes of the tracker header.
pub(super) mod tracker {
    pub const SILENT_UNITS: usize = 1;
    pub const OVERFLOWED_UNITS: usize = 2;
    pub const ENABLED_UNITS: usize = 3;
    pub const WELL_ADDRESSED_UNITS: usize = 4;
    pub const EXPECTED_ADDRESS: usize = 5;
    pub const TYPE_AND_MODE: usize = 6;
    pub const FORMAT: usize = 7;
    pub const USUAL_FORMAT: u8 = 0xed;
    pub const OLD_FORMAT: u8 = 0xc5;
}

/// Which 64-bit words have their halves swapped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WordOrder {
    /// None.
    #[default]
    Usual,
    /// The front-end header and the payload.
    BodySwapped,
    /// All.
    AllSwapped,
}

impl WordOrder {
    /// Converts a DAQ header, tracker header or trailer, in either direction.
    pub(super) fn outer(self, word: u64) -> u64 {
        if self == Self::AllSwapped { word.rotate_left(32) } else { word }
    }

    /// The same for the front-end header.
    #[inline(always)]
    pub(super) fn body(self, word: u64) -> u64 {
        if self == Self::Usual { word } else { word.rotate_left(32) }
    }

    /// The same for the payload, whose bytes also run backwards in each word.
    #[inline(always)]
    pub(super) fn payload(self, word: u64) -> u64 {
        self.body(word).swap_bytes()
    }
}

/// Bytes per unit in the front-end header, and status bits per channel, by header type.
pub(super) fn front_end_layout(header_type: u8) -> Option<(usize, usize)> {
    match header_type {
        FULL_DEBUG => Some((16, 6)),
        2 => Some((3, 2)),
        _ => None,
    }
}

/// The header type whose last two bytes per unit are 0 for a unit that sent nothing.
pub(super) const FULL_DEBUG: u8 = 1;

/// A checked buffer.
pub(super) struct Frame<'a> {
    /// Its `start` and `end` are still to be set.
    pub payload: Payload,
    pub words: &'a [u64],
    pub order: WordOrder,
}

impl<'a> Frame<'a> {
    pub fn check(buffer: &'a [u8], check_apv_address: bool) -> Self {
        let parsed = if buffer.is_empty() {
            Err(Fault::None)
        } else {
            Self::parse(buffer, check_apv_address)
        };
        parsed.unwrap_or_else(|fault| Self {
            payload: Payload { fault: fault as u8, ..Payload::zeroed() },
            words: &[],
            order: WordOrder::Usual,
        })
    }

    fn parse(buffer: &'a [u8], check_apv_address: bool) -> Result<Self, Fault> {
        let require = |condition, fault| if condition { Ok(()) } else { Err(fault) };
        require(buffer.len() >= 24, Fault::ShortBuffer)?;
        let Ok([header, tracker, body @ .., trailer]) = bytemuck::try_cast_slice::<u8, u64>(buffer)
        else {
            return Err(Fault::Length);
        };
        let format = |order: WordOrder| order.outer(*tracker).to_le_bytes()[tracker::FORMAT];
        let order = match format(WordOrder::Usual) {
            tracker::USUAL_FORMAT => WordOrder::Usual,
            tracker::OLD_FORMAT => WordOrder::BodySwapped,
            _ if format(WordOrder::AllSwapped) == tracker::USUAL_FORMAT => WordOrder::AllSwapped,
            _ => return Err(Fault::WordOrder),
        };
        let (header, trailer) = (Header(order.outer(*header)), Trailer(order.outer(*trailer)));
        require(header.has_marker() && trailer.has_marker(), Fault::Marker)?;
        require(trailer.length() * 8 == buffer.len(), Fault::Length)?;
        require(!trailer.link_error(), Fault::Link)?;
        require(FED_IDS.contains(&header.fed()), Fault::SourceId)?;

        let tracker = order.outer(*tracker).to_le_bytes();
        let (header_type, mode) =
            (tracker[tracker::TYPE_AND_MODE] >> 4, Mode(tracker[tracker::TYPE_AND_MODE] & 15));
        let (unit_bytes, status_bits) = front_end_layout(header_type).ok_or(Fault::HeaderType)?;
        require(mode.fault() == Fault::None, mode.fault())?;
        require(tracker[tracker::OVERFLOWED_UNITS] == 0, Fault::Overflow)?;
        let (stored, words) =
            body.split_at_checked(UNITS * unit_bytes / 8).ok_or(Fault::ShortBuffer)?;

        let mut front_end = [0; 2 * UNITS];
        front_end.iter_mut().zip(stored).for_each(|(word, &stored)| *word = order.body(stored));
        let front_end: &[u8] = bytemuck::cast_slice(&front_end);
        let mut payload = Payload { mode, ..Payload::zeroed() };
        for unit in 0..UNITS {
            let bits: u128 = bytemuck::pod_read_unaligned(&front_end[unit * unit_bytes..][..16]);
            let present = match header_type {
                FULL_DEBUG => bits >> 112 != 0,
                _ => tracker[tracker::SILENT_UNITS] >> unit & 1 == 0,
            };
            payload.present_units |= u8::from(present) << unit & tracker[tracker::ENABLED_UNITS];
            let zeros = !bits & ((1 << (status_bits * UNIT_CHANNELS)) - 1);
            if zeros != 0 {
                let is_bad = |k| {
                    zeros >> (status_bits * (UNIT_CHANNELS - 1 - k)) & ((1 << status_bits) - 1) != 0
                };
                payload.bad_channels[unit] =
                    (0..UNIT_CHANNELS).map(|k| u16::from(is_bad(k)) << k).sum();
            }
        }
        if check_apv_address && tracker[tracker::EXPECTED_ADDRESS] != 0 {
            payload.misaddressed_units = !tracker[tracker::WELL_ADDRESSED_UNITS];
        }
        Ok(Self { payload, words, order })
    }
}
