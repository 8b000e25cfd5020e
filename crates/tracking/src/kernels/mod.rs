//! Passes over a batch, which both processors run.
//!
//! Where items meet, they only add to counts or join lists, and no result depends on the order within a
//! list. A pass that makes an unknown number of rows runs twice: without `starts` to count them, then to
//! write them.

pub mod candidates;
pub mod duplicates;
pub mod points;
pub mod tracks;
pub mod triplets;
pub mod vertices;

use cessy_lane::{Atomics, In, Out, Pass};

/// Lists of numbered entries, such as one list for each point. Both arrays hold an entry's number plus 1, and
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
    fn push(&self, atomics: &impl Atomics, list: u32, entry: usize) {
        self.links[entry].set(atomics.swap(&self.heads, list, entry as u32 + 1));
    }
}

impl Lists<In<'_, u32>> {
    /// Whether any entry in a `list` passes `test`.
    #[inline(always)]
    fn any(&self, list: u32, mut test: impl FnMut(usize) -> bool) -> bool {
        let mut next = self.heads[list as usize];
        while let Some(entry) = (next as usize).checked_sub(1) {
            if test(entry) {
                return true;
            }
            next = self.links[entry];
        }
        false
    }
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
