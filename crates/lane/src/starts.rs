//! Reading a list that has where each event's or item's rows start, then where the last one's end.

use core::ops::Range;

/// The rows of entry `index`.
#[inline(always)]
pub fn range(starts: &[u32], index: usize) -> Range<usize> {
    starts[index] as usize..starts[index + 1] as usize
}

/// The entry that holds `row`.
#[inline(always)]
pub fn owner(starts: &[u32], row: usize) -> usize {
    starts.partition_point(|&start| start as usize <= row) - 1
}

/// The rows of all entries. On a GPU a table may be longer than that.
#[inline(always)]
pub fn total(starts: &[u32]) -> u32 {
    starts[starts.len() - 1]
}
