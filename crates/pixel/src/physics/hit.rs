//! From a cluster to a position: CMS's fast cluster parameter estimator.

use super::cluster::ClusterColumns;
use super::topology::{Axis, Cols, LADDERS, Rows};
use super::word::Address;
use bytemuck::{Pod, Zeroable};
use cessy_lane::{Arithmetic, Float, Int, Lane, Lanes, Reading, Writing, select};

/// Bins of `iphi` per layer in the hit index.
pub const PHI_BINS: usize = 128;

/// The index's bin for `iphi`. Bin 0 starts at an azimuth of 0, and bin 64 at -pi.
#[inline(always)]
pub fn phi_bin(iphi: i16) -> usize {
    usize::from(iphi as u16) / ((1 << 16) / PHI_BINS)
}

/// The bits of [`Hit::status`].
pub mod status {
    /// The cluster lies in one row, and that row is big.
    pub const BIG_X: u8 = 1;
    /// The cluster lies in one row.
    pub const ONE_X: u8 = 2;
    /// The cluster lies in one column, and that column is big.
    pub const BIG_Y: u8 = 4;
    /// The cluster lies in one column.
    pub const ONE_Y: u8 = 8;
}

cessy_lane::columns! {
    /// Where a particle crossed a module.
    pub struct Hit in HitColumns {
        /// The module's index, 0 to 1855.
        module: u16,
        /// The position along the module's rows, from its centre.
        x_local: f32 = "cm",
        /// The position along the module's columns, from its centre.
        y_local: f32 = "cm",
        /// The variance of `x_local`.
        x_local_var: f32 = "cm^2",
        /// The variance of `y_local`.
        y_local_var: f32 = "cm^2",
        /// Global x, less the beam spot's.
        x: f32 = "cm",
        /// Global y, less the beam spot's.
        y: f32 = "cm",
        /// Global z, less the beam spot's.
        z: f32 = "cm",
        /// The distance from the beam line.
        r: f32 = "cm",
        /// The azimuth around the beam line.
        iphi: i16 = "pi/32768",
        /// The cluster's charge, saturating at 2^32 - 1.
        charge: u32 = "e",
        /// The cluster's width in x, at most 1023; negative if it touches the module's edge.
        size_x: i16 = "pitch/8",
        /// The same in y.
        size_y: i16 = "pitch/8",
        /// Bit 1: the cluster lies in one row. Bit 0: and that row is big. Bits 3 and 2: the same
        /// for columns.
        status: u8,
    }
}

/// What a module's hits need along one axis. Lengths are in cm.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct AxisGeometry {
    /// The width of an ordinary pixel.
    pub pitch: f32,
    /// The correction for the Lorentz drift.
    pub shift: f32,
    /// How far the drift spreads the charge.
    pub charge_width: f32,
    /// The detector's origin in the module's frame.
    pub origin: f32,
    /// For a cluster of several pixels, of one, and of one big pixel.
    pub variances: [f32; 3],
}

/// What a module's hits need. Lengths are in cm.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Module {
    /// Along the rows.
    pub x: AxisGeometry,
    /// Along the columns.
    pub y: AxisGeometry,
    /// Of the sensor.
    pub thickness: f32,
    /// One over the height of the module's plane above the detector's origin, along local z.
    pub inverse_height: f32,
    /// The global position of its centre.
    pub position: [f32; 3],
    /// The global directions of local x, y and z.
    pub rotation: [[f32; 3]; 3],
}

/// The mean position of each barrel ladder and of the first discs, in cm.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
#[expect(missing_docs)]
pub struct MeanGeometry {
    pub ladder_z: [f32; LADDERS],
    pub ladder_x: [f32; LADDERS],
    pub ladder_y: [f32; LADDERS],
    pub ladder_r: [f32; LADDERS],
    pub ladder_min_z: [f32; LADDERS],
    pub ladder_max_z: [f32; LADDERS],
    /// At +z and at -z.
    pub first_disc_z: [f32; 2],
}

impl MeanGeometry {
    /// The same, as seen from the beam spot.
    pub fn relative_to(mut self, [x, y, z]: [f32; 3]) -> Self {
        for i in 0..LADDERS {
            self.ladder_x[i] -= x;
            self.ladder_y[i] -= y;
            self.ladder_r[i] = radius(self.ladder_x[i], self.ladder_y[i]);
        }
        let along_z = [&mut self.ladder_z, &mut self.ladder_min_z, &mut self.ladder_max_z];
        along_z.into_iter().flatten().chain(&mut self.first_disc_z).for_each(|value| *value -= z);
        self
    }
}

/// A cluster's projection on one axis.
struct Projection<I> {
    first: I,
    last: I,
    first_charge: I,
    last_charge: I,
}

/// A hit's measurement along one axis.
struct Measurement<L: Lanes> {
    position: L::Float,
    variance: L::Float,
    size: L::Int,
    /// [`status::ONE_X`] and [`status::BIG_X`], whichever the axis.
    status: L::Int,
}

