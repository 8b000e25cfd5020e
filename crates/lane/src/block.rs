//! The GPU's programming model, as traits.
//!
//! rustc does not mark functions as convergent, so every function that reaches a barrier or a
//! warp operation must be `#[inline(always)]`.

use core::cell::Cell;
use core::ops::Range;

/// Threads in a warp.
pub const WARP: u32 = 32;
/// Warps in a block.
pub const WARPS: u32 = 8;
/// Threads in a block, for every kernel.
pub const THREADS: u32 = WARP * WARPS;

/// A GPU algorithm. The implementing struct is `#[repr(C)]` and holds the arguments.
pub trait Kernel {
    /// The name of its entry point in `kernels/src/lib.rs`.
    const NAME: &'static str;
    /// The size of [`Block::shared`].
    const SHARED_WORDS: u32 = 0;
    /// What each thread does.
    fn run(&self, block: &impl Block);
}

/// Bounds-checked 32-bit words that the threads of a block share.
pub trait Words: Copy {
    /// `len` words from `start` on.
    fn part(self, start: u32, len: u32) -> Self;
    /// Reads a word that no other thread is writing.
    fn load(self, index: u32) -> u32;
    /// Writes a word that no other thread is using.
    fn store(self, index: u32, value: u32);
    /// Adds atomically, and returns the old value.
    fn fetch_add(self, index: u32, value: u32) -> u32;
    /// Lowers the word to `value` atomically, and returns the old value.
    fn fetch_min(self, index: u32, value: u32) -> u32;
    /// Replaces the word atomically, and returns the old value.
    fn swap(self, index: u32, value: u32) -> u32;
    /// Replaces the word atomically if it is `expected`, and returns the old value.
    fn compare_swap(self, index: u32, expected: u32, value: u32) -> u32;

    /// Reads a word that other threads may be changing.
    #[inline(always)]
    fn load_atomic(self, index: u32) -> u32 {
        self.fetch_min(index, u32::MAX)
    }
}

/// One thread's view of its block.
pub trait Block {
    /// The block's number in the launch.
    fn index(&self) -> u32;
    /// This thread's number in the block.
    fn thread(&self) -> u32;
    /// Waits for all threads of the block.
    fn sync(&self);
    /// The `value` of thread `lane` of this warp. The whole warp must call it.
    fn shuffle(&self, value: u32, lane: u32) -> u32;
    /// A bit for each thread of this warp with the same `value`. The whole warp must call it.
    fn matching(&self, value: u32) -> u32;
    /// The kernel's fast memory. It starts with arbitrary contents.
    fn shared(&self) -> impl Words;
    /// [`WARPS`] further words of fast memory, kept for [`Block::scan`].
    fn warp_totals(&self) -> impl Words;
    /// Device memory behind the same interface as [`Block::shared`].
    fn global<'a>(&'a self, words: &'a [Cell<u32>]) -> impl Words;

    /// This thread's number in the launch.
    #[inline(always)]
    fn thread_in_grid(&self) -> usize {
        (self.index() * THREADS + self.thread()) as usize
    }

    /// This thread's share of `range`.
    #[inline(always)]
    fn share(&self, range: Range<u32>) -> Strided {
        Strided { next: range.start + self.thread(), end: range.end, step: THREADS }
    }

    /// The sum of `value` over the threads before this one, and over all threads.
    /// The whole block must call it.
    #[inline(always)]
    fn scan(&self, value: u32) -> (u32, u32) {
        let (warp, lane) = (self.thread() / WARP, self.thread() % WARP);
        let mut inclusive = value;
        for bit in 0..WARP.ilog2() {
            let below = self.shuffle(inclusive, lane.saturating_sub(1 << bit));
            inclusive += if lane >= 1 << bit { below } else { 0 };
        }
        let totals = self.warp_totals();
        if lane == WARP - 1 {
            totals.store(warp, inclusive);
        }
        self.sync();
        let (mut before, mut total) = (inclusive - value, 0);
        for other in 0..WARPS {
            let sum = totals.load(other);
            before += if other < warp { sum } else { 0 };
            total += sum;
        }
        self.sync();
        (before, total)
    }

    /// The sum of `value` over all threads. The whole block must call it.
    #[inline(always)]
    fn sum(&self, value: u32) -> u32 {
        self.scan(value).1
    }
}

/// `next, next + step, ...` below `end`; leaner on the GPU than `step_by`.
pub struct Strided {
    /// The first value.
    pub next: u32,
    /// The bound.
    pub end: u32,
    /// The distance between values.
    pub step: u32,
}

impl Iterator for Strided {
    type Item = u32;
    #[inline(always)]
    fn next(&mut self) -> Option<u32> {
        let value = self.next;
        self.next += self.step;
        (value < self.end).then_some(value)
    }
}
