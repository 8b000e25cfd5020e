//! An ideal Phase-1 detector, as conditions files. It has the real numbers of layers, ladders and
//! blades and nearly the real positions, but its cabling and gains are made up.

use crate::host::conditions::cabling::{self, Cable, FED_IDS};
use crate::host::conditions::gains::{self, Gains, Scale};
use crate::host::conditions::geometry::{self, BeamSpot, DetId, Placement, Record, Sensors};
use crate::physics::hit::MeanGeometry;
use crate::physics::topology::{CHIP_ROWS, CHIPS, LAYER_STARTS, MODULES};
use bytemuck::Zeroable;
use cessy_sim::BEAM_SIZE;
use glam::{DMat3, DVec3};
use std::f64::consts::TAU;

/// The mean radius of each barrel layer, in cm.
pub const BARREL_RADII: [f64; 4] = [2.9, 6.8, 10.9, 16.0];
/// The mean |z| of each disc, in cm.
pub const DISC_POSITIONS: [f64; 3] = [32.0, 39.5, 49.0];

const LADDERS: [u32; 4] = [12, 28, 44, 64];
const MODULES_PER_LADDER: u32 = 8;
const MODULE_SPACING: f64 = 6.7;
/// Neighbours overlap, so they alternate between two surfaces, this far from the mean.
const STAGGER: f64 = 0.16;
/// The blades, the radius of their centres, and their offset from the disc, in each ring.
const RINGS: [(u32, f64, f64); 2] = [(22, 7.8, 0.7), (34, 12.85, -0.7)];
/// Blades are turned about their long axis, to share charge between rows.
const BLADE_TILT: f64 = 20f64.to_radians();

const SENSORS: Sensors =
    Sensors { barrel_thickness: 0.0285, disc_thickness: 0.029, pitch: [0.01, 0.015] };

pub fn files() -> Vec<(&'static str, Vec<u8>)> {
    let mut records = barrel();
    records.extend(discs());
    (0..).zip(&mut records).for_each(|(index, record)| record.index = index);
    let [feds, cabling] = cabling::to_bytes(&cables(&records));
    let mut beam_spot = BeamSpot::zeroed();
    beam_spot[3..6].copy_from_slice(&[BEAM_SIZE.z as f32, BEAM_SIZE.x as f32, BEAM_SIZE.y as f32]);
    vec![
        (cabling::FEDS_FILE, feds),
        (cabling::FILE, cabling),
        (gains::FILE, ideal_gains().to_bytes()),
        (geometry::FILE, geometry::to_bytes(&SENSORS, &records, &mean_geometry(&records))),
        (geometry::BEAM_SPOT_FILE, bytemuck::bytes_of(&beam_spot).to_vec()),
    ]
}

fn barrel() -> Vec<Record> {
    let mut records = Vec::new();
    for (layer, (ladders, radius)) in (1..).zip(LADDERS.into_iter().zip(BARREL_RADII)) {
        for ladder in 1..=ladders {
            let outward =
                DMat3::from_rotation_z(TAU * (f64::from(ladder) - 0.5) / f64::from(ladders)).x_axis;
            let facing = if ladder % 2 == 1 { 1.0 } else { -1.0 };
            for module in 1..=MODULES_PER_LADDER {
                let z =
                    (f64::from(module) - f64::from(MODULES_PER_LADDER + 1) / 2.0) * MODULE_SPACING;
                let position = outward * (radius + facing * STAGGER) + DVec3::Z * z;
                let id = DetId::barrel(layer, ladder, module);
                records.push(record(id, layer, position, DVec3::NEG_Z, outward * facing));
            }
        }
    }
    records
}

fn discs() -> Vec<Record> {
    let mut records = Vec::new();
    for side in [1.0, -1.0] {
        for (disc, z) in (1..).zip(DISC_POSITIONS) {
            let blades =
                RINGS.into_iter().flat_map(|ring| (0..ring.0).map(move |place| (ring, place)));
            for (blade, ((blades, radius, offset), place)) in (1..).zip(blades) {
                for (panel, facing) in [(1, -1.0), (2, 1.0)] {
                    let phi = TAU * (f64::from(place) + 0.25 * facing) / f64::from(blades);
                    let outward = DMat3::from_rotation_z(phi).x_axis;
                    let position =
                        outward * radius + DVec3::Z * side * (z + offset + 2.0 * facing * STAGGER);
                    let normal =
                        DMat3::from_axis_angle(outward, BLADE_TILT) * DVec3::Z * side * facing;
                    let id = DetId::disc(side > 0.0, disc, blade, panel);
                    records.push(record(id, disc, position, outward, normal));
                }
            }
        }
    }
    records
}

