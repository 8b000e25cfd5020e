//! One input of a job: raw data, tables, or both.

use crate::error::Context;
use crate::table_file::{EventCursor, TableFile};
use crate::{Error, Format, RAW_FILE, RawReader, Result};
use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{Array, RecordBatch};
use arrow_schema::DataType;
use cessy_core::{InputTable, Origin, RawEvent, Stamp, foreign};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The table with a row for every event. In an input it supplies run, section and time.
pub const EVENTS_TABLE: &str = "events";
const STAMP_COLUMNS: [&str; 4] = ["run", "lumi", "time", "has_time"];
/// How many more events than rows the tables may have. It keeps a table that numbers its events as
/// CMS does from starting a job of a billion empty ones.
const EMPTY_EVENTS: u64 = 1_000_000;

/// The files of one input.
#[derive(Clone, Debug)]
pub struct Input {
    path: Arc<Path>,
    folder: PathBuf,
    raw: Option<PathBuf>,
    tables: Vec<(InputTable, TableFile)>,
    stamps: Option<TableFile>,
    passed_over: Vec<PathBuf>,
}

/// The file of `table` in `folder`. A broken link counts, and fails when read.
fn find_table(folder: &Path, table: &str) -> Result<Option<PathBuf>> {
    let paths = Format::ALL.map(|format| folder.join(format.file_name(table)));
    let mut found = paths.into_iter().filter(|path| path.symlink_metadata().is_ok());
    match (found.next(), found.next()) {
        (path, None) => Ok(path),
        _ => Err(Error::TwoFormats { path: folder.into(), table: table.into() }),
    }
}

impl Input {
    /// Finds what a raw file, a table's file or a folder offers. Of each list in `choices` it takes
    /// the first table that is there.
    pub fn open(path: &Path, choices: &[Vec<InputTable>]) -> Result<Self> {
        let is_folder = path.metadata().reading(path)?.is_dir();
        let parent = path.parent().filter(|parent| *parent != "").unwrap_or(Path::new("."));
        let folder = if is_folder { path } else { parent };
        let (mut raw, mut tables, mut passed_over) = (None, Vec::new(), Vec::new());
        let known = || choices.iter().flatten();
        if is_folder {
            raw = Some(folder.join(RAW_FILE)).filter(|raw| raw.symlink_metadata().is_ok());
            for choice in choices {
                let mut found = Vec::new();
                for table in choice {
                    found.extend(find_table(folder, table.name)?.map(|path| (*table, path)));
                }
                let mut found = found.into_iter();
                tables.extend(found.next());
                passed_over.extend(found.map(|(_, path)| path));
            }
        } else if Format::of_path(path).is_some() {
            let table = known().find(|table| path.file_stem() == Some(table.name.as_ref()));
            tables.extend(table.map(|&table| (table, path.into())));
        } else {
            raw = Some(path.into());
        }
        if raw.is_none() && tables.is_empty() {
            return Err(Error::NoInput {
                path: path.into(),
                known: known().map(|t| t.name).collect(),
            });
        }

        // Any other raw file in the folder has events of its own.
        let stamped = raw.as_ref().is_none_or(|raw| raw.ends_with(RAW_FILE));
        let stamps = if stamped { find_table(folder, EVENTS_TABLE)? } else { None };
        let tables = tables.into_iter().map(|(table, path)| Ok((table, TableFile::open(&path)?)));
        let input = Self {
            path: raw.as_deref().unwrap_or(path).into(),
            folder: folder.into(),
            tables: tables.collect::<Result<_>>()?,
            stamps: stamps.as_deref().map(TableFile::open).transpose()?,
            raw,
            passed_over,
        };
        input.check_numbering()?;
        Ok(input)
    }

    fn table_files(&self) -> impl Iterator<Item = &TableFile> {
        self.tables.iter().map(|(_, file)| file).chain(&self.stamps)
    }

    fn check_numbering(&self) -> Result<()> {
        let rows: u64 = self.table_files().map(|file| file.rows).sum();
        match self.table_files().find(|file| file.events > rows + EMPTY_EVENTS) {
            Some(file) if self.raw.is_none() => Err(format!(
                "event {} would follow over {EMPTY_EVENTS} empty ones; `event` is a position \
                 counted from 0, not CMS's event number",
                file.events - 1
            ))
            .reading(&file.path),
            _ => Ok(()),
        }
    }

    /// The folder that its files are in.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Its raw file, if it has one.
    pub fn raw_file(&self) -> Option<&Path> {
        self.raw.as_deref()
    }

    /// The name and file of each table that it starts at.
    pub fn tables(&self) -> impl Iterator<Item = (&'static str, &Path)> {
        self.tables.iter().map(|(table, file)| (table.name, &*file.path))
    }

    /// The file that supplies run, section and time, if it has one.
    pub fn events_file(&self) -> Option<&Path> {
        self.stamps.as_ref().map(|file| &*file.path)
    }

