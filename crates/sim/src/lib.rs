//! A toy collision generator, for the detectors' simulations to share.
//!
//! Simulation runs as an ordinary pipeline over empty events. [`Generator`] makes
//! [`Collision`]s and [`Particle`]s; each [`Simulated`] detector follows their [`Trajectory`]s
//! and packs its response into raw data.

mod generator;
mod random;
mod summary;
mod trajectory;

pub use generator::{BEAM_SIZE, Collision, Generator, Particle, START_TIME, stamp};
pub use random::{EventRng, event_rng, gaussian, ionisation};
pub use summary::{central_68, compare_energies};
pub use trajectory::{Trajectory, trajectories};

use cessy_core::{Graph, Output, Parameters, RawEvent, Request, Result, System};
use std::marker::PhantomData;
use std::sync::Arc;

/// The fragments of detector `D` for each event of a batch.
pub struct Readout<D: ?Sized>(Vec<RawEvent>, PhantomData<fn(&D)>);

impl<D> Readout<D> {
    /// The product that a detector's response stage gives.
    pub fn new(events: Vec<RawEvent>) -> Arc<Self> {
        Arc::new(Self(events, PhantomData))
    }
}

/// A system that can make its own input.
pub trait Simulated: System + 'static {
    /// The name that chooses it for a simulation.
    fn simulated_as(&self) -> &'static str {
        self.name()
    }
    /// The names and contents of its conditions files, for an ideal detector.
    fn ideal_conditions(&self) -> Vec<(&'static str, Vec<u8>)>;
    /// Adds the stages that respond to the particles, and requests their truth and [`Readout`].
    /// `parameters` are those of the simulation, not of the reconstruction.
    fn register_simulation(
        &self,
        graph: &mut Graph,
        request: Request,
        seed: u64,
        parameters: &Parameters,
    ) -> Result<Request>;
    /// Its fragments, for each event of a simulated batch. There are none if it simulates an input
    /// table instead.
    fn readout<'a>(&self, simulated: &'a Output) -> &'a [RawEvent] {
        simulated.product::<Arc<Readout<Self>>>().map_or(&[], |readout| &readout.0)
    }
    /// Requests what [`summarise`](Self::summarise) needs from the reconstruction.
    fn request_for_summary(&self, request: Request) -> Request;
    /// One line on how well a batch was reconstructed.
    fn summarise(&self, simulated: &Output, reconstructed: &Output) -> String;
}
