//! A detector's entry in the program.

use crate::{ConditionsSource, Error, Graph, Parameters, Result};

/// A detector, or another group of stages with common parameters.
pub trait System: Sync {
    /// Its section in the parameters, such as `pixel`.
    fn name(&self) -> &'static str;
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
        let known: Vec<String> = systems.iter().map(|system| system.name().into()).collect();
        if let Some(name) = parameters.sections().find(|name| !known.iter().any(|k| k == name)) {
            return Err(Error::Unknown { kind: "parameter section", name: name.into(), known });
        }
        let mut graph = Self::default();
        systems.iter().try_for_each(|system| system.register(&mut graph, parameters))?;
        Ok(graph)
    }
}

impl ConditionsSource {
    /// The default tables of the `systems` that have conditions here. One file is enough, so that
    /// a missing one is reported and does not switch its detector off.
    pub fn default_tables(&self, systems: &[&dyn System]) -> Result<Vec<String>> {
        self.check()?;
        let present = systems.iter().filter(|s| s.conditions_files().iter().any(|f| self.has(f)));
        let tables: Vec<_> = present.flat_map(|s| s.default_tables()).map(|&t| t.into()).collect();
        if tables.is_empty() {
            let wanted: Vec<_> = systems.iter().map(|s| s.conditions_files().join(", ")).collect();
            let folders = self.folders().into();
            return Err(Error::NoConditions { folders, wanted: wanted.join("; or ") });
        }
        Ok(tables)
    }
}
