//! Which two doublets with a hit in common may lie on one track.

use super::doublet::FIRST_DISC;
use cessy_lane::{Arithmetic, Float};

/// Three hits, from the inside out, by their places among the batch's points.
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
#[expect(missing_docs)]
pub struct Triplet {
    pub inner: u32,
    pub middle: u32,
    pub outer: u32,
}

/// The cuts on a triplet.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TripletCuts {
    /// The largest kink in r-z, with the middle hit in the barrel and in a disc.
    pub max_kink: [f32; 2],
    /// How far the circle may pass from the beam, with the inner hit in layer 0 and elsewhere.
    pub max_dca: [f32; 2],
    /// In 1/cm.
    pub max_curvature: f32,
}

impl TripletCuts {
    /// The `limit` for [`is_straight`].
    #[inline(always)]
    pub fn kink_limit(&self, middle_layer: u8) -> f32 {
        let limit =
            if u32::from(middle_layer) < FIRST_DISC { self.max_kink[0] } else { self.max_kink[1] };
        limit * limit
    }

    /// Whether the circle through three points in x-y is wide enough, and comes near the beam.
    #[inline(always)]
    pub fn is_from_beam(&self, inner_layer: u8, [inner, middle, outer]: [[f32; 2]; 3]) -> bool {
        let ([ax, ay], [bx, by]) = (
            [inner[0] - middle[0], inner[1] - middle[1]],
            [outer[0] - middle[0], outer[1] - middle[1]],
        );
        let (a, b, scale) = (ax * ax + ay * ay, bx * bx + by * by, 2.0 * (ax * by - ay * bx));
        // The way to the centre from the middle point and from the beam, both times `scale`.
        let (x, y) = (a * by - b * ay, b * ax - a * bx);
        let (centre_x, centre_y) = (x + scale * middle[0], y + scale * middle[1]);
        let radius = Float::sqrt(x * x + y * y);
        let dca = Float::sqrt(centre_x * centre_x + centre_y * centre_y) - radius;
        let max_dca = if inner_layer == 0 { self.max_dca[0] } else { self.max_dca[1] };
        (scale.abs() <= self.max_curvature * radius) & (dca.abs() <= max_dca * scale.abs())
    }
}

/// Whether three hits are aligned in r-z. `inner` and `outer` are r and z less the middle hit's.
#[inline(always)]
pub fn is_straight<F: Float>(
    [inner_r, inner_z]: [F; 2],
    [outer_r, outer_z]: [F; 2],
    limit: f32,
) -> F::Mask {
    let (area, dr, dz) =
        (inner_r * outer_z - inner_z * outer_r, outer_r - inner_r, outer_z - inner_z);
    Arithmetic::<F>::is_le(area * area, (dr * dr + dz * dz) * (dr * dr * limit))
}

/// Whether two doublets with one outer hit are the same track, seen in overlapping modules. Each is
/// given as the way from that hit to its inner one, with the square of its length.
#[inline(always)]
pub fn are_parallel((a, a_squared): ([f32; 3], f32), (b, b_squared): ([f32; 3], f32)) -> bool {
    const MIN_COSINE_SQUARED: f32 = 0.99999;
    let product = a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
    product * product >= MIN_COSINE_SQUARED * a_squared * b_squared
}
