//! Finding conditions files, and recording which were used.

use crate::{Error, Result};
use serde::Serialize;
use sha2::{Digest, Sha256};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// Where conditions come from. In any folder, a subfolder `run=N` overrides files from run N on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ConditionsSource {
    /// Folders that the user chose. A file in a later one replaces that in an earlier one.
    Folders(Vec<PathBuf>),
    /// Folders that may hold conditions. Copies of a file must be identical.
    Candidates(Vec<PathBuf>),
    /// The files' contents, by name.
    Memory(BTreeMap<String, Vec<u8>>),
}

impl ConditionsSource {
    pub(crate) fn folders(&self) -> &[PathBuf] {
        match self {
            Self::Folders(folders) | Self::Candidates(folders) => folders,
            Self::Memory(_) => &[],
        }
    }

    /// Finds the run folders. Fails on a chosen folder that cannot be read, which would otherwise pass
    /// as an empty one.
    pub fn layers(&self) -> Result<Layers> {
        let mut folders = Vec::new();
        for folder in self.folders() {
            let failed = |source| Error::Read { path: folder.clone(), source };
            let entries = match folder.read_dir() {
                Err(_) if matches!(self, Self::Candidates(_)) && !folder.is_dir() => continue,
                entries => entries.map_err(failed)?,
            };
            let mut by_run = BTreeMap::from([(None, folder.clone())]);
            for entry in entries {
                let path = entry.map_err(failed)?.path();
                if let Some(run) = first_run(&path)?
                    && let Some(first) = by_run.insert(Some(run), path.clone())
                {
                    let cause = format!("it starts at the same run as {}", first.display());
                    return Err(Error::BadConditions { path, cause });
                }
            }
            folders.extend(by_run);
        }
        if let Self::Candidates(_) = self {
            folders.sort_by_key(|&(run, _)| run);
        }
        folders.reverse();
        Ok(Layers { source: self.clone(), folders })
    }
}

/// The N of a folder named `run=N`.
fn first_run(path: &Path) -> Result<Option<u32>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let Some(number) = name.strip_prefix("run=").filter(|_| !path.is_file()) else {
        return Ok(None);
    };
    path.read_dir().map_err(|source| Error::Read { path: path.into(), source })?;
    number.parse().map(Some).map_err(|_| Error::BadConditions {
        path: path.into(),
        cause: "a run folder must be named `run=` and its first run".into(),
    })
}

/// The folders of a [`ConditionsSource`] and their run folders.
pub struct Layers {
    source: ConditionsSource,
    /// With the run that each starts at. An earlier one overrides a later one.
    folders: Vec<(Option<u32>, PathBuf)>,
}

impl Layers {
    /// The runs at which conditions change, rising.
    pub fn changes(&self) -> Vec<u32> {
        BTreeSet::from_iter(self.folders.iter().filter_map(|&(run, _)| run)).into_iter().collect()
    }

    /// The copies of a file, each with the run that it starts at, in the order in which they override
    /// each other. A broken link counts, and fails when read.
    pub fn paths(&self, name: &str) -> impl Iterator<Item = (Option<u32>, PathBuf)> {
        let paths = self.folders.iter().map(move |(run, folder)| (*run, folder.join(name)));
        paths.filter(|(_, path)| path.symlink_metadata().is_ok())
    }

    /// Whether there is a file of this name, for any run.
    pub fn has(&self, name: &str) -> bool {
        match &self.source {
            ConditionsSource::Memory(files) => files.contains_key(name),
            _ => self.paths(name).next().is_some(),
        }
    }

