//! Synthetic pixel events on an ideal detector.
//!
//! This is a toy with the real formats and a realistic load. It has no secondaries, energy loss,
//! noise hits or inefficiency.

mod ideal;
mod packer;
mod response;
mod summary;

pub use packer::{Packer, RawPixel};
pub use summary::Accuracy;

use super::{Hits, Pixel};
use cessy_core::{Graph, Output, Parameters, Request, Result, System, Table};
use cessy_sim::{Readout, Simulated};
use std::sync::Arc;

cessy_lane::columns! {
    /// Where a particle really crossed the middle of a sensor.
    pub struct TrueHit in TrueHitColumns {
        /// The particle's row among the event's `truth_particles`.
        particle: u32,
        /// The module's index, 0 to 1855.
        module: u16,
        /// The position along the module's rows, from its centre.
        x_local: f32 = "cm",
        /// The position along the module's columns, from its centre.
        y_local: f32 = "cm",
        /// Global x.
        x: f32 = "cm",
        /// Global y.
        y: f32 = "cm",
        /// Global z.
        z: f32 = "cm",
    }
}

const TRUTH_TABLE: &str = "truth_pixel_hits";

impl Simulated for Pixel {
    fn ideal_conditions(&self) -> Vec<(&'static str, Vec<u8>)> {
        ideal::files()
    }

    fn register_simulation(
        &self,
        graph: &mut Graph,
        request: Request,
        seed: u64,
        parameters: &Parameters,
    ) -> Result<Request> {
        parameters.check_none(self.name())?;
        graph.host_stage(response::ResponseStage::new(seed));
        let doc =
            "One row for each crossing of a sensor, by particle and then from the inside out.";
        graph.table::<Table<TrueHit>>(TRUTH_TABLE, doc);
        Ok(request
            .tables([TRUTH_TABLE])
            .product::<Table<TrueHit>>()
            .product::<Arc<Readout<Self>>>())
    }

    fn request_for_summary(&self, request: Request) -> Request {
        request.product::<Hits>()
    }

    fn summarise(&self, simulated: &Output, reconstructed: &Output) -> String {
        let products = simulated.product().zip(reconstructed.product());
        let (truth, hits) = products.expect("both were requested");
        Accuracy::new(truth, hits).to_string()
    }
}
