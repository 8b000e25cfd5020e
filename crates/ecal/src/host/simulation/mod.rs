//! Synthetic calorimeter events on an ideal detector.
//!
//! This is a toy with the real formats and a realistic load. Every particle showers as a photon would,
//! and other bunch crossings repeat the event's particles at other azimuths.

mod ideal;
mod packer;
mod response;

pub use packer::Packer;

use super::Ecal;
use crate::physics::digi::Phase2Digi;
use crate::physics::rechit::Rechit;
use cessy_core::{
    Graph, InputRow, Output, Parameters, Request, Result, System, Table, check_range,
};
use cessy_sim::{Readout, Simulated, compare_energies};
use serde::Deserialize;
use std::sync::Arc;

cessy_lane::columns! {
    /// What a crystal really received in the event's own crossing.
    pub struct TrueHit in TrueHitColumns {
        /// CMS's identifier of the crystal.
        det_id: u32,
        /// The energy.
        energy: f32 = "GeV",
    }
}

/// The summary is of true hits above this, in GeV.
const SUMMARY_ENERGY: f32 = 5.0;

/// What `simulate --set ecal.<name>=` changes.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    phase: u8,
}

impl Default for Settings {
    fn default() -> Self {
        Self { phase: 1 }
    }
}

impl Simulated for Ecal {
    fn ideal_conditions(&self) -> Vec<(&'static str, Vec<u8>)> {
        ideal::conditions()
    }

    fn register_simulation(
        &self,
        graph: &mut Graph,
        request: Request,
        seed: u64,
        parameters: &Parameters,
    ) -> Result<Request> {
        let Settings { phase } = parameters.section(self.name())?;
        check_range("ecal.phase", phase, 1..=2)?;
        graph.host_stage(response::ShowerStage { seed });
        graph.host_stage(response::Phase1Stage { seed });
        graph.host_stage(response::Phase2Stage { seed });
        let doc =
            "One row for each crystal with energy from the event's own crossing, by `det_id`.";
        let truth = graph.table::<Table<TrueHit>>("truth_ecal_hits", doc).name;
        let request = request.tables([truth]).product::<Table<TrueHit>>();
        Ok(match phase {
            1 => request.product::<Arc<Readout<Self>>>(),
            _ => request.tables([Phase2Digi::TABLE]),
        })
    }

    fn request_for_summary(&self, request: Request) -> Request {
        request.product::<Table<Rechit>>()
    }

    fn summarise(&self, simulated: &Output, reconstructed: &Output) -> String {
        let has_endcaps = !self.readout(simulated).is_empty();
        let is_read = |det_id| has_endcaps || ideal::is_barrel(det_id);
        compare_energies::<TrueHit, Rechit>(simulated, reconstructed, SUMMARY_ENERGY, is_read)
    }
}
