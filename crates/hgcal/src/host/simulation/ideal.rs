//! The ideal calorimeter: square wafers of square cells, and rings of tiles.

use crate::host::conditions::file::Contents;
use crate::physics::cell::{CE_E, CE_H_SCINTILLATOR, CE_H_SILICON};
use cessy_core::ConditionsFile;
use std::f32::consts::TAU;
use std::sync::LazyLock;

pub const CONDITIONS: &str = include_str!("hgcal.toml");
pub static CONTENTS: LazyLock<Contents> = LazyLock::new(|| {
    let file = ConditionsFile { path: "the ideal conditions".into(), bytes: CONDITIONS.into() };
    Contents::parse(&file).expect("they are valid")
});

pub const CE_E_LAYERS: u32 = 26;
pub const LAYERS: u32 = 47;
/// What the endcaps cover.
pub const ETA: std::ops::Range<f32> = 1.5..3.0;
/// Lengths are in cm.
const CELL: f32 = 1.0;
const WAFER_CELLS: i32 = 18;
/// Where the wafers get thicker.
const TYPE_RADII: [f32; 2] = [70.0, 110.0];
const FIRST_TILE_LAYER: u32 = 34;
const TILE_RADIUS: f32 = 140.0;
const TILE: f32 = 3.5;
const RING_TILES: f32 = 288.0;

/// A layer's distance from the origin. They count from 1 through both sections.
pub fn distance(layer: u32) -> f32 {
    320.0 + 1.6 * layer.min(CE_E_LAYERS) as f32 + 7.0 * layer.saturating_sub(CE_E_LAYERS) as f32
}

/// The cell at this place of a layer.
pub fn det_id(is_negative: bool, layer: u32, x: f32, y: f32) -> u32 {
    let (radius, side) = (x.hypot(y), u32::from(is_negative) << 25);
    if layer >= FIRST_TILE_LAYER && radius > TILE_RADIUS {
        let ring = ((radius - TILE_RADIUS) / TILE) as u32 + 1;
        let azimuth = (y.atan2(x) / TAU * RING_TILES).floor().rem_euclid(RING_TILES) as u32 + 1;
        return (CE_H_SCINTILLATOR as u32) << 28
            | side
            | (layer - CE_E_LAYERS) << 17
            | ring << 9
            | azimuth;
    }
    let cells = [x, y].map(|position| (position / CELL).floor() as i32);
    let wafers = cells.map(|cell| cell.div_euclid(WAFER_CELLS).clamp(-15, 15));
    let [middle_x, middle_y] = wafers.map(|wafer| (wafer as f32 + 0.5) * WAFER_CELLS as f32 * CELL);
    let sensor =
        TYPE_RADII.iter().filter(|&&start| middle_x.hypot(middle_y) > start).count() as u32;
    let [u, v] = wafers.map(|wafer| u32::from(wafer < 0) << 4 | wafer.unsigned_abs());
    let [cell_u, cell_v] = cells.map(|cell| cell.rem_euclid(WAFER_CELLS) as u32);
    let (section, layer) =
        if layer > CE_E_LAYERS { (CE_H_SILICON, layer - CE_E_LAYERS) } else { (CE_E, layer) };
    (section as u32) << 28
        | sensor << 26
        | side
        | layer << 20
        | v << 15
        | u << 10
        | cell_v << 5
        | cell_u
}
