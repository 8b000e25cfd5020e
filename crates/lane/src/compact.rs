//! Filtering into a table by one block, keeping the order.

use crate::{Block, Row, Strided, THREADS, Writing};
use core::ops::Range;

/// Writes the rows that `row` gives for `items`, in order, from row `first` of `out` on.
/// The whole block must call it.
#[inline(always)]
pub fn compact<R: Row>(
    block: &impl Block,
    items: Range<u32>,
    row: impl Fn(u32) -> Option<R>,
    out: &R::Columns<Writing<'_>>,
    mut first: u32,
) {
    for chunk in (Strided { next: items.start, end: items.end, step: THREADS }) {
        let item = chunk + block.thread();
        let row = if item < items.end { row(item) } else { None };
        let (before, total) = block.scan(row.is_some().into());
        if let Some(row) = row {
            row.write(out, (first + before) as usize);
        }
        first += total;
    }
}
