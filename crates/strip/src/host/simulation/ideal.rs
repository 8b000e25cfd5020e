//! An ideal tracker: cylinders and rings, tiled without gaps. It has about the real numbers of
//! modules and strips; its identifiers, cabling, noise and gains are made up.

use crate::host::FED_IDS;
use crate::physics::cabling::{CHANNEL_STRIPS, FED_SLOTS};
use arrow_array::types::{Float32Type, UInt8Type, UInt16Type};
use arrow_array::{
    ArrayRef, BooleanArray, Float32Array, ListArray, UInt8Array, UInt16Array, UInt32Array,
};
use cessy_sim::Trajectory;
use std::f64::consts::TAU;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

/// The radius and half length in cm, the modules around and along, and their APV pairs.
/// Double-sided layers are two close cylinders.
const CYLINDERS: [(f64, f64, [u32; 2], u32); 14] = [
    (25.4, 66.0, [28, 12], 3),
    (25.6, 66.0, [28, 12], 3),
    (33.9, 66.0, [36, 12], 3),
    (34.1, 66.0, [36, 12], 3),
    (41.9, 66.0, [45, 12], 2),
    (49.8, 66.0, [54, 12], 2),
    (60.7, 109.0, [42, 12], 2),
    (60.9, 109.0, [42, 12], 2),
    (69.1, 109.0, [48, 12], 2),
    (69.3, 109.0, [48, 12], 2),
    (78.0, 109.0, [54, 12], 2),
    (86.8, 109.0, [60, 12], 2),
    (96.5, 109.0, [66, 12], 3),
    (108.0, 109.0, [74, 12], 3),
];
const INNER_CYLINDERS: usize = 6;
/// The |z| of the inner discs and of the end-cap wheels, in cm.
const INNER_DISCS: [f64; 3] = [78.0, 91.0, 104.0];
const WHEELS: [f64; 9] = [132.0, 146.0, 160.0, 174.0, 188.0, 206.0, 225.0, 245.0, 266.0];
/// The thickness of inner and of outer sensors, in cm.
const THIN: f64 = 0.029;
const THICK: f64 = 0.047;
const CHANNELS_PER_FED: usize = 84;

/// A cylinder or a flat ring.
pub struct Layer {
    is_cylinder: bool,
    /// The cylinder's radius, or the ring's z.
    place: f64,
    /// Its extent in z, or in radius.
    extent: Range<f64>,
    /// Around the beam, and along the extent.
    tiles: [u32; 2],
    /// CMS's number for the inner barrel, inner discs, outer barrel or end caps.
    subdetector: u32,
    pub first_module: u32,
    pub pairs: u32,
    pub thickness: f64,
}

/// Where and how a particle meets a layer.
pub struct Crossing {
    pub module: u32,
    /// In strips.
    pub position: f64,
    /// The strips that it passes within the sensor, and its path there in cm.
    pub width: f64,
    pub path: f64,
}

pub static LAYERS: LazyLock<Vec<Layer>> = LazyLock::new(|| {
    let cylinders = CYLINDERS.into_iter().enumerate().map(|(i, (place, half, tiles, pairs))| {
        let (subdetector, thickness) = if i < INNER_CYLINDERS { (3, THIN) } else { (5, THICK) };
        Layer {
            is_cylinder: true,
            place,
            extent: -half..half,
            tiles,
            subdetector,
            first_module: 0,
            pairs,
            thickness,
        }
    });
    let rings =
        |positions: &'static [f64], subdetector, extent: Range<f64>, tiles, pairs, thickness| {
            positions.iter().flat_map(|&z| [z, -z]).map(move |place| Layer {
                is_cylinder: false,
                place,
                extent: extent.clone(),
                tiles,
                subdetector,
                first_module: 0,
                pairs,
                thickness,
            })
        };
    let mut layers = Vec::from_iter(
        cylinders
            .chain(rings(&INNER_DISCS, 4, 23.0..50.0, [45, 3], 3, THIN))
            .chain(rings(&WHEELS, 6, 23.0..60.0, [36, 4], 2, THIN))
            .chain(rings(&WHEELS, 6, 60.0..110.0, [70, 3], 2, THICK)),
    );
    // By subdetector, so that modules are in the order of their identifiers.
    layers.sort_by_key(|layer| layer.subdetector);
    layers.iter_mut().fold(0, |first_module, layer| {
        layer.first_module = first_module;
        first_module + layer.modules()
    });
    layers
});

