//! What is kept of a cluster's pixels, and which clusters are kept.

use super::topology::LAYER_1_END;
use super::word::Address;
use cessy_lane::{Arithmetic, Lanes, Scalar, cells, select, steps};

/// The most modules that one FED may read. Its 48 links could not serve more.
pub const MODULES_PER_FED: u32 = cessy_lane::CountingSort::BINS;
/// In place of a cluster's position: none.
pub const NO_CLUSTER: u32 = u32::MAX;

cessy_lane::columns! {
    /// All that a hit needs to know of its cluster.
    pub struct Cluster in ClusterColumns {
        /// The lowest row and the lowest column, placed as in an [`Address`].
        first: u32,
        /// The highest row and the highest column, likewise.
        last: u32,
        /// The charge in the lowest row.
        first_row_charge: u32 = "e",
        /// The charge in the lowest column.
        first_col_charge: u32 = "e",
        /// The charge in the highest row.
        last_row_charge: u32 = "e",
        /// The charge in the highest column.
        last_col_charge: u32 = "e",
        /// The charge of all pixels.
        charge: u32 = "e",
    }
}

/// A [`Cluster`] being added up. The result does not depend on the order of the pixels.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(16))]
pub struct Extent {
    /// The lowest row, column, negated row and negated column, as fields of an [`Address`].
    /// With all four as minima, one SIMD instruction updates them.
    sides: [i32; 4],
    side_charges: [i32; 4],
    charge: u64,
}

impl Extent {
    /// No pixels.
    pub const EMPTY: Self = Self { sides: [i32::MAX; 4], side_charges: [0; 4], charge: 0 };

    /// Adds a pixel.
    #[inline(always)]
    pub fn add(&mut self, lanes: impl Lanes, address: Address, charge: u32) {
        #[inline(always)]
        fn add<L: Lanes>(extent: &mut Extent, lanes: L, address: Address, charge: u32) {
            const FIELDS: [u32; 4] = [Address::ROW, Address::COL, Address::ROW, Address::COL];
            for k in steps::<L>(4) {
                let field = lanes.int(address.0 as i32) & lanes.load(&FIELDS, k);
                let side = select(lanes.load(&[0, 0, 1, 1], k).is_eq(1), -field, field);
                extent.merge_sides(lanes, k, side, lanes.int(charge as i32));
            }
        }
        add(self, lanes.narrow(), address, charge);
        self.charge += u64::from(charge);
    }

    /// Adds the pixels of `other`.
    pub fn merge(&mut self, other: &Self) {
        (0..4).for_each(|k| self.merge_sides(Scalar, k, other.sides[k], other.side_charges[k]));
        self.charge += other.charge;
    }

    /// The outermost line keeps its charge; lines that tie add theirs.
    #[inline(always)]
    fn merge_sides<L: Lanes>(&mut self, lanes: L, k: usize, side: L::Int, charge: L::Int) {
        let (ours, our_charge) = (lanes.load(&self.sides, k), lanes.load(&self.side_charges, k));
        let kept = select(ours.is_gt(side), lanes.int(0), our_charge);
        let added = select(side.is_gt(ours), lanes.int(0), charge);
        lanes.store(cells(&mut self.sides), k, ours.at_most(side));
        lanes.store(cells(&mut self.side_charges), k, kept + added);
    }

    /// The finished cluster.
    #[inline(always)]
    pub fn cluster(&self) -> Cluster {
        let [first_row, first_col, minus_last_row, minus_last_col] = self.sides;
        Cluster {
            first: (first_row | first_col) as u32,
            last: (-minus_last_row | -minus_last_col) as u32,
            first_row_charge: self.side_charges[0] as u32,
            first_col_charge: self.side_charges[1] as u32,
            last_row_charge: self.side_charges[2] as u32,
            last_col_charge: self.side_charges[3] as u32,
            // A module with every pixel saturated just exceeds 32 bits.
            charge: self.charge.min(u32::MAX.into()) as u32,
        }
    }
}

/// The charges, in electrons, that a cluster must exceed.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ChargeCut {
    /// In barrel layer 1.
    pub layer_1: u32,
    /// Elsewhere.
    pub elsewhere: u32,
}

impl ChargeCut {
    /// Whether a cluster of `module` with this charge is kept.
    #[inline(always)]
    pub fn keeps(self, module: u32, charge: u32) -> bool {
        charge > if module < LAYER_1_END as u32 { self.layer_1 } else { self.elsewhere }
    }
}