fn record(id: DetId, layer: u32, position: DVec3, y_axis: DVec3, normal: DVec3) -> Record {
    let is_barrel = y_axis.z != 0.0;
    let axes = [y_axis.cross(normal), y_axis, normal];
    // The Lorentz drift grows with the field's component along the module.
    let charge_width = [0.0085 * y_axis.z as f32, -0.0085 * axes[0].z as f32];
    let placement = Placement {
        shift: charge_width.map(|width| width / 2.0),
        charge_width,
        origin: axes.map(|axis| -axis.dot(position) as f32),
        errors: [[0.0009, 0.0016, 0.0043], [0.002, 0.0043, 0.0087]],
        position: position.as_vec3().into(),
        rotation: axes.map(|axis| axis.as_vec3().into()),
    };
    let (is_barrel, is_positive_z) = (is_barrel.into(), (position.z > 0.0).into());
    Record {
        is_barrel,
        is_positive_z,
        layer: layer as u16,
        det_id: id.0,
        placement,
        ..Record::zeroed()
    }
}

fn mean_geometry(records: &[Record]) -> MeanGeometry {
    let mut mean = MeanGeometry::zeroed();
    let half_length = (f64::from(MODULES_PER_LADDER) * MODULE_SPACING / 2.0) as f32;
    let barrel = &records[..LAYER_STARTS[4] as usize];
    for (ladder, record) in barrel.iter().step_by(MODULES_PER_LADDER as usize).enumerate() {
        [mean.ladder_x[ladder], mean.ladder_y[ladder], _] = record.placement.position;
        (mean.ladder_min_z[ladder], mean.ladder_max_z[ladder]) = (-half_length, half_length);
    }
    mean.first_disc_z = [DISC_POSITIONS[0] as f32, -DISC_POSITIONS[0] as f32];
    mean.relative_to([0.0; 3])
}

/// Busier layers get more links per module and fewer modules per FED, as in the detector.
fn cables(records: &[Record]) -> Vec<Cable> {
    const LINKS_AND_MODULES: [(u32, usize); 10] =
        [(8, 4), (4, 12), (2, 22), (2, 24), (2, 23), (2, 23), (2, 23), (2, 23), (2, 23), (2, 23)];
    let (mut cables, mut feds) = (Vec::new(), FED_IDS.map(u32::from));
    for (&[first, end], (links, modules)) in LAYER_STARTS.array_windows().zip(LINKS_AND_MODULES) {
        for (group, fed) in records[first as usize..end as usize].chunks(modules).zip(&mut feds) {
            for (place, record) in (0..).zip(group) {
                let (det_id, module, per_link) =
                    (record.det_id, record.index.into(), CHIPS / links);
                cables.extend((0..CHIPS).map(|chip| {
                    let (link, roc) = (place * links + chip / per_link + 1, chip % per_link + 1);
                    Cable { fed, link, roc, det_id, chip, module }
                }));
            }
        }
    }
    cables
}

fn ideal_gains() -> Gains {
    const BINS: u32 = 253;
    let (max_pedestal, max_gain) = (255.0, 10.0);
    let scale = Scale {
        min_pedestal: 0.0,
        max_pedestal,
        min_gain: 0.0,
        max_gain,
        pedestal_step: max_pedestal / BINS as f32,
        gain_step: max_gain / BINS as f32,
        rows_per_block: CHIP_ROWS as u32,
        bins: BINS,
        dead_code: 255,
        noisy_code: 254,
    };
    // The codes vary from column to column, so that using the wrong one shows.
    let codes = |i: usize| u16::from_le_bytes([77 + (i % 7) as u8, 11 + (i % 11) as u8]);
    Gains { scale, codes: (0..MODULES * gains::CODES).map(codes).collect() }
}
