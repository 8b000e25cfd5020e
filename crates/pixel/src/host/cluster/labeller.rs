//! The CPU's clustering: one pass over the pixels, in any order within a module.
//!
//! Two pixels touch exactly when they share a corner. So a pixel reads the labels at its four
//! corners, takes one or starts a new one, and writes it to all four. Only a pixel that bridges two
//! labels needs union-find, and that is rare, so the loop has no unpredictable branch.
//!
//! Labels keep counting up from module to module. A label below the module's first one is stale,
//! so the grid need not be cleared in between.

use crate::physics::cluster::{ChargeCut, ClusterColumns, Extent, NO_CLUSTER};
use crate::physics::topology::{Axis, Cols, Rows};
use crate::physics::word::{Address, CHARGE_SHIFT};
use cessy_lane::{Row, Writing};
use std::hint::select_unpredictable;

/// A new label needs a pixel with no neighbour yet, so a module has at most one per 2 x 2 pixels.
const MODULE_LABELS: u32 = (Rows::PIXELS / 2 * Cols::PIXELS / 2) as u32;
/// A power of two, so that masking replaces bounds checks.
const LABEL_SLOTS: usize = MODULE_LABELS.next_power_of_two() as usize;
const CORNERS: [usize; 4] = [0, 1, Address::NEXT_ROW as usize, Address::NEXT_ROW as usize + 1];

/// Decoded words.
#[derive(Clone, Copy)]
pub(super) struct Pixels<'a> {
    pub addresses: &'a [u32],
    pub signals: &'a [u32],
}

/// Where one event's clusters go.
pub(super) struct Destination<'a> {
    pub cut: ChargeCut,
    pub clusters: ClusterColumns<Writing<'a>>,
    /// Rows of `clusters` in use.
    pub rows: usize,
    /// [`NO_CLUSTER`] until the module is met.
    pub module_positions: &'a mut [u32],
    pub module_counts: &'a mut [u32],
}

/// A fragment repeats a pixel, or comes back to a module after leaving it.
#[derive(Debug)]
pub(super) struct Untidy;

#[derive(Clone, Copy, Default)]
struct Cell {
    /// The label at the pixel's lowest corner.
    corner: u16,
    /// The label of the pixel itself.
    own: u16,
}

pub(super) struct Labeller {
    grid: Box<[Cell; Address::CELLS + CORNERS[3]]>,
    /// The current module's first label, and the next free one. Never 0.
    first: u32,
    next: u32,
    /// By label less `first`. Empty between modules.
    extents: Box<[Extent; LABEL_SLOTS]>,
    merges: Merges,
    /// By label less `first`, the row of its cluster.
    rows: Box<[u32; LABEL_SLOTS]>,
}

fn boxed<T: Copy, const N: usize>(value: T) -> Box<[T; N]> {
    vec![value; N].try_into().unwrap_or_else(|_| unreachable!("the length is N"))
}

impl Default for Labeller {
    fn default() -> Self {
        let merges = Merges { parents: (0..MODULE_LABELS as u16).collect(), history: Vec::new() };
        let (grid, extents) = (boxed(Cell::default()), boxed(Extent::EMPTY));
        Self { grid, first: 1, next: 1, extents, merges, rows: boxed(0) }
    }
}

impl Labeller {
    /// Appends a fragment's clusters to `out`, and gives each word's row in `labels`.
    /// On an error, `out` is as it was.
    #[inline(always)]
    pub fn label(
        &mut self,
        pixels: Pixels,
        mut labels: Option<&mut [u32]>,
        out: &mut Destination,
    ) -> Result<(), Untidy> {
        let (first_row, mut start) = (out.rows, 0);
        labels.iter_mut().for_each(|labels| labels.fill(NO_CLUSTER));
        while let Some(&address) = pixels.addresses.get(start) {
            if !Address(address).is_usable() {
                start += 1;
                continue;
            }
            let module = Address(address).module();
            let rest =
                Pixels { addresses: &pixels.addresses[start..], signals: &pixels.signals[start..] };
            let met_before = out.module_positions[module as usize] != NO_CLUSTER;
            let Some(len) = self.label_module(module, rest).ok().filter(|_| !met_before) else {
                self.abandon(pixels, first_row, out);
                return Err(Untidy);
            };
            self.write_clusters(module, out);
            if let Some(labels) = &mut labels {
                self.write_labels(&rest.addresses[..len], &mut labels[start..]);
            }
            self.merges.clear();
            start += len;
        }
        Ok(())
    }

