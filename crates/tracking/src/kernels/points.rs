//! The hits in the order of their index, in which a window of azimuth is contiguous.

use crate::physics::doublet::{End, PairCuts};
use cessy_lane::starts::{owner, range};
use cessy_lane::{Arithmetic, Atomics, In, Lanes, Pass, Reading, Row, Scalar, Writing};
use cessy_pixel::physics::hit::{HitColumns, PHI_BINS, phi_bin};
use cessy_pixel::physics::topology::{LAYERS, layer_of};

cessy_lane::columns! {
    /// What the search needs of a hit.
    pub struct Point in PointColumns {
        /// As in the hit.
        x: f32,
        /// As in the hit.
        y: f32,
        /// As in the hit.
        z: f32,
        /// As in the hit.
        r: f32,
        /// As in the hit.
        iphi: i16,
        /// The hit's `size_y`.
        size: i16,
        /// As in the hit.
        module: u16,
        /// The module's layer.
        layer: u8,
        /// The event's number in the batch.
        event: u16,
        /// The hit's row in the batch.
        row: u32,
    }
}

/// Copies the hits. An item is a point.
#[repr(C)]
#[expect(missing_docs)]
pub struct CopyPoints<'a> {
    pub hits: HitColumns<Reading<'a>>,
    pub event_starts: In<'a, u32>,
    pub by_phi: In<'a, u32>,
    pub points: PointColumns<Writing<'a>>,
}

impl Pass for CopyPoints<'_> {
    const NAME: &'static str = "tracking_copy_points";

    #[inline(always)]
    fn item(&self, _: &impl Atomics, index: usize) {
        let (hits, event) = (&self.hits, owner(&self.event_starts, index));
        let row = (self.event_starts[event] + self.by_phi[index]) as usize;
        let (module, layer) = (hits.module[row], layer_of(hits.module[row].into()));
        let (x, y, z, r) = (hits.x[row], hits.y[row], hits.z[row], hits.r[row]);
        let (iphi, size) = (hits.iphi[row], hits.size_y[row]);
        Point { x, y, z, r, iphi, size, module, layer, event: event as u16, row: row as u32 }
            .write(&self.points, index);
    }
}

/// Which way a doublet leads from its point.
#[derive(Clone, Copy, PartialEq)]
#[expect(missing_docs)]
pub enum Side {
    Inwards,
    Outwards,
}

/// Finds the doublets of a point that could be the middle of a triplet.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Search<'a> {
    /// The batch's points.
    pub points: PointColumns<Reading<'a>>,
    /// As in the hits' index.
    pub phi_starts: In<'a, u32>,
    /// For each layer its pairs inwards, then outwards. A layer without both has none.
    pub pairs: In<'a, PairCuts>,
    /// Where each of those groups starts.
    pub pair_starts: In<'a, u32>,
}

impl Search<'_> {
    #[inline(always)]
    fn load<L: Lanes>(&self, lanes: L, at: usize) -> End<L> {
        let points = &self.points;
        let (r, z) = (lanes.load_float(&points.r, at), lanes.load_float(&points.z, at));
        End { r, z, iphi: lanes.load(&points.iphi, at), size: lanes.load(&points.size, at) }
    }

    /// Calls `found(at, mask)` for each step through the windows of `point`. The mask says which of the
    /// points from `at` on make a doublet with it.
    #[inline(always)]
    pub fn doublets<L: Lanes>(
        &self,
        lanes: L,
        point: usize,
        side: Side,
        mut found: impl FnMut(usize, L::Mask),
    ) {
        let (own, layer) = (self.load(Scalar, point), usize::from(self.points.layer[point]));
        let middle = End::<L> {
            r: lanes.float(own.r),
            z: lanes.float(own.z),
            iphi: lanes.int(own.iphi),
            size: lanes.int(own.size),
        };
        let first_layer = usize::from(self.points.event[point]) * LAYERS;
        for &cuts in &self.pairs[range(&self.pair_starts, 2 * layer + side as usize)] {
            if side == Side::Outwards && !cuts.can_start(&own) {
                continue;
            }
            let other = if side == Side::Inwards { cuts.inner } else { cuts.outer };
            let bins = &self.phi_starts[(first_layer + other as usize) * PHI_BINS..][..=PHI_BINS];
            let (mut low, high) = (
                phi_bin((own.iphi - cuts.phi_window) as i16),
                phi_bin((own.iphi + cuts.phi_window) as i16),
            );
            // A window that wraps around has two stretches.
            loop {
                let (mut at, end) = (
                    bins[low] as usize,
                    bins[if low <= high { high + 1 } else { PHI_BINS }] as usize,
                );
                while at < end {
                    let others = self.load(lanes, at);
                    let passes = match side {
                        Side::Inwards => cuts.can_start(&others) & cuts.accepts(&others, &middle),
                        Side::Outwards => cuts.accepts(&middle, &others),
                    };
                    found(at, passes & lanes.counting(0).is_lt((end - at) as i32));
                    at += L::WIDTH;
                }
                if low <= high {
                    break;
                }
                low = 0;
            }
        }
    }

    /// The r and z of `point`, less those of `middle`.
    #[inline(always)]
    pub fn way(&self, middle: usize, point: usize) -> [f32; 2] {
        [self.points.r[point] - self.points.r[middle], self.points.z[point] - self.points.z[middle]]
    }

    /// The x and y of `point`.
    #[inline(always)]
    pub fn xy(&self, point: usize) -> [f32; 2] {
        [self.points.x[point], self.points.y[point]]
    }
}
