//! From triplets to candidates.
//!
//! Only doublets that are part of a triplet matter from here on. Triplet `t` has the doublets `2t` and
//! `2t + 1`, and the first of a point's triplets to have a doublet stands in for the others.

use super::Lists;
use super::points::PointColumns;
use crate::physics::doublet::{FIRST_LAYERS, MAX_HITS};
use crate::physics::triplet::{Triplet, are_parallel};
use cessy_lane::starts::range;
use cessy_lane::{Atomics, In, Out, Pass, Reading};

/// Fills a candidate up after its last point.
pub const NO_POINT: u32 = u32::MAX;

/// The triplets of a batch.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Triplets<'a> {
    /// By middle point, with equal outer points together.
    pub all: In<'a, Triplet>,
    /// Where each middle point's start.
    pub starts: In<'a, u32>,
}

impl Triplets<'_> {
    /// A doublet's inner and outer point.
    #[inline(always)]
    fn ends(&self, doublet: usize) -> (u32, u32) {
        let triplet = &self.all[doublet / 2];
        if doublet.is_multiple_of(2) {
            (triplet.inner, triplet.middle)
        } else {
            (triplet.middle, triplet.outer)
        }
    }
}

/// Finds each doublet's stand-in, and lists those by their outer point. An item is a triplet.
#[repr(C)]
#[expect(missing_docs)]
pub struct ListByOuterPoint<'a> {
    pub triplets: Triplets<'a>,
    pub stand_ins: Out<'a, u32>,
    pub lists: Lists<Out<'a, u32>>,
}

impl Pass for ListByOuterPoint<'_> {
    const NAME: &'static str = "tracking_list_by_outer_point";

    #[inline(always)]
    fn item(&self, atomics: &impl Atomics, index: usize) {
        let own = self.triplets.all[index];
        let first = self.triplets.starts[own.middle as usize] as usize;
        let earlier = &self.triplets.all[first..index];
        let same_inner =
            earlier.iter().position(|other| other.inner == own.inner).map_or(index, |i| first + i);
        let same_outer =
            index - earlier.iter().rev().take_while(|other| other.outer == own.outer).count();
        self.stand_ins[2 * index].set(2 * same_inner as u32);
        self.stand_ins[2 * index + 1].set(2 * same_outer as u32 + 1);
        if same_inner == index {
            self.lists.push(atomics, own.middle, 2 * index);
        }
        if same_outer == index {
            self.lists.push(atomics, own.outer, 2 * index + 1);
        }
    }
}

/// Marks a doublet that is parallel to a shorter one with the same outer point and another inner module:
/// the "fishbone" that overlapping modules cause. An item is a doublet.
#[repr(C)]
#[expect(missing_docs)]
pub struct MarkFishbones<'a> {
    pub points: PointColumns<Reading<'a>>,
    pub triplets: Triplets<'a>,
    pub stand_ins: In<'a, u32>,
    pub lists: Lists<In<'a, u32>>,
    pub is_marked: Out<'a, u8>,
}

impl Pass for MarkFishbones<'_> {
    const NAME: &'static str = "tracking_mark_fishbones";

    #[inline(always)]
    fn item(&self, _: &impl Atomics, doublet: usize) {
        if self.stand_ins[doublet] as usize != doublet {
            return;
        }
        let (points, (inner, outer)) = (&self.points, self.triplets.ends(doublet));
        let [x, y, z] =
            [points.x[outer as usize], points.y[outer as usize], points.z[outer as usize]];
        let way = |point: usize| {
            let [x, y, z] = [points.x[point] - x, points.y[point] - y, points.z[point] - z];
            ([x, y, z], x * x + y * y + z * z)
        };
        let (own, inner) = (way(inner as usize), inner as usize);
        let is_marked = self.lists.any(outer, |doublet| {
            let other = self.triplets.ends(doublet).0 as usize;
            are_parallel(own, way(other))
                && points.module[other] != points.module[inner]
                && (way(other).1, points.row[other]) < (own.1, points.row[inner])
        });
        self.is_marked[doublet].set(is_marked.into());
    }
}

/// Follows every chain of unmarked triplets to its end. An item is the chain's first triplet.
#[repr(C)]
#[expect(missing_docs)]
pub struct ChainTriplets<'a> {
    pub layers: In<'a, u8>,
    pub triplets: Triplets<'a>,
    pub stand_ins: In<'a, u32>,
    pub is_marked: In<'a, u8>,
    pub counts: Out<'a, u32>,
    pub starts: In<'a, u32>,
    pub candidates: Out<'a, u32>,
}

impl ChainTriplets<'_> {
    #[inline(always)]
    fn is_unmarked(&self, doublet: usize) -> bool {
        self.is_marked[self.stand_ins[doublet] as usize] == 0
    }

    /// Calls `visit` with each point that can follow the doublet from `inner` to `outer`, or with
    /// [`NO_POINT`] if none can.
    #[inline(always)]
    fn follow(&self, inner: u32, outer: u32, mut visit: impl FnMut(u32)) {
        let mut rest =
            if outer == NO_POINT { 0..0 } else { range(&self.triplets.starts, outer as usize) };
        let mut is_first = true;
        loop {
            let next =
                rest.find(|&t| self.triplets.all[t].inner == inner && self.is_unmarked(2 * t + 1));
            if next.is_none() && !is_first {
                return;
            }
            visit(next.map_or(NO_POINT, |t| self.triplets.all[t].outer));
            is_first = false;
        }
    }
}

impl Pass for ChainTriplets<'_> {
    const NAME: &'static str = "tracking_chain_triplets";

    #[inline(always)]
    fn item(&self, _: &impl Atomics, index: usize) {
        let Triplet { inner: a, middle: b, outer: c } = self.triplets.all[index];
        let (start, mut count) = (self.starts.get(index).copied(), 0);
        let can_start = FIRST_LAYERS >> self.layers[a as usize] & 1 == 1;
        if can_start && self.is_unmarked(2 * index) && self.is_unmarked(2 * index + 1) {
            self.follow(b, c, |d| {
                self.follow(c, d, |e| {
                    self.follow(d, e, |f| {
                        if let Some(start) = start {
                            let cells =
                                &self.candidates[(start + count) as usize * MAX_HITS..][..MAX_HITS];
                            cells
                                .iter()
                                .zip(&[a, b, c, d, e, f])
                                .for_each(|(cell, &point)| cell.set(point));
                        }
                        count += 1;
                    });
                });
            });
        }
        self.counts[index].set(count);
    }
}
