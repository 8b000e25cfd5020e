//! Finding conditions files.

use crate::{ConditionsFile, Error, Result};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

const RUN_FOLDER_NAME: &str = "a run folder must be named `run=` and its first run";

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
            if matches!(self, Self::Candidates(_)) && !folder.is_dir() {
                continue;
            }
            let mut by_run = BTreeMap::from([(None, folder.clone())]);
            for path in entries(folder)? {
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

fn is_within(path: &Path, folder: &Path) -> bool {
    path.canonicalize()
        .is_ok_and(|path| folder.canonicalize().is_ok_and(|folder| path.starts_with(folder)))
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths =
        folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    paths.map_err(|source| Error::Read { path: folder.into(), source })
}

/// The N of a folder named `run=N`.
fn first_run(path: &Path) -> Result<Option<u32>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let Some(number) = name.strip_prefix("run=").filter(|_| !path.is_file()) else {
        return Ok(None);
    };
    entries(path)?;
    number
        .parse()
        .map(Some)
        .map_err(|_| Error::BadConditions { path: path.into(), cause: RUN_FOLDER_NAME.into() })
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

    /// Fails on a run folder that seems meant to override one of the files `names` and would not. A folder
    /// with some of the job's `inputs` is none.
    pub fn check_run_folders(&self, names: &[&str], inputs: &[PathBuf]) -> Result<()> {
        let is_read = |path: &Path| {
            let real = path.canonicalize().ok();
            self.folders.iter().any(|(_, folder)| folder.canonicalize().ok() == real)
        };
        let is_chosen = matches!(self.source, ConditionsSource::Folders(_));
        for (run, folder) in self.folders.iter().filter(|(run, _)| run.is_some() || is_chosen) {
            for path in entries(folder)? {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                let other_case = names.iter().find(|known| {
                    known.eq_ignore_ascii_case(&name) && !folder.join(known).exists()
                });
                let lower_case = name.to_lowercase();
                let is_like_run = lower_case.strip_prefix("run").is_some_and(|rest| {
                    rest.trim_start_matches(['_', '-', ' ']).parse::<u32>().is_ok()
                });
                let held =
                    || names.iter().filter(|name| path.join(name).exists() && !is_read(&path));
                let cause = match other_case {
                    Some(known) => format!("it is not read; its name must be {known}"),
                    None if run.is_some() && held().any(|name| !folder.join(name).exists()) => {
                        "it is not read; its files must lie directly in the run folder".into()
                    }
                    None if is_like_run
                        && held().next().is_some()
                        && !inputs.iter().any(|input| is_within(input, &path)) =>
                    {
                        RUN_FOLDER_NAME.into()
                    }
                    None => continue,
                };
                return Err(Error::BadConditions { path, cause });
            }
        }
        Ok(())
    }

    /// The real path, size, time and first run of every copy of the files `names`; `None` in memory.
    pub fn fingerprint(&self, names: &[&str]) -> Option<Vec<String>> {
        let describe = |(run, path): (_, PathBuf)| {
            let state = path.metadata().ok().map(|file| (file.len(), file.modified().ok()));
            format!("{:?}", (run, path.canonicalize().unwrap_or(path), state))
        };
        let copies = names.iter().flat_map(|name| self.paths(name)).map(describe);
        (!matches!(self.source, ConditionsSource::Memory(_))).then(|| copies.collect())
    }

    /// The file for `run`, and the run that it starts at.
    pub(super) fn read(
        &self,
        name: &str,
        run: Option<u32>,
    ) -> Result<(Option<u32>, ConditionsFile)> {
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
