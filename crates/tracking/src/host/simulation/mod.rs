//! Tracking's part in a simulation.

mod summary;

pub use summary::{Accuracy, Match};

use super::Tracking;
use crate::physics::track::Track;
use crate::physics::vertex::Vertex;
use cessy_core::{Graph, Output, Parameters, Request, Result, System, Table};
use cessy_pixel::{Hits, Pixel};
use cessy_sim::{Collision, Particle, Simulated};

/// It simulates nothing of its own, and comes with the pixels.
impl Simulated for Tracking {
    fn simulated_as(&self) -> &'static str {
        Pixel.name()
    }

    fn ideal_conditions(&self) -> Vec<(&'static str, Vec<u8>)> {
        Vec::new()
    }

    fn register_simulation(
        &self,
        _: &mut Graph,
        request: Request,
        _: u64,
        parameters: &Parameters,
    ) -> Result<Request> {
        parameters.check_none(self.name())?;
        Ok(request.product::<Table<Particle>>().product::<Table<Collision>>())
    }

    fn request_for_summary(&self, request: Request) -> Request {
        request.product::<Hits>().product::<Table<Track>>().product::<Table<Vertex>>()
    }

    fn summarise(&self, simulated: &Output, reconstructed: &Output) -> String {
        Accuracy::new(simulated, reconstructed).to_string()
    }
}
