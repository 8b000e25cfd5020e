//! pixeltrack-standalone's `raw.bin`.
//!
//! Each event is a `u32` count of fragments, then for each a `u32` FED id, a `u32` size and the
//! bytes. There is no magic number, index or checksum.

use super::{Failure, Payload, Source};
use crate::RawFault;
use cessy_core::{RawEvent, fed};
use std::io::{self, BufRead, Write};

/// The name of the raw file in an input folder.
pub const RAW_FILE: &str = "raw.bin";

#[derive(Default)]
pub(super) struct Reader {
    /// The last event's size, as a guess at the next one's.
    last_size: usize,
    /// Any zeros pass as empty events, so only a fragment shows that this is a raw file.
    pub has_had_data: bool,
}

impl Reader {
    pub fn event(
        &mut self,
        source: &mut Source<impl BufRead>,
        payload: Payload,
    ) -> Result<Option<RawEvent>, Failure> {
        if source.is_at_end()? {
            return Ok(None);
        }
        let [count] = source.numbers()?;
        if count > u32::from(fed::MAX_ID) + 1 {
            return Err(RawFault::TooManyFragments(count).into());
        }
        let mut event = RawEvent::with_capacity(if count == 0 {
            0
        } else {
            self.last_size + self.last_size / 4
        });
        let mut total = 0;
        for _ in 0..count {
            let [id, size] = source.numbers()?;
            let fed = u16::try_from(id).ok().filter(|&fed| fed <= fed::MAX_ID);
            let fed = fed.ok_or(RawFault::BadFed(id))?;
            total += (size as usize).next_multiple_of(8);
            if size as usize > RawEvent::MAX_FRAGMENT_BYTES || total > RawEvent::MAX_BYTES {
                return Err(RawFault::TooLarge { fed, size }.into());
            }
            let len = if payload == Payload::Read { size as usize } else { 0 };
            let room = event.insert_zeros(fed, len).ok_or(RawFault::RepeatedFed(fed))?;
            let is_whole = match payload {
                Payload::Read => source.fill(room)?,
                Payload::Skip => source.skip(size)?,
            };
            if !is_whole {
                return Err(RawFault::TruncatedFragment { end: source.offset(), fed, size }.into());
            }
        }
        self.last_size = event.bytes();
        self.has_had_data |= total > 0;
        Ok(Some(event))
    }
}

/// Appends one event, made of the fragments of all `parts`.
pub fn write_raw_event(out: &mut impl Write, parts: &[&RawEvent]) -> io::Result<()> {
    let fragments = || parts.iter().flat_map(|part| part.fragments());
    out.write_all(&(fragments().count() as u32).to_le_bytes())?;
    for (fed, bytes) in fragments() {
        out.write_all(&u32::from(fed).to_le_bytes())?;
        out.write_all(&(bytes.len() as u32).to_le_bytes())?;
        out.write_all(bytes)?;
    }
    Ok(())
}
