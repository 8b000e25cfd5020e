//! The file formats of tables, and reading them.

use crate::error::Context;
use crate::folder::entries;
use crate::{Error, Result};
use arrow_array::{RecordBatchIterator, RecordBatchReader};
use arrow_ipc::reader::FileReader;
use arrow_schema::{ArrowError, Schema};
use cessy_core::foreign::decode;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use std::collections::BTreeMap;
use std::fs::File;
use std::iter::once;
use std::path::{Path, PathBuf};
use std::sync::Arc;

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

/// Streams the table in a `.parquet` or `.arrow` file, or in a folder of that name whose files are its
/// parts, in the order of their names.
pub fn read_table(path: &Path) -> Result<Box<dyn RecordBatchReader + Send>> {
    read_columns(path, |_| true)
}

/// Like [`read_table`], but decodes only the columns whose names are `wanted`.
pub(crate) fn read_columns(
    path: &Path,
    wanted: impl Fn(&str) -> bool,
) -> Result<Box<dyn RecordBatchReader + Send>> {
    let Some(parts) = parts(path) else { return read_file(path, wanted) };
    // The parts that Python's `submit` writes say how many they are.
    let promised = |part: &PathBuf| {
        let (_, count) = part.file_stem()?.to_str()?.strip_prefix("part-")?.split_once("-of-")?;
        count.parse::<usize>().ok()
    };
    if let Some(count) = parts.iter().filter_map(promised).find(|&count| count > parts.len()) {
        return Err(format!("it has only {} of its {count} parts", parts.len())).reading(path);
    }
    let mut schema = Arc::unwrap_or_clone(read_file(&parts[0], &wanted)?.schema());
    for part in &parts[1..] {
        let other = read_file(part, &wanted)?.schema();
        if other.fields != schema.fields {
            return Err("its columns differ from the first part's").reading(part);
        }
        schema.metadata.extend(other.metadata.iter().map(|(k, v)| (k.clone(), v.clone())));
    }
    let fields = schema.fields.clone();
    let batches = parts.into_iter().flat_map(move |part| -> Box<dyn Iterator<Item = _> + Send> {
        match read_file(&part, |name| fields.find(name).is_some()) {
            Ok(rows) => Box::new(rows),
            Err(error) => Box::new(once(Err(ArrowError::ExternalError(error.into())))),
        }
    });
    Ok(Box::new(RecordBatchIterator::new(batches, schema.into())))
}

/// The files of the table at `path`, if it is in parts. As other readers do, this passes over names that
/// start with `.` or `_`.
pub(crate) fn parts(path: &Path) -> Option<Vec<PathBuf>> {
    Format::of_path(path)?;
    let mut paths = entries(path).ok()?;
    paths.retain(|path| {
        !path.file_name().unwrap_or_default().to_string_lossy().starts_with(['.', '_'])
    });
    paths.sort();
    (!paths.is_empty()).then_some(paths)
}

/// The numbers of the columns that are `wanted`.
pub(crate) fn places(schema: &Schema, wanted: impl Fn(&str) -> bool) -> Vec<usize> {
    (0..schema.fields().len()).filter(|&i| wanted(schema.field(i).name())).collect()
}

fn read_file(
    path: &Path,
    wanted: impl Fn(&str) -> bool,
) -> Result<Box<dyn RecordBatchReader + Send>> {
    let open = || File::open(path).reading(path);
    let places = |schema: &Schema| places(schema, &wanted);
    let (schema, mut batches): (_, Box<dyn RecordBatchReader + Send>) =
        match Format::of_path(path).ok_or("not a .parquet or .arrow file").reading(path)? {
            Format::Parquet => {
                let file = open()?;
                let builder =
                    decode(|| ParquetRecordBatchReaderBuilder::try_new(file)).reading(path)?;
                // Only the builder's schema has the file's metadata.
                let schema = builder.schema().clone();
                let mask = ProjectionMask::roots(builder.parquet_schema(), places(&schema));
                let builder = builder.with_projection(mask).with_batch_size(1 << 16);
                (schema, Box::new(decode(|| builder.build()).reading(path)?))
            }
            Format::Arrow => {
                let reader = |file, only| decode(|| FileReader::try_new_buffered(file, only));
                let whole = reader(open()?, None).reading(path)?;
                let mut schema = Arc::unwrap_or_clone(whole.schema());
                schema.metadata.extend(whole.custom_metadata().clone());
                let batches = reader(open()?, Some(places(&schema))).reading(path)?;
                (schema.into(), Box::new(batches))
            }
        };
    let schema = Arc::new(schema.project(&places(&schema)).reading(path)?);
    let next = move || {
        let batch = decode(|| batches.next().transpose());
        batch.map_err(|cause| ArrowError::ExternalError(cause.into())).transpose()
    };
    Ok(Box::new(RecordBatchIterator::new(std::iter::from_fn(next), schema)))
}

/// Whether `path` is a table that Cessy wrote.
pub fn is_own_table(path: &Path) -> bool {
    read_table(path).is_ok_and(|table| table.schema().metadata().contains_key(VERSION_KEY))
}

/// The number of rows in a table's file.
pub fn count_rows(path: &Path) -> Result<u64> {
    read_columns(path, |_| false)?.map(|rows| Ok(rows.reading(path)?.num_rows() as u64)).sum()
}

/// The file of each table in `folder`, by the table's name.
pub fn list_tables(folder: &Path) -> Result<BTreeMap<String, PathBuf>> {
    let mut tables = BTreeMap::new();
    for path in entries(folder)? {
        if let Some(stem) = Format::of_path(&path).and(path.file_stem()) {
            let table = stem.to_string_lossy().into_owned();
            if tables.insert(table.clone(), path).is_some() {
                return Err(Error::TwoFormats { path: folder.into(), table });
            }
        }
    }
    Ok(tables)
}
