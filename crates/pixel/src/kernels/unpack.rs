//! Data words to calibrated pixels.

use super::Fragments;
use crate::physics::digi::FrameFaults;
use crate::physics::word::{Decoder, Tally, WordColumns};
use cessy_lane::{Block, In, Kernel, Lanes, Out, Scalar, Writing};

/// Decodes every word, and counts each fragment's digis and errors. A block per fragment.
#[repr(C)]
#[expect(missing_docs)]
pub struct Unpack<'a> {
    pub fragments: Fragments<'a>,
    pub frame_faults: In<'a, u8>,
    pub payload: In<'a, u32>,
    pub decoder: Decoder<'a>,
    pub words: WordColumns<Writing<'a>>,
    pub digi_counts: Out<'a, u32>,
    pub error_counts: Out<'a, u32>,
}

impl Kernel for Unpack<'_> {
    const NAME: &'static str = "pixel_unpack";

    #[inline(always)]
    fn run(&self, block: &impl Block) {
        let fragment = self.fragments.of(block);
        let mut tally = Tally::default();
        for i in block.share(fragment.words) {
            let word = Scalar.load(&self.payload, i as usize);
            let (address, gain_index) = self.decoder.locate(Scalar, fragment.fed, word, &mut tally);
            let codes = Scalar.gather(&self.decoder.gains, gain_index);
            self.decoder.calibrate(Scalar, [word, address, codes], (&self.words, i as usize));
        }
        let (digis, errors) = (block.sum(tally.digis), block.sum(tally.errors));
        if block.thread() == 0 {
            let index = block.index() as usize;
            self.digi_counts[index].set(digis);
            self.error_counts[index].set(errors + FrameFaults(self.frame_faults[index]).count());
        }
    }
}
