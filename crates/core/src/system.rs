//! A detector's entry in the program.

use crate::{ConditionsSource, Error, Graph, Layers, Parameters, Result};
use std::ops::RangeInclusive;

/// A detector, or another group of stages with common parameters.
pub trait System: Sync {
    /// Its section in the parameters, such as `pixel`.
    fn name(&self) -> &'static str;
    /// The FEDs that send its data; by default none.
    fn feds(&self) -> RangeInclusive<u16> {
        RangeInclusive::new(1, 0)
    }
    /// The tables that its input may start at, in place of raw data, from the earliest step on.
    fn input_tables(&self) -> &'static [&'static str] {
        &[]
    }
    /// The conditions files that it reads.
    fn conditions_files(&self) -> &'static [&'static str] {
        &[]
    }
    /// The tables that it gives when none are named, if it has its conditions, and input if it takes any.
    fn default_tables(&self) -> &'static [&'static str] {
        &[]
    }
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

impl Layers {
    /// Whether `system` has conditions here. One file is enough, so that a missing one is reported and
    /// does not switch its detector off.
    pub fn covers(&self, system: &dyn System) -> bool {
        let files = system.conditions_files();
        files.is_empty() || files.iter().any(|file| self.has(file))
    }
}

impl ConditionsSource {
    /// The error for having no conditions for any of `systems`.
    pub fn none_for(&self, systems: &[&dyn System]) -> Error {
        let wanted = Vec::from_iter(systems.iter().map(|s| s.conditions_files().join(", ")));
        Error::NoConditions { folders: self.folders().into(), wanted: wanted.join("; or ") }
    }
}
