//! Cessy's files.
//!
//! An [`Input`] streams events from `raw.bin`, through a [`RawReader`], and from tables. A [`TableWriter`] encodes a pipeline's outputs as
//! Parquet or Arrow IPC, into an [`OutputFolder`] that only appears once it is complete.
//! [`read_table`] reads a table back, and a [`Comparison`] checks one folder against another.

mod compare;
mod error;
mod folder;
mod format;
mod input;
mod raw_bin;
mod table_file;
mod writer;

pub use compare::{Comparison, TableReport, Tolerance};
pub use error::{Error, RawFault, Result};
pub use folder::OutputFolder;
pub use format::{Format, is_own_table, read_table};
pub use input::{EVENTS_TABLE, Input};
pub use raw_bin::{RAW_FILE, RawReader, write_raw_event};
pub use writer::{Compression, FORMAT_VERSION, TableWriter};
