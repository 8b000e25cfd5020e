//! The CPU's clustering of a fragment: label the pixels, add them up by label, and write the sums.
//! Three short loops keep more work in flight than one long one.

use super::grid::{Grid, NO_LABEL, Stop};
use super::tidy::Copies;
use crate::physics::cluster::{ChargeCut, Cluster, Extent, NO_CLUSTER};
use crate::physics::word::{Address, CHARGE_SHIFT};
use cessy_core::Columns;
use cessy_lane::{Lanes, Row};
use std::hint::select_unpredictable;

const LABELS: usize = 1 << u16::BITS;

/// Decoded words.
#[derive(Clone, Copy)]
pub(super) struct Pixels<'a> {
    pub addresses: &'a [u32],
    pub signals: &'a [u32],
}

/// Where one event's clusters go.
pub(super) struct Destination<'a> {
    pub cut: ChargeCut,
    pub clusters: &'a mut Columns<Cluster>,
    /// Rows of `clusters` in use.
    pub rows: usize,
    /// [`NO_CLUSTER`] until the module is met.
    pub module_positions: &'a mut [u32],
    pub module_counts: &'a mut [u32],
}

/// A fragment repeats a pixel, or comes back to a module after leaving it.
#[derive(Debug)]
pub(super) struct Untidy;

/// Works in stretches of whole modules: a fragment, unless the grid's labels run out before.
/// A label's *slot* counts from the stretch's first label, which has slot 1, so that the same few
/// slots stay in the cache. Slot 0 collects the words without a label.
pub(super) struct Labeller {
    grid: Grid,
    /// By word.
    labels: Vec<u16>,
    /// The stretch's modules, each with the slot after its last.
    modules: Vec<(u32, u16)>,
    merges: Merges,
    copies: Copies,
    /// By slot. Empty between stretches.
    extents: Box<[Extent; LABELS]>,
    /// By slot, the row of its cluster.
    rows: Box<[u32; LABELS]>,
}

impl Default for Labeller {
    fn default() -> Self {
        Self {
            grid: Grid::default(),
            labels: Vec::new(),
            modules: Vec::new(),
            merges: Merges { parents: (0..=u16::MAX).collect(), history: Vec::new() },
            copies: Copies::default(),
            extents: super::boxed(Extent::EMPTY),
            rows: super::boxed(NO_CLUSTER),
        }
    }
}

impl Labeller {
    /// Appends a fragment's clusters to `out`, and gives each word's row in `word_rows`.
    /// On an error, `out` is as it was.
    #[inline(always)]
    pub fn label(
        &mut self,
        lanes: impl Lanes,
        pixels: Pixels,
        mut word_rows: Option<&mut [u32]>,
        out: &mut Destination,
    ) -> Result<(), Untidy> {
        let (first_row, mut start) = (out.rows, 0);
        while start < pixels.addresses.len() {
            if self.grid.is_full() {
                self.grid.clear();
            }
            let base = self.grid.next - 1;
            let Ok(len) = self.label_stretch(&pixels.addresses[start..], base, out) else {
                self.merges.clear();
                out.forget(pixels.addresses, first_row);
                return Err(Untidy);
            };
            let (addresses, signals) = (&pixels.addresses[start..], &pixels.signals[start..]);
            self.add_up(
                lanes,
                base,
                Pixels { addresses: &addresses[..len], signals: &signals[..len] },
            );
            self.write_clusters(out);
            if let Some(word_rows) = &mut word_rows {
                self.write_word_rows(base, &mut word_rows[start..][..len]);
            }
            self.merges.clear();
            start += len;
        }
        Ok(())
    }

    /// Labels whole modules, and returns how many words that took.
    fn label_stretch(
        &mut self,
        addresses: &[u32],
        base: u16,
        out: &mut Destination,
    ) -> Result<usize, Untidy> {
        self.modules.clear();
        self.labels.resize(self.labels.len().max(addresses.len()), NO_LABEL);
        let mut word = 0;
        while let Some(&address) = addresses.get(word).filter(|_| !self.grid.is_full()) {
            if !Address(address).is_usable() {
                self.labels[word] = NO_LABEL;
                word += 1;
                continue;
            }
            let module = Address(address).module();
            if std::mem::replace(&mut out.module_positions[module as usize], 0) != NO_CLUSTER {
                return Err(Untidy);
            }
            self.grid.begin_module();
            let (first_word, mut may_repeat) = (word, false);
            loop {
                match self.grid.label(module, addresses, &mut self.labels, &mut word) {
                    Stop::End => break,
                    Stop::Crowded(labels) => {
                        may_repeat |= labels.iter().all(|&label| label >= self.grid.first);
                        let live = labels.into_iter().filter(|&label| label >= self.grid.first);
                        live.map(|label| label - base).reduce(|a, b| self.merges.join(a, b));
                        word += 1;
                    }
                }
            }
            if may_repeat && self.copies.has_repeat(&addresses[first_word..word]) {
                return Err(Untidy);
            }
            self.modules.push((module, self.grid.next - base));
        }
        Ok(word)
    }

