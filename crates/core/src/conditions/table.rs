//! Conditions that are Parquet tables.

use crate::memory::{Heap, Pool};
use crate::schema::{data_type, to_arrow};
use crate::{Columns, ConditionsFile, Result, ensure, foreign};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, RecordBatch};
use arrow_buffer::{Buffer, ScalarBuffer};
use arrow_schema::DataType;
use cessy_lane::{ColumnInfo, ColumnSource, Element, In, Reading, Row};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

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
        let reader = foreign::decode(|| ParquetRecordBatchReader::try_new(bytes, CHUNK_ROWS));
        let mut reader = self.named(reader)?;
        while let Some(rows) = self.named(foreign::decode(|| reader.next().transpose()))? {
            visit(&TableChunk { file: self, rows })?;
        }
        Ok(())
    }

    /// Reads the file as Parquet, and visits each row as an `R`.
    pub fn for_each_row<R: Row>(&self, mut visit: impl FnMut(R) -> Result<()>) -> Result<()> {
        self.for_each_chunk(|chunk| {
            let convert = |info: &ColumnInfo| {
                let values = foreign::column(&chunk.rows, info.name)?;
                let values = foreign::complete(info.name, values, &data_type(info.element))?;
                Ok(values.to_data().buffers()[0].clone())
            };
            let buffers: Vec<_> = self.named(R::COLUMNS.iter().map(convert).collect())?;
            let columns = R::columns(ArrowColumns(buffers.iter()));
            (0..chunk.rows.num_rows()).try_for_each(|row| visit(R::read(&columns, row)))
        })
    }

    /// All rows of a Parquet file.
    pub fn rows<R: Row>(&self) -> Result<Vec<R>> {
        let mut rows = Vec::new();
        self.for_each_row(|row| {
            rows.push(row);
            Ok(())
        })?;
        Ok(rows)
    }

    fn named<T>(&self, result: Result<T, String>) -> Result<T> {
        result.map_err(|cause| self.error(cause))
    }
}

struct ArrowColumns<'a>(std::slice::Iter<'a, Buffer>);

impl<'a> ColumnSource<Reading<'a>> for ArrowColumns<'a> {
    fn next<T: Element>(&mut self) -> In<'a, T> {
        bytemuck::cast_slice(self.0.next().expect("a buffer for each column")).into()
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
        let lists = self.file.named(foreign::cast(name, column, &DataType::List(item.clone())))?;
        let lists = lists.as_list::<i32>();
        let values = self.exactly::<T>(name, lists.values())?;
        let list = |&[start, end]: &[i32; 2]| values.slice(start as usize, (end - start) as usize);
        Ok(lists.value_offsets().array_windows().map(list).collect())
    }

    fn column(&self, name: &str) -> Result<&ArrayRef> {
        self.file.named(foreign::column(&self.rows, name))
    }

    fn exactly<T: ArrowPrimitiveType>(
        &self,
        name: &str,
        values: &ArrayRef,
    ) -> Result<ScalarBuffer<T::Native>> {
        let values = self.file.named(foreign::complete(name, values, &T::DATA_TYPE))?;
        Ok(values.as_primitive::<T>().values().clone())
    }
}

/// The contents of a Parquet file with these rows.
pub fn rows_to_parquet<R: Row>(rows: impl IntoIterator<Item = R>) -> Vec<u8> {
    encode(&rows_to_arrow(rows))
}

/// The rows as Arrow columns.
pub fn rows_to_arrow<R: Row>(rows: impl IntoIterator<Item = R>) -> RecordBatch {
    let rows = Vec::from_iter(rows);
    let columns = Columns::from_rows(&Pool::new(Heap), &rows).expect("the heap does not fail");
    let columns = R::COLUMNS.iter().zip(&columns.buffers);
    let columns =
        columns.map(|(info, values)| (info.name, to_arrow(values, &data_type(info.element))));
    RecordBatch::try_from_iter(columns).expect("the columns are equally long")
}

/// The contents of a Parquet file with these columns, which must be equally long.
pub fn to_parquet<'a>(columns: impl IntoIterator<Item = (&'a str, ArrayRef)>) -> Vec<u8> {
    encode(&RecordBatch::try_from_iter(columns).expect("the columns are equally long"))
}

fn encode(rows: &RecordBatch) -> Vec<u8> {
    let properties =
        WriterProperties::builder().set_compression(Compression::ZSTD(Default::default()));
    let bytes = ArrowWriter::try_new(Vec::new(), rows.schema(), Some(properties.build())).and_then(
        |mut writer| {
            writer.write(rows)?;
            writer.into_inner()
        },
    );
    bytes.expect("writing to memory cannot fail")
}
