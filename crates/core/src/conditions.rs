//! Finding conditions files, and recording which were used.

use crate::{Error, Result};
use serde::Serialize;
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use std::path::PathBuf;

/// Where conditions come from.
#[derive(Clone, Debug)]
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

    /// Fails on a chosen folder that cannot be read, which would otherwise pass as an empty one.
    pub(crate) fn check(&self) -> Result<()> {
        let Self::Folders(folders) = self else { return Ok(()) };
        folders.iter().try_for_each(|path| match path.read_dir() {
            Ok(_) => Ok(()),
            Err(source) => Err(Error::Read { path: path.clone(), source }),
        })
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        match self {
            Self::Memory(files) => files.contains_key(name),
            _ => self.paths(name).next().is_some(),
        }
    }

    /// The copies of a file, the last folder's first. A broken link counts, and fails when read.
    fn paths(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        let paths = self.folders().iter().rev().map(move |folder| folder.join(name));
        paths.filter(|path| path.symlink_metadata().is_ok())
    }

    fn read(&self, name: &str) -> Result<ConditionsFile> {
        let missing =
            || Error::MissingConditions { name: name.into(), folders: self.folders().into() };
        if let Self::Memory(files) = self {
            let bytes = files.get(name).ok_or_else(missing)?.clone();
            return Ok(ConditionsFile { path: name.into(), bytes });
        }
        let mut copies = self.paths(name).map(|path| match std::fs::read(&path) {
            Ok(bytes) => Ok(ConditionsFile { path, bytes }),
            Err(source) => Err(Error::Read { path, source }),
        });
        let file = copies.next().ok_or_else(missing)??;
        if let Self::Candidates(_) = self {
            for copy in copies {
                let copy = copy?;
                if copy.bytes != file.bytes {
                    return Err(Error::AmbiguousConditions { first: copy.path, second: file.path });
                }
            }
        }
        Ok(file)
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
pub struct Provenance {
    /// The parameters in effect, defaults and automatic choices included, by system.
    pub parameters: toml::Table,
    /// The SHA-256 of each conditions file that was read.
    pub conditions: BTreeMap<String, String>,
    /// Automatic choices that the user should see.
    pub notes: Vec<String>,
}

/// What a conditions loader works with.
pub struct Setup<'a> {
    pub(crate) source: &'a ConditionsSource,
    pub(crate) provenance: Provenance,
}

impl Setup<'_> {
    /// Reads a file and records its hash.
    pub fn read(&mut self, name: &str) -> Result<ConditionsFile> {
        let file = self.source.read(name)?;
        self.provenance.conditions.insert(name.into(), hex::encode(Sha256::digest(&file.bytes)));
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
