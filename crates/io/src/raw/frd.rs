//! The FRD files of CMS's data acquisition.
//!
//! An optional file header, then events. Each has six `u32`: its version and flags, run, section, number,
//! payload size and the payload's CRC32C. The payload is fragments, end to end.

use super::{Failure, Payload, Source};
use crate::RawFault;
use cessy_core::{EventFault, RawEvent, Stamp};
use std::io::{self, BufRead, Write};

const FILE_MARK: u32 = u32::from_le_bytes(*b"RAW_");
/// In the upper half of an event's first word, from version 6 on.
const SIMULATED: u32 = 1 << 16;

fn version(word: u32) -> u16 {
    word as u16
}

pub(super) fn can_start_with(word: u32) -> bool {
    word == FILE_MARK || matches!(version(word), 5 | 6)
}

#[derive(Default)]
pub(super) struct Reader {
    /// Where the file ends, if a header has said so.
    promised_end: u64,
    /// Where the last event started, after any file header.
    pub event_offset: u64,
}

impl Reader {
    pub fn event(
        &mut self,
        source: &mut Source<impl BufRead>,
        payload: Payload,
    ) -> Result<Option<RawEvent>, Failure> {
        // Files that were joined with `cat` have headers between their events.
        let first_word = loop {
            self.event_offset = source.offset();
            if source.is_at_end()? {
                let (end, promised) = (source.offset(), self.promised_end);
                let fault = RawFault::ShorterThanPromised { end, promised };
                return if end < promised { Err(fault.into()) } else { Ok(None) };
            }
            match source.numbers()? {
                [FILE_MARK] => {
                    self.promised_end = self.event_offset.saturating_add(file_size(source)?)
                }
                [word] => break word,
            }
        };
        if !can_start_with(first_word) {
            return Err(RawFault::EventVersion(version(first_word)).into());
        }
        let [run, lumi, number, size, checksum] = source.numbers()?;
        if size as usize > RawEvent::MAX_BYTES {
            return Err(RawFault::PayloadTooLarge { size }.into());
        }
        let truncated = |end| RawFault::TruncatedPayload { end, size }.into();
        if payload == Payload::Skip {
            let is_whole = source.skip(size)?;
            return is_whole
                .then(|| Some(RawEvent::default()))
                .ok_or_else(|| truncated(source.offset()));
        }
        let mut words = vec![0u64; size.div_ceil(8) as usize];
        let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..size as usize];
        if !source.fill(bytes)? {
            return Err(truncated(source.offset()));
        }
        let mut event = match () {
            () if crc32c::crc32c(bytes) != checksum => RawEvent::damaged(EventFault::Checksum),
            () if size % 8 != 0 => RawEvent::damaged(EventFault::BrokenChain),
            () => RawEvent::from_chain(words),
        };
        let (run, lumi, number) = (Some(run), Some(lumi), Some(number.into()));
        event.set_stamp(event.stamp().or(Stamp { run, lumi, number, time: None }));
        Ok(Some(event))
    }
}

/// Reads the rest of a file header, and gives the size that it states for the file.
fn file_size(source: &mut Source<impl BufRead>) -> Result<u64, Failure> {
    let [version, sizes, _] = source.numbers()?;
    let known = match &version.to_le_bytes() {
        b"0001" => 24,
        b"0002" => 32,
        other => return Err(RawFault::FileVersion(other.escape_ascii().to_string()).into()),
    };
    let stored = sizes & 0xffff;
    let spare = stored.checked_sub(known).ok_or(RawFault::FileHeaderSize(stored))?;
    source.skip(known - 24)?;
    let [low, high] = source.numbers()?;
    match source.skip(spare)? {
        true => Ok(u64::from(high) << 32 | u64::from(low)),
        false => Err(RawFault::TruncatedHeader { end: source.offset() }.into()),
    }
}

/// Appends one event of version 6. Each of its `fragments` must have its header and trailer. The
/// event's header has room for the low 32 bits of its number.
pub fn write_frd_event(
    out: &mut impl Write,
    stamp: Stamp,
    is_simulated: bool,
    fragments: &[&[u8]],
) -> io::Result<()> {
    let size = fragments.iter().map(|bytes| bytes.len()).sum::<usize>();
    let header = [
        6 | if is_simulated { SIMULATED } else { 0 },
        stamp.run.unwrap_or(0),
        stamp.lumi.unwrap_or(0),
        stamp.number.unwrap_or(0) as u32,
        size.try_into().map_err(io::Error::other)?,
        fragments.iter().fold(0, |sum, bytes| crc32c::crc32c_append(sum, bytes)),
    ];
    out.write_all(header.map(u32::to_le_bytes).as_flattened())?;
    fragments.iter().try_for_each(|bytes| out.write_all(bytes))
}
