//! The calorimeter on the host.

mod conditions;
mod fit;
mod frame;
mod input;
mod parameters;
mod rechits;
pub mod simulation;
mod tables;
mod unpack;
mod weights;

pub use conditions::files;
pub use parameters::EcalParameters;

use crate::physics::dcc::FEDS;
use crate::physics::digi::{Digi, Phase2Digi};
use crate::physics::fault::{DataError, REASONS};
use crate::physics::hit::UncalibratedHit;
use crate::physics::rechit::Rechit;
use cessy_core::{Graph, InputRow, Parameters, Ptx, Result, System, Table};
use conditions::{Cabling, Calibrations, CrystalList, FitConditions, Weights};
use std::ops::RangeInclusive;

const PTX: Ptx = Ptx { name: "ecal", text: include_str!("../../kernels.ptx") };
const RECHITS: &str = "ecal_rechits";
const ERRORS: &str = "ecal_errors";

/// The electromagnetic calorimeter.
pub struct Ecal;

impl System for Ecal {
    fn name(&self) -> &'static str {
        "ecal"
    }

    fn feds(&self) -> RangeInclusive<u16> {
        FEDS
    }

    fn input_tables(&self) -> &'static [&'static str] {
        &[Digi::TABLE, Phase2Digi::TABLE, UncalibratedHit::TABLE]
    }

    fn conditions_files(&self) -> &'static [&'static str] {
        &files::ALL
    }

    fn default_tables(&self) -> &'static [&'static str] {
        &[RECHITS, ERRORS]
    }

    fn raw_only_tables(&self) -> &'static [&'static str] {
        &[ERRORS]
    }

    fn register(&self, graph: &mut Graph, parameters: &Parameters) -> Result<()> {
        let parameters = parameters.section::<EcalParameters>(self.name())?.checked()?;
        let EcalParameters { amplitude_error, timing, phase, .. } = parameters;
        let recorded = parameters.clone();
        graph.conditions(move |setup| {
            setup.record_parameters("ecal", &recorded);
            CrystalList::load(setup)
        });
        graph.conditions_from(Cabling::load);
        graph.conditions_from(move |setup, list| FitConditions::load(setup, list, timing));
        graph.conditions_from(move |setup, list| Calibrations::load(setup, list, &parameters));
        graph.conditions(Weights::load);

        graph.cabling(self, Cabling::coverage);
        graph.stage(unpack::TowerStage);
        graph.stage(tables::ErrorStage);
        match (graph.input::<Digi>(), graph.input::<Phase2Digi>(), graph.input::<UncalibratedHit>())
        {
            (_, _, true) => {}
            (_, true, _) => graph.stage(weights::WeightStage),
            (has_digis, ..) => {
                graph.stage(fit::FitStage { amplitude_error, timing });
                if !has_digis {
                    graph.stage(tables::DigiStage);
                }
            }
        }
        graph.stage(rechits::RechitStage { default_phase: phase });

        let doc = "One row for each crystal that was read out, by `det_id`. A sample has its ADC count \
                   in bits 0-11, and in bits 12-13 its gain: 1 for 12, 2 for 6, 3 for 1, 0 for saturation.";
        graph.table::<Table<Digi>>(Digi::TABLE, doc);
        let doc = "The same for Phase 2, as input only. The gain is 0 for high and 1 for low.";
        graph.table::<Table<Phase2Digi>>(Phase2Digi::TABLE, doc);
        graph.table::<Table<UncalibratedHit>>(UncalibratedHit::TABLE, "One row for each digi.");
        graph.table::<Table<Rechit>>(RECHITS, "One row for each uncalibrated hit.");
        let doc = "One row for each dropped FED, tower and crystal, in the order of the data.";
        graph.table::<Table<DataError>>(ERRORS, doc).text(
            ("reason", "The reason, in words."),
            "code",
            REASONS,
        );
        Ok(())
    }
}
