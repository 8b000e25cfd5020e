//! Running a job.

use crate::inputs::Inputs;
use crate::stream::EventStream;
use crate::{BatchSize, Compression, Error, Format, Output, Result};
use cessy_core::{Pipeline, RawEvent, RawEvents, batches_from};
use cessy_io::{OutputFolder, TableWriter, is_own_table};
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// Where and how tables are written.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Destination {
    /// The folder, which may exist.
    pub folder: PathBuf,
    /// The files' format.
    pub format: Format,
    /// For Parquet.
    pub compression: Compression,
    /// Whether to replace tables that are already there.
    pub overwrite: bool,
    /// Reasons, besides the job's own, for which the files are to say that they lack events.
    pub gaps: Vec<String>,
}

impl Destination {
    /// Parquet files in `folder`, which must not hold any yet.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        let (format, compression) = Default::default();
        Self { folder: folder.into(), format, compression, overwrite: false, gaps: Vec::new() }
    }
}

/// How much was reconstructed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Totals {
    /// Events.
    pub events: u64,
    /// Those of them that have a `fault` in the `events` table, and were not reconstructed.
    pub damaged_events: u64,
    /// The size of their raw data and input tables.
    pub raw_bytes: u64,
    /// Rows, by table.
    pub rows: BTreeMap<&'static str, u64>,
}

impl Totals {
    pub(crate) fn new(pipeline: &Pipeline) -> Self {
        Self {
            rows: pipeline.schemas().map(|table| (table.name(), 0)).collect(),
            ..Self::default()
        }
    }

    pub(crate) fn add(&mut self, output: &Output) {
        self.events += output.events().len() as u64;
        self.damaged_events += output.damaged_events() as u64;
        self.raw_bytes += output.raw_bytes() as u64;
        for table in output.tables() {
            *self.rows.entry(table.schema().name()).or_default() += table.rows() as u64;
        }
    }
}

/// A job that is ready to run, any number of times.
pub struct PreparedJob {
    pub(crate) pipeline: Arc<Pipeline>,
    pub(crate) conditions_files: Vec<String>,
    pub(crate) first_event: u32,
    pub(crate) batch: BatchSize,
    /// Requested or not; `events` comes first.
    pub(crate) all_tables: Vec<&'static str>,
    pub(crate) why_not_gpu: Option<String>,
    pub(crate) notes: Vec<String>,
    pub(crate) inputs: Inputs,
    pub(crate) range: Range<u64>,
    pub(crate) interrupt: Arc<AtomicBool>,
    pub(crate) input_bytes: u64,
}

impl PreparedJob {
    /// Its pipeline, which also takes events from memory.
    pub fn pipeline(&self) -> &Pipeline {
        &self.pipeline
    }

    /// Its processor, and automatic choices that the user should see.
    pub fn notes(&self) -> Vec<String> {
        let (backend, threads) = (self.pipeline.backend(), self.pipeline.threads());
        let why = self.why_not_gpu.as_ref().map(|why| format!("; {why}")).unwrap_or_default();
        let first = [format!("backend: {backend}, threads: {threads}{why}")].into_iter();
        first
            .chain(
                self.inputs
                    .notes(&Vec::from_iter(self.pipeline.schemas().map(|table| table.name()))),
            )
            .chain(self.notes.clone())
            .chain(self.pipeline.provenance().notes)
            .collect()
    }

    /// Its raw files and tables.
    pub fn input_files(&self) -> impl Iterator<Item = &Path> {
        self.inputs.inputs.iter().flat_map(|input| {
            let raw = input.raw_files().iter().map(|file| &*file.path);
            raw.chain(input.tables().map(|(_, path)| path)).chain(input.events_file())
        })
    }

    /// A line for each conditions file that it could read, which changes if the file does.
    pub fn conditions_files(&self) -> &[String] {
        &self.conditions_files
    }

    /// The `event` of its inputs' first event.
    pub fn first_event(&self) -> u32 {
        self.first_event
    }

    /// The size of its raw files, and of its input tables in memory.
    pub fn input_bytes(&self) -> u64 {
        self.input_bytes
    }

    /// Streams its events, and [checks](Pipeline::check_cabling) that the conditions fit them. If raw files
    /// break off, it gives all whole events and then [`Error::Incomplete`].
    pub fn events(&self) -> impl Iterator<Item = Result<Arc<RawEvent>>> + Send {
        let events = EventStream::new(&self.inputs.inputs, self.range.clone(), &self.interrupt);
        self.pipeline.check_cabling(events)
    }

    fn batches(&self) -> impl Iterator<Item = Result<RawEvents>> + Send {
        let first = self.range.start + u64::from(self.first_event);
        batches_from(first.try_into().unwrap_or(u32::MAX), self.events(), self.batch)
    }

    /// Reconstructs its [events](Self::events), and hands over each batch's output in order.
    pub fn for_each(&self, accept: impl FnMut(Output) -> Result<()> + Send) -> Result<()> {
        self.pipeline.run(self.batches(), accept)
    }

    /// Reconstructs its events into one file per table. After [`Error::Incomplete`] or
    /// [`Error::Interrupted`], any events that were read are in valid files that say so. After another
    /// error, the folder is as it was.
    pub fn write(
        &self,
        to: &Destination,
        mut progress: impl FnMut(&Totals) + Send,
    ) -> Result<Totals> {
        let ours =
            Vec::from_iter(self.pipeline.schemas().map(|table| to.format.file_name(table.name())));
        // Tables left from an earlier result must go too, but not a user's file of such a name.
        let names =
            self.all_tables.iter().flat_map(|table| Format::ALL.map(|f| f.file_name(table)));
        let names = names.filter(|name| ours.contains(name) || is_own_table(&to.folder.join(name)));
        let names = Vec::from_iter(names);
        let takes_all =
            self.range == (0..u64::MAX) && self.first_event == self.inputs.first_event();
        names
            .iter()
            .try_for_each(|name| self.inputs.check_replaceable(&to.folder.join(name), takes_all))?;
        let folder = OutputFolder::create(&to.folder, names, to.overwrite)?;
        let mut totals = Totals::new(&self.pipeline);
        let writer = TableWriter::create(&self.pipeline, &folder, to.format, to.compression)?;
        let result = writer.write(self.batches(), |output| {
            totals.add(output);
            progress(&totals);
            Ok(())
        });
        let ending = match result {
            Err(end @ (Error::Incomplete { .. } | Error::Interrupted { .. }))
                if totals.events > 0 =>
            {
                Some(end)
            }
            other => other.map(|()| None)?,
        };
        let mut gaps = [to.gaps.clone(), self.inputs.gaps()].concat();
        gaps.extend(ending.as_ref().map(Error::to_string));
        writer.close((!gaps.is_empty()).then(|| gaps.join("\n")))?;
        match ending {
            None => folder.commit().map(|()| totals),
            Some(Error::Interrupted { .. }) => {
                Err(Error::Interrupted { kept_in: Some(folder.commit_unfinished()?) })
            }
            Some(incomplete) => folder.commit().and(Err(incomplete)),
        }
    }
}
