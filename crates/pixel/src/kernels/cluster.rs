//! Pixels to clusters.
//!
//! A block hashes its fragment's pixels by address, which needs no order and finds duplicates.
//! Each pixel then looks up its neighbours and joins them in a lock-free union-find. The root of a
//! cluster is always its first word, so the result does not depend on how threads interleave.

use super::{Fragment, Fragments};
use crate::physics::cluster::{ChargeCut, ClusterColumns, Extent, NO_CLUSTER};
use crate::physics::topology::MODULES;
use crate::physics::word::{Address, CHARGE_SHIFT, WordColumns};
use cessy_lane::{Block, CountingSort, In, Kernel, Out, Reading, Row, Scalar, Words, Writing};

/// In place of a word's number: none.
const NONE: u32 = u32::MAX;

/// Finds each fragment's clusters, and writes those that pass the cut by module and first word,
/// from the fragment's first row on. A block per fragment.
#[repr(C)]
pub struct Clusterize<'a> {
    /// The batch's fragments.
    pub fragments: Fragments<'a>,
    /// Their words.
    pub words: WordColumns<Reading<'a>>,
    /// Each module's number among those of its FED.
    pub place_in_fed: In<'a, u8>,
    /// Which clusters to keep.
    pub cut: ChargeCut,
    /// Varies the hash, so that no input is always slow. Results do not depend on it.
    pub salt: u32,
    /// [`SCRATCH_PER_WORD`](Self::SCRATCH_PER_WORD) words for each data word, or nothing if no
    /// fragment is [crowded](Self::is_crowded).
    pub scratch: Out<'a, u32>,
    /// A row for each data word; most stay unused.
    pub clusters: ClusterColumns<Writing<'a>>,
    /// Clusters by event and module. Must start as zeros.
    pub module_counts: Out<'a, u32>,
    /// The first row of each module that has clusters.
    pub module_positions: Out<'a, u32>,
    /// The row of each word's cluster, unless empty.
    pub word_clusters: Out<'a, u32>,
}

impl Clusterize<'_> {
    /// An address, a parent and two hash slots.
    pub const SCRATCH_PER_WORD: u32 = 4;
    /// The largest fragment that is handled in shared memory: nearly four times the mean at a
    /// pile-up of 50. More would let fewer blocks share a multiprocessor.
    const ROOMY: u32 = 2048;

    /// Whether a fragment of this many words takes the same steps in slower, global memory.
    #[inline(always)]
    pub fn is_crowded(words: u32) -> bool {
        words > Self::ROOMY
    }
}

impl Kernel for Clusterize<'_> {
    const NAME: &'static str = "pixel_clusterize";
    const SHARED_WORDS: u32 = CountingSort::WORDS + Self::SCRATCH_PER_WORD * Self::ROOMY;

    #[inline(always)]
    fn run(&self, block: &impl Block) {
        let fragment = self.fragments.of(block);
        let len = fragment.words.end - fragment.words.start;
        if Self::is_crowded(len) {
            let first = Self::SCRATCH_PER_WORD * fragment.words.start;
            let scratch = block.global(&self.scratch).part(first, Self::SCRATCH_PER_WORD * len);
            self.clusterize(block, fragment, Forest::new(scratch, len, 2 * len, self.salt));
        } else if len > 0 {
            let scratch = Self::SCRATCH_PER_WORD * Self::ROOMY;
            let scratch = block.shared().part(CountingSort::WORDS, scratch);
            // An emptier hash table shortens the longest search in a warp.
            let slots = (4 * len).min(Self::SCRATCH_PER_WORD * Self::ROOMY - 2 * len);
            self.clusterize(block, fragment, Forest::new(scratch, len, slots, self.salt));
        }
    }
}

impl Clusterize<'_> {
    #[inline(always)]
    fn clusterize(&self, block: &impl Block, fragment: Fragment, forest: Forest<impl Words>) {
        let row = |i: u32| (fragment.words.start + i) as usize;
        let labels_wanted = !self.word_clusters.is_empty();
        if labels_wanted {
            block.share(0..forest.len).for_each(|i| self.word_clusters[row(i)].set(NO_CLUSTER));
        }
        forest.hash(block, |i| self.words.address[row(i)]);
        forest.join_neighbours(block);
        let lists = forest.into_lists(block, |i| self.words.signal[row(i)] >> CHARGE_SHIFT);

        let scratch = block.shared().part(0, CountingSort::WORDS);
        let by_module = CountingSort::count(block, scratch, forest.len, |i| {
            let module = forest.address(i).module();
            let kept = forest.parents.load(i) == i && lists.passes(i, module, self.cut);
            kept.then(|| self.place_in_fed[module as usize].into())
        });
        by_module.place(block, |root, place, position| {
            let mut extent = Extent::EMPTY;
            for i in lists.members(root) {
                extent.add(Scalar, forest.address(i), lists.charges.load(i));
                if labels_wanted {
                    self.word_clusters[row(i)].set(row(position) as u32);
                }
            }
            extent.cluster().write(&self.clusters, row(position));
            if position == by_module.start(place) {
                let module = fragment.event * MODULES + forest.address(root).module() as usize;
                self.module_counts[module].set(by_module.start(place + 1) - position);
                self.module_positions[module].set(row(position) as u32);
            }
        });
    }
}

/// The pixels of a fragment, by word number, as trees.
#[derive(Clone, Copy)]
struct Forest<W> {
    len: u32,
    addresses: W,
    /// An earlier pixel of the same cluster; itself for a root; [`NONE`] outside clusters.
    parents: W,
    /// Word numbers by address, with linear probing. At most half full.
    table: W,
    slots: u32,
    salt: u32,
}

