//! How modules and pixels are arranged.

use cessy_lane::{Arithmetic, Lanes};

/// Modules in the detector.
pub const MODULES: usize = 1856;
/// Four barrel layers, three discs at +z and three at -z.
pub const LAYERS: usize = 10;
/// The first module of each layer, then [`MODULES`].
pub const LAYER_STARTS: [u32; LAYERS + 1] =
    [0, 96, 320, 672, 1184, 1296, 1408, 1520, 1632, 1744, 1856];
/// Modules below this are in barrel layer 1, which has its own chip and cuts.
pub const LAYER_1_END: i32 = LAYER_STARTS[1] as i32;
/// Ladders of eight modules in the barrel.
pub const LADDERS: usize = 148;

/// A module's layer.
#[inline(always)]
pub fn layer_of(module: u32) -> u8 {
    let mut layer = 0;
    cessy_lane::unroll!(LAYER < 10 => layer += u8::from(LAYER_STARTS[LAYER + 1] <= module));
    layer
}

/// Rows of one readout chip.
pub const CHIP_ROWS: i32 = 80;
/// Columns of one readout chip.
pub const CHIP_COLS: i32 = 52;
/// Chips on a module: two rows of eight.
pub const CHIPS: u32 = 16;

/// One direction on a module. Pixels at a chip's border are twice as wide, or *big*.
pub trait Axis {
    /// Pixels along it.
    const PIXELS: i32;
    /// Half the module's extent, in units of the pitch.
    const HALF_EXTENT: f32;
    /// The position error of a cluster that touches the module's edge, in cm.
    const EDGE_ERROR: f32;
    /// The lower edge of `pixel`, in units of the pitch from the module's edge.
    fn edge<L: Lanes>(lanes: L, pixel: L::Int) -> L::Int;
}

/// The local x axis.
pub struct Rows;
/// The local y axis.
pub struct Cols;

impl Axis for Rows {
    const PIXELS: i32 = 2 * CHIP_ROWS;
    const HALF_EXTENT: f32 = 81.0;
    const EDGE_ERROR: f32 = 0.005;

    #[inline(always)]
    fn edge<L: Lanes>(_: L, row: L::Int) -> L::Int {
        // The two rows in the middle are big.
        row + (row - (CHIP_ROWS - 1)).at_least(0).at_most(2)
    }
}

impl Axis for Cols {
    const PIXELS: i32 = 8 * CHIP_COLS;
    const HALF_EXTENT: f32 = 216.0;
    const EDGE_ERROR: f32 = 0.0085;

    #[inline(always)]
    fn edge<L: Lanes>(_: L, col: L::Int) -> L::Int {
        // Count the big columns below: each chip's last, and each chip's first.
        // Multiplying by 1261 / 65536 divides by 52, which SIMD cannot do directly.
        let scaled = col * 1261;
        col + (scaled >> 16) + ((scaled + (CHIP_COLS - 1) * 1261) >> 16)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use cessy_lane::Scalar;

    #[test]
    fn edges_follow_the_big_pixels() {
        for r in 0..=Rows::PIXELS {
            assert_eq!(Rows::edge(Scalar, r), r + i32::from(r > 79) + i32::from(r > 80));
        }
        for c in 0..=Cols::PIXELS {
            assert_eq!(Cols::edge(Scalar, c), c + 2 * (c / 52) + i32::from(c % 52 > 0));
        }
    }
}
