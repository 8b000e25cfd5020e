//! Choosing among candidates that share hits. An item is a candidate.

use super::Lists;
use super::candidates::NO_POINT;
use super::points::PointColumns;
use crate::physics::doublet::MAX_HITS;
use cessy_lane::{Atomics, In, Out, Pass, Reading};

/// The rounds of [`Rule::Nearest`]: one for each step outwards at which a doublet can start.
pub const ROUNDS: u32 = 5;

/// Which of `lists` lists has a doublet. It shares it with few others, however crowded its points are.
#[inline(always)]
fn list_of_doublet(inner: u32, outer: u32, lists: usize) -> u32 {
    let hash = (inner.wrapping_mul(0x9e37_79b1) ^ outer).wrapping_mul(0x85eb_ca6b);
    ((u64::from(hash) * lists as u64) >> 32) as u32
}

/// Lists the candidates that are still in by their points or doublets. An entry is a place in `candidates`.
#[repr(C)]
#[expect(missing_docs)]
pub struct ListCandidates<'a> {
    pub candidates: In<'a, u32>,
    /// Empty if all are.
    pub is_in: In<'a, u32>,
    pub lists: Lists<Out<'a, u32>>,
    pub by_doublet: bool,
}

impl Pass for ListCandidates<'_> {
    const NAME: &'static str = "tracking_list_candidates";

    #[inline(always)]
    fn item(&self, atomics: &impl Atomics, index: usize) {
        if self.is_in.get(index) != Some(&0) {
            let count = length(&self.candidates, index) - usize::from(self.by_doublet);
            for entry in index * MAX_HITS..index * MAX_HITS + count {
                let point = self.candidates[entry];
                let list = match self.by_doublet {
                    true => {
                        list_of_doublet(point, self.candidates[entry + 1], self.lists.heads.len())
                    }
                    false => point,
                };
                self.lists.push(atomics, list, entry);
            }
        }
    }
}

/// A candidate's number of points.
#[inline(always)]
pub fn length(candidates: &[u32], index: usize) -> usize {
    let points = &candidates[index * MAX_HITS..][..MAX_HITS];
    3 + usize::from(points[3] != NO_POINT)
        + usize::from(points[4] != NO_POINT)
        + usize::from(points[5] != NO_POINT)
}

/// Who wins a comparison.
#[derive(Clone, Copy)]
#[repr(C, u32)]
pub enum Rule {
    /// Before the fit: of those that share a doublet, the longest.
    Longest,
    /// Of those that share a doublet of this round, the one nearest to the beam.
    Nearest(u32),
    /// Of those that share a hit, the longest, and of triplets the one nearest to the beam.
    SharedHit,
}

/// Takes out each candidate that loses to another that is still in.
#[repr(C)]
#[expect(missing_docs)]
pub struct Compete<'a> {
    pub rule: Rule,
    pub points: PointColumns<Reading<'a>>,
    pub candidates: In<'a, u32>,
    /// By point for [`Rule::SharedHit`], and otherwise by doublet.
    pub lists: Lists<In<'a, u32>>,
    pub tips: In<'a, f32>,
    /// Empty if all are.
    pub is_in: In<'a, u32>,
    pub stays_in: Out<'a, u32>,
}

impl Compete<'_> {
    /// Ties go to the higher hit numbers.
    #[inline(always)]
    fn is_nearer(&self, other: usize, own: usize) -> bool {
        let (other_tip, own_tip) = (self.tips[other].abs(), self.tips[own].abs());
        if other_tip != own_tip {
            return other_tip < own_tip;
        }
        let row = |candidate: usize, i: usize| {
            self.points.row.get(self.candidates[candidate * MAX_HITS + i] as usize)
        };
        (0..MAX_HITS)
            .map(|i| (row(other, i), row(own, i)))
            .find(|(a, b)| a != b)
            .is_some_and(|(a, b)| a > b)
    }

    #[inline(always)]
    fn loses_at(&self, own: usize, length: usize, position: usize) -> bool {
        let entry = own * MAX_HITS + position;
        let (point, is_last) = (self.candidates[entry], position + 1 == length);
        let layer = u32::from(self.points.layer[point as usize]);
        let step = if layer < 4 { layer } else { 3 + (layer - 4) % 3 };
        let list = match self.rule {
            Rule::SharedHit => point,
            _ if is_last => return false,
            Rule::Nearest(round) if step != round => return false,
            _ => list_of_doublet(point, self.candidates[entry + 1], self.lists.heads.len()),
        };
        self.lists.any(list, |other_entry| {
            let other = other_entry / MAX_HITS;
            let shares_doublet = || {
                self.candidates[other_entry] == point
                    && self.candidates[other_entry + 1] == self.candidates[entry + 1]
            };
            let is_longer =
                || length < MAX_HITS && self.candidates[other * MAX_HITS + length] != NO_POINT;
            other != own
                && self.is_in.get(other) != Some(&0)
                && match self.rule {
                    Rule::Longest => shares_doublet() && is_longer(),
                    Rule::Nearest(_) => shares_doublet() && self.is_nearer(other, own),
                    Rule::SharedHit => is_longer() || length == 3 && self.is_nearer(other, own),
                }
        })
    }
}

impl Pass for Compete<'_> {
    const NAME: &'static str = "tracking_compete";

    #[inline(always)]
    fn item(&self, _: &impl Atomics, own: usize) {
        let stays_in = self.is_in.get(own) != Some(&0) && {
            let length = length(&self.candidates, own);
            !(0..length).any(|position| self.loses_at(own, length, position))
        };
        self.stays_in[own].set(stays_in.into());
    }
}
