//! Synthetic strip events on an ideal tracker.
//!
//! This is a toy with the real formats and a realistic load. Random clusters stand in for the
//! secondaries and loopers that make up most of that load.

mod ideal;
mod packer;
mod response;

pub use packer::{FedSamples, Format};

use super::{Clusters, Strip};
use cessy_core::{Graph, Output, Parameters, Request, Result, System, Table};
use cessy_sim::{Readout, Simulated, central_68};
use std::sync::Arc;

cessy_lane::columns! {
    /// Where a particle really crossed the middle of a sensor.
    pub struct TrueHit in TrueHitColumns {
        /// The particle's row among the event's `truth_particles`.
        particle: u32,
        /// The module's index.
        module: u16,
        /// The position across the strips. The middle of strip 0 is at 0.5.
        position: f32 = "strips",
    }
}

/// A true hit counts as found if a cluster's barycenter lies this close, in strips.
const MATCH_DISTANCE: f32 = 2.0;

impl Simulated for Strip {
    fn ideal_conditions(&self) -> Vec<(&'static str, Vec<u8>)> {
        vec![(super::conditions::FILE, ideal::conditions())]
    }

    fn register_simulation(
        &self,
        graph: &mut Graph,
        request: Request,
        seed: u64,
        parameters: &Parameters,
    ) -> Result<Request> {
        let format = parameters.section::<Format>(self.name())?.checked()?;
        graph.host_stage(response::ResponseStage { seed, format });
        let doc = "One row for each crossing of a sensor, by particle.";
        let table = graph.table::<Table<TrueHit>>("truth_strip_hits", doc);
        table.lookup(super::DET_ID, "module", super::det_ids).hide("module");
        Ok(request.tables([table.name]).product::<Table<TrueHit>>().product::<Arc<Readout<Self>>>())
    }

    fn request_for_summary(&self, request: Request) -> Request {
        request.product::<Clusters>()
    }

    fn summarise(&self, simulated: &Output, reconstructed: &Output) -> String {
        let products =
            simulated.product::<Table<TrueHit>>().zip(reconstructed.product::<Clusters>());
        let (truth, clusters) = products.expect("both were requested");
        let mut residuals = Vec::new();
        for event in 0..truth.events() {
            let clusters = Vec::from_iter(clusters.table.rows(event));
            residuals.extend(truth.rows(event).filter_map(|hit| {
                let from =
                    &clusters[clusters.partition_point(|cluster| cluster.module < hit.module)..];
                let on_module = from.iter().take_while(|cluster| cluster.module == hit.module);
                let distances = on_module.map(|cluster| (cluster.barycenter - hit.position).abs());
                distances.filter(|&distance| distance < MATCH_DISTANCE).reduce(f32::min)
            }));
        }
        let found = 100.0 * residuals.len() as f32 / truth.columns.len().max(1) as f32;
        let resolution = central_68(residuals);
        format!("{found:.1}% of true hits found; 68% of them within {resolution:.2} strips")
    }
}
