//! Which two hits may be neighbours on a track.

use cessy_lane::{Arithmetic, Float, Int, Lane, Lanes};
use core::f32::consts::PI;

/// Layers 0-3 are the barrel, 4-6 the discs at +z and 7-9 those at -z.
pub const FIRST_DISC: u32 = 4;
/// The layers of a doublet's hits, and whether a track may start with it.
pub const LAYER_PAIRS: [(u32, u32, bool); 19] = [
    (0, 1, true),
    (0, 4, true),
    (0, 7, true),
    (1, 2, true),
    (1, 4, true),
    (1, 7, true),
    (4, 5, true),
    (7, 8, true),
    (2, 3, false),
    (2, 4, false),
    (2, 7, false),
    (5, 6, false),
    (8, 9, false),
    // These skip a layer.
    (0, 2, true),
    (1, 3, true),
    (0, 5, true),
    (0, 8, true),
    (4, 6, true),
    (7, 9, true),
];
/// The most hits that those pairs can chain.
pub const MAX_HITS: usize = 6;

/// A bit for each layer whose hits may be a track's first.
pub const FIRST_LAYERS: u32 = {
    let (mut layers, mut i) = (0, 0);
    while i < LAYER_PAIRS.len() {
        layers |= (LAYER_PAIRS[i].2 as u32) << LAYER_PAIRS[i].0;
        i += 1;
    }
    layers
};

/// A cluster's length in eighths of a pixel, per unit of dz/dr: the sensor's thickness over the pitch.
const SIZE_PER_SLOPE: f32 = 8.0 * 0.0285 / 0.015;

/// What the cuts need of a hit.
#[derive(Clone, Copy)]
#[expect(missing_docs)]
pub struct End<L: Lanes> {
    pub r: L::Float,
    pub z: L::Float,
    pub iphi: L::Int,
    /// The cluster's length along z; not positive if it is unknown.
    pub size: L::Int,
}

/// The cuts for one pair of layers.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct PairCuts {
    /// The inner hit's layer.
    pub inner: u32,
    /// The outer hit's.
    pub outer: u32,
    /// The largest difference in `iphi`.
    pub phi_window: i32,
    /// The range of the inner hit's z.
    pub z_range: [f32; 2],
    /// The largest difference in r.
    pub max_dr: f32,
    /// How far from the beam spot the line through both may meet the beam.
    pub max_z0: f32,
    /// The square of the smallest diameter of a track.
    pub min_diameter_squared: f32,
    /// What the inner cluster's length must reach.
    pub min_size: i32,
    /// How far it may be from the outer one's in the barrel, or else from what the slope predicts.
    pub max_size_difference: i32,
}

impl PairCuts {
    /// The cuts on the inner hit alone.
    #[inline(always)]
    pub fn can_start<L: Lanes>(&self, inner: &End<L>) -> L::Mask {
        let is_short = inner.size.is_gt(0) & inner.size.is_lt(self.min_size);
        inner.z.is_ge(self.z_range[0]) & inner.z.is_le(self.z_range[1]) & !is_short
    }

    /// The cuts on both.
    #[inline(always)]
    pub fn accepts<L: Lanes>(&self, inner: &End<L>, outer: &End<L>) -> L::Mask {
        let dr = outer.r - inner.r;
        let intercept = (inner.z * outer.r - inner.r * outer.z).abs();
        let points_back = dr.is_le(self.max_dr) & intercept.is_lt(dr * self.max_z0);
        let steps = (((outer.iphi - inner.iphi) << 16) >> 16).abs();
        let dphi = steps.to_float() * (PI / 32768.0);
        let is_stiff =
            (dphi * dphi * (-(inner.r * outer.r) + self.min_diameter_squared)).is_le(dr * dr);
        let passes = points_back & steps.is_le(self.phi_window) & is_stiff;
        if self.inner >= FIRST_DISC {
            return passes;
        }
        let expected = if self.outer < FIRST_DISC {
            outer.size
        } else {
            let slope = (outer.z - inner.z).abs() / dr.at_least(1e-3);
            (slope * SIZE_PER_SLOPE + 0.5).at_most(1e6).at_least(1.0).truncate()
        };
        let is_known = inner.size.is_gt(0) & expected.is_gt(0);
        passes & !(is_known & (inner.size - expected).abs().is_gt(self.max_size_difference))
    }
}
