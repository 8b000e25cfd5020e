//! Clusters to hits, and their index.

use crate::physics::cluster::ClusterColumns;
use crate::physics::hit::{HitColumns, Module, PHI_BINS, phi_bin};
use crate::physics::topology::{LAYER_STARTS, LAYERS, MODULES};
use cessy_lane::{
    Block, CountingSort, In, Kernel, Out, Reading, Scalar, Strided, THREADS, Writing,
};

/// A thread per hit, so that writes are contiguous. `blocks_per_event` blocks share each event.
#[repr(C)]
#[expect(missing_docs)]
pub struct MakeHits<'a> {
    pub blocks_per_event: u32,
    pub beam_spot: [f32; 3],
    pub modules: In<'a, Module>,
    pub module_starts: In<'a, u32>,
    pub module_positions: In<'a, u32>,
    pub clusters: ClusterColumns<Reading<'a>>,
    pub hits: HitColumns<Writing<'a>>,
}

impl Kernel for MakeHits<'_> {
    const NAME: &'static str = "pixel_make_hits";

    #[inline(always)]
    fn run(&self, block: &impl Block) {
        let first_module = (block.index() / self.blocks_per_event) as usize * MODULES;
        let starts = &self.module_starts[first_module..][..=MODULES];
        let next = starts[0] + block.index() % self.blocks_per_event * THREADS + block.thread();
        for hit in (Strided { next, end: starts[MODULES], step: self.blocks_per_event * THREADS }) {
            let module = starts.partition_point(|&start| start <= hit) - 1;
            let cluster = self.module_positions[first_module + module] + (hit - starts[module]);
            let (from, to) = ((&self.clusters, cluster as usize), (&self.hits, hit as usize));
            self.modules[module].make_hits(Scalar, module, self.beam_spot, from, to);
        }
    }
}

/// Sorts each layer's hits into bins of azimuth. A block per event and layer.
#[repr(C)]
#[expect(missing_docs)]
pub struct IndexHits<'a> {
    pub module_starts: In<'a, u32>,
    pub iphi: In<'a, i16>,
    pub phi_starts: Out<'a, u32>,
    pub by_phi: Out<'a, u32>,
}

impl Kernel for IndexHits<'_> {
    const NAME: &'static str = "pixel_index_hits";
    const SHARED_WORDS: u32 = CountingSort::WORDS;

    #[inline(always)]
    fn run(&self, block: &impl Block) {
        const { assert!(PHI_BINS == CountingSort::BINS as usize) };
        let index = block.index() as usize;
        let starts = &self.module_starts[index / LAYERS * MODULES..];
        let [first, end] = [0, 1].map(|k| starts[LAYER_STARTS[index % LAYERS + k] as usize]);
        let bin = |i| Some(phi_bin(self.iphi[(first + i) as usize]) as u32);
        let sort = CountingSort::count(block, block.shared(), end - first, bin);
        sort.place(block, |i, _, position| {
            self.by_phi[(first + position) as usize].set(first + i - starts[0]);
        });
        // The batch's last layer also closes the last bin.
        let bins = &self.phi_starts[index * PHI_BINS..];
        let own = PHI_BINS + usize::from(bins.len() == PHI_BINS + 1);
        for bin in block.share(0..own as u32) {
            bins[bin as usize].set(first + sort.start(bin));
        }
    }
}
