//! Input in memory.

use crate::fed::{Header, Trailer};
use crate::{Error, EventRows, Origin, Stamp, TCDS_FED, host_product};
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

/// The input of one event: FED fragments, and rows of input tables.
#[derive(Clone, Debug, Default)]
pub struct RawEvent {
    /// The fragments' bytes. Each starts on a word, so unpackers can read it in place.
    words: Vec<u64>,
    /// Sorted by FED.
    fragments: Vec<Fragment>,
    tables: Vec<EventRows>,
    stamp: Stamp,
    fault: Option<EventFault>,
    origin: Option<Origin>,
}

/// Why the fragments of an event cannot be trusted or told apart. Files store these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EventFault {
    /// The event's checksum is wrong.
    Checksum = 1,
    /// A marker or length is wrong.
    BrokenChain,
    /// Two fragments name the same FED.
    RepeatedFed,
}

impl EventFault {
    /// Every fault.
    pub const ALL: &[Self] = &[Self::Checksum, Self::BrokenChain, Self::RepeatedFed];
    /// Each number in words.
    pub const REASONS: &[&str] =
        &["", "wrong checksum", "broken chain of fragments", "a FED occurs twice"];
}

#[derive(Clone, Copy, Debug)]
struct Fragment {
    fed: u16,
    first_word: u32,
    bytes: u32,
}

impl RawEvent {
    /// The largest event, in bytes: about a thousand times a usual one.
    pub const MAX_BYTES: usize = 256 << 20;

    /// The largest fragment, which is all that a trailer can describe.
    pub const MAX_FRAGMENT_BYTES: usize = 128 << 20;

    /// The event whose fragments lie end to end in `words`. Only a trailer knows its fragment's length,
    /// so this walks backwards.
    ///
    /// # Panics
    /// If that is more than [`MAX_BYTES`](Self::MAX_BYTES).
    pub fn from_chain(words: Vec<u64>) -> Self {
        assert!(size_of_val(&words[..]) <= Self::MAX_BYTES, "the event is too large");
        let (mut fragments, mut rest) = (Vec::new(), &words[..]);
        while let Some(trailer) = rest.last().copied().map(Trailer) {
            let length = trailer.length();
            let first = rest.len().checked_sub(length).filter(|_| length >= 2);
            let is_framed =
                |&first: &usize| trailer.has_marker() && Header(rest[first]).has_marker();
            let Some(first) = first.filter(is_framed) else {
                return Self::damaged(EventFault::BrokenChain);
            };
            let (fed, bytes) = (Header(rest[first]).fed(), 8 * length as u32);
            fragments.push(Fragment { fed, first_word: first as u32, bytes });
            rest = &rest[..first];
            if fragments.len() > crate::fed::MAX_ID.into() {
                break;
            }
        }
        fragments.sort_unstable_by_key(|fragment| fragment.fed);
        match fragments.array_windows().any(|[a, b]| a.fed == b.fed) {
            true => Self::damaged(EventFault::RepeatedFed),
            false => Self { words, fragments, ..Self::default() },
        }
    }

    /// An event whose fragments are lost.
    pub fn damaged(fault: EventFault) -> Self {
        Self { fault: Some(fault), ..Self::default() }
    }

    /// Why its fragments are lost, if they are.
    pub fn fault(&self) -> Option<EventFault> {
        self.fault
    }

    /// An event without fragments, with room for `bytes` bytes.
    pub fn with_capacity(bytes: usize) -> Self {
        Self { words: Vec::with_capacity(bytes.div_ceil(8)), ..Self::default() }
    }

    /// Adds a fragment, header and trailer included. Returns `false`, and adds nothing, if the
    /// event already has one from this FED.
    ///
    /// # Panics
    /// If the event would exceed [`MAX_BYTES`](Self::MAX_BYTES).
    #[must_use]
    pub fn insert(&mut self, fed: u16, bytes: &[u8]) -> bool {
        self.insert_zeros(fed, bytes.len()).map(|room| room.copy_from_slice(bytes)).is_some()
    }