impl Module {
    /// Turns the clusters from row `from` on into the hits from row `to` on.
    /// `index` is this module's.
    #[inline(always)]
    pub fn make_hits<L: Lanes>(
        &self,
        lanes: L,
        index: usize,
        beam_spot: [f32; 3],
        (clusters, from): (&ClusterColumns<Reading<'_>>, usize),
        (hits, to): (&HitColumns<Writing<'_>>, usize),
    ) {
        let (first, last) = (lanes.load(&clusters.first, from), lanes.load(&clusters.last, from));
        let rows = Projection {
            first: first >> Address::ROW_SHIFT,
            last: last >> Address::ROW_SHIFT,
            first_charge: lanes.load(&clusters.first_row_charge, from),
            last_charge: lanes.load(&clusters.last_row_charge, from),
        };
        let cols = Projection {
            first: first & Address::COL as i32,
            last: last & Address::COL as i32,
            first_charge: lanes.load(&clusters.first_col_charge, from),
            last_charge: lanes.load(&clusters.last_col_charge, from),
        };
        let u = self.measure::<L, Rows>(lanes, &self.x, rows);
        let v = self.measure::<L, Cols>(lanes, &self.y, cols);
        let x = self.global(0, u.position, v.position) - beam_spot[0];
        let y = self.global(1, u.position, v.position) - beam_spot[1];
        let z = self.global(2, u.position, v.position) - beam_spot[2];

        lanes.store(&hits.module, to, lanes.int(index as i32));
        lanes.store_float(&hits.x_local, to, u.position);
        lanes.store_float(&hits.y_local, to, v.position);
        lanes.store_float(&hits.x_local_var, to, u.variance);
        lanes.store_float(&hits.y_local_var, to, v.variance);
        lanes.store_float(&hits.x, to, x);
        lanes.store_float(&hits.y, to, y);
        lanes.store_float(&hits.z, to, z);
        lanes.store_float(&hits.r, to, radius(x, y));
        lanes.store(&hits.iphi, to, iphi(lanes, x, y));
        lanes.store(&hits.charge, to, lanes.load(&clusters.charge, from));
        lanes.store(&hits.size_x, to, u.size);
        lanes.store(&hits.size_y, to, v.size);
        lanes.store(
            &hits.status,
            to,
            u.status | v.status << (status::BIG_Y / status::BIG_X).ilog2(),
        );
    }

    /// Global coordinate `k` of a point on the module.
    #[inline(always)]
    fn global<F: Float>(&self, k: usize, x_local: F, y_local: F) -> F {
        x_local * self.rotation[0][k] + y_local * self.rotation[1][k] + self.position[k]
    }

    #[inline(always)]
    fn measure<L: Lanes, A: Axis>(
        &self,
        lanes: L,
        axis: &AxisGeometry,
        Projection { first, last, first_charge, last_charge }: Projection<L::Int>,
    ) -> Measurement<L> {
        let (inner_low, inner_high) = (A::edge(lanes, first + 1), A::edge(lanes, last));
        let (outer_low, outer_high) = (A::edge(lanes, first), A::edge(lanes, last + 1));
        let end_widths = (inner_low - outer_low) + (outer_high - inner_high);
        let middle = (inner_low + inner_high).to_float() * 0.5 - A::HALF_EXTENT;
        let centre = middle * axis.pitch + axis.shift;

        // The charge in the two end pixels is shared over an effective width. For a cluster of two
        // pixels the track's angle predicts it; otherwise it is their mean width.
        let cotangent = (centre - axis.origin) * self.inverse_height;
        let predicted = (cotangent * self.thickness - axis.charge_width).abs();
        let plausible = (last - first).is_eq(1) & predicted.is_le(axis.pitch);
        let width = select(plausible, predicted, end_widths.to_float() * (axis.pitch * 0.5));
        let (difference, sum) = (last_charge - first_charge, last_charge + first_charge);
        let position = centre + difference.to_float() / sum.to_float() * 0.5 * width;

        let at_edge = first.is_eq(0) | last.is_eq(A::PIXELS - 1);
        let one = first.is_eq(last);
        let one_big = one & end_widths.is_gt(2);
        let [several, single, single_big] = axis.variances;
        let variance = select(one, lanes.float(single), lanes.float(several));
        let variance = select(one_big, lanes.float(single_big), variance);
        let variance = select(at_edge, lanes.float(A::EDGE_ERROR * A::EDGE_ERROR), variance);

        let size = ((outer_high - outer_low) << 3) - eighths(lanes, difference.abs(), sum);
        let size = size.at_most(1023);
        let status =
            lanes.when(one, status::ONE_X.into()) | lanes.when(one_big, status::BIG_X.into());
        Measurement { position, variance, size: select(at_edge, -size, size), status }
    }
}

/// `8 * part / whole` rounded down, for `part < whole`. Long division is exact where `f32` is not.
#[inline(always)]
fn eighths<L: Lanes>(lanes: L, part: L::Int, whole: L::Int) -> L::Int {
    let (mut rest, mut quotient) = (part, lanes.int(0));
    for _ in 0..3 {
        rest = rest + rest;
        let fits = rest.is_ge(whole);
        rest = select(fits, rest - whole, rest);
        quotient = quotient << 1 | lanes.when(fits, 1);
    }
    quotient
}

#[inline(always)]
fn radius<F: Float>(x: F, y: F) -> F {
    (x * x + y * y).sqrt()
}

/// The azimuth in units of pi / 32768, by CMS's polynomial.
#[inline(always)]
#[expect(clippy::excessive_precision, reason = "these are the exact values of CMS's floats")]
fn iphi<L: Lanes>(lanes: L, x: L::Float, y: L::Float) -> L::Int {
    let t = (x.abs() - y.abs()) / (x.abs() + y.abs()).at_least(f32::MIN_POSITIVE);
    let left = x.is_lt(0.0);
    let t = select(left, -t, t);
    let t2 = t * t;
    let series = t2 * (t2 * (t2 * 406.64190673828125 - 1525.589599609375) + 3349.97412109375);
    let from_diagonal = (t * (series - 10422.177734375)).truncate();
    let angle = from_diagonal + select(left, lanes.int(24576), lanes.int(8192));
    select(y.is_lt(0.0), -angle, angle)
}
