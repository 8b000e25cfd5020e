//! From particles to the pixels that they light.

use super::ideal::{BARREL_RADII, DISC_POSITIONS};
use super::{Packer, RawPixel, TrueHit};
use crate::host::conditions::gains;
use crate::physics::hit::{AxisGeometry, Module};
use crate::physics::topology::{Axis, CHIP_ROWS, Cols, LAYER_1_END, LAYER_STARTS, Rows};
use crate::{Pixel, PixelConditions};
use cessy_core::{Cpu, HostInputs, RawEvents, Result, Stage, Table};
use cessy_lane::Scalar;
use cessy_sim::{
    Collision, EventRng, Particle, Readout, Trajectory, event_rng, gaussian, ionisation,
    trajectories,
};
use glam::{DMat3, DVec3, Mat3, Vec3};
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

/// The material of the first layer and of each other, in radiation lengths: about what the track fit assumes.
const LAYER_THICKNESS: [f64; 2] = [0.012, 0.02];
/// The charge is left in steps of this length, each moved by the diffusion. In cm.
const STEP: f64 = 0.0015;
const DIFFUSION: f64 = 0.0005;
/// In electrons.
const NOISE: f64 = 300.0;
const THRESHOLD: f64 = 2000.0;
/// A crossing farther than this from a module's centre, in cm, cannot hit it.
const REACH: f64 = 5.0;

/// Electrons by module, column and row, which is the order of CMS's simulation.
type Charges = BTreeMap<(u16, u16, u16), f64>;

pub(super) struct ResponseStage {
    seed: u64,
    packer: OnceLock<Packer>,
}

impl ResponseStage {
    pub fn new(seed: u64) -> Self {
        Self { seed, packer: OnceLock::new() }
    }
}

impl Stage for ResponseStage {
    type Inputs = (RawEvents, Table<Collision>, Table<Particle>, PixelConditions);
    type Outputs = (Table<TrueHit>, Arc<Readout<Pixel>>);

    fn run_cpu(&self, cpu: &Cpu, inputs: HostInputs<'_, Self>) -> Result<Self::Outputs> {
        let (batch, collisions, particles, conditions) = inputs;
        let packer = self.packer.get_or_init(|| Packer::new(conditions));
        let mut readout = Vec::new();
        let truth = cpu.collect(particles.events(), |event, truth| {
            let number = batch.first_event() + event as u32;
            let rng = event_rng(self.seed, number, "pixel");
            let mut detector =
                Detector { modules: &conditions.modules, rng, charges: Charges::new(), truth };
            trajectories(collisions, particles, event)
                .for_each(|(id, start)| detector.follow(id, start));
            let Detector { charges, mut rng, .. } = detector;
            let pixels = charges.into_iter().filter_map(|(place, charge)| {
                digitise(conditions, place, charge + NOISE * gaussian(&mut rng))
            });
            readout.push(packer.event(number + 1, pixels.filter_map(|pixel| packer.word(pixel))));
        })?;
        Ok((truth, Readout::new(readout)))
    }
}

struct Detector<'a> {
    modules: &'a [Module],
    rng: EventRng,
    charges: Charges,
    truth: &'a mut Vec<TrueHit>,
}

