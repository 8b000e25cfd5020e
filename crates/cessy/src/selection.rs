//! Which of the inputs' events a job takes.

use std::num::NonZeroU32;
use std::ops::Range;
use std::str::FromStr;

/// A range of a job's events. They keep their positions in the whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// How many to pass over at the start.
    pub skip: u32,
    /// How many to take after those, at most.
    pub max_events: Option<u32>,
    /// Only this share of them.
    pub shard: Option<Shard>,
    /// The position of the inputs' first event, if they follow those of another job. By default 0, or
    /// where the first input's `events` table starts.
    pub first_event: Option<u32>,
}

/// One of several consecutive shares, which differ in size by at most one event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: u32,
    count: NonZeroU32,
}

impl Shard {
    /// Share number `index`, from 0, of `count`; `None` if there is no such share.
    pub fn new(index: u32, count: u32) -> Option<Self> {
        Some(Self { index, count: NonZeroU32::new(count).filter(|_| index < count)? })
    }
}

/// Parses `index/count`.
impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = |text: &str| text.trim().parse().ok();
        let shard = text.split_once('/').and_then(|(i, n)| Self::new(number(i)?, number(n)?));
        shard.ok_or("expected i/n, with i from 0 to n - 1")
    }
}

impl Selection {
    /// The positions that it takes. A shard needs to `count` the events, up to a given number.
    pub(crate) fn range<E>(
        self,
        count: impl FnOnce(u64) -> Result<u64, E>,
    ) -> Result<Range<u64>, E> {
        let start = u64::from(self.skip);
        let end = self.max_events.map_or(u64::MAX, |events| start + u64::from(events));
        let Some(Shard { index, count: shards }) = self.shard else { return Ok(start..end) };
        let events = count(end)?.saturating_sub(start);
        let border = |index: u32| start + events * u64::from(index) / u64::from(shards.get());
        // The last one reads on, so that it notices a file that is cut off.
        Ok(border(index)..if index + 1 == shards.get() { end } else { border(index + 1) })
    }
}
