//! A detector's entry in the program.

use crate::{ConditionsSource, Error, Graph, Parameters, Result};
use std::ops::RangeInclusive;

/// A detector, or another group of stages with common parameters.
pub trait System: Sync {
    /// Its section in the parameters, such as `pixel`.
    fn name(&self) -> &'static str;
    /// The FEDs that send its data.
    fn feds(&self) -> RangeInclusive<u16>;
    /// The tables that its input may start at, in place of raw data, from the earliest step on.
    fn input_tables(&self) -> &'static [&'static str] {
        &[]
    }
    /// The conditions files that it reads.
    fn conditions_files(&self) -> &'static [&'static str];
    /// The tables that it gives when none are named.
    fn default_tables(&self) -> &'static [&'static str];
    /// Those of them that only exist where the input is raw data.
    fn raw_only_tables(&self) -> &'static [&'static str] {
        &[]
    }
    /// Adds its conditions, stages and tables.
    fn register(&self, graph: &mut Graph, parameters: &Parameters) -> Result<()>;
}

impl Graph {
    /// The graph of all `systems`, for raw data. A parameter that none of them has is an error.
    pub fn of_systems(systems: &[&dyn System], parameters: &Parameters) -> Result<Self> {
        Self::starting_at(&[], systems, parameters)
    }

    /// The same for input that has the tables `given`, at most one for each system.
    pub fn starting_at(
        given: &[&'static str],
        systems: &[&dyn System],
        parameters: &Parameters,
    ) -> Result<Self> {
        parameters.check_sections(systems)?;
        let mut graph = Self::default();
        graph.given = given.into();
        systems.iter().try_for_each(|system| system.register(&mut graph, parameters))?;
        Ok(graph)
    }
}

impl Parameters {
    /// Fails on a section that is not named after one of `systems`.
    pub fn check_sections(&self, systems: &[&dyn System]) -> Result<()> {
        let known = Vec::from_iter(systems.iter().map(|system| system.name()));
        match self.sections().find(|name| !known.contains(name)) {
            Some(name) => Err(Error::unknown("parameter section", name, known)),
            None => Ok(()),
        }
    }
}

impl ConditionsSource {
    /// Those of `systems` that have conditions here; at least one. One file is enough, so that a
    /// missing one is reported and does not switch its detector off.
    pub fn systems_covered<'a>(&self, systems: &[&'a dyn System]) -> Result<Vec<&'a dyn System>> {
        self.check()?;
        let is_covered =
            |system: &&dyn System| system.conditions_files().iter().any(|f| self.has(f));
        let covered = Vec::from_iter(systems.iter().copied().filter(is_covered));
        if covered.is_empty() {
            let wanted: Vec<_> = systems.iter().map(|s| s.conditions_files().join(", ")).collect();
            let folders = self.folders().into();
            return Err(Error::NoConditions { folders, wanted: wanted.join("; or ") });
        }
        Ok(covered)
    }
}