impl Detector<'_> {
    /// Follows a particle outwards; it does not loop back.
    fn follow(&mut self, particle: u32, mut trajectory: Trajectory) {
        for (layer, radius) in BARREL_RADII.into_iter().enumerate() {
            let Some(crossing) = trajectory.to_radius(radius).filter(|t| t.position.z.abs() < 28.0)
            else {
                break;
            };
            let normal = crossing.position.with_z(0.0).normalize();
            trajectory = self.cross_layer(particle, layer, crossing, normal);
        }
        let (first_layer, side) = if trajectory.direction.z > 0.0 { (4, 1.0) } else { (7, -1.0) };
        for (layer, z) in (first_layer..).zip(DISC_POSITIONS) {
            let Some(crossing) = trajectory.to_z(side * z) else { break };
            if (4.0..17.0).contains(&crossing.position.truncate().length()) {
                trajectory = self.cross_layer(particle, layer, crossing, DVec3::Z);
            }
        }
    }

    /// Hits the modules near `crossing`, a point on the layer's mean surface, and scatters there.
    fn cross_layer(
        &mut self,
        particle: u32,
        layer: usize,
        crossing: Trajectory,
        normal: DVec3,
    ) -> Trajectory {
        for index in LAYER_STARTS[layer]..LAYER_STARTS[layer + 1] {
            let centre = Vec3::from(self.modules[index as usize].position).as_dvec3();
            if centre.distance_squared(crossing.position) < REACH * REACH {
                self.cross_module(particle, index as u16, centre, crossing);
            }
        }
        let material =
            LAYER_THICKNESS[layer.min(1)] / crossing.direction.dot(normal).abs().max(0.1);
        crossing.scatter(material, &mut self.rng)
    }

    fn cross_module(
        &mut self,
        particle: u32,
        index: u16,
        centre: DVec3,
        nearby: Trajectory,
    ) -> Option<()> {
        let module = &self.modules[usize::from(index)];
        let to_global: DMat3 = Mat3::from_cols_array_2d(&module.rotation).as_dmat3();
        let crossing = nearby.to_plane(centre, to_global.z_axis)?;
        let local = to_global.transpose() * (crossing.position - centre);
        pixel_at::<Rows>(&module.x, local.x).and(pixel_at::<Cols>(&module.y, local.y))?;
        let [x, y, z] = crossing.position.as_vec3().into();
        let (x_local, y_local) = (local.x as f32, local.y as f32);
        self.truth.push(TrueHit { particle, module: index, x_local, y_local, x, y, z });

        let direction = to_global.transpose() * crossing.direction;
        let path = direction / direction.z * f64::from(module.thickness);
        let drift = -DVec3::new(module.x.charge_width.into(), module.y.charge_width.into(), 0.0);
        let steps = (path.length() / STEP).ceil();
        let charge = ionisation(path.length(), &mut self.rng) / steps;
        for step in 0..steps as u32 {
            let depth = (f64::from(step) + 0.5) / steps;
            let arrival = local + path * (depth - 0.5) + drift * depth;
            let row = pixel_at::<Rows>(&module.x, arrival.x + DIFFUSION * gaussian(&mut self.rng));
            let col = pixel_at::<Cols>(&module.y, arrival.y + DIFFUSION * gaussian(&mut self.rng));
            if let Some((row, col)) = row.zip(col) {
                *self.charges.entry((index, col, row)).or_default() += charge;
            }
        }
        Some(())
    }
}

/// The pixel that holds a local coordinate, if the sensor does.
fn pixel_at<A: Axis>(axis: &AxisGeometry, coordinate: f64) -> Option<u16> {
    let pitches = coordinate / f64::from(axis.pitch) + f64::from(A::HALF_EXTENT);
    if !(0.0..2.0 * f64::from(A::HALF_EXTENT)).contains(&pitches) {
        return None;
    }
    // Big pixels only push edges up, so the search goes down.
    (0..=pitches as i32)
        .rev()
        .find(|&pixel| A::edge(Scalar, pixel) <= pitches as i32)
        .map(|pixel| pixel as u16)
}

/// Inverts the calibration.
fn digitise(
    conditions: &PixelConditions,
    (module, col, row): (u16, u16, u16),
    charge: f64,
) -> Option<RawPixel> {
    let half = usize::from(i32::from(row) >= CHIP_ROWS);
    let codes = conditions.gains[usize::from(module) * gains::CODES + 2 * usize::from(col) + half];
    let [gain, pedestal] = codes.to_le_bytes().map(f32::from);
    let calibration = &conditions.constants.calibration;
    let conversion =
        if i32::from(module) < LAYER_1_END { calibration.layer_1 } else { calibration.elsewhere };
    let vcal = (charge as f32 - conversion.offset) / conversion.slope;
    let adc = (vcal / calibration.gain.at(gain) + calibration.pedestal.at(pedestal)).round() as u8;
    (charge > THRESHOLD).then_some(RawPixel { module, row, col, adc })
}