    /// A cluster's pixels mostly follow each other, and each waits for the last one's sums. Walking in from
    /// both ends halves that wait.
    #[inline(always)]
    fn add_up(&mut self, lanes: impl Lanes, base: u16, Pixels { addresses, signals }: Pixels) {
        let (extents, len) = (&mut *self.extents, addresses.len());
        let (labels, signals) = (&self.labels[..len], &signals[..len]);
        for step in 0..len.div_ceil(2) {
            cessy_lane::unroll!(END < 2 => if END == 0 || step < len / 2 {
                let word = if END == 0 { step } else { len - 1 - step };
                let (slot, charge) = (labels[word].saturating_sub(base), (signals[word] >> CHARGE_SHIFT) as u16);
                extents[usize::from(slot)].add(lanes, Address(addresses[word]), charge.into());
            });
        }
    }

    /// Labels are in the order of their first words, and a merge keeps the lower one.
    #[inline(always)]
    fn write_clusters(&mut self, out: &mut Destination) {
        let (extents, rows) = (&mut *self.extents, &mut *self.rows);
        extents[0] = Extent::EMPTY;
        for &(from, into) in &self.merges.history {
            let extent = std::mem::replace(&mut extents[usize::from(from)], Extent::EMPTY);
            extents[usize::from(into)].merge(&extent);
        }
        let (clusters, mut row, mut first_slot) = (out.clusters.write(), out.rows, 1);
        for &(module, end_slot) in &self.modules {
            let (first_row, cut) = (row, out.cut);
            for slot in usize::from(first_slot)..usize::from(end_slot) {
                // Writing first saves a branch: a cluster that is not kept is overwritten.
                let cluster = extents[slot].cluster();
                cluster.write(&clusters, row);
                let kept = cut.keeps(module, cluster.charge);
                rows[slot] = select_unpredictable(kept, row as u32, NO_CLUSTER);
                row += usize::from(kept);
                extents[slot] = Extent::EMPTY;
            }
            out.module_positions[module as usize] = first_row as u32;
            out.module_counts[module as usize] = (row - first_row) as u32;
            first_slot = end_slot;
        }
        out.rows = row;
    }

    fn write_word_rows(&mut self, base: u16, word_rows: &mut [u32]) {
        for &(from, into) in self.merges.history.iter().rev() {
            self.rows[usize::from(from)] = self.rows[usize::from(into)];
        }
        for (row, label) in word_rows.iter_mut().zip(&self.labels) {
            *row = self.rows[usize::from(label.saturating_sub(base))];
        }
    }
}

impl Destination<'_> {
    /// Undoes all that was done for a fragment.
    #[cold]
    fn forget(&mut self, addresses: &[u32], first_row: usize) {
        self.rows = first_row;
        for address in addresses.iter().map(|&a| Address(a)).filter(|a| a.is_usable()) {
            self.module_positions[address.module() as usize] = NO_CLUSTER;
            self.module_counts[address.module() as usize] = 0;
        }
    }
}

/// Union-find over slots.
struct Merges {
    parents: Vec<u16>,
    /// Each root that was merged, with the lower root that took it in.
    history: Vec<(u16, u16)>,
}

impl Merges {
    /// Unites two slots, and returns their root.
    fn join(&mut self, a: u16, b: u16) -> u16 {
        let (a, b) = (self.root(a), self.root(b));
        let (kept, merged) = (a.min(b), a.max(b));
        if kept != merged {
            self.parents[usize::from(merged)] = kept;
            self.history.push((merged, kept));
        }
        kept
    }

    fn root(&mut self, mut slot: u16) -> u16 {
        while let parent = self.parents[usize::from(slot)]
            && parent != slot
        {
            self.parents[usize::from(slot)] = self.parents[usize::from(parent)];
            slot = parent;
        }
        slot
    }

    fn clear(&mut self) {
        for (merged, _) in self.history.drain(..) {
            self.parents[usize::from(merged)] = merged;
        }
    }
}
