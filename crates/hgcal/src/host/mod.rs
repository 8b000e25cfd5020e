//! The calorimeter on the host.

mod conditions;
mod input;
pub mod simulation;
mod stages;

use crate::physics::hit::{Digi, Rechit, UncalibratedHit};
use cessy_core::{Graph, InputRow, Parameters, Ptx, Result, System, Table};

const PTX: Ptx = Ptx { name: "hgcal", text: include_str!("../../kernels.ptx") };
const RECHITS: &str = "hgcal_rechits";

/// The High-Granularity Calorimeter.
pub struct Hgcal;

impl System for Hgcal {
    fn name(&self) -> &'static str {
        "hgcal"
    }

    fn input_tables(&self) -> &'static [&'static str] {
        &[Digi::TABLE, UncalibratedHit::TABLE]
    }

    fn conditions_files(&self) -> &'static [&'static str] {
        &[conditions::file::NAME]
    }

    fn default_tables(&self) -> &'static [&'static str] {
        &[RECHITS]
    }

    fn register(&self, graph: &mut Graph, parameters: &Parameters) -> Result<()> {
        parameters.check_none(self.name())?;
        graph.conditions(conditions::HgcalConditions::load);
        match (graph.input::<Digi>(), graph.input::<UncalibratedHit>()) {
            (_, true) => graph.stage(stages::HitStage),
            _ => graph.stage(stages::DigiStage),
        }
        let doc = "One row for each cell that was read out, by `det_id`. It is input only.";
        graph.table::<Table<Digi>>(Digi::TABLE, doc);
        graph.table::<Table<UncalibratedHit>>(UncalibratedHit::TABLE, "One row for each digi.");
        graph
            .table::<Table<Rechit>>(RECHITS, "One row for each uncalibrated hit.")
            .constant(("flag_bits", "Always 1, which means good."), 1);
        Ok(())
    }
}
