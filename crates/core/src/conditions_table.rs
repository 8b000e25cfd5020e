//! Conditions that are Parquet tables.
//!
//! Tools save such tables with their own column order, number widths and list types. All are
//! accepted, as long as every value fits the type that the loader wants.

use crate::{ConditionsFile, Result, ensure};
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, RecordBatch};
use arrow_buffer::ScalarBuffer;
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Few enough rows that a chunk of long lists stays in the cache.
const CHUNK_ROWS: usize = 256;

/// Some rows of a conditions table.
pub struct TableChunk<'a> {
    file: &'a ConditionsFile,
    rows: RecordBatch,
}

impl ConditionsFile {
    /// Reads the file as Parquet, a few rows at a time.
    pub fn for_each_chunk(&self, mut visit: impl FnMut(&TableChunk) -> Result<()>) -> Result<()> {
        let bytes = bytes::Bytes::copy_from_slice(&self.bytes);
        let mut reader = self.decode(|| ParquetRecordBatchReader::try_new(bytes, CHUNK_ROWS))?;
        while let Some(rows) = self.decode(|| reader.next().transpose())? {
            visit(&TableChunk { file: self, rows })?;
        }
        Ok(())
    }

    /// On some damaged files the Parquet library panics instead of failing.
    fn decode<T, E: ToString>(&self, step: impl FnOnce() -> Result<T, E>) -> Result<T> {
        match catch_unwind(AssertUnwindSafe(step)) {
            Ok(result) => result.map_err(|error| self.error(error.to_string())),
            Err(_) => Err(self.error("the Parquet data is damaged")),
        }
    }
}

impl TableChunk<'_> {
    /// A column of numbers or flags.
    pub fn numbers<T: ArrowPrimitiveType>(&self, name: &str) -> Result<ScalarBuffer<T::Native>> {
        self.exactly::<T>(name, self.column(name)?)
    }

    /// A column of lists of numbers.
    pub fn lists<T: ArrowPrimitiveType>(&self, name: &str) -> Result<Vec<ScalarBuffer<T::Native>>> {
        let column = self.column(name)?;
        let (DataType::List(item)
        | DataType::LargeList(item)
        | DataType::ListView(item)
        | DataType::LargeListView(item)
        | DataType::FixedSizeList(item, _)) = column.data_type()
        else {
            return Err(self
                .file
                .error(format!("column `{name}` holds {}, not lists", column.data_type())));
        };
        ensure!(self.file, column.null_count() == 0, "column `{name}` has a missing value");
        let lists = self.cast(name, column, &DataType::List(item.clone()))?;
        let lists = lists.as_list::<i32>();
        let values = self.exactly::<T>(name, lists.values())?;
        let list = |&[start, end]: &[i32; 2]| values.slice(start as usize, (end - start) as usize);
        Ok(lists.value_offsets().array_windows().map(list).collect())
    }

    fn column(&self, name: &str) -> Result<&ArrayRef> {
        self.rows
            .column_by_name(name)
            .ok_or_else(|| self.file.error(format!("column `{name}` is missing")))
    }

    fn exactly<T: ArrowPrimitiveType>(
        &self,
        name: &str,
        values: &ArrayRef,
    ) -> Result<ScalarBuffer<T::Native>> {
        ensure!(self.file, values.logical_null_count() == 0, "column `{name}` has a missing value");
        if T::DATA_TYPE.is_integer() && !values.data_type().is_integer() {
            // The cast would drop a fraction without a word.
            let floats = self.cast(name, values, &DataType::Float64)?;
            if let Some(value) =
                floats.as_primitive::<Float64Type>().values().iter().find(|v| v.fract() != 0.0)
            {
                return Err(self
                    .file
                    .error(format!("column `{name}` holds {value}, which is not a whole number")));
            }
        }
        Ok(self.cast(name, values, &T::DATA_TYPE)?.as_primitive::<T>().values().clone())
    }

    fn cast(&self, name: &str, values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        cast_with_options(values, to, &strict)
            .map_err(|error| self.file.error(format!("column `{name}`: {error}")))
    }
}

/// The contents of a Parquet file with these columns, which must be equally long.
pub fn to_parquet<'a>(columns: impl IntoIterator<Item = (&'a str, ArrayRef)>) -> Vec<u8> {
    let rows = RecordBatch::try_from_iter(columns).expect("the columns are equally long");
    let properties =
        WriterProperties::builder().set_compression(Compression::ZSTD(Default::default()));
    let bytes = ArrowWriter::try_new(Vec::new(), rows.schema(), Some(properties.build())).and_then(
        |mut writer| {
            writer.write(&rows)?;
            writer.into_inner()
        },
    );
    bytes.expect("writing to memory cannot fail")
}
