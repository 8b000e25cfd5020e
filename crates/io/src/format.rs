//! The file formats of tables, and reading them.

use crate::Result;
use crate::error::Context;
use arrow_array::{RecordBatchIterator, RecordBatchReader};
use arrow_ipc::reader::FileReader;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use std::fs::File;
use std::path::Path;

pub(crate) const VERSION_KEY: &str = "cessy.version";

/// How a table is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// Apache Parquet.
    #[default]
    Parquet,
    /// The Arrow IPC file format, uncompressed.
    Arrow,
}

impl Format {
    /// Every format.
    pub const ALL: [Self; 2] = [Self::Parquet, Self::Arrow];

    /// Its name, which is also the extension of its files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Parquet => "parquet",
            Self::Arrow => "arrow",
        }
    }

    /// The name of a table's file.
    pub fn file_name(self, table: &str) -> String {
        format!("{table}.{}", self.name())
    }

    /// The format that a path's extension names, in any letter case.
    pub fn of_path(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        Self::ALL.into_iter().find(|format| extension.eq_ignore_ascii_case(format.name()))
    }
}

/// Streams the table in a `.parquet` or `.arrow` file.
pub fn read_table(path: &Path) -> Result<Box<dyn RecordBatchReader>> {
    let file = File::open(path).reading(path)?;
    Ok(match Format::of_path(path).ok_or("not a .parquet or .arrow file").reading(path)? {
        Format::Parquet => {
            let builder = ParquetRecordBatchReaderBuilder::try_new(file).reading(path)?;
            // Only the builder's schema has the file's metadata.
            let schema = builder.schema().clone();
            let batches = builder.with_batch_size(1 << 16).build().reading(path)?;
            Box::new(RecordBatchIterator::new(batches, schema))
        }
        Format::Arrow => Box::new(FileReader::try_new_buffered(file, None).reading(path)?),
    })
}

/// Whether `path` is a table that Cessy wrote.
pub fn is_own_table(path: &Path) -> bool {
    read_table(path).is_ok_and(|table| table.schema().metadata().contains_key(VERSION_KEY))
}
