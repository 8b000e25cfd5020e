//! From particles to the strips that they light.

use super::ideal::{Crossing, LAYERS};
use super::{FedSamples, Format, TrueHit};
use crate::physics::cabling::{APV_STRIPS, CHANNEL_STRIPS, FED_SLOTS, NO_ROW, entry};
use crate::{Strip, StripConditions};
use cessy_core::{Cpu, HostInputs, RawEvent, RawEvents, Result, Stage, Table};
use cessy_sim::{
    Collision, EventRng, Particle, Readout, event_rng, gaussian, ionisation, trajectories,
};
use rand::RngExt;
use std::sync::Arc;

const ELECTRONS_PER_COUNT: f64 = 250.0;
/// The share of a strip's signal that each neighbour picks up.
const CROSS_TALK: f64 = 0.1;
/// Random clusters per collision and layer, whatever the layer's size; so inner ones are busier.
const BACKGROUND: usize = 27;
/// Their mean width before cross-talk, in strips.
const BACKGROUND_WIDTH: f64 = 1.8;
/// The FED reads a strip out above this many times its noise.
const ZERO_SUPPRESSION: f64 = 2.0;

pub(super) struct ResponseStage {
    pub seed: u64,
    pub format: Format,
}

impl Stage for ResponseStage {
    type Inputs = (RawEvents, Table<Collision>, Table<Particle>, StripConditions);
    type Outputs = (Table<TrueHit>, Arc<Readout<Strip>>);

    fn run_cpu(
        &self,
        cpu: &Cpu,
        (batch, collisions, particles, conditions): HostInputs<'_, Self>,
    ) -> Result<Self::Outputs> {
        let mut readout = Vec::new();
        let truth = cpu.collect(particles.events(), |event, truth| {
            let number = batch.first_event() + event as u32;
            let mut tracker = Tracker {
                conditions,
                rng: event_rng(self.seed, number, "strip"),
                signals: Vec::new(),
            };
            for (id, start) in trajectories(collisions, particles, event) {
                for crossing in LAYERS.iter().filter_map(|layer| layer.crossing(start)) {
                    truth.push(TrueHit {
                        particle: id,
                        module: crossing.module as u16,
                        position: crossing.position as f32,
                    });
                    tracker.deposit(crossing);
                }
            }
            tracker.add_background(BACKGROUND * collisions.event_range(event).len());
            readout.push(tracker.read_out(number + 1, &self.format));
        })?;
        Ok((truth, Readout::new(readout)))
    }
}

struct Tracker<'a> {
    conditions: &'a StripConditions,
    rng: EventRng,
    /// A strip's place in the noise table, and ADC counts to add to it.
    signals: Vec<(u32, f32)>,
}

impl Tracker<'_> {
    fn deposit(&mut self, Crossing { module, position, width, path }: Crossing) {
        let rows = self.conditions.modules[module as usize];
        let counts = ionisation(path, &mut self.rng) / ELECTRONS_PER_COUNT;
        // Diffusion gives even an upright track some width.
        let width = width.hypot(0.2);
        let (low, high) = (position - width / 2.0, position + width / 2.0);
        let share =
            |strip: i32| (high.min(f64::from(strip + 1)) - low.max(strip.into())).max(0.0) / width;
        for strip in (low as i32 - 1).max(0)..=high as i32 + 1 {
            let share = (1.0 - 2.0 * CROSS_TALK) * share(strip)
                + CROSS_TALK * (share(strip - 1) + share(strip + 1));
            if let Some(row) =
                rows.get(strip as usize / CHANNEL_STRIPS as usize).filter(|&&row| row != NO_ROW)
            {
                self.signals.push((
                    row * CHANNEL_STRIPS + strip as u32 % CHANNEL_STRIPS,
                    (counts * share) as f32,
                ));
            }
        }
    }

    fn add_background(&mut self, per_layer: usize) {
        for layer in LAYERS.iter().flat_map(|layer| std::iter::repeat_n(layer, per_layer)) {
            let module = layer.first_module + self.rng.random_range(0..layer.modules());
            let position = self.rng.random_range(0.0..f64::from(layer.pairs * CHANNEL_STRIPS));
            let width = BACKGROUND_WIDTH * self.rng.sample::<f64, _>(rand_distr::Exp1);
            self.deposit(Crossing {
                module,
                position,
                width,
                path: layer.thickness * (0.5 * width).hypot(1.0),
            });
        }
    }

    fn read_out(mut self, trigger: u32, format: &Format) -> RawEvent {
        let conditions = self.conditions;
        let mut feds: Vec<FedSamples> = vec![[const { Vec::new() }; _]; conditions.feds.len()];
        self.signals.sort_by_key(|&(index, _)| index);
        for signals in self.signals.chunk_by(|a, b| a.0 == b.0) {
            let (index, signal) =
                (signals[0].0, signals.iter().map(|&(_, counts)| counts).sum::<f32>());
            let (connection, strip) =
                (conditions.connections[(index / CHANNEL_STRIPS) as usize], index % CHANNEL_STRIPS);
            let noise =
                0.1 * f64::from(conditions.noise[index as usize] % (1 << entry::NOISE_BITS));
            let counts =
                f64::from(signal / connection.inverse_gains[(strip / APV_STRIPS) as usize])
                    + noise * gaussian(&mut self.rng);
            if counts > ZERO_SUPPRESSION * noise {
                // The FED marks saturation like this, in every mode that it is simulated in.
                let sample = if counts > 1022.0 { 255 } else { (counts.round() as u16).min(254) };
                let slot = connection.slot as usize;
                feds[slot / FED_SLOTS][slot % FED_SLOTS - 1].push((strip as u8, sample));
            }
        }
        let mut event = RawEvent::default();
        for (&fed, channels) in conditions.feds.iter().zip(&feds) {
            assert!(
                event.insert(fed, &format.pack(fed, trigger, channels)),
                "each FED is listed once"
            );
        }
        event
    }
}
