//! The GPU's algorithms.
//!
//! Fragments are numbered by event, then by the FED's place in the conditions, absent ones
//! included. Most kernels take a block per fragment: some 550 words from a dozen or two modules.

mod cluster;
mod hits;
mod tables;
mod unpack;

pub use cluster::Clusterize;
pub use hits::{IndexHits, MakeHits};
pub use tables::{ListDigis, ListErrors};
pub use unpack::Unpack;

use cessy_lane::{Block, In};
use core::ops::Range;

/// Where the batch's fragments are.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Fragments<'a> {
    /// Where each fragment's words start, then where the last one's end.
    pub starts: In<'a, u32>,
    /// The ids of the FEDs that are read.
    pub feds: In<'a, u16>,
}

/// One fragment's place in the batch.
struct Fragment {
    event: usize,
    /// The FED's place in the conditions.
    fed: usize,
    words: Range<u32>,
}

impl Fragments<'_> {
    #[inline(always)]
    fn of(&self, block: &impl Block) -> Fragment {
        let (index, feds) = (block.index(), self.feds.len() as u32);
        let words = self.starts[index as usize]..self.starts[index as usize + 1];
        Fragment { event: (index / feds) as usize, fed: (index % feds) as usize, words }
    }
}