    /// Likewise adds a fragment of `len` zeros, and gives them to be filled in.
    pub fn insert_zeros(&mut self, fed: u16, len: usize) -> Option<&mut [u8]> {
        let place = self.find(fed).err()?;
        assert!(self.bytes() + len <= Self::MAX_BYTES, "the event is too large");
        let first_word = self.words.len();
        self.words.resize(first_word + len.div_ceil(8), 0);
        self.fragments
            .insert(place, Fragment { fed, first_word: first_word as u32, bytes: len as u32 });
        Some(&mut bytemuck::cast_slice_mut(&mut self.words[first_word..])[..len])
    }

    /// The fragment from `fed`, aligned to 8 bytes; empty if there is none.
    pub fn fragment(&self, fed: u16) -> &[u8] {
        let nothing = bytemuck::cast_slice(&self.words[..0]);
        self.find(fed).map_or(nothing, |place| self.bytes_of(self.fragments[place]))
    }

    /// All fragments, by FED.
    pub fn fragments(&self) -> impl ExactSizeIterator<Item = (u16, &[u8])> {
        self.fragments.iter().map(|&fragment| (fragment.fed, self.bytes_of(fragment)))
    }

    /// Adds an input table's rows, in place of any that it had.
    pub fn insert_rows(&mut self, rows: EventRows) -> Result<(), Error> {
        if self.bytes() + rows.bytes() > Self::MAX_BYTES {
            let limit = Self::MAX_BYTES >> 20;
            return Err(rows.origin.error(format!("it is beyond the limit of {limit} MiB")));
        }
        self.tables.retain(|other| other.table != rows.table);
        self.tables.push(rows);
        Ok(())
    }

    /// Whether it has a row of the input table with this name.
    pub fn has_rows(&self, table: &str) -> bool {
        self.rows(table).is_some_and(|part| part.rows > 0)
    }

    /// Whether any of `feds` sent a fragment.
    pub fn has_fragments(&self, feds: &RangeInclusive<u16>) -> bool {
        self.fragments().any(|(fed, bytes)| feds.contains(&fed) && !bytes.is_empty())
    }

    pub(crate) fn rows(&self, table: &str) -> Option<&EventRows> {
        self.tables.iter().find(|rows| rows.table == table)
    }

    /// Its run, section, number and time: as they were set, or else from its TCDS fragment.
    pub fn stamp(&self) -> Stamp {
        self.stamp.or(Stamp::of_tcds(self.fragment(TCDS_FED)))
    }

    /// Sets them.
    pub fn set_stamp(&mut self, stamp: Stamp) {
        self.stamp = stamp;
    }

    /// Says where it came from, for errors.
    pub fn set_origin(&mut self, origin: Origin) {
        self.origin = Some(origin);
    }

    /// The size of all input tables and fragments, each fragment rounded up to 8 bytes.
    pub fn bytes(&self) -> usize {
        8 * self.words.len() + self.tables.iter().map(EventRows::bytes).sum::<usize>()
    }

    fn find(&self, fed: u16) -> Result<usize, usize> {
        self.fragments.binary_search_by_key(&fed, |fragment| fragment.fed)
    }

    fn bytes_of(&self, fragment: Fragment) -> &[u8] {
        &bytemuck::cast_slice(&self.words[fragment.first_word as usize..])
            [..fragment.bytes as usize]
    }
}

/// A batch of consecutive events: the product that every pipeline starts from.
/// [`batches`](crate::batches) makes them, never empty and never too large.
#[derive(Clone, Debug)]
pub struct RawEvents {
    pub(crate) first_event: u32,
    pub(crate) events: Arc<[Arc<RawEvent>]>,
}

host_product!(RawEvents);

impl RawEvents {
    /// The position of the batch's first event in the job.
    pub fn first_event(&self) -> u32 {
        self.first_event
    }

    /// The events.
    pub fn events(&self) -> &[Arc<RawEvent>] {
        &self.events
    }

    /// An error that names the batch's event number `event`, and where it came from.
    pub fn error(&self, event: usize, cause: impl Into<String>) -> Error {
        let in_memory = || Origin {
            path: Path::new("the input").into(),
            event: u64::from(self.first_event) + event as u64,
        };
        self.events[event].origin.clone().unwrap_or_else(in_memory).error(cause)
    }
}