    /// The real path, size, time and first run of every copy of the files `names`; `None` in memory.
    pub fn fingerprint<'a>(&self, names: impl Iterator<Item = &'a str>) -> Option<Vec<String>> {
        let describe = |(run, path): (_, PathBuf)| {
            let state = path.metadata().ok().map(|file| (file.len(), file.modified().ok()));
            format!("{:?}", (run, path.canonicalize().unwrap_or(path), state))
        };
        let copies = names.flat_map(|name| self.paths(name)).map(describe);
        (!matches!(self.source, ConditionsSource::Memory(_))).then(|| copies.collect())
    }

    /// The file for `run`, and the run that it starts at.
    fn read(&self, name: &str, run: Option<u32>) -> Result<(Option<u32>, ConditionsFile)> {
        let missing = || Error::MissingConditions {
            name: name.into(),
            folders: self.source.folders().into(),
        };
        if let ConditionsSource::Memory(files) = &self.source {
            let bytes = files.get(name).ok_or_else(missing)?.clone();
            return Ok((None, ConditionsFile { path: name.into(), bytes }));
        }
        let read = |path| match std::fs::read(&path) {
            Ok(bytes) => Ok(ConditionsFile { path, bytes }),
            Err(source) => Err(Error::Read { path, source }),
        };
        let mut copies = self.paths(name).filter(|&(first, _)| first <= run);
        let (first_run, path) = copies.next().ok_or_else(missing)?;
        let file = read(path)?;
        if let ConditionsSource::Candidates(_) = self.source {
            for (_, path) in copies.take_while(|&(first, _)| first == first_run) {
                let copy = read(path)?;
                if copy.bytes != file.bytes {
                    return Err(Error::AmbiguousConditions { first: copy.path, second: file.path });
                }
            }
        }
        Ok((first_run, file))
    }
}

/// A conditions file in memory.
pub struct ConditionsFile {
    /// Where it was found.
    pub path: PathBuf,
    /// Its contents.
    pub bytes: Vec<u8>,
}

impl ConditionsFile {
    /// An error that names this file.
    pub fn error(&self, cause: impl Into<String>) -> Error {
        Error::BadConditions { path: self.path.clone(), cause: cause.into() }
    }
}

/// `ensure!(file, condition, "cause")` returns an error that names a [`ConditionsFile`] unless the
/// condition holds.
#[macro_export]
macro_rules! ensure {
    ($file:expr, $condition:expr, $($cause:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($file.error(format!($($cause)+)));
        }
    };
}

/// What a result depends on, apart from the raw data.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Provenance {
    /// The parameters in effect, defaults and automatic choices included, by system.
    pub parameters: toml::Table,
    /// The same by the first run of a later set of conditions, where that changes a choice.
    pub later_parameters: BTreeMap<u32, toml::Table>,
    /// The SHA-256 of each conditions file that was read, by its name or `run=N/name`.
    pub conditions: BTreeMap<String, String>,
    /// Automatic choices that the user should see.
    pub notes: Vec<String>,
}

impl Provenance {
    /// Adds that of the conditions from `first_run` on.
    pub(crate) fn add(&mut self, first_run: Option<u32>, other: Self) {
        self.conditions.extend(other.conditions);
        if other.parameters != self.parameters {
            self.later_parameters.insert(first_run.unwrap_or(0), other.parameters);
        }
    }
}

/// What a conditions loader works with.
pub struct Setup<'a> {
    pub(crate) layers: &'a Layers,
    pub(crate) first_run: Option<u32>,
    pub(crate) provenance: Provenance,
}

impl Setup<'_> {
    /// Reads a file, as it is for the runs being set up, and records its hash.
    pub fn read(&mut self, name: &str) -> Result<ConditionsFile> {
        let (first_run, file) = self.layers.read(name, self.first_run)?;
        let key = first_run.map_or(name.into(), |run| format!("run={run}/{name}"));
        self.provenance.conditions.insert(key, hex::encode(Sha256::digest(&file.bytes)));
        Ok(file)
    }

    /// Records the parameters that `system` ends up using.
    pub fn record_parameters(&mut self, system: &str, parameters: &impl Serialize) {
        let section = toml::Value::try_from(parameters).expect("parameters are plain TOML");
        self.provenance.parameters.insert(system.into(), section);
    }

    /// Tells the user of an automatic choice.
    pub fn note(&mut self, note: String) {
        self.provenance.notes.push(note);
    }
}
