//! All inputs of a job, and what they allow it to make.

use crate::{Error, Parameters, RawEvent, Result, systems};
use cessy_core::{ConditionsSource, System};
use cessy_io::{Input, RawReader, is_own_table};
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Clone)]
pub(crate) struct Inputs {
    inputs: Vec<Input>,
    /// The tables that all of them start at.
    given: Vec<&'static str>,
}

impl Inputs {
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        let graph = crate::graph(&Parameters::default())?;
        let table = |name| graph.inputs().iter().copied().find(|table| table.name == name);
        let choices = systems()
            .map(|system| system.input_tables().iter().filter_map(|&n| table(n)).collect());
        let inputs = paths.iter().map(|path| Input::open(path, &choices));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        for (a, b) in (1..inputs.len()).flat_map(|i| [(0, i), (i, 0)]) {
            let lacks = |table: &&str| inputs[b].tables().all(|(other, _)| other != *table);
            if let Some(table) = inputs[a].tables().map(|(name, _)| name).find(lacks) {
                let (with, without) = (paths[a].clone(), paths[b].clone());
                return Err(Error::MixedInputs { table, with, without });
            }
        }
        let given = inputs.iter().take(1).flat_map(Input::tables).map(|(name, _)| name).collect();
        Ok(Self { inputs, given })
    }

    /// No files, for events that the caller holds.
    pub fn in_memory(given: Vec<&'static str>) -> Self {
        Self { inputs: Vec::new(), given }
    }

    pub fn given(&self) -> &[&'static str] {
        &self.given
    }

    pub fn bytes(&self) -> Result<u64> {
        self.inputs.iter().map(Input::bytes).sum()
    }

    pub fn events(&self) -> impl Iterator<Item = Result<Arc<RawEvent>>> + Send {
        self.inputs.iter().flat_map(Input::events)
    }

    /// Says which files give nothing to a job that makes `tables`.
    pub fn notes(&self, tables: &[&str]) -> Vec<String> {
        let passed_over = self.inputs.iter().flat_map(Input::passed_over);
        let earlier = |path: &PathBuf| {
            format!("{} is not read: input starts at {}", path.display(), self.given.join(", "))
        };
        let is_idle =
            |system: &&dyn System| !tables.iter().any(|table| table.starts_with(system.name()));
        let idle = systems().into_iter().filter(is_idle).flat_map(|system| system.input_tables());
        let unused = idle.filter(|table| self.given.contains(table));
        let unused = unused.map(|table| {
            format!(
                "{table} is not used: it has no conditions, or none of its tables was asked for"
            )
        });
        passed_over.map(earlier).chain(unused).collect()
    }

    pub fn folders_for_conditions(&self) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for folder in self.inputs.iter().map(Input::folder) {
            if !folders.iter().any(|known| known == folder) {
                folders.extend([folder.into(), folder.join("conditions")]);
            }
        }
        folders
    }

    /// Fails if replacing the file at `path` would lose input.
    pub fn check_replaceable(&self, path: &Path) -> Result<()> {
        let Ok(target) = path.canonicalize() else { return Ok(()) };
        let is_target = |file: &Path| file.canonicalize().is_ok_and(|file| file == target);
        let is_lost = |input: &Input| {
            // Our own `events` table is written again with all that it held.
            input.events_file().is_some_and(|file| is_target(file) && !is_own_table(file))
                || input.tables().any(|(_, file)| is_target(file))
        };
        match self.inputs.iter().any(is_lost) {
            true => Err(Error::OutputIsInput { path: path.into() }),
            false => Ok(()),
        }
    }

    fn has_table_of(&self, system: &dyn System) -> bool {
        system.input_tables().iter().any(|table| self.given.contains(table))
    }

    /// The default tables of the systems that have both conditions and input.
    pub fn default_tables(&self, conditions: &ConditionsSource) -> Result<Vec<&'static str>> {
        let has_raw = self.inputs.iter().all(|input| input.raw_file().is_some());
        let could_have_input = |system: &&dyn System| {
            self.has_table_of(*system) || has_raw && !system.feds().is_empty()
        };
        let candidates = Vec::from_iter(systems().into_iter().filter(could_have_input));
        let mut tables = Vec::new();
        for system in self.with_input(conditions.systems_covered(&candidates)?)? {
            let exists = |table: &&&str| {
                !self.has_table_of(system) || !system.raw_only_tables().contains(table)
            };
            tables.extend(system.default_tables().iter().filter(exists));
        }
        Ok(tables)
    }

    /// Those of `systems` that have a table or sent data, reading only until all have. All of them if
    /// none did, or if an input is a pipe, which cannot be read twice.
    fn with_input<'a>(&self, mut systems: Vec<&'a dyn System>) -> Result<Vec<&'a dyn System>> {
        let files = Vec::from_iter(self.inputs.iter().filter_map(Input::raw_file));
        if systems.len() == 1 || files.is_empty() || !files.iter().all(|file| file.is_file()) {
            return Ok(systems);
        }
        let mut silent = systems.clone();
        silent.retain(|system| !self.has_table_of(*system));
        for file in files {
            let mut events = RawReader::open(file)?;
            while !silent.is_empty()
                && let Some(event) = events.next().transpose()?
            {
                silent.retain(|system| !event.has_fragments(&system.feds()));
            }
        }
        if silent.len() < systems.len() {
            systems.retain(|system| silent.iter().all(|other| other.name() != system.name()));
        }
        Ok(systems)
    }
}
