//! What can go wrong with files.

use crate::RAW_FILE;
use cessy_core::{RawEvent, fed};
use std::path::{Path, PathBuf};

/// This crate's result type.
pub type Result<T, E = Error> = std::result::Result<T, E>;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Why a job failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages document the variants")]
pub enum Error {
    #[error(transparent)]
    Pipeline(#[from] cessy_core::Error),
    #[error("cannot read {}", path.display())]
    Read { path: PathBuf, source: Cause },
    #[error("cannot write {}", path.display())]
    Write { path: PathBuf, source: Cause },
    #[error("{}: event {event}, which starts at byte {offset}: {fault}", path.display())]
    Raw { path: PathBuf, event: u64, offset: u64, fault: RawFault, follows_data: bool },
    #[error("found no {RAW_FILE} or .raw file at {}, and no table that input can start at; its file must be named after one of: {}", path.display(), known.join(", "))]
    NoInput { path: PathBuf, known: Vec<&'static str> },
    #[error("{} has {table} and {} does not; all inputs of a job must start at the same step, and tables of the same events go in one folder", with.display(), without.display())]
    MixedInputs { table: &'static str, with: PathBuf, without: PathBuf },
    #[error("{} is input of this job; choose another output folder", path.display())]
    OutputIsInput { path: PathBuf },
    /// The events before each fault, and those of other files, were reconstructed.
    #[error("{}", faults.iter().map(Self::to_string).collect::<Vec<_>>().join("\n"))]
    Incomplete { faults: Vec<Self> },
    /// The events until then were reconstructed.
    #[error("interrupted{}", kept_in.as_ref().map(|path| format!("; the events until then are in {}", path.display())).unwrap_or_default())]
    Interrupted { kept_in: Option<PathBuf> },
    #[error("{} can only be read once, and a shard needs to count its events first", path.display())]
    NotCountable { path: PathBuf },
    #[error("the input holds no event")]
    NoEvents,
    #[error("{} already exists; pass --overwrite to replace it", path.display())]
    Exists { path: PathBuf },
    #[error("{} holds no .parquet or .arrow table", path.display())]
    NoTables { path: PathBuf },
    #[error("{} holds {table} in two formats", path.display())]
    TwoFormats { path: PathBuf, table: String },
}

impl Error {
    /// Whether it only loses the rest of a raw file. One that fails before any data, unless by being cut
    /// off, may be no raw file at all.
    pub fn ends_only_its_file(&self) -> bool {
        use RawFault::*;
        matches!(
            self,
            Self::Raw { follows_data: true, .. }
                | Self::Raw {
                    fault: TruncatedHeader { .. }
                        | TruncatedFragment { .. }
                        | TruncatedPayload { .. }
                        | ShorterThanPromised { .. },
                    ..
                }
        )
    }
}

/// Why an event of a raw file cannot be read. Damage inside a fragment is not among these.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages document the variants")]
pub enum RawFault {
    #[error("the file is truncated: it ends at byte {end}, inside a header")]
    TruncatedHeader { end: u64 },
    #[error("the file is truncated: it ends at byte {end}, inside the {size} bytes of FED {fed}")]
    TruncatedFragment { end: u64, fed: u16, size: u32 },
    #[error(
        "it claims {0} fragments, more than there are FEDs; is this a raw.bin or FRD file? A ROOT file needs `cessy convert` first"
    )]
    TooManyFragments(u32),
    #[error("FED id {0} is above the highest, {max}; is this a raw.bin or FRD file?", max = fed::MAX_ID)]
    BadFed(u32),
    #[error("FED {0} occurs twice")]
    RepeatedFed(u16),
    #[error("FED {fed} claims {size} bytes, beyond the limit of {} MiB per fragment or {} MiB per event", RawEvent::MAX_FRAGMENT_BYTES >> 20, RawEvent::MAX_BYTES >> 20)]
    TooLarge { fed: u16, size: u32 },
    #[error("the file is truncated: it ends at byte {end}, inside the event's {size} bytes")]
    TruncatedPayload { end: u64, size: u32 },
    #[error("the file is truncated: it ends at byte {end}, and its header says {promised}")]
    ShorterThanPromised { end: u64, promised: u64 },
    #[error("it claims {size} bytes, beyond the limit of {} MiB per event", RawEvent::MAX_BYTES >> 20)]
    PayloadTooLarge { size: u32 },
    #[error("its FRD version is {0}, not 5 or 6")]
    EventVersion(u16),
    #[error("the FRD file header has the version `{0}`, not 0001 or 0002")]
    FileVersion(String),
    #[error("the FRD file header claims {0} bytes, too few for its version")]
    FileHeaderSize(u32),
}

/// Names the file in a failed operation.
pub(crate) trait Context<T> {
    fn reading(self, path: &Path) -> Result<T>;
    fn writing(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<Cause>> Context<T> for Result<T, E> {
    fn reading(self, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Read { path: path.into(), source: source.into() })
    }

    fn writing(self, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Write { path: path.into(), source: source.into() })
    }
}
