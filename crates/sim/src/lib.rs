//! A toy collision generator, for the detectors' simulations to share.
//!
//! Simulation runs as an ordinary pipeline over empty events. [`Generator`] makes
//! [`Collision`]s and [`Particle`]s; each [`Simulated`] detector follows their [`Trajectory`]s
//! and packs its response into raw data.

mod generator;
mod random;
mod trajectory;

pub use generator::{BEAM_SIZE, Collision, Generator, Particle};
pub use random::{EventRng, event_rng, gaussian, ionisation};
pub use trajectory::Trajectory;

use cessy_core::{Graph, Output, Parameters, RawEvent, Request, Result, System};

/// A system that can make its own input.
pub trait Simulated: System {
    /// The names and contents of its conditions files, for an ideal detector.
    fn ideal_conditions(&self) -> Vec<(&'static str, Vec<u8>)>;
    /// Adds the stages that respond to the particles, and requests their truth and readout.
    /// `parameters` are those of the simulation, not of the reconstruction.
    fn register_simulation(
        &self,
        graph: &mut Graph,
        request: Request,
        seed: u64,
        parameters: &Parameters,
    ) -> Result<Request>;
    /// Its fragments, for each event of a simulated batch.
    fn readout<'a>(&self, simulated: &'a Output) -> &'a [RawEvent];
    /// Requests what [`summarise`](Self::summarise) needs from the reconstruction.
    fn request_for_summary(&self, request: Request) -> Request;
    /// One line on how well a batch was reconstructed.
    fn summarise(&self, simulated: &Output, reconstructed: &Output) -> String;
}
