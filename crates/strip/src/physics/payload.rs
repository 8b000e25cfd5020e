//! Finding the channels in a FED's payload.

use super::cabling::{NO_ROW, UNIT_CHANNELS, UNITS};
use super::channel::{Channel, Encoding};
use super::fault::Fault;
use bytemuck::{Pod, Zeroable};
use core::cell::Cell;

/// A channel starts with its length in two bytes, and in some modes a packet code and two
/// common-mode values.
const LENGTH_BYTES: u32 = 2;
const FULL_HEADER: u32 = 7;
const TOO_LONG: u32 = 4096;

/// A FED's readout mode, 0 to 15.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Mode(pub u8);

impl Mode {
    /// The mode in which each channel's packet code gives its encoding.
    const BY_PACKET_CODE: u8 = 0xa;

    /// Why its data cannot be clustered, if so.
    pub fn fault(self) -> Fault {
        match self.0 {
            0x1 | 0x2 | 0x6 => Fault::NotZeroSuppressed,
            0x0 | 0xe | 0x10.. => Fault::Mode,
            _ => Fault::None,
        }
    }

    /// The size of a channel's header, and the shortest channel that does not drop the FED.
    #[inline(always)]
    pub fn header_and_shortest(self) -> (u32, u32) {
        match self.0 {
            0xa | 0xb => (FULL_HEADER, FULL_HEADER),
            0xf => (FULL_HEADER, LENGTH_BYTES),
            _ => (LENGTH_BYTES, LENGTH_BYTES),
        }
    }

    /// How samples are stored in a channel with this packet code.
    #[inline(always)]
    pub fn encoding(self, packet_code: u8) -> Encoding {
        match (self.0, packet_code) {
            (0x3 | 0x4, _) | (Self::BY_PACKET_CODE, 0x8a) => Encoding::TEN_BITS,
            (0x5 | 0x7, _) | (Self::BY_PACKET_CODE, 0xaa) => Encoding::HALVED,
            (0x9 | 0xd, _) | (Self::BY_PACKET_CODE, 0xca) => Encoding::QUARTERED,
            (0xf, _) => Encoding::WORD,
            _ => Encoding::BYTE,
        }
    }
}

/// What a FED's headers say of its payload. All zeros is a FED that sent nothing.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Payload {
    /// Its first byte in the batch's payload, a multiple of 8.
    pub start: u32,
    /// The byte after its last.
    pub end: u32,
    /// By unit, a bit for each channel with a bad status.
    pub bad_channels: [u16; UNITS],
    /// A bit for each unit that takes up space.
    pub present_units: u8,
    /// A bit for each unit whose APV address is wrong, if that is checked.
    pub misaddressed_units: u8,
    /// 0 if the FED sent nothing or was dropped.
    pub mode: Mode,
    /// The [`Fault`] for which it was dropped.
    pub fault: u8,
}

impl Payload {
    /// Fills in the `channels` of one event, by row, and this FED's `faults`, by slot. Both start
    /// as zeros. `rows` gives the row for each of this FED's slots.
    #[inline(always)]
    pub fn find_channels(
        &self,
        bytes: &[u8],
        rows: &[u32],
        channels: &[Cell<Channel>],
        faults: &[Cell<u8>],
    ) {
        if self.mode == Mode(0) {
            return faults[0].set(self.fault);
        }
        if let Err(fault) = self.walk(bytes, rows, channels, faults) {
            rows.iter()
                .filter(|&&row| row != NO_ROW)
                .for_each(|&row| channels[row as usize].set(Channel::zeroed()));
            faults.iter().for_each(|slot| slot.set(0));
            faults[0].set(fault as u8);
        }
    }

    #[inline(always)]
    fn walk(
        &self,
        bytes: &[u8],
        rows: &[u32],
        channels: &[Cell<Channel>],
        faults: &[Cell<u8>],
    ) -> Result<(), Fault> {
        let (bytes, (header, shortest)) =
            (&bytes[..self.end as usize], self.mode.header_and_shortest());
        let (mut at, usual_encoding) = (self.start, self.mode.encoding(0));
        for unit in 0..UNITS {
            let (present, bad_channels) =
                (self.present_units >> unit & 1 == 1, self.bad_channels[unit]);
            let misaddressed = self.misaddressed_units >> unit & 1 == 1;
            for k in 0..UNIT_CHANNELS {
                let (start, slot) = (at, 1 + unit * UNIT_CHANNELS + k);
                if present {
                    let Some(&[low, high]) = bytes.get(at as usize..(at + LENGTH_BYTES) as usize)
                    else {
                        return Err(Fault::BeyondPayload);
                    };
                    at += u32::from(u16::from_le_bytes([low, high]));
                    if at > self.end || at - start < shortest {
                        return Err(if at > self.end {
                            Fault::BeyondPayload
                        } else {
                            Fault::ShortChannel
                        });
                    }
                }
                let Some(channel) = channels.get(rows[slot] as usize) else { continue };
                let fault = match () {
                    () if !present => Fault::UnitAbsent,
                    () if bad_channels >> k & 1 == 1 => Fault::Status,
                    () if at - start >= TOO_LONG => Fault::LongChannel,
                    () if misaddressed => Fault::ApvAddress,
                    () => {
                        let encoding = match self.mode.0 {
                            Mode::BY_PACKET_CODE => {
                                self.mode.encoding(bytes[(start + LENGTH_BYTES) as usize])
                            }
                            _ => usual_encoding,
                        };
                        let len = (at - start).saturating_sub(header) as u16;
                        channel.set(Channel { start: start + header, len, encoding });
                        continue;
                    }
                };
                faults[slot].set(fault as u8);
            }
            at = at.next_multiple_of(8);
        }
        Ok(())
    }
}
