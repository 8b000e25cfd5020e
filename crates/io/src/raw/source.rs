//! The bytes of a raw file.

use super::Failure;
use crate::RawFault;
use std::io::{self, BufRead, Read, Seek};

type Advance<R> = fn(&mut R, i64) -> io::Result<()>;

/// A stream that knows its offset, and can read its start more than once.
pub(super) struct Source<R> {
    stream: R,
    offset: u64,
    /// The first bytes, as far as trials have read them.
    start: Vec<u8>,
    is_trial: bool,
    /// The size of a file that can seek.
    seeking: Option<(u64, Advance<R>)>,
}

impl<R: Seek> Source<R> {
    pub fn allow_seeking(&mut self, size: u64) {
        self.seeking = Some((size, R::seek_relative));
    }
}

impl<R: BufRead> Source<R> {
    pub fn new(stream: R) -> Self {
        Self { stream, offset: 0, start: Vec::new(), is_trial: false, seeking: None }
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    fn unread_start(&self) -> &[u8] {
        self.start.get(self.offset as usize..).unwrap_or_default()
    }

    pub fn is_at_end(&mut self) -> io::Result<bool> {
        Ok(self.unread_start().is_empty() && self.stream.fill_buf()?.is_empty())
    }

    /// What `read` makes of the start, if it finds no fault. Afterwards that is still to be read.
    pub fn try_out<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, Failure>,
    ) -> io::Result<Option<T>> {
        self.is_trial = true;
        let result = read(self);
        (self.is_trial, self.offset) = (false, 0);
        match result {
            Ok(value) => Ok(Some(value)),
            Err(Failure::Fault(_)) => Ok(None),
            Err(Failure::Read(error)) => Err(error),
        }
    }

    /// The next little-endian numbers of a header.
    pub fn numbers<const N: usize>(&mut self) -> Result<[u32; N], Failure> {
        let mut bytes = [[0; 4]; N];
        match self.fill(bytes.as_flattened_mut())? {
            true => Ok(bytes.map(u32::from_le_bytes)),
            false => Err(RawFault::TruncatedHeader { end: self.offset }.into()),
        }
    }

    /// Whether there were enough bytes.
    pub fn fill(&mut self, bytes: &mut [u8]) -> io::Result<bool> {
        match self.read_exact(bytes) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
            result => result.map(|()| true),
        }
    }

    /// Likewise.
    pub fn skip(&mut self, bytes: u32) -> io::Result<bool> {
        let end = self.offset + u64::from(bytes);
        match self.seeking {
            Some((size, advance))
                if end <= size && !self.is_trial && self.unread_start().is_empty() =>
            {
                advance(&mut self.stream, bytes.into())?;
                self.offset = end;
            }
            _ => _ = io::copy(&mut self.take(bytes.into()), &mut io::sink())?,
        }
        Ok(self.offset == end)
    }
}

impl<R: BufRead> Read for Source<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let mut len = self.unread_start().read(bytes)?;
        if len == 0 {
            len = self.stream.read(bytes)?;
            if self.is_trial {
                self.start.extend(&bytes[..len]);
            }
        }
        self.offset += len as u64;
        Ok(len)
    }
}
