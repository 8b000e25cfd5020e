//! Conditions files.

mod file;
mod setup;
mod source;
mod table;

pub use file::ConditionsFile;
pub use setup::{Provenance, Setup};
pub use source::{ConditionsSource, Layers};
pub use table::{TableChunk, rows_to_arrow, rows_to_parquet, to_parquet};
