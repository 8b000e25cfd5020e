//! A detector's entry in the program.

use crate::{ConditionsSource, Error, Graph, Parameters, Result};
use std::ops::RangeInclusive;

/// A detector, or another group of stages with common parameters.
pub trait System: Sync {
    /// Its section in the parameters, such as `pixel`.
    fn name(&self) -> &'static str;
    /// The FEDs that send its data.
    fn feds(&self) -> RangeInclusive<u16>;
    /// The conditions files that it reads.
    fn conditions_files(&self) -> &'static [&'static str];
    /// The tables that it gives when none are named.
    fn default_tables(&self) -> &'static [&'static str];
    /// Adds its conditions, stages and tables.
    fn register(&self, graph: &mut Graph, parameters: &Parameters) -> Result<()>;
}

impl Graph {
    /// The graph of all `systems`. A parameter that none of them has is an error.
    pub fn of_systems(systems: &[&dyn System], parameters: &Parameters) -> Result<Self> {
        parameters.check_sections(systems)?;
        let mut graph = Self::default();
        systems.iter().try_for_each(|system| system.register(&mut graph, parameters))?;
        Ok(graph)
    }
}

impl Parameters {
    /// Fails on a section that is not named after one of `systems`.
    pub fn check_sections(&self, systems: &[&dyn System]) -> Result<()> {
        let known: Vec<String> = systems.iter().map(|system| system.name().into()).collect();
        match self.sections().find(|name| !known.iter().any(|known| known == name)) {
            Some(name) => {
                Err(Error::Unknown { kind: "parameter section", name: name.into(), known })
            }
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
