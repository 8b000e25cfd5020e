//! A Parquet file whose column chunks are encoded by any thread.

use crate::Result;
use crate::error::Context;
use arrow_schema::SchemaRef;
use cessy_core::TableData;
use parking_lot::Mutex;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves,
};
use parquet::basic;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

/// A row group ends at this much data or this many batches. Larger groups hold more memory while
/// they fill; smaller ones make the footer grow faster.
const GROUP_BYTES: usize = 16 << 20;
const GROUP_BATCHES: usize = 2048;

/// How Parquet pages are compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Compression {
    /// Not at all.
    #[default]
    None,
    /// Quickly.
    Snappy,
    /// Well.
    Zstd,
}

impl Compression {
    /// Every choice.
    pub const ALL: [Self; 3] = [Self::None, Self::Snappy, Self::Zstd];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Snappy => "snappy",
            Self::Zstd => "zstd",
        }
    }
}

pub(super) struct ParquetFile {
    path: PathBuf,
    schema: SchemaRef,
    factory: ArrowRowGroupWriterFactory,
    filling: Mutex<Filling>,
    encoded: Mutex<Encoded>,
}

/// The row group that is being collected.
#[derive(Default)]
struct Filling {
    group: usize,
    batches: Vec<TableData>,
    bytes: usize,
}

/// The work of encoding one column of one row group.
pub(super) struct Encoding {
    group: usize,
    column: usize,
    batches: Arc<[TableData]>,
    writer: ArrowColumnWriter,
}

/// Chunks that wait for their turn in the file.
struct Encoded {
    file: SerializedFileWriter<File>,
    /// By row group, then by column.
    waiting: BTreeMap<usize, BTreeMap<usize, ArrowColumnChunk>>,
}

impl ParquetFile {
    pub fn new(
        file: File,
        path: PathBuf,
        schema: SchemaRef,
        compression: Compression,
    ) -> Result<Self> {
        let writer =
            ArrowWriter::try_new(file, schema.clone(), Some(properties(&schema, compression)));
        let (file, factory) =
            writer.and_then(ArrowWriter::into_serialized_writer).writing(&path)?;
        let encoded = Mutex::new(Encoded { file, waiting: BTreeMap::new() });
        Ok(Self { path, schema, factory, filling: Mutex::default(), encoded })
    }

    /// Adds rows. If they fill a row group, returns the work of encoding it.
    pub fn append(&self, table: &TableData) -> Result<Vec<Encoding>> {
        let mut filling = self.filling.lock();
        // `event` is not stored, but is written.
        filling.bytes += table.stored_bytes() + size_of::<u32>() * table.rows();
        filling.batches.push(table.clone());
        let full = filling.bytes >= GROUP_BYTES || filling.batches.len() >= GROUP_BATCHES;
        drop(filling);
        if full { self.end_row_group() } else { Ok(Vec::new()) }
    }

    pub fn end_row_group(&self) -> Result<Vec<Encoding>> {
        let mut filling = self.filling.lock();
        if filling.batches.is_empty() {
            return Ok(Vec::new());
        }
        let next = Filling { group: filling.group + 1, ..Filling::default() };
        let Filling { group, batches, .. } = std::mem::replace(&mut *filling, next);
        let batches: Arc<[_]> = batches.into();
        let writers = self.factory.create_column_writers(group).writing(&self.path)?;
        let work = |(column, writer)| Encoding { group, column, batches: batches.clone(), writer };
        Ok(writers.into_iter().enumerate().map(work).collect())
    }

    /// Encodes a chunk, and writes the row groups that this completes.
    pub fn encode(&self, encoding: Encoding) -> Result<()> {
        self.try_encode(encoding).writing(&self.path)
    }

    fn try_encode(
        &self,
        Encoding { group, column, batches, mut writer }: Encoding,
    ) -> parquet::errors::Result<()> {
        for batch in batches.iter() {
            for leaf in compute_leaves(self.schema.field(column), &batch.column(column))? {
                writer.write(&leaf)?;
            }
        }
        drop(batches);
        let chunk = writer.close()?;

        let Encoded { file, waiting } = &mut *self.encoded.lock();
        waiting.entry(group).or_default().insert(column, chunk);
        while let Some(first) = waiting.first_entry()
            && *first.key() == file.flushed_row_groups().len()
            && first.get().len() == self.schema.fields().len()
        {
            let mut row_group = file.next_row_group()?;
            first
                .remove()
                .into_values()
                .try_for_each(|chunk| chunk.append_to_row_group(&mut row_group))?;
            row_group.close()?;
        }
        Ok(())
    }

    pub fn close(self, more_metadata: &BTreeMap<String, String>) -> Result<()> {
        let Encoded { mut file, waiting } = self.encoded.into_inner();
        for (key, value) in more_metadata {
            file.append_key_value_metadata(KeyValue::new(key.clone(), value.clone()));
        }
        assert!(waiting.is_empty(), "every chunk was encoded");
        file.close().map(drop).writing(&self.path)
    }
}

fn properties(schema: &SchemaRef, compression: Compression) -> WriterProperties {
    // Repeated outside the Arrow schema, for readers that only know Parquet.
    let metadata =
        schema.metadata().iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone()));
    let compression = match compression {
        Compression::None => basic::Compression::UNCOMPRESSED,
        Compression::Snappy => basic::Compression::SNAPPY,
        Compression::Zstd => basic::Compression::ZSTD(Default::default()),
    };
    // Parquet widens small integers to 32 bits. Packing their differences more than undoes that.
    let integers = schema.fields().iter().filter(|field| field.data_type().is_integer());
    integers
        .fold(WriterProperties::builder(), |builder, field| {
            builder.set_column_encoding(
                field.name().as_str().into(),
                basic::Encoding::DELTA_BINARY_PACKED,
            )
        })
        .set_key_value_metadata(Some(metadata.collect()))
        .set_compression(compression)
        .set_dictionary_enabled(false)
        .set_write_batch_size(8192)
        .set_offset_index_disabled(true)
        // Only `event` is sorted, so only its range lets a reader skip row groups.
        .set_statistics_enabled(EnabledStatistics::None)
        .set_column_statistics_enabled("event".into(), EnabledStatistics::Chunk)
        .build()
}
