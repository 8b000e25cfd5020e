//! Picking the digis and the errors out of the words, in readout order.

use super::Fragments;
use crate::physics::digi::{DataError, DataErrorColumns, DigiColumns, FrameFaults, HitNumbers};
use crate::physics::word::{Address, Word, WordColumns};
use cessy_lane::{Block, In, Kernel, Reading, Row, Writing, compact};

/// Writes the digi table. A block per fragment.
#[repr(C)]
#[expect(missing_docs)]
pub struct ListDigis<'a> {
    pub fragments: Fragments<'a>,
    pub words: WordColumns<Reading<'a>>,
    pub word_clusters: In<'a, u32>,
    pub hit_numbers: HitNumbers<'a>,
    pub row_starts: In<'a, u32>,
    pub digis: DigiColumns<Writing<'a>>,
}

impl Kernel for ListDigis<'_> {
    const NAME: &'static str = "pixel_list_digis";

    #[inline(always)]
    fn run(&self, block: &impl Block) {
        let fragment = self.fragments.of(block);
        let digi = |i: u32| {
            let (word, cluster) =
                (Word::read(&self.words, i as usize), self.word_clusters[i as usize]);
            Address(word.address)
                .is_pixel()
                .then(|| self.hit_numbers.digi(fragment.event, word, cluster))
        };
        compact(block, fragment.words, digi, &self.digis, self.row_starts[block.index() as usize]);
    }
}

/// Writes the error table. A block per fragment.
#[repr(C)]
#[expect(missing_docs)]
pub struct ListErrors<'a> {
    pub fragments: Fragments<'a>,
    pub frame_faults: In<'a, u8>,
    pub words: WordColumns<Reading<'a>>,
    pub row_starts: In<'a, u32>,
    pub errors: DataErrorColumns<Writing<'a>>,
}

impl Kernel for ListErrors<'_> {
    const NAME: &'static str = "pixel_list_errors";

    #[inline(always)]
    fn run(&self, block: &impl Block) {
        let (index, fragment) = (block.index() as usize, self.fragments.of(block));
        let first = self.row_starts[index];
        if first == self.row_starts[index + 1] {
            return;
        }
        let (fed, faults) =
            (self.fragments.feds[fragment.fed], FrameFaults(self.frame_faults[index]));
        if block.thread() == 0 {
            (first as usize..)
                .zip(faults.rows(fed))
                .for_each(|(at, row)| row.write(&self.errors, at));
        }
        let error = |i: u32| DataError::of_word(fed, Word::read(&self.words, i as usize));
        compact(block, fragment.words, error, &self.errors, first + faults.count());
    }
}
