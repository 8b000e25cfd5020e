//! Loading conditions, and recording which were used.

use crate::{ConditionsFile, Layers, Result};
use serde::Serialize;
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;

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
