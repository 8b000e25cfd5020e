//! All inputs of a job, and what they allow it to make.

use crate::{Error, Job, Parameters, Result};
use cessy_core::{ConditionsSource, Graph, System};
use cessy_io::{INCOMPLETE_KEY, Input, is_own_table, read_table};
use std::path::{Path, PathBuf};

type Systems = Vec<&'static dyn System>;

#[derive(Clone)]
pub(crate) struct Inputs {
    pub inputs: Vec<Input>,
    /// The tables that all of them start at.
    pub given: Vec<&'static str>,
    systems: Systems,
}

impl Inputs {
    pub fn open(job: &Job) -> Result<Self> {
        let (paths, systems) = (&job.inputs, &job.systems[..]);
        let graph = Graph::of_systems(systems, &Parameters::default())?;
        let table = |name| graph.inputs().iter().copied().find(|table| table.name == name);
        let choices =
            systems.iter().map(|s| s.input_tables().iter().filter_map(|&n| table(n)).collect());
        let choices = Vec::from_iter(choices);
        let inputs = paths.iter().map(|path| match job.in_memory.get(path) {
            Some(contents) => Input::in_memory(path, contents, &choices),
            None => Input::open(path, &choices),
        });
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        for (a, b) in (1..inputs.len()).flat_map(|i| [(0, i), (i, 0)]) {
            let lacks = |table: &&str| inputs[b].tables().all(|(other, _)| other != *table);
            if let Some(table) = inputs[a].tables().map(|(name, _)| name).find(lacks) {
                let (with, without) = (paths[a].clone(), paths[b].clone());
                return Err(Error::MixedInputs { table, with, without });
            }
        }
        let given = inputs.iter().take(1).flat_map(Input::tables).map(|(name, _)| name).collect();
        Ok(Self { inputs, given, systems: systems.into() })
    }

    /// No files, for events that the caller holds.
    pub fn in_memory(given: Vec<&'static str>) -> Self {
        Self { inputs: Vec::new(), given, systems: crate::systems().into() }
    }

    pub fn first_event(&self) -> u32 {
        self.inputs.iter().find(|input| !input.is_empty()).map_or(0, Input::first_event)
    }

    /// Why the jobs that wrote them lack events.
    pub fn gaps(&self) -> Vec<String> {
        let reason = |path| read_table(path).ok()?.schema().metadata().get(INCOMPLETE_KEY).cloned();
        self.inputs.iter().filter_map(Input::events_file).filter_map(reason).collect()
    }

    pub fn bytes(&self) -> Result<u64> {
        self.inputs.iter().map(Input::bytes).sum()
    }

    /// Whether they are known to have at most this size.
    pub fn is_within(&self, bytes: u64) -> Result<bool> {
        let has_pipe = self.inputs.iter().flat_map(Input::raw_files).any(|file| file.is_pipe());
        Ok(!has_pipe && self.bytes()? <= bytes)
    }

    /// Says which files give nothing to a job that makes `tables`.
    pub fn notes(&self, tables: &[&str]) -> Vec<String> {
        let passed_over = self.inputs.iter().flat_map(Input::passed_over);
        let other = |(path, instead): &(PathBuf, PathBuf)| {
            format!("{} is not read: input starts at {}", path.display(), instead.display())
        };
        let is_idle =
            |system: &&&dyn System| !tables.iter().any(|table| table.starts_with(system.name()));
        let idle = self.systems.iter().filter(is_idle).flat_map(|system| system.input_tables());
        let unused = idle.filter(|table| self.given.contains(table));
        let unused = unused.map(|table| {
            format!(
                "{table} is not used: it has no conditions, or none of its tables was asked for"
            )
        });
        passed_over.map(other).chain(unused).collect()
    }

    pub fn folders_for_conditions(&self) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for folder in self.inputs.iter().filter_map(Input::folder) {
            if !folders.iter().any(|known| known == folder) {
                folders.extend([folder.into(), folder.join("conditions")]);
            }
        }
        folders
    }

    /// Fails if replacing the file at `path` would lose input.
    pub fn check_replaceable(&self, path: &Path, takes_all_events: bool) -> Result<()> {
        let Ok(target) = path.canonicalize() else { return Ok(()) };
        let is_target = |file: &Path| file.canonicalize().is_ok_and(|file| file == target);
        let is_lost = |input: &Input| {
            // Our own `events` table is written again with all that it held.
            let is_rewritten = |file| takes_all_events && is_own_table(file);
            input.events_file().is_some_and(|file| is_target(file) && !is_rewritten(file))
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

    /// The default tables of the systems that have their conditions and input, and a note for each that
    /// only has input.
    pub fn default_tables(
        &self,
        conditions: &ConditionsSource,
    ) -> Result<(Vec<&'static str>, Vec<String>)> {
        let layers = conditions.layers()?;
        let has_raw = self.inputs.iter().all(|input| !input.raw_files().is_empty());
        let systems = self.systems.iter().copied();
        let (builders, detectors): (Systems, Systems) =
            systems.partition(|s| s.feds().is_empty() && s.input_tables().is_empty());
        let could_have_input =
            |s: &&dyn System| self.has_table_of(*s) || has_raw && !s.feds().is_empty();
        let (mut covered, uncovered): (Systems, Systems) =
            detectors.into_iter().filter(could_have_input).partition(|&s| layers.covers(s));
        let senders = self.senders(&covered, &uncovered)?;
        let sent = |system: &&dyn System| senders.iter().any(|s| s.name() == system.name());
        let stranded = Vec::from_iter(uncovered.iter().copied().filter(sent));
        if covered.iter().any(sent) {
            covered.retain(sent);
        } else if covered.is_empty() || !stranded.is_empty() {
            return Err(conditions
                .none_for(if stranded.is_empty() { &uncovered } else { &stranded })
                .into());
        }

        let mut tables = Vec::new();
        for system in covered.into_iter().chain(builders.into_iter().filter(|&s| layers.covers(s)))
        {
            let exists = |table: &&&str| {
                !self.has_table_of(system) || !system.raw_only_tables().contains(table)
            };
            tables.extend(system.default_tables().iter().filter(exists));
        }
        let notes = stranded.into_iter().filter(|&system| !self.has_table_of(system));
        let note = |s: &dyn System| format!("{} data is not used: it has no conditions", s.name());
        Ok((tables, notes.map(note).collect()))
    }

    /// The systems that have a table or sent data, reading only until all those `covered` have. A pipe
    /// cannot be read twice, so with one they all count.
    fn senders(&self, covered: &Systems, others: &Systems) -> Result<Systems> {
        let files = Vec::from_iter(self.inputs.iter().flat_map(Input::raw_files));
        if files.iter().any(|file| file.is_pipe()) || self.inputs.is_empty() {
            return Ok(covered.clone());
        }
        let all = covered.iter().chain(others).copied();
        let (mut senders, mut silent): (Systems, Systems) =
            all.partition(|&s| self.has_table_of(s));
        let is_awaited = |s: &&dyn System| covered.iter().any(|other| other.name() == s.name());
        for file in files {
            // The job itself reports a file that breaks off.
            for event in file.open()?.map_while(Result::ok) {
                senders.extend(silent.extract_if(.., |system| event.has_fragments(&system.feds())));
                if !silent.iter().any(is_awaited) {
                    return Ok(senders);
                }
            }
        }
        Ok(senders)
    }
}