    /// Files of tables that are not read, because an earlier step's table is there.
    pub fn passed_over(&self) -> &[PathBuf] {
        &self.passed_over
    }

    /// About how much its events take in memory.
    pub fn bytes(&self) -> Result<u64> {
        let raw = self.raw.as_ref().map(|path| path.metadata().reading(path)).transpose()?;
        let tables = self.tables.iter().map(|(table, file)| file.rows * table.row_bytes() as u64);
        Ok(raw.map_or(0, |metadata| metadata.len()) + tables.sum::<u64>())
    }

    /// Streams its events. It ends after its first error.
    pub fn events(&self) -> impl Iterator<Item = Result<Arc<RawEvent>>> + Send {
        let mut reader = Some(Reader::open(self));
        std::iter::from_fn(move || {
            let next = reader.take()?.and_then(|mut open| {
                let event = open.next()?;
                reader = Some(Ok(open));
                Ok(event)
            });
            next.transpose()
        })
    }
}

struct Reader<'a> {
    input: &'a Input,
    raw: Option<RawReader>,
    tables: Vec<(InputTable, EventCursor)>,
    stamps: Option<EventCursor>,
    event: u64,
}

impl<'a> Reader<'a> {
    fn open(input: &'a Input) -> Result<Self> {
        let mut tables = Vec::new();
        for (table, file) in &input.tables {
            let cursor = file.read(|name| table.has_column(name))?;
            // A missing column is an error even where there are no rows.
            let origin = Origin { path: file.path.clone(), event: 0 };
            table.event_rows(&cursor.empty(), origin).reading(&file.path)?;
            tables.push((*table, cursor));
        }
        let stamps =
            input.stamps.as_ref().map(|file| file.read(|name| STAMP_COLUMNS.contains(&name)));
        let raw = input.raw.as_deref().map(RawReader::open);
        Ok(Self { input, raw: raw.transpose()?, tables, stamps: stamps.transpose()?, event: 0 })
    }

    fn next(&mut self) -> Result<Option<Arc<RawEvent>>> {
        let number = self.event;
        let origin = |path: &Arc<Path>| Origin { path: path.clone(), event: number };
        let Some(mut event) = self.next_fragments()? else { return Ok(None) };
        self.event += 1;
        event.set_origin(origin(&self.input.path));
        for (table, cursor) in &mut self.tables {
            if let Some(rows) = cursor.take(number)? {
                let rows = table.event_rows(&rows, origin(&cursor.path));
                event.insert_rows(rows.map_err(|cause| origin(&cursor.path).error(cause))?)?;
            }
        }
        if let Some(cursor) = &mut self.stamps
            && let Some(row) = cursor.take(number)?
        {
            event.set_stamp(stamp(&row).map_err(|cause| origin(&cursor.path).error(cause))?);
        }
        Ok(Some(Arc::new(event)))
    }

    /// Raw data decides how many events there are. Without it, the longest table does.
    fn next_fragments(&mut self) -> Result<Option<RawEvent>> {
        let has_more = |file: &&TableFile| file.events > self.event;
        let Some(raw) = &mut self.raw else {
            return Ok(self.input.table_files().find(has_more).map(|_| RawEvent::default()));
        };
        let event = raw.next().transpose()?.map(Arc::unwrap_or_clone);
        match self.input.tables.iter().map(|(_, file)| file).find(has_more) {
            Some(file) if event.is_none() => {
                let origin = Origin { path: file.path.clone(), event: file.events - 1 };
                Err(origin.error(format!("{RAW_FILE} has only {} events", self.event)).into())
            }
            _ => Ok(event),
        }
    }
}

fn stamp(row: &RecordBatch) -> Result<Stamp, String> {
    if row.num_rows() > 1 {
        return Err(format!("it has {} rows", row.num_rows()));
    }
    let value = |name| -> Result<Option<u64>, String> {
        let Some(values) = row.column_by_name(name) else { return Ok(None) };
        let values = foreign::exactly(name, values, &DataType::UInt64)?;
        Ok(values.is_valid(0).then(|| values.as_primitive::<UInt64Type>().value(0)))
    };
    let narrow = |name| {
        let narrowed = value(name)?.map(u32::try_from).transpose();
        narrowed.map_err(|_| format!("column `{name}` does not fit 32 bits"))
    };
    let [run, lumi, time, has_time] = STAMP_COLUMNS;
    // Our own tables hold 0 where there was no time, and say so.
    let placeholder = value(has_time)? == Some(0);
    let time = value(time).map_err(|cause| cause + "; a time is `seconds << 32 | microseconds`")?;
    let time = time.filter(|&time| time != 0 || !placeholder);
    Ok(Stamp { run: narrow(run)?, lumi: narrow(lumi)?, time })
}
