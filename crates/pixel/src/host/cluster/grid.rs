//! Labelling pixels in one pass, in any order within a module.
//!
//! Two pixels touch exactly when they share a corner. So a pixel reads the labels at its four
//! corners, takes one or starts a new one, and writes it to all four. Only a pixel that bridges two
//! labels needs more, and that is rare, so the loop has no unpredictable branch.
//!
//! Labels keep counting up from module to module. One below the module's first is stale, so the
//! grid need not be cleared in between.

use crate::physics::topology::{Axis, Cols, Rows};
use crate::physics::word::Address;
use std::hint::{cold_path, select_unpredictable};

/// A new label needs a pixel with no neighbour yet, so a module has at most one per 2 x 2 pixels.
const MODULE_LABELS: u32 = (Rows::PIXELS / 2 * Cols::PIXELS / 2) as u32;
const CORNERS: [usize; 4] = [0, 1, Address::NEXT_ROW as usize, Address::NEXT_ROW as usize + 1];

/// The label of a word that joins no cluster.
pub(super) const NO_LABEL: u16 = 0;

/// Why labelling stopped at a word.
pub(super) enum Stop {
    /// It belongs to another module, or there is none.
    End,
    /// It touches several labels, or had one at every corner already, as a repeated pixel has. It has been
    /// labelled, and these were its corners.
    Crowded([u16; 4]),
}

/// One module's pixels, and the labels given out since the last clearing.
pub(super) struct Grid {
    /// The label at each pixel's lowest corner.
    cells: Box<[u16; Address::CELLS + CORNERS[3]]>,
    /// The current module's first label.
    pub first: u16,
    /// The next free label.
    pub next: u16,
}

impl Default for Grid {
    fn default() -> Self {
        Self { cells: super::boxed(NO_LABEL), first: NO_LABEL + 1, next: NO_LABEL + 1 }
    }
}

impl Grid {
    /// Whether the labels might run out within one more module.
    pub fn is_full(&self) -> bool {
        u32::from(self.next) + MODULE_LABELS > u16::MAX.into()
    }

    /// Starts the labels again.
    pub fn clear(&mut self) {
        let used = (Rows::PIXELS as usize + 1) * Address::NEXT_ROW as usize;
        self.cells[..used].fill(NO_LABEL);
        self.next = NO_LABEL + 1;
    }

    /// Makes all labels so far stale.
    pub fn begin_module(&mut self) {
        self.first = self.next;
    }

    /// Labels words of `module` from `*word` on, and leaves `*word` at the one that stopped it.
    ///
    /// Not inlined, so that the loop has the registers to itself.
    #[inline(never)]
    pub fn label(
        &mut self,
        module: u32,
        addresses: &[u32],
        labels: &mut [u16],
        word: &mut usize,
    ) -> Stop {
        let (cells, labels) = (&mut *self.cells, &mut labels[..addresses.len()]);
        let (first, mut next, mut i) = (u32::from(self.first), u32::from(self.next), *word);
        let stop = loop {
            let Some(&address) = addresses.get(i) else { break Stop::End };
            // Flags lie above the module, so this one test also catches unusable words.
            if address >> Address::MODULE_SHIFT != module {
                cold_path();
                if Address(address).is_usable() {
                    break Stop::End;
                }
                labels[i] = NO_LABEL;
                i += 1;
                continue;
            }
            let cell = Address(address).cell();
            let [a, b, c, d] = CORNERS.map(|corner| u32::from(cells[cell + corner]));
            let highest = a.max(b).max(c.max(d));
            let label = select_unpredictable(highest < first, next, highest);
            next += u32::from(highest < first);
            CORNERS.iter().for_each(|corner| cells[cell + corner] = label as u16);
            labels[i] = label as u16;
            let is_bridge =
                [a, b, c, d].iter().any(|other| other.wrapping_sub(first) < label - first);
            if is_bridge || a + b + c + d == 4 * label {
                cold_path();
                break Stop::Crowded([a, b, c, d].map(|label| label as u16));
            }
            i += 1;
        };
        (self.next, *word) = (next as u16, i);
        stop
    }
}
