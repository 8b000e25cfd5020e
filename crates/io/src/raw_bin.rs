//! pixeltrack-standalone's `raw.bin`.
//!
//! Each event is a `u32` count of fragments, then for each a `u32` FED id, a `u32` size and the
//! bytes. There is no magic number, index or checksum.

use crate::error::Context;
use crate::{Error, RawFault, Result};
use cessy_core::{RawEvent, fed};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The name of the raw file in an input folder.
pub const RAW_FILE: &str = "raw.bin";

/// Streams the events of a raw file. It ends after its first error.
pub struct RawReader<R = BufReader<File>> {
    path: PathBuf,
    source: R,
    offset: u64,
    event: u64,
    /// What was read last.
    bytes: Vec<u8>,
    /// The last event's size, as a guess at the next one's.
    last_size: usize,
    failed: bool,
}

impl RawReader {
    /// Opens a file.
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self::new(BufReader::with_capacity(64 << 10, File::open(path).reading(path)?), path))
    }
}

impl<R: BufRead> RawReader<R> {
    /// Reads from `source`, which errors call `path`.
    pub fn new(source: R, path: &Path) -> Self {
        let path = path.into();
        Self { path, source, offset: 0, event: 0, bytes: Vec::new(), last_size: 0, failed: false }
    }

    fn read_event(&mut self) -> Result<Option<RawEvent>> {
        if self.source.fill_buf().reading(&self.path)?.is_empty() {
            return Ok(None);
        }
        let (event, offset) = (self.event, self.offset);
        self.event += 1;
        let raw = self.read_fragments().reading(&self.path)?;
        raw.map(Some).map_err(|fault| Error::Raw { path: self.path.clone(), event, offset, fault })
    }

    fn read_fragments(&mut self) -> io::Result<Result<RawEvent, RawFault>> {
        let Some([count]) = self.read_numbers()? else {
            return Ok(Err(RawFault::TruncatedHeader { end: self.offset }));
        };
        if count > u32::from(fed::MAX_ID) + 1 {
            return Ok(Err(RawFault::TooManyFragments(count)));
        }
        let mut event = RawEvent::with_capacity(if count == 0 { 0 } else { self.last_size });
        for _ in 0..count {
            let Some([id, size]) = self.read_numbers()? else {
                return Ok(Err(RawFault::TruncatedHeader { end: self.offset }));
            };
            let Some(fed) = u16::try_from(id).ok().filter(|&fed| fed <= fed::MAX_ID) else {
                return Ok(Err(RawFault::BadFed(id)));
            };
            if event.bytes() + size as usize > RawEvent::MAX_BYTES {
                return Ok(Err(RawFault::TooLarge { fed, size }));
            }
            if !self.read_bytes(size as usize)? {
                return Ok(Err(RawFault::TruncatedFragment { end: self.offset, fed, size }));
            }
            if !event.insert(fed, &self.bytes) {
                return Ok(Err(RawFault::RepeatedFed(fed)));
            }
        }
        self.last_size = event.bytes();
        Ok(Ok(event))
    }

    fn read_numbers<const N: usize>(&mut self) -> io::Result<Option<[u32; N]>> {
        let whole = self.read_bytes(4 * N)?;
        Ok(whole.then(|| std::array::from_fn(|i| u32::from_le_bytes(self.bytes.as_chunks().0[i]))))
    }

    /// Whether there were `len` bytes. Memory grows with what is there, not with what is claimed.
    fn read_bytes(&mut self, len: usize) -> io::Result<bool> {
        self.bytes.clear();
        self.offset += (&mut self.source).take(len as u64).read_to_end(&mut self.bytes)? as u64;
        Ok(self.bytes.len() == len)
    }
}

impl<R: BufRead> Iterator for RawReader<R> {
    type Item = Result<Arc<RawEvent>>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.failed {
            return None;
        }
        let event = self.read_event();
        self.failed = event.is_err();
        event.map(|event| event.map(Arc::new)).transpose()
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
