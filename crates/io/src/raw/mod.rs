//! Files of raw events.

mod frd;
mod raw_bin;
mod source;

pub use frd::write_frd_event;
pub use raw_bin::{RAW_FILE, write_raw_event};

use crate::error::Context;
use crate::{Error, RawFault, Result};
use bytes::Bytes;
use cessy_core::{Origin, RawEvent};
use source::Source;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// How a file holds raw events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RawFormat {
    /// pixeltrack-standalone's `raw.bin`.
    #[default]
    Bin,
    /// The `.raw` files of CMS's data acquisition.
    Frd,
}

impl RawFormat {
    /// Every format.
    pub const ALL: [Self; 2] = [Self::Bin, Self::Frd];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bin => "bin",
            Self::Frd => "frd",
        }
    }
}

/// Why a container's reader stopped.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
enum Failure {
    Read(#[from] io::Error),
    Fault(#[from] RawFault),
}

/// What to do with an event's fragments.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Payload {
    Read,
    Skip,
}

/// Streams the events of a raw file, whose format it tells from the content. It ends after its first
/// error.
pub struct RawReader<R = Box<dyn Stream>> {
    path: Arc<Path>,
    source: Source<R>,
    format: Option<RawFormat>,
    bin: raw_bin::Reader,
    frd: frd::Reader,
    event: u64,
    failed: bool,
}

/// A file, or bytes in its place.
pub trait Stream: BufRead + Seek + Send {}

impl<S: BufRead + Seek + Send> Stream for S {}

impl RawReader {
    /// Opens a file.
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).reading(path)?;
        let metadata = file.metadata().reading(path)?;
        let mut reader = Self::new(Box::new(BufReader::with_capacity(64 << 10, file)), path);
        if metadata.is_file() {
            reader.source.allow_seeking(metadata.len());
        }
        Ok(reader)
    }
}

/// A raw file that can be opened.
#[derive(Clone, Debug)]
pub struct RawFile {
    /// Where it is, or what errors call it.
    pub path: PathBuf,
    /// Its contents, if they are in memory.
    pub(crate) bytes: Option<Bytes>,
}

impl RawFile {
    /// Starts reading it.
    pub fn open(&self) -> Result<RawReader> {
        let Some(bytes) = &self.bytes else { return RawReader::open(&self.path) };
        let mut reader: RawReader =
            RawReader::new(Box::new(Cursor::new(bytes.clone())), &self.path);
        reader.source.allow_seeking(bytes.len() as u64);
        Ok(reader)
    }

    /// Whether it can only be read once.
    pub fn is_pipe(&self) -> bool {
        self.bytes.is_none() && self.path.metadata().is_ok_and(|metadata| !metadata.is_file())
    }

    pub(crate) fn size(&self) -> Result<u64> {
        match &self.bytes {
            Some(bytes) => Ok(bytes.len() as u64),
            None => Ok(self.path.metadata().reading(&self.path)?.len()),
        }
    }
}

impl<R: BufRead> RawReader<R> {
    /// Reads from `source`, which errors call `path`.
    pub fn new(source: R, path: &Path) -> Self {
        let (path, source, (bin, frd)) = (path.into(), Source::new(source), Default::default());
        Self { path, source, format: None, bin, frd, event: 0, failed: false }
    }

    /// The file's format.
    pub fn format(&mut self) -> Result<RawFormat> {
        let format = self.format.map_or_else(|| self.recognise(), Ok).reading(&self.path)?;
        Ok(*self.format.insert(format))
    }

    /// Passes over an event, reading as little as it can. Returns `false` if there was none.
    pub fn skip_event(&mut self) -> Result<bool> {
        Ok(self.step(Payload::Skip)?.is_some())
    }

    /// A `raw.bin` that starts with five or six fragments starts like an FRD event of that version, so
    /// then the first event is tried both ways.
    fn recognise(&mut self) -> io::Result<RawFormat> {
        let first = self.source.try_out(Source::numbers::<1>)?;
        match first {
            Some([5 | 6]) => {}
            Some([word]) if frd::can_start_with(word) => return Ok(RawFormat::Frd),
            _ => return Ok(RawFormat::Bin),
        }
        let as_frd = self.source.try_out(|s| frd::Reader::default().event(s, Payload::Read))?;
        let as_frd = as_frd.flatten().map(|event| event.fault());
        if as_frd == Some(None) {
            return Ok(RawFormat::Frd);
        }
        let as_bin = self.source.try_out(|s| raw_bin::Reader::default().event(s, Payload::Read))?;
        // If neither can be read, the name decides which fault is reported.
        let is_named_bin = self.path.extension().is_some_and(|end| end.eq_ignore_ascii_case("bin"));
        let is_bin = as_bin.is_some() || as_frd.is_none() && is_named_bin;
        Ok(if is_bin { RawFormat::Bin } else { RawFormat::Frd })
    }

    /// The next event, if there is one. A skipped one has no data.
    pub(crate) fn step(&mut self, payload: Payload) -> Result<Option<RawEvent>> {
        if std::mem::replace(&mut self.failed, true) {
            return Ok(None);
        }
        let (format, offset) = (self.format()?, self.source.offset());
        let (path, event) = (&self.path, self.event);
        let result = match format {
            RawFormat::Bin => self.bin.event(&mut self.source, payload),
            RawFormat::Frd => self.frd.event(&mut self.source, payload),
        };
        let mut raw = match result {
            Ok(Some(raw)) => raw,
            Ok(None) => return Ok(None),
            Err(Failure::Read(error)) => return Err(error).reading(path),
            Err(Failure::Fault(fault)) => {
                let offset = offset.max(self.frd.event_offset);
                let follows_data = self.bin.has_had_data || format == RawFormat::Frd && event > 0;
                return Err(Error::Raw {
                    path: path.to_path_buf(),
                    event,
                    offset,
                    fault,
                    follows_data,
                });
            }
        };
        raw.set_origin(Origin { path: path.clone(), event });
        (self.event, self.failed) = (event + 1, false);
        Ok(Some(raw))
    }
}

impl<R: BufRead> Iterator for RawReader<R> {
    type Item = Result<Arc<RawEvent>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.step(Payload::Read).map(|event| event.map(Arc::new)).transpose()
    }
}