impl Layer {
    pub fn modules(&self) -> u32 {
        self.tiles[0] * self.tiles[1]
    }

    pub fn crossing(&self, from: Trajectory) -> Option<Crossing> {
        let here =
            if self.is_cylinder { from.to_radius(self.place) } else { from.to_z(self.place) }?;
        let (outward, radius) = here.position.truncate().normalize_and_length();
        let (along, slope) = match self.is_cylinder {
            true => (here.position.z, here.direction.truncate().dot(outward)),
            false => (radius, here.direction.z),
        };
        let along = (along - self.extent.start) / (self.extent.end - self.extent.start);
        let around = outward.to_angle().rem_euclid(TAU) / TAU * f64::from(self.tiles[0]);
        let module = (along * f64::from(self.tiles[1])) as u32 * self.tiles[0]
            + around as u32 % self.tiles[0];
        let strips = f64::from(self.pairs * CHANNEL_STRIPS);
        let (pitch, path) = (
            TAU * radius / f64::from(self.tiles[0]) / strips,
            self.thickness / slope.abs().max(0.1),
        );
        let width = (here.direction.truncate().perp_dot(outward) * path / pitch).abs();
        let crossing = Crossing {
            module: self.first_module + module,
            position: around.fract() * strips,
            width,
            path,
        };
        (0.0..1.0).contains(&along).then_some(crossing)
    }
}

/// The contents of `strip_channels.parquet`.
pub fn conditions() -> Vec<u8> {
    let channels = Vec::from_iter(LAYERS.iter().flat_map(|layer| {
        let modules = layer.first_module..layer.first_module + layer.modules();
        modules.flat_map(move |module| (0..layer.pairs).map(move |pair| (layer, module, pair)))
    }));
    const { assert!(CHANNELS_PER_FED < FED_SLOTS) };
    // Channels are dealt out to the FEDs in threes, so that some modules span two FEDs.
    let feds = channels.len().div_ceil(CHANNELS_PER_FED);
    let fed = |row: usize| FED_IDS.start() + (row / 3 % feds) as u16;
    let channel = |row: usize| (row / 3 / feds * 3 + row % 3) as u8;
    let noise = |row: usize| {
        Some(
            (0..CHANNEL_STRIPS as usize).map(move |strip| Some((45 + row % 13 + strip % 7) as u16)),
        )
    };
    let gains = |row: usize| Some([row % 21, row % 19].map(|step| Some(0.9 + 0.01 * step as f32)));
    let bad_strips = |row: usize| Some(row.is_multiple_of(3).then_some(Some((row * 7) as u8)));
    let det_id =
        |&(layer, module, _): &(&Layer, u32, u32)| 1 << 28 | layer.subdetector << 25 | module << 2;
    let rows = || 0..channels.len();
    let columns: [(_, ArrayRef); _] = [
        ("fed", Arc::new(UInt16Array::from_iter_values(rows().map(fed)))),
        ("channel", Arc::new(UInt8Array::from_iter_values(rows().map(channel)))),
        ("det_id", Arc::new(UInt32Array::from_iter_values(channels.iter().map(det_id)))),
        (
            "apv_pair",
            Arc::new(UInt8Array::from_iter_values(channels.iter().map(|&(.., pair)| pair as u8))),
        ),
        (
            "inv_thickness",
            Arc::new(Float32Array::from_iter_values(
                channels.iter().map(|(layer, ..)| layer.thickness.recip() as f32),
            )),
        ),
        ("noise", Arc::new(ListArray::from_iter_primitive::<UInt16Type, _, _>(rows().map(noise)))),
        ("gain", Arc::new(ListArray::from_iter_primitive::<Float32Type, _, _>(rows().map(gains)))),
        (
            "bad_strips",
            Arc::new(ListArray::from_iter_primitive::<UInt8Type, _, _>(rows().map(bad_strips))),
        ),
        ("module_bad", Arc::new(BooleanArray::from(vec![false; channels.len()]))),
    ];
    cessy_core::to_parquet(columns)
}
