//! Particles to digis.

use super::TrueHit;
use super::ideal::{self, ADC_TO_GEV, COMMON_NOISE, DETECTOR, NOISE_MEMORY, Place};
use crate::Ecal;
use crate::files::Crystal;
use crate::physics::crystal::{NUMBERS, number};
use crate::physics::dcc::GAIN_HOLD;
use crate::physics::digi::{ADC_BITS, Digi, PEAK_SAMPLE, PHASE2_SAMPLES, Phase2Digi, SAMPLES};
use cessy_core::{Cpu, HostInputs, RawEvents, Result, Stage, Table};
use cessy_sim::{EventRng, Particle, Readout, event_rng, gaussian};
use rand::RngExt;
use std::array::from_fn;
use std::collections::HashSet;
use std::f32::consts::PI;
use std::sync::Arc;

/// The crossings that are simulated, of which `IN_TIME` is the event's own.
const CROSSINGS: usize = 12;
const IN_TIME: usize = 7;
/// The share of its energy that a particle leaves, on average, and how that spreads over three crystals
/// in each direction.
const RESPONSE: f32 = 0.5;
const PROFILE: [f32; 3] = [0.07, 0.86, 0.07];
/// A crystal is read if its signal rises by this much, in counts, and its whole tower above the second.
const CRYSTAL_THRESHOLD: f32 = 4.0;
const TOWER_THRESHOLD: f32 = 150.0;
const FULL_SCALE: f32 = ((1 << ADC_BITS) - 1) as f32;

/// For each event, the crystals that received energy: their place in the detector's list, and the
/// pulse of each crossing in counts.
pub(super) struct Deposits(Vec<Vec<(usize, [f32; CROSSINGS])>>);

fn counts_per_gev(crystal: &Crystal) -> f32 {
    crystal.laser_p1.powf(crystal.laser_alpha)
        / (ADC_TO_GEV[crystal.part()] * crystal.intercalibration)
}

pub(super) struct ShowerStage {
    pub seed: u64,
}

impl Stage for ShowerStage {
    type Inputs = (RawEvents, Table<Particle>);
    type Outputs = (Table<TrueHit>, Arc<Deposits>);

    fn run_cpu(
        &self,
        cpu: &Cpu,
        (batch, particles): HostInputs<'_, Self>,
    ) -> Result<Self::Outputs> {
        let mut deposits = Vec::new();
        let truth = cpu.collect(particles.events(), |event, truth| {
            let rng = &mut event_rng(self.seed, batch.first_event() + event as u32, "ecal showers");
            let mut energies = vec![[0.0; CROSSINGS]; NUMBERS];
            for (crossing, particle) in
                (0..CROSSINGS).flat_map(|c| particles.rows(event).map(move |p| (c, p)))
            {
                let phi =
                    if crossing == IN_TIME { particle.phi } else { rng.random_range(-PI..PI) };
                let energy =
                    rng.random_range(0.0..2.0 * RESPONSE) * particle.pt * particle.eta.cosh();
                let centre = Place::towards(particle.eta, phi);
                for (a, b) in (0..9).map(|i| (i / 3, i % 3)) {
                    if let Some(det_id) = centre.shifted(a as i32 - 1, b as i32 - 1).det_id() {
                        energies[number(det_id as i32) as usize][crossing] +=
                            energy * PROFILE[a] * PROFILE[b];
                    }
                }
            }
            let hit = DETECTOR.crystals.iter().enumerate().filter_map(|(index, crystal)| {
                let energies = energies[crystal.number()];
                if energies[IN_TIME] > 0.0 {
                    truth.push(TrueHit { det_id: crystal.det_id, energy: energies[IN_TIME] });
                }
                let counts = || (index, energies.map(|energy| energy * counts_per_gev(crystal)));
                (energies != [0.0; CROSSINGS]).then(counts)
            });
            deposits.push(hit.collect());
        })?;
        Ok((truth, Arc::new(Deposits(deposits))))
    }
}

impl Deposits {
    /// Each crystal's samples above its pedestal, noise included. `shapes` is by part and crossing.
    fn signals<const N: usize>(
        &self,
        event: usize,
        shapes: [[[f32; N]; CROSSINGS]; 2],
        mut rng: EventRng,
    ) -> impl Iterator<Item = (&'static Crystal, [f32; N])> {
        let mut deposits = self.0[event].iter().peekable();
        DETECTOR.crystals.iter().enumerate().map(move |(index, crystal)| {
            let mut signal = noise(&mut rng).map(|value| value * crystal.pedestal_rms_g12);
            if let Some((_, pulses)) = deposits.next_if(|deposit| deposit.0 == index) {
                for (pulse, shape) in pulses.iter().zip(&shapes[crystal.part()]) {
                    signal
                        .iter_mut()
                        .zip(shape)
                        .for_each(|(sample, height)| *sample += pulse * height);
                }
            }
            (crystal, signal)
        })
    }
}

