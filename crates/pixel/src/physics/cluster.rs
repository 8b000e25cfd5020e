//! What is kept of a cluster's pixels, and which clusters are kept.

use super::topology::LAYER_1_END;
use super::word::Address;

/// The most modules that one FED may read. Its 48 links could not serve more.
pub const MODULES_PER_FED: u32 = cessy_lane::CountingSort::BINS;
/// In place of a cluster's position: none.
pub const NO_CLUSTER: u32 = u32::MAX;

cessy_lane::columns! {
    /// All that a hit needs to know of its cluster.
    pub struct Cluster in ClusterColumns {
        /// The lowest row.
        first_row: u16,
        /// The lowest column.
        first_col: u16,
        /// The highest row.
        last_row: u16,
        /// The highest column.
        last_col: u16,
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

/// A [`Cluster`] being added up. The result does not depend on the order of merging.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(16))]
pub struct Extent {
    /// The lowest row, column, negated row and negated column. With all four as minima, one SIMD
    /// instruction updates them.
    sides: [i32; 4],
    side_charges: [u32; 4],
    charge: u32,
}

impl Extent {
    /// No pixels.
    pub const EMPTY: Self = Self { sides: [i32::MAX; 4], side_charges: [0; 4], charge: 0 };

    /// One pixel.
    #[inline(always)]
    pub fn pixel(address: Address, charge: u32) -> Self {
        let (row, col) = (address.row() as i32, address.col() as i32);
        Self { sides: [row, col, -row, -col], side_charges: [charge; 4], charge }
    }

    /// Adds the pixels of `other`.
    #[inline(always)]
    pub fn merge(&mut self, other: Self) {
        let mut merged = *self;
        for k in 0..4 {
            let side = self.sides[k].min(other.sides[k]);
            let ours = if self.sides[k] == side { self.side_charges[k] } else { 0 };
            let theirs = if other.sides[k] == side { other.side_charges[k] } else { 0 };
            (merged.sides[k], merged.side_charges[k]) = (side, ours + theirs);
        }
        // A module with every pixel saturated just exceeds 32 bits.
        merged.charge = self.charge.saturating_add(other.charge);
        *self = merged;
    }

    /// The charge so far.
    #[inline(always)]
    pub fn charge(&self) -> u32 {
        self.charge
    }

    /// The finished cluster.
    #[inline(always)]
    pub fn cluster(&self) -> Cluster {
        Cluster {
            first_row: self.sides[0] as u16,
            first_col: self.sides[1] as u16,
            last_row: -self.sides[2] as u16,
            last_col: -self.sides[3] as u16,
            first_row_charge: self.side_charges[0],
            first_col_charge: self.side_charges[1],
            last_row_charge: self.side_charges[2],
            last_col_charge: self.side_charges[3],
            charge: self.charge,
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
