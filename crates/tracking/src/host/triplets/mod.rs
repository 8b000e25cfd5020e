//! Points to triplets, which is most of the work. Each processor has its own way.

mod cpu;
mod gpu;

use crate::kernels::points::Search;
use crate::physics::triplet::{Triplet, TripletCuts};
use cessy_core::{Array, Processor, RawEvents, Result, Scan};

/// The triplets of a batch.
pub(super) struct Found<M> {
    pub triplets: Array<Triplet, M>,
    /// By middle point.
    pub offsets: Scan<M>,
    /// How many doublets each event has.
    pub doublets: Vec<u32>,
}

pub(super) trait FindTriplets: Processor {
    fn find_triplets(
        &self,
        raw: &RawEvents,
        search: Search,
        cuts: TripletCuts,
        hit_starts: &Array<u32, Self::Memory>,
    ) -> Result<Found<Self::Memory>>;
}
