//! Samples to FED buffers, in any zero-suppressed format: the unpacker's inverse.

use crate::host::frame::{FULL_DEBUG, WordOrder, front_end_layout, tracker};
use crate::physics::cabling::{APV_STRIPS, UNIT_CHANNELS, UNITS};
use crate::physics::channel::Encoding;
use crate::physics::fault::Fault;
use crate::physics::payload::Mode;
use cessy_core::{Error, Result, check_range, fed};
use serde::Deserialize;

/// For each channel of a FED, its (strip, sample) pairs in ascending order.
pub type FedSamples = [Vec<(u8, u16)>; UNITS * UNIT_CHANNELS];

/// How a FED lays out its buffer. These are the `strip` parameters of the simulation.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Format {
    /// A zero-suppressed readout mode.
    pub mode: u8,
    /// In mode 0xA, this decides how samples are stored.
    pub packet_code: u8,
    /// Of the front-end header: 1 or 2.
    pub header_type: u8,
    /// Which words have their halves swapped.
    pub word_order: WordOrder,
}

impl Default for Format {
    /// The format of recorded collisions.
    fn default() -> Self {
        Self { mode: 0xc, packet_code: 0xea, header_type: FULL_DEBUG, word_order: WordOrder::Usual }
    }
}

impl Format {
    pub(super) fn checked(self) -> Result<Self> {
        check_range("strip.header_type", self.header_type, 1..=2)?;
        if Mode(self.mode).fault() != Fault::None {
            let cause = format!("{:#x} is not a zero-suppressed mode", self.mode);
            return Err(Error::BadParameter { origin: "strip.mode".into(), cause });
        }
        Ok(self)
    }

    /// A sound buffer. A sample loses the bits that the format does not store.
    ///
    /// # Panics
    /// If the header type is not 1 or 2.
    pub fn pack(&self, fed: u16, trigger: u32, channels: &FedSamples) -> Vec<u8> {
        let (unit_bytes, status_bits) =
            front_end_layout(self.header_type).expect("a known header type");
        let (mut front_end, mut payload) = (Vec::new(), Vec::new());
        for unit in channels.chunks(UNIT_CHANNELS) {
            let start = payload.len();
            unit.iter().for_each(|samples| self.pack_channel(samples, &mut payload));
            let length =
                if self.header_type == FULL_DEBUG { (payload.len() - start) as u128 } else { 0 };
            let bits = length << 112 | ((1 << (status_bits * UNIT_CHANNELS)) - 1);
            front_end.extend(&bits.to_le_bytes()[..unit_bytes]);
            payload.resize(payload.len().next_multiple_of(8), 0);
        }

        let (order, mut header) = (self.word_order, [0; 8]);
        header[tracker::ENABLED_UNITS] = u8::MAX;
        header[tracker::WELL_ADDRESSED_UNITS] = u8::MAX;
        header[tracker::TYPE_AND_MODE] = self.header_type << 4 | self.mode;
        header[tracker::FORMAT] = if order == WordOrder::BodySwapped {
            tracker::OLD_FORMAT
        } else {
            tracker::USUAL_FORMAT
        };
        convert(&mut header, |word| order.outer(word));
        convert(&mut front_end, |word| order.body(word));
        convert(&mut payload, |word| order.payload(word));
        let mut buffer = fed::frame(fed, trigger, &[&header[..], &front_end, &payload].concat());
        for start in [0, buffer.len() - 8] {
            convert(&mut buffer[start..][..8], |word| order.outer(word));
        }
        buffer
    }

    fn pack_channel(&self, samples: &[(u8, u16)], out: &mut Vec<u8>) {
        let (mode, start) = (Mode(self.mode), out.len());
        let (encoding, (header, _)) = (mode.encoding(self.packet_code), mode.header_and_shortest());
        out.extend(&[0, 0, self.packet_code, 0, 0, 0, 0][..header as usize]);
        // A run stays within one APV.
        for run in samples.chunk_by(|a, b| b.0 - a.0 == 1 && u32::from(b.0) != APV_STRIPS) {
            out.extend([run[0].0, run.len() as u8]);
            let values = run.iter().map(|&(_, sample)| sample.min(1023));
            match encoding {
                Encoding::WORD => out.extend(values.flat_map(u16::to_le_bytes)),
                Encoding::TEN_BITS => {
                    for four in Vec::from_iter(values).chunks(4) {
                        let bits =
                            four.iter().fold(0, |bits, &value| bits << 10 | u64::from(value));
                        let len = 10 * four.len();
                        out.extend(&(bits << (64 - len)).to_be_bytes()[..len.div_ceil(8)]);
                    }
                }
                _ => out.extend(values.map(|value| (value >> encoding.shift).min(255) as u8)),
            }
        }
        let length = (out.len() - start) as u16;
        out[start..][..2].copy_from_slice(&length.to_le_bytes());
    }
}

fn convert(bytes: &mut [u8], change: impl Fn(u64) -> u64) {
    bytes
        .as_chunks_mut()
        .0
        .iter_mut()
        .for_each(|word| *word = change(u64::from_le_bytes(*word)).to_le_bytes());
}
