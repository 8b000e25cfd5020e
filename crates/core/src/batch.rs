//! Cutting a stream of events into batches.

use crate::{Error, RawEvent, RawEvents};
use std::num::NonZeroUsize;
use std::sync::Arc;

/// A batch ends when it reaches a number of events or of raw bytes. Results do not depend on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BatchSize {
    events: usize,
    bytes: usize,
}

impl BatchSize {
    /// Small, so that a stage finds the previous one's products in the cache.
    pub const CPU: Self = Self { events: 64, bytes: 128 << 10 };
    /// Large enough to fill a big GPU and to make launches and copies cheap per event.
    /// Larger batches only cost memory and latency.
    pub const GPU: Self = Self { events: 512, bytes: 6 << 20 };
    /// With one more event of the largest size, indices still fit 32 bits.
    const LARGEST: Self = Self { events: 4096, bytes: 512 << 20 };

    /// Batches of `events` events, ended early at 4096 events or 512 MiB.
    pub fn events(events: NonZeroUsize) -> Self {
        Self { events: events.get().min(Self::LARGEST.events), ..Self::LARGEST }
    }
}

/// Groups `events` into batches and numbers them from 0. An error ends the stream, after the
/// events before it.
pub fn batches<E: From<Error>>(
    events: impl IntoIterator<Item = Result<Arc<RawEvent>, E>>,
    size: BatchSize,
) -> impl Iterator<Item = Result<RawEvents, E>> {
    batches_from(0, events, size)
}

/// Like [`batches`], for events that are numbered from `first`.
pub fn batches_from<E: From<Error>>(
    first: u32,
    events: impl IntoIterator<Item = Result<Arc<RawEvent>, E>>,
    size: BatchSize,
) -> impl Iterator<Item = Result<RawEvents, E>> {
    let mut events = events.into_iter().fuse();
    let (mut next_event, mut failure, mut ended) = (first, None, false);
    std::iter::from_fn(move || {
        let (first_event, mut batch, mut bytes) = (next_event, Vec::new(), 0);
        while !ended && batch.len() < size.events && bytes < size.bytes {
            match events.next() {
                Some(Ok(event)) if next_event < u32::MAX => {
                    next_event += 1;
                    bytes += event.bytes();
                    batch.push(event);
                }
                last => {
                    failure = last.map(|event| event.err().unwrap_or(Error::TooManyEvents.into()));
                    ended = true;
                }
            }
        }
        if batch.is_empty() {
            return failure.take().map(Err);
        }
        Some(Ok(RawEvents { first_event, events: batch.into() }))
    })
}

impl RawEvents {
    /// `events` as one batch, numbered from 0; `None` if there are none, or too many for a batch.
    pub fn of(events: impl IntoIterator<Item = Arc<RawEvent>>) -> Option<Self> {
        let mut batches = batches(events.into_iter().map(Ok::<_, Error>), BatchSize::LARGEST);
        batches.next()?.ok().filter(|_| batches.next().is_none())
    }

    /// Its first `events` events, and the others. Neither may be none.
    pub(crate) fn split_at(&self, events: usize) -> [Self; 2] {
        let part = |first: usize, end| Self {
            first_event: self.first_event + first as u32,
            events: self.events[first..end].into(),
        };
        [part(0, events), part(events, self.events.len())]
    }

    /// A measure of the memory that it needs. Even an empty event needs some.
    pub(crate) fn weight(&self) -> usize {
        self.events.iter().map(|event| event.bytes() + (16 << 10)).sum()
    }
}
