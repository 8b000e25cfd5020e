//! Putting channels that need equally long side by side.
//!
//! A register or a warp waits for its slowest lane. Sorting each chunk of rows by a cheap estimate of
//! their effort keeps nearly all lanes busy.

use cessy_lane::{Block, CountingSort, In, Kernel, Lanes, Scalar, WARP, Words, starts};

/// Estimates are below this.
pub const EFFORTS: u32 = 64;
/// The most rows that are sorted together. More would sort better, and fall out of the cache.
pub const CHUNK_ROWS: u32 = 2048;

/// Work on single rows that takes some of them much longer than others.
pub trait UnevenWork {
    /// The name of its kernel.
    const NAME: &'static str;
    /// A number below [`EFFORTS`] that is larger for rows that take longer, for the rows from `at` on. It
    /// changes no result.
    fn effort<L: Lanes>(&self, lanes: L, at: usize) -> L::Int;
    /// Does the work. A row may be in several lanes.
    fn process<L: Lanes>(&self, lanes: L, rows: L::Int);
}

/// A block sorts one chunk. Its warps then take 32 rows at a time, the slowest first.
#[repr(C)]
#[expect(missing_docs)]
pub struct ByEffort<'a, W> {
    pub work: W,
    pub event_starts: In<'a, u32>,
    /// At most [`CHUNK_ROWS`].
    pub chunk_rows: u32,
}

impl<W: UnevenWork> Kernel for ByEffort<'_, W> {
    const NAME: &'static str = W::NAME;
    const SHARED_WORDS: u32 = CountingSort::WORDS + 2 * CHUNK_ROWS + 1;

    #[inline(always)]
    fn run(&self, block: &impl Block) {
        let first = block.index() * self.chunk_rows;
        let len = starts::total(&self.event_starts).saturating_sub(first).min(self.chunk_rows);
        let shared = block.shared();
        let (keys, order) = (shared.part(0, CHUNK_ROWS), shared.part(CHUNK_ROWS, CHUNK_ROWS));
        let (taken, scratch) =
            (shared.part(2 * CHUNK_ROWS, 1), shared.part(2 * CHUNK_ROWS + 1, CountingSort::WORDS));

        for item in block.share(0..len) {
            keys.store(
                item,
                EFFORTS - 1 - self.work.effort(Scalar, (first + item) as usize) as u32,
            );
        }
        if block.thread() == 0 {
            taken.store(0, 0);
        }
        let sort = CountingSort::count(block, scratch, len, |item| Some(keys.load(item)));
        sort.place(block, |item, _, position| order.store(position, first + item));
        block.sync();

        let lane = block.thread() % WARP;
        loop {
            let start = block.shuffle(if lane == 0 { taken.fetch_add(0, WARP) } else { 0 }, 0);
            if start >= len {
                break;
            }
            if start + lane < len {
                self.work.process(Scalar, order.load(start + lane) as i32);
            }
        }
    }
}
