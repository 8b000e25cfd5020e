//! Writing a pipeline's tables.

mod parquet;

pub use self::parquet::Compression;

use self::parquet::{Encoding, ParquetFile};
use crate::error::Context;
use crate::format::VERSION_KEY;
use crate::{Format, OutputFolder, Result};
use arrow_ipc::writer::FileWriter;
use cessy_core::{Output, Pipeline, Provenance, RawEvents, TableData};
use parking_lot::Mutex;
use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;
use std::sync::Arc;

/// The version of the tables' layout, stored as `cessy.format_version`.
pub const FORMAT_VERSION: u32 = 1;

/// In the footer of a table that lacks events of its job, with the reason as its value.
pub const INCOMPLETE_KEY: &str = "cessy.incomplete";

enum TableFile {
    Parquet(Box<ParquetFile>),
    Arrow(Box<Mutex<FileWriter<BufWriter<File>>>>, PathBuf),
}

/// One file for each table of a pipeline.
///
/// Parquet columns are encoded in parallel, by the pipeline's own threads between batches.
pub struct TableWriter<'a> {
    pipeline: &'a Pipeline,
    files: Vec<TableFile>,
    /// What their schemas say.
    metadata: BTreeMap<String, String>,
    /// With the number of the file that each belongs to.
    queue: Mutex<VecDeque<(usize, Encoding)>>,
}

impl<'a> TableWriter<'a> {
    /// Starts the files. `compression` applies to Parquet.
    pub fn create(
        pipeline: &'a Pipeline,
        folder: &OutputFolder,
        format: Format,
        compression: Compression,
    ) -> Result<Self> {
        let metadata = metadata(&pipeline.provenance());
        let files = pipeline.schemas().map(|table| {
            let (file, path) = folder.create_file(&format.file_name(table.name()))?;
            let schema = Arc::new(table.arrow().as_ref().clone().with_metadata(metadata.clone()));
            Ok(match format {
                Format::Parquet => {
                    TableFile::Parquet(ParquetFile::new(file, path, schema, compression)?.into())
                }
                Format::Arrow => {
                    let writer = FileWriter::try_new_buffered(file, &schema).writing(&path)?;
                    TableFile::Arrow(Box::new(Mutex::new(writer)), path)
                }
            })
        });
        Ok(Self {
            pipeline,
            files: files.collect::<Result<_>>()?,
            metadata,
            queue: Mutex::default(),
        })
    }

    /// Runs the pipeline over `batches`, writes its tables and completes the files.
    /// `observe` sees each output, in order.
    pub fn run(
        self,
        batches: impl Iterator<Item = Result<RawEvents>> + Send,
        observe: impl FnMut(&Output) -> Result<()> + Send,
    ) -> Result<()> {
        self.write(batches, observe)?;
        self.close(None)
    }

    /// The first part of [`run`](Self::run).
    pub fn write(
        &self,
        batches: impl Iterator<Item = Result<RawEvents>> + Send,
        mut observe: impl FnMut(&Output) -> Result<()> + Send,
    ) -> Result<()> {
        let accept = |output: Output| {
            observe(&output)?;
            output
                .tables()
                .iter()
                .enumerate()
                .try_for_each(|(file, table)| self.append(file, table))
        };
        self.pipeline.run_with_chores(batches, accept, || self.encode())
    }

    /// The second part. The files will say so if there is a reason why they are `incomplete`.
    pub fn close(self, incomplete: Option<String>) -> Result<()> {
        let mut late = metadata(&self.pipeline.provenance());
        late.retain(|key, _| !self.metadata.contains_key(key));
        late.extend(incomplete.map(|reason| (INCOMPLETE_KEY.into(), reason)));
        for (number, file) in self.files.iter().enumerate() {
            if let TableFile::Parquet(file) = file {
                self.enqueue(number, file.end_row_group()?);
            }
        }
        // With no batch left, the threads only do the chores.
        self.pipeline.run_with_chores(std::iter::empty(), |_| Ok(()), || self.encode())?;
        self.files.into_iter().try_for_each(|file| match file {
            TableFile::Parquet(file) => file.close(&late),
            TableFile::Arrow(writer, path) => {
                let mut writer = writer.into_inner();
                late.iter().for_each(|(key, value)| writer.write_metadata(key, value));
                writer.finish().writing(&path)
            }
        })
    }

    fn append(&self, number: usize, table: &TableData) -> Result<()> {
        match &self.files[number] {
            _ if table.rows() == 0 => {}
            TableFile::Parquet(file) => self.enqueue(number, file.append(table)?),
            TableFile::Arrow(writer, path) => {
                writer.lock().write(&table.to_arrow()).writing(path)?
            }
        }
        Ok(())
    }

    fn enqueue(&self, number: usize, encodings: Vec<Encoding>) {
        self.queue.lock().extend(encodings.into_iter().map(|encoding| (number, encoding)));
    }

    /// Works until the queue is empty, which also keeps reconstruction from running ahead.
    fn encode(&self) -> Result<()> {
        loop {
            let Some((number, encoding)) = self.queue.lock().pop_front() else { return Ok(()) };
            if let TableFile::Parquet(file) = &self.files[number] {
                file.encode(encoding)?;
            }
        }
    }
}

/// What a table says of where it came from.
pub fn metadata(provenance: &Provenance) -> BTreeMap<String, String> {
    let fixed = [
        (VERSION_KEY.into(), env!("CARGO_PKG_VERSION").into()),
        ("cessy.format_version".into(), FORMAT_VERSION.to_string()),
        ("cessy.parameters".into(), provenance.parameters.to_string()),
    ];
    let hashes = provenance.conditions.iter();
    let hashes =
        hashes.map(|(file, hash)| (format!("cessy.conditions.{file}"), format!("sha256:{hash}")));
    let later = provenance.later_parameters.iter();
    let later =
        later.map(|(run, table)| (format!("cessy.parameters.run={run}"), table.to_string()));
    fixed.into_iter().chain(hashes).chain(later).collect()
}