/// Correlated noise of unit variance.
fn noise<const N: usize>(rng: &mut EventRng) -> [f32; N] {
    let (common, mut own) = (gaussian(rng) as f32 * COMMON_NOISE.sqrt(), gaussian(rng) as f32);
    from_fn(|_| {
        own =
            NOISE_MEMORY * own + (1.0 - NOISE_MEMORY * NOISE_MEMORY).sqrt() * gaussian(rng) as f32;
        common + own * (1.0 - COMMON_NOISE).sqrt()
    })
}

/// Takes the highest gain that fits each sample, and holds a lower one for a while.
fn digitise(crystal: &Crystal, signal: [f32; SAMPLES]) -> Digi {
    const SATURATED: usize = 3;
    let (pedestals, scales) = (crystal.pedestals(), crystal.scales());
    let (mut level, mut held) = (0, 0);
    let samples = signal.map(|height| {
        let count = |level: usize| (pedestals[level] + height / scales[level]).round();
        let needed = (0..SATURATED).find(|&level| count(level) < FULL_SCALE).unwrap_or(SATURATED);
        if needed > level || needed < level && held >= GAIN_HOLD {
            (level, held) = (needed, 0);
        }
        held += 1;
        match level {
            SATURATED => FULL_SCALE as u16,
            _ => (level as u16 + 1) << ADC_BITS | count(level) as u16,
        }
    });
    Digi::new(crystal.det_id, samples)
}

pub(super) struct Phase1Stage {
    pub seed: u64,
}

impl Stage for Phase1Stage {
    type Inputs = (RawEvents, Arc<Deposits>);
    type Outputs = Arc<Readout<Ecal>>;

    fn run_cpu(&self, _: &Cpu, (batch, deposits): HostInputs<'_, Self>) -> Result<Self::Outputs> {
        let delay =
            |k: usize, crossing: usize| (k + IN_TIME) as f32 - (PEAK_SAMPLE + crossing) as f32;
        let shapes =
            from_fn(|part| from_fn(|crossing| from_fn(|k| ideal::pulse(part, delay(k, crossing)))));
        let rise =
            |signal: &[f32; SAMPLES]| signal[PEAK_SAMPLE] - signal[..3].iter().sum::<f32>() / 3.0;
        let events = (0..batch.events().len()).map(|event| {
            let number = batch.first_event() + event as u32;
            let signals =
                deposits.signals(event, shapes, event_rng(self.seed, number, "ecal noise"));
            let signals = Vec::from_iter(
                signals.zip(DETECTOR.cables.iter().map(|cable| (cable.fed, cable.tower))),
            );
            let busy = signals.iter().filter(|((_, signal), _)| rise(signal) > TOWER_THRESHOLD);
            let busy: HashSet<_> = busy.map(|&(_, tower)| tower).collect();
            let read = signals.iter().filter(|((_, signal), tower)| {
                rise(signal) > CRYSTAL_THRESHOLD || busy.contains(tower)
            });
            DETECTOR
                .packer
                .pack(number + 1, read.map(|&((crystal, signal), _)| digitise(crystal, signal)))
        });
        Ok(Readout::new(events.collect()))
    }
}

pub(super) struct Phase2Stage {
    pub seed: u64,
}

impl Stage for Phase2Stage {
    type Inputs = (RawEvents, Arc<Deposits>);
    type Outputs = Table<Phase2Digi>;

    fn run_cpu(&self, cpu: &Cpu, (batch, deposits): HostInputs<'_, Self>) -> Result<Self::Outputs> {
        let shapes: [[f32; PHASE2_SAMPLES]; CROSSINGS] = from_fn(|crossing| {
            from_fn(|k| ideal::phase2_pulse(k, crossing as i32 - IN_TIME as i32))
        });
        cpu.collect(batch.events().len(), |event, rows| {
            let rng = event_rng(self.seed, batch.first_event() + event as u32, "ecal noise");
            let barrel = deposits
                .signals(event, [shapes; 2], rng)
                .take_while(|(crystal, _)| crystal.part() == 0);
            rows.extend(barrel.map(|(crystal, signal)| {
                let count = |height: f32| {
                    (crystal.pedestal_mean_g12 + height).round().min(FULL_SCALE) as u16
                };
                Phase2Digi::new(crystal.det_id, signal.map(count))
            }));
        })
    }
}