impl<W: Words> Forest<W> {
    #[inline(always)]
    fn new(scratch: W, len: u32, slots: u32, salt: u32) -> Self {
        let (addresses, parents) = (scratch.part(0, len), scratch.part(len, len));
        Self { len, addresses, parents, table: scratch.part(2 * len, slots), slots, salt }
    }

    #[inline(always)]
    fn address(&self, i: u32) -> Address {
        Address(self.addresses.load(i))
    }

    /// Fills the table, and masks all copies of a pixel that occurs more than once.
    #[inline(always)]
    fn hash(&self, block: &impl Block, address: impl Fn(u32) -> u32) {
        block.share(0..self.slots).for_each(|slot| self.table.store(slot, NONE));
        for i in block.share(0..self.len) {
            let address = Address(address(i));
            self.addresses.store(i, address.0);
            self.parents.store(i, if address.is_usable() { i } else { NONE });
        }
        block.sync();
        for i in block.share(0..self.len).filter(|&i| self.address(i).is_usable()) {
            let twin = self.probe(self.address(i).0, |slot| self.table.compare_swap(slot, NONE, i));
            if twin != NONE {
                self.parents.swap(i, NONE);
                self.parents.swap(twin, NONE);
            }
        }
        block.sync();
        for i in block.share(0..self.len).filter(|&i| self.parents.load(i) == NONE) {
            self.addresses.store(i, self.address(i).0 | Address::MASKED);
        }
        block.sync();
    }

    /// Applies `visit` to slots until it gives a pixel with this address, or [`NONE`].
    #[inline(always)]
    fn probe(&self, address: u32, visit: impl Fn(u32) -> u32) -> u32 {
        // Mixing twice keeps regular patterns, such as a fully lit module, from forming long runs.
        let mixed = address.wrapping_mul(0x9e37_79b1).wrapping_add(self.salt);
        let mixed = (mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b);
        let mut slot = ((u64::from(mixed) * u64::from(self.slots)) >> 32) as u32;
        loop {
            let found = visit(slot);
            if found == NONE || self.address(found).0 == address {
                return found;
            }
            slot = if slot + 1 == self.slots { 0 } else { slot + 1 };
        }
    }

    #[inline(always)]
    fn find(&self, address: u32) -> u32 {
        self.probe(address, |slot| self.table.load(slot))
    }

    /// Each pixel looks at the row below and the column before; the other neighbours look at it.
    #[inline(always)]
    fn join_neighbours(&self, block: &impl Block) {
        for i in block.share(0..self.len).filter(|&i| self.address(i).is_usable()) {
            let here = self.address(i).0;
            let below = here.wrapping_sub(Address::NEXT_ROW);
            let (mut near, mut far) = (self.find(below), NONE);
            // The pixel straight below touches the three others, so it stands for them. Likewise
            // the one before touches the one below that.
            if near == NONE {
                far = self.find(below.wrapping_add(1));
                near = self.find(here.wrapping_sub(1));
            }
            if near == NONE {
                near = self.find(below.wrapping_sub(1));
            }
            self.join(i, if near == NONE { far } else { near });
            if near != NONE {
                self.join(i, far);
            }
        }
        block.sync();
    }

    #[inline(always)]
    fn join(&self, mut a: u32, mut b: u32) {
        while b != NONE {
            (a, b) = (self.root(a), self.root(b));
            let (earlier, later) = (a.min(b), a.max(b));
            if earlier == later || self.parents.compare_swap(later, later, earlier) == later {
                return;
            }
        }
    }

    /// Shortens the path as it goes, which keeps the total time near linear.
    #[inline(always)]
    fn root(&self, mut i: u32) -> u32 {
        let mut parent = self.parents.load_atomic(i);
        while parent != i {
            let grandparent = self.parents.load_atomic(parent);
            if grandparent != parent {
                self.parents.fetch_min(i, grandparent);
            }
            (i, parent) = (parent, grandparent);
        }
        i
    }

    /// Chains each cluster's pixels behind their root, in the memory of the table.
    #[inline(always)]
    fn into_lists(self, block: &impl Block, charge: impl Fn(u32) -> u32) -> Lists<W> {
        let (next, charges) = (self.table.part(0, self.len), self.table.part(self.len, self.len));
        for i in block.share(0..self.len) {
            next.store(i, NONE);
            charges.store(i, charge(i));
        }
        block.sync();
        for i in block.share(0..self.len).filter(|&i| self.address(i).is_usable()) {
            let root = self.root(i);
            if root != i {
                next.store(i, next.swap(root, i));
            }
        }
        block.sync();
        Lists { next, charges }
    }
}

/// The pixels of each cluster, as a linked list that starts at its root.
struct Lists<W> {
    next: W,
    charges: W,
}

impl<W: Words> Lists<W> {
    #[inline(always)]
    fn members(&self, root: u32) -> impl Iterator<Item = u32> {
        core::iter::successors(Some(root), |&i| Some(self.next.load(i)).filter(|&i| i != NONE))
    }

    /// Most clusters pass after a pixel or two.
    #[inline(always)]
    fn passes(&self, root: u32, module: u32, cut: ChargeCut) -> bool {
        let mut charge = 0u32;
        self.members(root).any(|i| {
            charge = charge.saturating_add(self.charges.load(i));
            cut.keeps(module, charge)
        })
    }
}
