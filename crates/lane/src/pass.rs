//! Work that treats its items one by one. The GPU gives an item to a thread, and the CPU loops.

use crate::{Block, In, Kernel, Out, Row, Words, Writing};
use core::cell::Cell;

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

/// The CPU gives a batch to one core, so there nothing needs to be atomic.
pub struct Alone;

impl Atomics for Alone {
    #[inline(always)]
    fn swap(&self, words: &[Cell<u32>], index: u32, value: u32) -> u32 {
        words[index as usize].replace(value)
    }

    #[inline(always)]
    fn add(&self, words: &[Cell<u32>], index: u32, value: u32) {
        words[index as usize].update(|old| old + value);
    }
}

/// The rows of a pass whose items give unknown numbers of them. It runs twice: without `starts` to count
/// them, then to write them.
#[repr(C)]
pub struct Listing<'a, R: Row> {
    /// By item.
    pub counts: Out<'a, u32>,
    /// By item.
    pub starts: In<'a, u32>,
    /// Where they go.
    pub rows: R::Columns<Writing<'a>>,
}

impl<R: Row> Listing<'_, R> {
    /// Takes the next `row` of an `item` that has had `*count`.
    #[inline(always)]
    pub fn push(&self, item: usize, count: &mut u32, row: R) {
        if let Some(&start) = self.starts.get(item) {
            row.write(&self.rows, (start + *count) as usize);
        }
        *count += 1;
    }
}
