//! One input of a job: raw data, tables, or both.

mod identity;
mod reader;
mod table_file;

pub use reader::InputReader;

use crate::error::Context;
use crate::folder::entries;
use crate::format::parts;
use crate::{Error, Format, RAW_FILE, RawFile, Result};
use arrow_array::RecordBatch;
use cessy_core::InputTable;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use table_file::TableFile;

/// The table with a row for every event. In an input it supplies run, section, number and time.
pub const EVENTS_TABLE: &str = "events";
/// How many more events than rows the tables may have. It keeps a table that numbers its events as
/// CMS does from starting a job of a billion empty ones.
const EMPTY_EVENTS: u64 = 1_000_000;

/// What an input folder would hold, in memory.
#[derive(Clone, Debug, Default)]
pub struct InMemory {
    /// The contents of a raw file.
    pub raw: Option<bytes::Bytes>,
    /// By name. Each has at least one batch, which may be empty.
    pub tables: BTreeMap<String, Arc<[RecordBatch]>>,
}

/// The files of one input.
#[derive(Clone, Debug)]
pub struct Input {
    path: Arc<Path>,
    folder: Option<PathBuf>,
    raw: Vec<RawFile>,
    tables: Vec<(InputTable, TableFile)>,
    stamps: Option<TableFile>,
    passed_over: Vec<(PathBuf, PathBuf)>,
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

/// The folder's `raw.bin`, then its `.raw` files by name.
pub fn raw_files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = entries(folder)?;
    paths.retain(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name == RAW_FILE || name.to_lowercase().ends_with(".raw") && !name.starts_with('.')
    });
    paths.sort_by_key(|path| (!path.ends_with(RAW_FILE), path.clone()));
    Ok(paths)
}

impl Input {
    /// Finds what a raw file, a table's file or a folder offers. Of each list in `choices` it takes
    /// the first table that is there.
    pub fn open(path: &Path, choices: &[Vec<InputTable>]) -> Result<Self> {
        // A table may be a folder of parts.
        let is_folder = path.metadata().reading(path)?.is_dir() && parts(path).is_none();
        let parent = path.parent().filter(|parent| *parent != "").unwrap_or(Path::new("."));
        let folder = if is_folder { path } else { parent };
        let (mut raw, mut tables, mut passed_over) = (Vec::new(), Vec::new(), Vec::new());
        let known = || choices.iter().flatten();
        if is_folder {
            raw = raw_files_in(folder)?;
            if raw.first().is_some_and(|first| first.ends_with(RAW_FILE)) {
                passed_over.extend(raw.drain(1..).map(|path| (path, folder.join(RAW_FILE))));
            }
            for choice in choices {
                let mut found = Vec::new();
                for table in choice {
                    found.extend(find_table(folder, table.name)?.map(|path| (*table, path)));
                }
                if let [first, later @ ..] = &found[..] {
                    passed_over
                        .extend(later.iter().map(|(_, path)| (path.clone(), first.1.clone())));
                    tables.push(first.clone());
                }
            }
        } else if Format::of_path(path).is_some() {
            let table = known().find(|table| path.file_stem() == Some(table.name.as_ref()));
            tables.extend(table.map(|&table| (table, path.into())));
        } else {
            raw.push(path.into());
        }

        // Any other raw file in the folder has events of its own.
        let stamped = raw.iter().all(|raw| raw.ends_with(RAW_FILE));
        let stamps = if stamped { find_table(folder, EVENTS_TABLE)? } else { None };
        let tables =
            tables.into_iter().map(|(table, path)| Ok((table, TableFile::open(&path, None)?)));
        let input = Self {
            path: path.into(),
            folder: Some(folder.into()),
            tables: tables.collect::<Result<_>>()?,
            stamps: stamps.map(|path| TableFile::open(&path, None)).transpose()?,
            raw: raw.into_iter().map(|path| RawFile { path, bytes: None }).collect(),
            passed_over,
        };
        input.checked(choices)
    }

    /// The same for `contents`, which errors call `name`.
    pub fn in_memory(
        name: &Path,
        contents: &InMemory,
        choices: &[Vec<InputTable>],
    ) -> Result<Self> {
        let open = |table: &str| {
            let rows = contents.tables.get(table).cloned();
            rows.map(|rows| TableFile::open(&name.join(table), Some(rows)))
        };
        let first = |choice: &Vec<InputTable>| {
            choice.iter().find_map(|&table| Some(open(table.name)?.map(|file| (table, file))))
        };
        let raw =
            contents.raw.clone().map(|bytes| RawFile { path: name.into(), bytes: Some(bytes) });
        let input = Self {
            path: name.into(),
            folder: None,
            raw: raw.into_iter().collect(),
            tables: choices.iter().filter_map(first).collect::<Result<_>>()?,
            stamps: open(EVENTS_TABLE).transpose()?,
            passed_over: Vec::new(),
        };
        input.checked(choices)
    }

    fn table_files(&self) -> impl Iterator<Item = &TableFile> {
        self.tables.iter().map(|(_, file)| file).chain(&self.stamps)
    }

    fn checked(self, choices: &[Vec<InputTable>]) -> Result<Self> {
        if self.raw.is_empty() && self.tables.is_empty() {
            let known = choices.iter().flatten().map(|table| table.name).collect();
            return Err(Error::NoInput { path: self.path.to_path_buf(), known });
        }
        let rows: u64 = self.table_files().map(|file| file.rows).sum();
        let sparse = self
            .table_files()
            .find(|file| file.events > u64::from(self.first_event()) + rows + EMPTY_EVENTS);
        match sparse {
            Some(file) if self.raw.is_empty() => Err(format!(
                "event {} would follow over {EMPTY_EVENTS} empty ones; `event` is a position \
                 counted from 0, not CMS's event number",
                file.events - 1
            ))
            .reading(&file.path),
            _ => Ok(self),
        }
    }

    /// The `event` that it starts at. Tables that come with `events` may be a later share of a job.
    pub fn first_event(&self) -> u32 {
        let is_listed = self.raw.is_empty() && self.stamps.is_some();
        let firsts = self.table_files().filter_map(|file| file.first_event);
        firsts.min().filter(|_| is_listed).unwrap_or(0)
    }

    /// Whether it is only tables without a row.
    pub fn is_empty(&self) -> bool {
        self.raw.is_empty() && self.table_files().all(|file| file.rows == 0)
    }

    /// The folder that its files are in, unless it is in memory.
    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// Its raw files, in order.
    pub fn raw_files(&self) -> &[RawFile] {
        &self.raw
    }

    /// The name and file of each table that it starts at.
    pub fn tables(&self) -> impl Iterator<Item = (&'static str, &Path)> {
        self.tables.iter().map(|(table, file)| (table.name, &*file.path))
    }

    /// The file that supplies run, section, number and time, if it has one.
    pub fn events_file(&self) -> Option<&Path> {
        self.stamps.as_ref().map(|file| &*file.path)
    }

    /// Files that are not read, each with the `raw.bin` or earlier step's table that is read instead.
    pub fn passed_over(&self) -> &[(PathBuf, PathBuf)] {
        &self.passed_over
    }

    /// About how much its events take in memory.
    pub fn bytes(&self) -> Result<u64> {
        let raw = self.raw.iter().map(RawFile::size);
        let tables = self.tables.iter().map(|(table, file)| file.rows * table.row_bytes() as u64);
        raw.chain(tables.map(Ok)).sum()
    }
}
