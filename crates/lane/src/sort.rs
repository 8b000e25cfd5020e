//! A stable counting sort by one block.

use crate::{Block, Strided, THREADS, WARP, WARPS, Words};

const BINS: u32 = 128;

/// Sorts the items `0..len` by a small key, keeping the order of equal keys. Items without a key
/// are left out. Each warp takes one stretch of the items and has its own cursor in every bin.
pub struct CountingSort<W, K> {
    cursors: W,
    starts: W,
    len: u32,
    key: K,
}

impl CountingSort<(), ()> {
    /// Keys are below this.
    pub const BINS: u32 = BINS;
    /// The scratch memory that a sort needs.
    pub const WORDS: u32 = WARPS * BINS + BINS + 1;
}

impl<W: Words, K: Fn(u32) -> Option<u32>> CountingSort<W, K> {
    /// Counts the items of each key. The whole block must call it.
    #[inline(always)]
    pub fn count(block: &impl Block, scratch: W, len: u32, key: K) -> Self {
        const { assert!(BINS < THREADS) };
        let (cursors, starts) =
            (scratch.part(0, WARPS * BINS), scratch.part(WARPS * BINS, BINS + 1));
        let sort = Self { cursors, starts, len, key };
        for i in block.share(0..WARPS * BINS) {
            cursors.store(i, 0);
        }
        block.sync();
        for chunk in sort.chunks(block) {
            if let Some(bin) = sort.key_of(chunk + block.thread() % WARP) {
                sort.warp_cursors(block).fetch_add(bin, 1);
            }
        }
        block.sync();
        let bin = block.thread();
        let warps = if bin < BINS { WARPS } else { 0 };
        let (mut start, _) = block.scan((0..warps).map(|w| cursors.load(w * BINS + bin)).sum());
        if bin <= BINS {
            starts.store(bin, start);
        }
        for warp in 0..warps {
            let count = cursors.load(warp * BINS + bin);
            cursors.store(warp * BINS + bin, start);
            start += count;
        }
        block.sync();
        sort
    }

    /// Where the items with key `bin` start. `BINS` gives the number of items with a key.
    #[inline(always)]
    pub fn start(&self, bin: u32) -> u32 {
        self.starts.load(bin)
    }

    /// Calls `put(item, key, position)` once for each item with a key. The whole block must call
    /// it, once.
    #[inline(always)]
    pub fn place(&self, block: &impl Block, put: impl Fn(u32, u32, u32)) {
        let lane = block.thread() % WARP;
        for chunk in self.chunks(block) {
            let key = self.key_of(chunk + lane);
            let peers = block.matching(key.unwrap_or(BINS));
            let leader = peers.trailing_zeros();
            let first = match key {
                Some(bin) if lane == leader => {
                    self.warp_cursors(block).fetch_add(bin, peers.count_ones())
                }
                _ => 0,
            };
            let position = block.shuffle(first, leader) + (peers & ((1 << lane) - 1)).count_ones();
            if let Some(bin) = key {
                put(chunk + lane, bin, position);
            }
        }
    }

    /// The first item of each warp-sized chunk in this warp's stretch.
    #[inline(always)]
    fn chunks(&self, block: &impl Block) -> Strided {
        let stretch = self.len.div_ceil(THREADS) * WARP;
        let next = block.thread() / WARP * stretch;
        Strided { next, end: self.len.min(next + stretch), step: WARP }
    }

    #[inline(always)]
    fn key_of(&self, item: u32) -> Option<u32> {
        if item < self.len { (self.key)(item) } else { None }
    }

    #[inline(always)]
    fn warp_cursors(&self, block: &impl Block) -> W {
        self.cursors.part(block.thread() / WARP * BINS, BINS)
    }
}
