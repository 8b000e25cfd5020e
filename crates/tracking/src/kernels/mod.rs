//! Passes over a batch, each of which treats its items one by one.
//!
//! The GPU gives an item to a thread, and the CPU loops over them. Where items meet, they only add to
//! counts or join lists, and no result depends on the order within a list. A pass that makes an unknown
//! number of rows runs twice: without `starts` to count them, then to write them.

pub mod candidates;
pub mod duplicates;
pub mod points;
pub mod tracks;
pub mod triplets;
pub mod vertices;

use cessy_lane::{Block, In, Kernel, Out, Words};
use core::cell::Cell;
use core::ops::Range;

/// Changes to words that other items may be changing too.
pub trait Atomics {
    /// Replaces a word, and gives the old one.
    fn swap(&self, words: &[Cell<u32>], index: u32, value: u32) -> u32;
    /// Adds to a word.
    fn add(&self, words: &[Cell<u32>], index: u32, value: u32);
}

impl<B: Block> Atomics for B {
    #[inline(always)]
    fn swap(&self, words: &[Cell<u32>], index: u32, value: u32) -> u32 {
        self.global(words).swap(index, value)
    }

    #[inline(always)]
    fn add(&self, words: &[Cell<u32>], index: u32, value: u32) {
        self.global(words).fetch_add(index, value);
    }
}

/// Work that is done once for each of some items.
pub trait Pass {
    /// The name of its kernel.
    const NAME: &'static str;
    /// Handles one item.
    fn item(&self, atomics: &impl Atomics, index: usize);
}

/// A pass on the GPU. A thread per item.
#[repr(C)]
#[expect(missing_docs)]
pub struct Each<P> {
    pub pass: P,
    pub items: u32,
}

impl<P: Pass> Kernel for Each<P> {
    const NAME: &'static str = P::NAME;

    #[inline(always)]
    fn run(&self, block: &impl Block) {
        if block.thread_in_grid() < self.items as usize {
            self.pass.item(block, block.thread_in_grid());
        }
    }
}

/// Lists of numbered entries, one list for each point. Both arrays hold an entry's number plus 1, and
/// `heads` must start as zeros.
#[derive(Clone, Copy)]
#[repr(C)]
#[expect(missing_docs)]
pub struct Lists<A> {
    pub heads: A,
    pub links: A,
}

impl Lists<Out<'_, u32>> {
    #[inline(always)]
    fn push(&self, atomics: &impl Atomics, point: u32, entry: usize) {
        self.links[entry].set(atomics.swap(&self.heads, point, entry as u32 + 1));
    }
}

impl Lists<In<'_, u32>> {
    /// Whether any entry in the list of `point` passes `test`.
    #[inline(always)]
    fn any(&self, point: u32, mut test: impl FnMut(usize) -> bool) -> bool {
        let mut next = self.heads[point as usize];
        while let Some(entry) = (next as usize).checked_sub(1) {
            if test(entry) {
                return true;
            }
            next = self.links[entry];
        }
        false
    }
}

#[inline(always)]
fn range(starts: &[u32], index: usize) -> Range<usize> {
    starts[index] as usize..starts[index + 1] as usize
}

/// The event that holds `row`.
#[inline(always)]
fn event_of(event_starts: &[u32], row: usize) -> usize {
    event_starts.partition_point(|&start| start as usize <= row) - 1
}

/// Looks up where each event's rows start, given where its items do.
#[repr(C)]
#[expect(missing_docs)]
pub struct FindEventStarts<'a> {
    pub starts: In<'a, u32>,
    pub first_items: In<'a, u32>,
    pub event_starts: Out<'a, u32>,
}

impl Pass for FindEventStarts<'_> {
    const NAME: &'static str = "tracking_find_event_starts";

    #[inline(always)]
    fn item(&self, _: &impl Atomics, event: usize) {
        self.event_starts[event].set(self.starts[self.first_items[event] as usize]);
    }
}