    /// Labels pixels until another module begins, and returns how many words that took.
    #[inline(always)]
    fn label_module(&mut self, module: u32, pixels: Pixels) -> Result<usize, Untidy> {
        if self.next + MODULE_LABELS > u16::MAX.into() {
            self.grid.fill(Cell::default());
            self.next = 1;
        }
        self.first = self.next;
        let (grid, extents) = (&mut *self.grid, &mut *self.extents);
        let (first, mut next) = (self.first, self.next);
        let mut end = Ok(pixels.addresses.len());
        for (i, (&address, &signal)) in pixels.addresses.iter().zip(pixels.signals).enumerate() {
            // Flags lie above the module, so this one test also catches unusable words.
            if address >> Address::MODULE_SHIFT != module {
                if Address(address).is_usable() {
                    end = Ok(i);
                    break;
                }
                continue;
            }
            let cell = Address(address).cell();
            if u32::from(grid[cell].own) >= first {
                end = Err(Untidy);
                break;
            }
            let corners = CORNERS.map(|corner| u32::from(grid[cell + corner].corner));
            let highest = corners[0].max(corners[1]).max(corners[2].max(corners[3]));
            let mut label = select_unpredictable(highest < first, next, highest);
            next += u32::from(highest < first);
            if corners.iter().any(|corner| corner.wrapping_sub(first) < label - first) {
                label = first + self.merges.join(corners.map(|corner| corner.wrapping_sub(first)));
            }
            CORNERS.iter().for_each(|corner| grid[cell + corner].corner = label as u16);
            grid[cell].own = label as u16;
            let pixel = Extent::pixel(Address(address), signal >> CHARGE_SHIFT);
            extents[(label - first) as usize % LABEL_SLOTS].merge(pixel);
        }
        self.next = next;
        end
    }

    /// Labels are in the order of their first words, and a merge keeps the lower one.
    #[inline(always)]
    fn write_clusters(&mut self, module: u32, out: &mut Destination) {
        for &(from, into) in &self.merges.history {
            let extent = std::mem::replace(&mut self.extents[usize::from(from)], Extent::EMPTY);
            self.extents[usize::from(into)].merge(extent);
        }
        let (clusters, mut row) = (out.clusters, out.rows);
        let labels = (self.next - self.first) as usize;
        for (extent, label_row) in self.extents[..labels].iter_mut().zip(self.rows.iter_mut()) {
            // Writing first saves a branch: a cluster that is not kept is overwritten.
            extent.cluster().write(&clusters, row);
            let kept = out.cut.keeps(module, extent.charge());
            *label_row = select_unpredictable(kept, row as u32, NO_CLUSTER);
            row += usize::from(kept);
            *extent = Extent::EMPTY;
        }
        out.module_positions[module as usize] = out.rows as u32;
        out.module_counts[module as usize] = (row - out.rows) as u32;
        out.rows = row;
    }

    fn write_labels(&mut self, addresses: &[u32], labels: &mut [u32]) {
        for &(from, into) in self.merges.history.iter().rev() {
            self.rows[usize::from(from)] = self.rows[usize::from(into)];
        }
        for (&address, row) in addresses.iter().zip(labels) {
            if Address(address).is_usable() {
                let label = u32::from(self.grid[Address(address).cell()].own);
                *row = self.rows[(label - self.first) as usize];
            }
        }
    }

    /// Undoes all that was done for a fragment.
    #[cold]
    fn abandon(&mut self, pixels: Pixels, first_row: usize, out: &mut Destination) {
        self.extents[..(self.next - self.first) as usize].fill(Extent::EMPTY);
        self.merges.clear();
        out.rows = first_row;
        for address in pixels.addresses.iter().map(|&a| Address(a)).filter(|a| a.is_usable()) {
            out.module_positions[address.module() as usize] = NO_CLUSTER;
            out.module_counts[address.module() as usize] = 0;
        }
    }
}

/// Union-find over one module's labels, counted from its first.
struct Merges {
    parents: Vec<u16>,
    /// Each root that was merged, with the lower root that took it in.
    history: Vec<(u16, u16)>,
}

impl Merges {
    /// Unites those of `labels` that are not stale, and returns their root.
    #[cold]
    fn join(&mut self, labels: [u32; 4]) -> u32 {
        let mut labels = labels.into_iter().filter(|&label| label < MODULE_LABELS);
        let mut kept = self.root(labels.next().expect("two labels met") as u16);
        for label in labels {
            let root = self.root(label as u16);
            if root != kept {
                let merged = root.max(kept);
                kept = root.min(kept);
                self.parents[usize::from(merged)] = kept;
                self.history.push((merged, kept));
            }
        }
        kept.into()
    }

    fn root(&mut self, mut label: u16) -> u16 {
        while let parent = self.parents[usize::from(label)]
            && parent != label
        {
            self.parents[usize::from(label)] = self.parents[usize::from(parent)];
            label = parent;
        }
        label
    }

    #[inline(always)]
    fn clear(&mut self) {
        for (merged, _) in self.history.drain(..) {
            self.parents[usize::from(merged)] = merged;
        }
    }
}
