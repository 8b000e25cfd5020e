//! Synthetic calorimeter events on an ideal detector.
//!
//! This is a toy with the real formats and a realistic load: about 500,000 hits at 200 collisions.

mod ideal;
mod response;

use super::Hgcal;
use super::conditions::file;
use crate::physics::hit::{Digi, Rechit};
use cessy_core::{Graph, InputRow, Output, Parameters, Request, Result, System, Table};
use cessy_sim::{Simulated, compare_energies};

cessy_lane::columns! {
    /// What a cell really received.
    pub struct TrueHit in TrueHitColumns {
        /// CMS's identifier of the cell.
        det_id: u32,
        /// The energy, with the cell's share of the absorber.
        energy: f32 = "GeV",
    }
}

/// The summary is of true hits above this, in GeV.
const SUMMARY_ENERGY: f32 = 0.2;

impl Simulated for Hgcal {
    fn ideal_conditions(&self) -> Vec<(&'static str, Vec<u8>)> {
        vec![(file::NAME, ideal::CONDITIONS.into())]
    }

    fn register_simulation(
        &self,
        graph: &mut Graph,
        request: Request,
        seed: u64,
        parameters: &Parameters,
    ) -> Result<Request> {
        parameters.check_none(self.name())?;
        graph.host_stage(response::ResponseStage { seed });
        let doc = "One row for each cell that a shower reached, by `det_id`.";
        let truth = graph.table::<Table<TrueHit>>("truth_hgcal_hits", doc).name;
        Ok(request.tables([truth, Digi::TABLE]).product::<Table<TrueHit>>())
    }

    fn request_for_summary(&self, request: Request) -> Request {
        request.product::<Table<Rechit>>()
    }

    fn summarise(&self, simulated: &Output, reconstructed: &Output) -> String {
        compare_energies::<TrueHit, Rechit>(simulated, reconstructed, SUMMARY_ENERGY, |_| true)
    }
}
