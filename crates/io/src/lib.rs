//! Cessy's files.
//!
//! An [`Input`] streams events from raw files, through a [`RawReader`], and from tables. A
//! [`TableWriter`] encodes a pipeline's outputs as Parquet or Arrow IPC, into an [`OutputFolder`] that
//! only appears once it is complete. [`read_table`] reads a table back, and a [`Comparison`] checks one
//! folder against another.

mod compare;
mod edm;
mod error;
mod folder;
mod format;
mod input;
mod raw;
mod writer;

pub use compare::{Comparison, TableReport, Tolerance};
pub use edm::{EdmFault, edm_to_frd};
pub use error::{Error, RawFault, Result};
pub use folder::OutputFolder;
pub use format::{Format, count_rows, is_own_table, list_tables, read_table};
pub use input::{EVENTS_TABLE, InMemory, Input, InputReader, raw_files_in};
pub use raw::{RAW_FILE, RawFile, RawFormat, RawReader, write_frd_event, write_raw_event};
pub use writer::{Compression, FORMAT_VERSION, INCOMPLETE_KEY, TableWriter, metadata};
