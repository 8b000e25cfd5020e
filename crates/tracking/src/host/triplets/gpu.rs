//! On the GPU: list all doublets, then match them.

use super::{FindTriplets, Found};
use crate::host::PTX;
use crate::host::limits::Limit;
use crate::host::offsets::Offsets;
use crate::kernels::points::Search;
use crate::kernels::triplets::{ListDoublets, MatchDoublets};
use crate::physics::triplet::TripletCuts;
use cessy_core::{Array, Device, Gpu, Processor, RawEvents, Result, Scan};
use cessy_lane::In;

impl FindTriplets for Gpu {
    fn find_triplets(
        &self,
        raw: &RawEvents,
        search: Search,
        cuts: TripletCuts,
        hit_starts: &Array<u32, Device>,
    ) -> Result<Found<Device>> {
        let points = search.points.x.len();
        let mut counts = [self.array(points)?, self.array(points)?];
        let list = |counts: &mut [Array<u32, Device>; 2],
                    sides: Option<&[Scan<Device>; 2]>,
                    [inwards, outwards]: [usize; 2]| {
            let mut lists = [self.array(inwards)?, self.array(outwards)?];
            let starts = sides
                .map_or([In::EMPTY; 2], |sides| sides.each_ref().map(|side| side.starts.read()));
            let (counts, doublets) =
                (counts.each_mut().map(Array::write), lists.each_mut().map(Array::write));
            self.each(PTX, points, ListDoublets { search, counts, starts, doublets })
                .map(|()| lists)
        };
        list(&mut counts, None, [0; 2])?;
        let sides = [self.offsets(&counts[0], hit_starts)?, self.offsets(&counts[1], hit_starts)?];
        let [inwards, outwards] =
            [self.sizes(&sides[0].event_starts)?, self.sizes(&sides[1].event_starts)?];
        let doublets =
            Vec::from_iter(inwards.iter().zip(&outwards).map(|(a, b)| a.saturating_add(*b)));
        let (total, outwards) =
            (Limit::DOUBLETS.total(raw, &doublets)?, Limit::DOUBLETS.total(raw, &outwards)?);
        let doublet_starts = sides.each_ref().map(|side| side.starts.read());
        let lists = list(&mut counts, Some(&sides), [total - outwards, outwards])?;

        let (mut matches, mut counts) = (self.array(outwards)?, self.zeros(points)?);
        let mut pair_up = |counts: &mut Array<u32, Device>,
                           starts: Option<&Array<u32, Device>>,
                           rows|
         -> Result<_> {
            let mut triplets = self.array(rows)?;
            let pass = MatchDoublets {
                search,
                cuts,
                doublet_starts,
                doublets: lists.each_ref().map(Array::read),
                matches: matches.write(),
                counts: counts.write(),
                starts: starts.map_or(In::EMPTY, Array::read),
                triplets: triplets.write(),
            };
            self.each(PTX, outwards, pass).map(|()| triplets)
        };
        pair_up(&mut counts, None, 0)?;
        let offsets = self.offsets(&counts, hit_starts)?;
        let rows = Limit::TRIPLETS.total(raw, &self.sizes(&offsets.event_starts)?)?;
        Ok(Found {
            triplets: pair_up(&mut counts, Some(&offsets.starts), rows)?,
            offsets,
            doublets,
        })
    }
}
