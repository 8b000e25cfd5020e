//! Particles to digis.

use super::TrueHit;
use super::ideal::{self, CONTENTS, ETA, LAYERS};
use crate::physics::cell::Cell;
use crate::physics::hit::{DATA_BITS, Digi, HAS_TIME, OVER_THRESHOLD, TIME_BITS, TOT_MODE};
use cessy_core::{Cpu, HostInputs, RawEvents, Result, Stage, Table};
use cessy_sim::{EventRng, Particle, event_rng, gaussian};
use rand::RngExt;
use rand_distr::{Exp1, Gamma};
use std::f32::consts::PI;

/// A shower leaves its energy in this many spots.
const SPOTS: usize = 110;
/// The share of showers that are hadronic.
const HADRONS: f64 = 0.3;
/// The mean layer and the width in cm of an electromagnetic and of a hadronic shower.
const SHAPES: [(f32, f32); 2] = [(10.0, 2.5), (27.0, 6.0)];
/// Cells in which noise alone passes the threshold.
const NOISY_CELLS: usize = 40_000;
/// In MIPs: what a cell needs to be read, and to get a time.
const THRESHOLD: f32 = 0.5;
const TIME_THRESHOLD: f32 = 3.5;
/// The spread of arrival times in ns, and their mean after the start of the electronics' window.
const TIME_SPREAD: f32 = 0.2;
const TIME_IN_WINDOW: f32 = 3.0;

/// A cell near where a straight line from the origin meets a layer.
fn cell_near(rng: &mut EventRng, (eta, phi): (f32, f32), layer: u32, width: f32) -> u32 {
    let radius = ideal::distance(layer) / eta.abs().sinh();
    let [x, y] =
        [phi.cos(), phi.sin()].map(|cosine| radius * cosine + width * gaussian(rng) as f32);
    ideal::det_id(eta < 0.0, layer, x, y)
}

/// The energy in each cell, by `det_id`. It is 0 in the noisy ones.
fn deposits(rng: &mut EventRng, particles: impl Iterator<Item = Particle>) -> Vec<TrueHit> {
    let mut spots = Vec::new();
    for particle in particles.filter(|particle| ETA.contains(&particle.eta.abs())) {
        let (depth, width) = SHAPES[usize::from(rng.random_bool(HADRONS))];
        let profile = Gamma::new(4.0, depth / 4.0).expect("the depth is positive");
        let mean = particle.pt * particle.eta.cosh() / SPOTS as f32;
        for _ in 0..SPOTS {
            let layer = (rng.sample(profile) as u32 + 1).min(LAYERS);
            let det_id = cell_near(rng, (particle.eta, particle.phi), layer, width);
            spots.push(TrueHit { det_id, energy: mean * rng.sample::<f32, _>(Exp1) });
        }
    }
    for _ in 0..NOISY_CELLS {
        let eta = rng.random_range(ETA) * if rng.random() { 1.0 } else { -1.0 };
        let (phi, layer) = (rng.random_range(-PI..PI), rng.random_range(1..=LAYERS));
        spots.push(TrueHit { det_id: cell_near(rng, (eta, phi), layer, 0.0), energy: 0.0 });
    }
    spots.sort_by_key(|spot| spot.det_id);
    let cells = spots.chunk_by(|a, b| a.det_id == b.det_id);
    cells
        .map(|spots| TrueHit { energy: spots.iter().map(|spot| spot.energy).sum(), ..spots[0] })
        .collect()
}

fn digitise(rng: &mut EventRng, hit: TrueHit) -> Digi {
    let cell = Cell::of(hit.det_id as i32);
    let (constants, sensor) = (CONTENTS.constants(cell), CONTENTS.sensor(cell));
    let noise = (sensor.noise / sensor.charge_per_mip * gaussian(rng)) as f32;
    let signal = hit.energy / (0.001 * constants.weight * constants.correction.high);
    // Cells below the threshold stand in for the rest of the pile-up, just above it.
    let mips = if signal + noise > THRESHOLD { signal + noise } else { THRESHOLD + noise.abs() };
    let count = |value: f32, bits: u32| (value.round() as i32).clamp(0, (1 << bits) - 1);
    let mut sample = match mips < constants.tot_start {
        true => count(mips / constants.adc_step.high, DATA_BITS),
        false => TOT_MODE | count((mips - constants.tot_start) / constants.tot_step, DATA_BITS),
    };
    if mips > TIME_THRESHOLD {
        let arrival =
            (TIME_IN_WINDOW + TIME_SPREAD * gaussian(rng) as f32) / constants.time_step.high;
        sample |= HAS_TIME | count(arrival, TIME_BITS) << DATA_BITS;
    }
    Digi { det_id: hit.det_id, sample: (sample | OVER_THRESHOLD) as u32 }
}

pub(super) struct ResponseStage {
    pub seed: u64,
}

impl Stage for ResponseStage {
    type Inputs = (RawEvents, Table<Particle>);
    type Outputs = (Table<TrueHit>, Table<Digi>);

    fn run_cpu(
        &self,
        cpu: &Cpu,
        (batch, particles): HostInputs<'_, Self>,
    ) -> Result<Self::Outputs> {
        let mut cells = Vec::new();
        let digis = cpu.collect(particles.events(), |event, digis| {
            let rng = &mut event_rng(self.seed, batch.first_event() + event as u32, "hgcal");
            let hits = cells.push_mut(deposits(rng, particles.rows(event)));
            digis.extend(hits.iter().map(|&hit| digitise(rng, hit)));
        })?;
        let truth = cpu.collect(particles.events(), |event, truth| {
            truth.extend(cells[event].iter().filter(|hit| hit.energy > 0.0));
        })?;
        Ok((truth, digis))
    }
}
