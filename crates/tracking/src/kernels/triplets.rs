//! The GPU's search for triplets. They come by middle point, then in the order in which
//! [`Search::doublets`] finds the outer point, then the inner one.

use super::points::{Search, Side};
use crate::physics::triplet::{Triplet, TripletCuts, is_straight};
use cessy_lane::starts::range;
use cessy_lane::{Atomics, In, Out, Pass, Scalar};

/// A doublet, as seen from its middle point.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(16))]
pub struct Doublet {
    middle: u32,
    other: u32,
    way: [f32; 2],
}

/// Lists each point's doublets inwards, and if it has any, those outwards. An item is a point.
#[repr(C)]
#[expect(missing_docs)]
pub struct ListDoublets<'s, 'a> {
    pub search: Search<'s>,
    /// Each of these is by side.
    pub counts: [Out<'a, u32>; 2],
    pub starts: [In<'a, u32>; 2],
    pub doublets: [Out<'a, Doublet>; 2],
}

impl ListDoublets<'_, '_> {
    #[inline(always)]
    fn list(&self, middle: usize, side: Side) -> u32 {
        let (start, mut count) = (self.starts[side as usize].get(middle).copied(), 0);
        self.search.doublets(Scalar, middle, side, |other, passes| {
            if let Some(start) = start.filter(|_| passes) {
                let doublet = Doublet {
                    middle: middle as u32,
                    other: other as u32,
                    way: self.search.way(middle, other),
                };
                self.doublets[side as usize][(start + count) as usize].set(doublet);
            }
            count += u32::from(passes);
        });
        count
    }
}

impl Pass for ListDoublets<'_, '_> {
    const NAME: &'static str = "tracking_list_doublets";

    #[inline(always)]
    fn item(&self, _: &impl Atomics, middle: usize) {
        let inwards = self.list(middle, Side::Inwards);
        self.counts[0][middle].set(inwards);
        self.counts[1][middle].set(if inwards > 0 { self.list(middle, Side::Outwards) } else { 0 });
    }
}

/// Matches an outward doublet with all inward ones of its point, which a warp mostly has in common. An
/// item is an outward doublet.
#[repr(C)]
#[expect(missing_docs)]
pub struct MatchDoublets<'s, 'a> {
    pub search: Search<'s>,
    pub cuts: TripletCuts,
    pub doublet_starts: [In<'a, u32>; 2],
    pub doublets: [In<'a, Doublet>; 2],
    /// By outward doublet.
    pub matches: Out<'a, u32>,
    /// By point. Must start as zeros.
    pub counts: Out<'a, u32>,
    pub starts: In<'a, u32>,
    pub triplets: Out<'a, Triplet>,
}

impl MatchDoublets<'_, '_> {
    #[inline(always)]
    fn for_each_triplet(&self, outer: Doublet, mut found: impl FnMut(Triplet)) {
        let (search, middle) = (&self.search, outer.middle as usize);
        let limit = self.cuts.kink_limit(search.points.layer[middle]);
        for inner in &self.doublets[0][range(&self.doublet_starts[0], middle)] {
            if is_straight(inner.way, outer.way, limit) {
                let triplet =
                    Triplet { inner: inner.other, middle: outer.middle, outer: outer.other };
                if search.is_from_beam(&self.cuts, triplet) {
                    found(triplet);
                }
            }
        }
    }
}

impl Search<'_> {
    /// The cuts in x-y.
    #[inline(always)]
    pub fn is_from_beam(
        &self,
        cuts: &TripletCuts,
        Triplet { inner, middle, outer }: Triplet,
    ) -> bool {
        let places = [self.xy(inner as usize), self.xy(middle as usize), self.xy(outer as usize)];
        cuts.is_from_beam(self.points.layer[inner as usize], places)
    }
}

impl Pass for MatchDoublets<'_, '_> {
    const NAME: &'static str = "tracking_match_doublets";

    #[inline(always)]
    fn item(&self, atomics: &impl Atomics, index: usize) {
        if self.starts.is_empty() {
            let (outer, mut count) = (self.doublets[1][index], 0);
            self.for_each_triplet(outer, |_| count += 1);
            self.matches[index].set(count);
            if count > 0 {
                atomics.add(&self.counts, outer.middle, count);
            }
        } else if self.matches[index].get() > 0 {
            let outer = self.doublets[1][index];
            let earlier =
                &self.matches[self.doublet_starts[1][outer.middle as usize] as usize..index];
            let mut row = earlier
                .iter()
                .fold(self.starts[outer.middle as usize], |row, count| row + count.get());
            self.for_each_triplet(outer, |triplet| {
                self.triplets[row as usize].set(triplet);
                row += 1;
            });
        }
    }
}
