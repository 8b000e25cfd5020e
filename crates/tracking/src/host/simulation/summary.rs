//! Tracks and vertices against the simulation's truth.

use crate::TrackingParameters;
use crate::physics::track::Track;
use crate::physics::vertex::Vertex;
use cessy_core::Output;
use cessy_pixel::Hits;
use cessy_pixel::physics::hit::Hit;
use cessy_pixel::physics::topology::layer_of;
use cessy_pixel::simulation::TrueHit;
use cessy_sim::{Collision, Particle, central_68};
use std::collections::HashSet;
use std::fmt;

const REQUESTED: &str = "it was requested";
/// A hit belongs to a particle that crossed its module this close, in cm.
const MATCH_DISTANCE: f32 = 0.05;
/// A particle should be found if it has this pt and hits in this many layers.
const FINDABLE_PT: f32 = 0.9;
const FINDABLE_LAYERS: usize = 3;

/// A track, and the particle that gave at least three quarters of its hits.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs)]
pub struct Match {
    pub track: Track,
    pub particle: Particle,
    pub collision: Collision,
}

/// How well a simulated batch was tracked.
#[derive(Clone, Debug, Default)]
pub struct Accuracy {
    /// Every track that has a particle.
    pub matches: Vec<Match>,
    /// The number of tracks that have none.
    pub fakes: usize,
    /// The number of particles that should be found.
    pub findable: usize,
    /// The number of those that were.
    pub found: usize,
    /// Each vertex's distance in z from the collision that gave most of its tracks, in cm.
    pub vertex_distances: Vec<f32>,
}

fn most_frequent(mut values: Vec<u32>) -> Option<(u32, usize)> {
    values.sort_unstable();
    values.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())).max_by_key(|&(_, count)| count)
}

impl Accuracy {
    /// For outputs with the products that [`Tracking`](crate::Tracking) requests for its summary.
    pub fn new(simulated: &Output, reconstructed: &Output) -> Self {
        let mut accuracy = Self::default();
        (0..simulated.events().len())
            .for_each(|event| accuracy.add(simulated, reconstructed, event));
        accuracy
    }

    fn add(&mut self, simulated: &Output, reconstructed: &Output, event: usize) {
        let (particles, collisions) = (
            simulated.rows::<Particle>(event).expect(REQUESTED),
            simulated.rows::<Collision>(event).expect(REQUESTED),
        );
        let hits =
            Vec::from_iter(reconstructed.product::<Hits>().expect(REQUESTED).table.rows(event));
        let mut crossings = simulated.rows::<TrueHit>(event).expect(REQUESTED);
        let mut findable = HashSet::new();
        for path in crossings.chunk_by(|a, b| a.particle == b.particle) {
            let layer = |hit: &TrueHit| layer_of(hit.module.into());
            let (layers, particle) = (
                path.chunk_by(|a, b| layer(a) == layer(b)).count(),
                particles[path[0].particle as usize],
            );
            let is_central = collisions[particle.collision as usize].z.abs()
                < TrackingParameters::default().max_zip;
            findable.extend(
                (layers >= FINDABLE_LAYERS && particle.pt >= FINDABLE_PT && is_central)
                    .then_some(path[0].particle),
            );
        }
        self.findable += findable.len();

        crossings.sort_by_key(|crossing| crossing.module);
        let particles_of = |hit: Hit| {
            let from =
                &crossings[crossings.partition_point(|crossing| crossing.module < hit.module)..];
            let on_module = from.iter().take_while(move |crossing| crossing.module == hit.module);
            let is_near = move |c: &&TrueHit| {
                (c.x_local - hit.x_local).hypot(c.y_local - hit.y_local) < MATCH_DISTANCE
            };
            on_module.filter(is_near).map(|crossing| crossing.particle)
        };
        let vertices = reconstructed.rows::<Vertex>(event).expect(REQUESTED);
        let mut sources = vec![Vec::new(); vertices.len()];
        for track in reconstructed.rows::<Track>(event).expect(REQUESTED) {
            let votes = track.hits().flat_map(|hit| particles_of(hits[hit as usize])).collect();
            let Some((id, _)) = most_frequent(votes)
                .filter(|&(_, count)| 4 * count >= 3 * usize::from(track.n_hits))
            else {
                self.fakes += 1;
                continue;
            };
            let particle = particles[id as usize];
            self.found += usize::from(findable.remove(&id));
            self.matches.push(Match {
                track,
                particle,
                collision: collisions[particle.collision as usize],
            });
            if let Ok(vertex) = usize::try_from(track.vertex) {
                sources[vertex].push(particle.collision);
            }
        }
        let distance = |(vertex, sources): (&Vertex, _)| {
            Some((vertex.z - collisions[most_frequent(sources)?.0 as usize].z).abs())
        };
        self.vertex_distances.extend(vertices.iter().zip(sources).filter_map(distance));
    }
}

impl fmt::Display for Accuracy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let percent = |part: usize, whole: usize| 100.0 * part as f32 / whole.max(1) as f32;
        let (efficiency, fakes) = (
            percent(self.found, self.findable),
            percent(self.fakes, self.fakes + self.matches.len()),
        );
        let resolution = 1e4 * central_68(self.vertex_distances.clone());
        write!(
            f,
            "efficiency {efficiency:.1}% above {FINDABLE_PT} GeV, fake rate {fakes:.1}%, vertex resolution {resolution:.0} um in z"
        )
    }
}
