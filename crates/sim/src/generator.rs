//! Collisions and their charged particles, roughly as at the LHC.

use crate::{event_rng, gaussian};
use cessy_core::{Cpu, Graph, HostInputs, RawEvents, Request, Result, Stage, Stamp, Table};
use glam::DVec3;
use rand::RngExt;
use rand_distr::Gamma;
use std::f32::consts::PI;

/// The standard deviations of the luminous region, in cm. It is centred on the origin.
pub const BEAM_SIZE: DVec3 = DVec3::new(0.0015, 0.0015, 4.0);
const MAX_ETA: f32 = 3.0;
/// Charged particles per collision, and their transverse momentum in GeV.
const MEAN_MULTIPLICITY: f32 = 46.0;
const MEAN_PT: f32 = 0.55;
const MIN_PT: f32 = 0.1;
/// The first collision is a hard one, with this many particles more, of this mean momentum.
const HARD_PARTICLES: u32 = 30;
const HARD_MEAN_PT: f32 = 4.0;

/// When the simulated run starts, in Unix seconds.
pub const START_TIME: u64 = 1_700_000_000;

/// The stamp of the simulated event at this position in a run. They come a thousand a second.
pub fn stamp(run: u32, event: u32) -> Stamp {
    const SECTION_SECONDS: u32 = 23;
    let (seconds, microseconds) = (event / 1000, u64::from(event % 1000) * 1000);
    let time = (START_TIME + u64::from(seconds)) << 32 | microseconds;
    Stamp {
        run: Some(run),
        number: Some(u64::from(event) + 1),
        lumi: Some(1 + seconds / SECTION_SECONDS),
        time: Some(time),
    }
}

cessy_lane::columns! {
    /// One proton-proton collision.
    pub struct Collision in CollisionColumns {
        /// Global x.
        x: f32 = "cm",
        /// Global y.
        y: f32 = "cm",
        /// Global z.
        z: f32 = "cm",
    }
}

cessy_lane::columns! {
    /// A charged particle as it leaves its collision.
    pub struct Particle in ParticleColumns {
        /// The collision's row among the event's `truth_collisions`.
        collision: u32,
        /// The transverse momentum.
        pt: f32 = "GeV",
        /// The pseudorapidity.
        eta: f32,
        /// The azimuth.
        phi: f32 = "rad",
        /// +1 or -1.
        charge: i8 = "e",
    }
}

/// The stage that makes collisions and particles.
#[derive(Clone, Copy, Debug)]
pub struct Generator {
    /// Collisions in each event.
    pub collisions: u32,
    /// With the event's number, this decides everything.
    pub seed: u64,
}

impl Generator {
    /// Adds this stage, and requests its tables.
    pub fn register(self, graph: &mut Graph, request: Request) -> Request {
        graph.host_stage(self);
        let doc = "One row for each collision. An event's first is its hard one.";
        let collisions = graph.table::<Table<Collision>>("truth_collisions", doc).name;
        let doc = "One row for each charged particle, by collision.";
        let particles = graph.table::<Table<Particle>>("truth_particles", doc).name;
        request.tables([collisions, particles])
    }
}

impl Stage for Generator {
    type Inputs = (RawEvents,);
    type Outputs = (Table<Collision>, Table<Particle>);

    fn run_cpu(&self, cpu: &Cpu, (batch,): HostInputs<'_, Self>) -> Result<Self::Outputs> {
        let rng =
            |event, purpose| event_rng(self.seed, batch.first_event() + event as u32, purpose);
        let collisions = cpu.collect(batch.events().len(), |event, rows| {
            let rng = &mut rng(event, "collisions");
            rows.extend((0..self.collisions).map(|_| {
                let [x, y, z] = BEAM_SIZE.to_array().map(|size| (size * gaussian(rng)) as f32);
                Collision { x, y, z }
            }));
        })?;

        let with_mean = |mean: f32| Gamma::new(2.0, mean / 2.0).expect("the mean is positive");
        let particles = cpu.collect(batch.events().len(), |event, rows| {
            let rng = &mut rng(event, "particles");
            for collision in 0..self.collisions {
                let soft = rng.sample(with_mean(MEAN_MULTIPLICITY)).ceil() as u32;
                let hard = if collision == 0 { HARD_PARTICLES } else { 0 };
                rows.extend((0..hard + soft).map(|i| Particle {
                    collision,
                    pt: MIN_PT
                        + rng.sample(with_mean(
                            if i < hard { HARD_MEAN_PT } else { MEAN_PT } - MIN_PT,
                        )),
                    eta: rng.random_range(-MAX_ETA..MAX_ETA),
                    phi: rng.random_range(-PI..PI),
                    charge: if rng.random() { 1 } else { -1 },
                }));
            }
        })?;
        Ok((collisions, particles))
    }
}
