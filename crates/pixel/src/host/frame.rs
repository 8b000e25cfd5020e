//! Checking the headers and trailers of a batch's pixel fragments.

use super::PixelConditions;
use crate::physics::digi::FrameFaults;
use crate::physics::word::{Address, Tally, code};
use cessy_core::fed::{Header, Trailer};
use cessy_core::{Coverage, RawEvents};
use cessy_lane::Scalar;

/// The fragments of a batch, by event and then by FED, absent ones included.
pub(super) struct Frames<'a> {
    /// The data words, if they are to be read.
    pub payloads: Vec<&'a [u32]>,
    /// Where each payload starts when all are laid end to end, then where the last one ends.
    pub starts: Vec<u32>,
    /// [`FrameFaults`].
    pub faults: Vec<u8>,
}

impl<'a> Frames<'a> {
    pub fn check(raw: &'a RawEvents, feds: &[u16]) -> Self {
        let fragments = raw.events().iter().flat_map(|event| {
            feds.iter().map(|&fed| {
                let mut faults = FrameFaults::default();
                (payload(fed, event.fragment(fed), &mut faults), faults.0)
            })
        });
        let (payloads, faults): (Vec<_>, _) = fragments.unzip();
        let mut starts = vec![0; payloads.len() + 1];
        for (i, payload) in payloads.iter().enumerate() {
            starts[i + 1] = starts[i] + payload.len() as u32;
        }
        Self { payloads, starts, faults }
    }

    pub fn words(&self) -> usize {
        self.starts[self.payloads.len()] as usize
    }

    pub fn longest(&self) -> u32 {
        self.payloads.iter().map(|payload| payload.len() as u32).max().unwrap_or(0)
    }
}

impl PixelConditions {
    /// Padding and the FED's own error words belong to no channel.
    pub(super) fn coverage(&self, fed: u16, fragment: &[u8]) -> Coverage {
        let words = payload(fed, fragment, &mut FrameFaults::default());
        let (place, decoder) = (self.feds.iter().position(|&other| other == fed), self.decoder());
        let mut sum = Coverage::default();
        for &word in words.iter().filter(|&&word| word != 0) {
            let (address, _) =
                decoder.locate(Scalar, place.unwrap_or(0), word as i32, &mut Tally::default());
            let is_cabled = match Address(address as u32).error().map(i32::from) {
                None | Some(code::BAD_PLACE) => place.is_some(),
                Some(code::BAD_LINK | code::BAD_ROC) => false,
                Some(_) => continue,
            };
            sum.add(size_of_val(&word), is_cabled);
        }
        sum
    }
}

/// The data words between the headers and the trailers.
fn payload<'a>(fed: u16, fragment: &'a [u8], faults: &mut FrameFaults) -> &'a [u32] {
    let words = match bytemuck::try_cast_slice(fragment) {
        Ok([]) => return &[],
        Ok(words @ [_, _, ..]) => words,
        _ => {
            faults.add(code::NO_TRAILER);
            return &[];
        }
    };
    let (mut first, mut last) = (0, words.len() - 1);
    let trailer = Trailer(words[last]);
    if trailer.crc_error() {
        faults.add(code::CRC);
        return &[];
    }
    if Header(words[first]).fed() != fed {
        faults.add(code::WRONG_FED);
    }
    if !trailer.has_marker() {
        faults.add(code::NO_TRAILER);
        return &[];
    }
    if trailer.length() != words.len() {
        faults.add(code::WRONG_LENGTH);
    }
    while first + 1 < last && Header(words[first]).continues() {
        first += 1;
    }
    while first + 1 < last && Trailer(words[last]).continues() {
        last -= 1;
    }
    bytemuck::cast_slice(&words[first + 1..last])
}
