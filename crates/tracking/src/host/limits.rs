//! Events that are refused. Doublets grow with the square of the hits, and what follows faster still.

use cessy_core::{Error, RawEvents, Result};

/// A limit, and what it counts.
#[derive(Clone, Copy)]
pub(super) struct Limit(u32, &'static str);

impl Limit {
    pub const HITS: Self = Self(500_000, "pixel hits");
    /// As [`Counts`](super::Counts) counts them.
    pub const DOUBLETS: Self = Self(50_000_000, "doublets");
    pub const TRIPLETS: Self = Self(20_000_000, "triplets");
    pub const CANDIDATES: Self = Self(10_000_000, "track candidates");

    #[inline]
    pub fn check(self, raw: &RawEvents, event: usize, count: usize) -> Result<()> {
        let Self(limit, what) = self;
        match count > limit as usize {
            true => Err(raw
                .error(event, format!("it has more than {limit} {what}, the limit for tracking"))),
            false => Ok(()),
        }
    }

    /// Checks each event's count, and gives their sum.
    pub fn total(self, raw: &RawEvents, counts: &[u32]) -> Result<usize> {
        counts
            .iter()
            .enumerate()
            .try_for_each(|(event, &count)| self.check(raw, event, count as usize))?;
        Self::fit_batch(counts.iter().map(|&count| count as usize).sum())
    }

    /// A batch's rows must be few enough that six entries for each can be numbered in an `i32`.
    pub fn fit_batch(total: usize) -> Result<usize> {
        if total < (i32::MAX / 6) as usize { Ok(total) } else { Err(Error::BatchTooLarge) }
    }
}
