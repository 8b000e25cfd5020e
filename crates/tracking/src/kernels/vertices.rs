//! Clustering tracks in z by their density.
//!
//! Each track points to its nearest neighbour with more neighbours, and the tracks that lead to the same
//! peak are a cluster. The cluster of track `t` can give the vertices in the slots `2t` and `2t + 1`.

use crate::physics::track::TrackColumns;
use crate::physics::vertex::{ClusterFit, Crossing, Vertex, VertexColumns, VertexCuts};
use cessy_lane::starts::{owner, range};
use cessy_lane::{Atomics, In, Out, Pass, Reading, Row, Writing};
use core::ops::Range;

const NONE: u32 = u32::MAX;

/// The tracks of a batch.
#[derive(Clone, Copy)]
#[repr(C)]
#[expect(missing_docs)]
pub struct Tracks<'a> {
    pub tracks: TrackColumns<Reading<'a>>,
    pub event_starts: In<'a, u32>,
    pub cuts: VertexCuts,
}

impl Tracks<'_> {
    /// The tracks of the same event.
    #[inline(always)]
    fn around(&self, track: usize) -> Range<usize> {
        range(&self.event_starts, owner(&self.event_starts, track))
    }

    #[inline(always)]
    fn crossing(&self, track: usize) -> Crossing {
        Crossing {
            z: self.tracks.zip[track],
            variance: self.tracks.zip_var[track],
            pt: self.tracks.pt[track],
        }
    }

    #[inline(always)]
    fn is_used(&self, track: usize) -> bool {
        self.tracks.n_hits[track] > 3 && self.tracks.pt[track] >= self.cuts.min_pt
    }

    /// Calls `visit` with each other track that is used and may share a vertex with `track`.
    #[inline(always)]
    fn for_each_neighbour(&self, track: usize, mut visit: impl FnMut(usize)) {
        let (own, others) = (self.crossing(track), self.around(track));
        // Few are near, so they are noted as bits, which takes no branch.
        for (zs, first) in self.tracks.zip[others.clone()].chunks(32).zip(others.step_by(32)) {
            let is_near = |z: &f32| u32::from((z - own.z).abs() <= self.cuts.max_distance);
            let mut near = zs.iter().enumerate().fold(0, |bits, (i, z)| bits | is_near(z) << i);
            while near != 0 {
                let other = first + near.trailing_zeros() as usize;
                near &= near - 1;
                if other != track
                    && self.is_used(other)
                    && self.cuts.are_neighbours(own, self.crossing(other))
                {
                    visit(other);
                }
            }
        }
    }
}

/// Counts each track's neighbours. An item is a track.
#[repr(C)]
#[expect(missing_docs)]
pub struct CountNeighbours<'a> {
    pub tracks: Tracks<'a>,
    pub densities: Out<'a, u32>,
}

impl Pass for CountNeighbours<'_> {
    const NAME: &'static str = "tracking_count_neighbours";

    #[inline(always)]
    fn item(&self, _: &impl Atomics, track: usize) {
        let tracks = &self.tracks;
        let mut density = 0;
        if tracks.is_used(track) && tracks.crossing(track).variance <= tracks.cuts.max_seed_variance
        {
            tracks.for_each_neighbour(track, |_| density += 1);
        }
        self.densities[track].set(density);
    }
}

/// Finds each track's nearest denser neighbour, or the track itself. An item is a track.
#[repr(C)]
#[expect(missing_docs)]
pub struct Climb<'a> {
    pub tracks: Tracks<'a>,
    pub densities: In<'a, u32>,
    pub parents: Out<'a, u32>,
}

impl Pass for Climb<'_> {
    const NAME: &'static str = "tracking_climb";

    #[inline(always)]
    fn item(&self, _: &impl Atomics, track: usize) {
        let (z, mut parent, mut nearest) = (&self.tracks.tracks.zip, track, f32::INFINITY);
        let rank = |track: usize| (self.densities[track], -z[track]);
        if self.tracks.is_used(track) {
            self.tracks.for_each_neighbour(track, |other| {
                if rank(other) > rank(track) && (z[other] - z[track]).abs() < nearest {
                    (parent, nearest) = (other, (z[other] - z[track]).abs());
                }
            });
        }
        self.parents[track].set(parent as u32);
    }
}

/// Follows the parents to a peak, if that is dense enough. An item is a track.
#[repr(C)]
#[expect(missing_docs)]
pub struct FindPeaks<'a> {
    pub densities: In<'a, u32>,
    pub parents: In<'a, u32>,
    pub peaks: Out<'a, u32>,
    /// At least 1.
    pub min_neighbours: u32,
}

impl Pass for FindPeaks<'_> {
    const NAME: &'static str = "tracking_find_peaks";

    #[inline(always)]
    fn item(&self, _: &impl Atomics, track: usize) {
        let mut peak = track;
        while self.parents[peak] as usize != peak {
            peak = self.parents[peak] as usize;
        }
        self.peaks[track].set(if self.densities[peak] >= self.min_neighbours {
            peak as u32
        } else {
            NONE
        });
    }
}

/// Chains the tracks of each cluster, in their order. An item is a track.
#[repr(C)]
#[expect(missing_docs)]
pub struct ChainMembers<'a> {
    pub event_starts: In<'a, u32>,
    pub peaks: In<'a, u32>,
    /// By peak, the first track of its cluster.
    pub firsts: Out<'a, u32>,
    /// By track in a cluster, the next one, if there is one.
    pub nexts: Out<'a, u32>,
}

impl Pass for ChainMembers<'_> {
    const NAME: &'static str = "tracking_chain_members";

    #[inline(always)]
    fn item(&self, _: &impl Atomics, track: usize) {
        let peak = self.peaks[track];
        if peak == NONE {
            return;
        }
        let Range { start, end } = range(&self.event_starts, owner(&self.event_starts, track));
        let member_from = |first: usize| {
            let found = self.peaks[first..end].iter().position(|&other| other == peak);
            found.map_or(NONE, |place| (first + place) as u32)
        };
        self.nexts[track].set(member_from(track + 1));
        if peak as usize == track {
            self.firsts[track].set(member_from(start));
        }
    }
}

/// Fits the cluster of each peak. An item is a track.
#[repr(C)]
#[expect(missing_docs)]
pub struct FitClusters<'a> {
    pub tracks: Tracks<'a>,
    pub peaks: In<'a, u32>,
    /// From [`ChainMembers`].
    pub firsts: In<'a, u32>,
    pub nexts: In<'a, u32>,
    /// By slot. Those without a vertex have a negative `ndof`.
    pub vertices: VertexColumns<Writing<'a>>,
    /// By track, how many of its slots have one.
    pub counts: Out<'a, u32>,
    /// By track, the slot of its vertex.
    pub slots: Out<'a, u32>,
}

impl Pass for FitClusters<'_> {
    const NAME: &'static str = "tracking_fit_clusters";

    #[inline(always)]
    fn item(&self, _: &impl Atomics, peak: usize) {
        if self.peaks[peak] == NONE {
            self.slots[peak].set(NONE);
        }
        if self.peaks[peak] as usize != peak {
            self.vertices.ndof[2 * peak].set(-1);
            self.vertices.ndof[2 * peak + 1].set(-1);
            return self.counts[peak].set(0);
        }
        let next = |&track: &usize| {
            Some(self.nexts[track]).filter(|&next| next != NONE).map(|next| next as usize)
        };
        let members = core::iter::successors(Some(self.firsts[peak] as usize), next);
        let fit = ClusterFit::of(members.clone().map(|track| self.tracks.crossing(track)));
        let [first, second] = fit.vertices;
        first.write(&self.vertices, 2 * peak);
        second.write(&self.vertices, 2 * peak + 1);
        self.counts[peak].set(u32::from(first.ndof >= 0) + u32::from(second.ndof >= 0));
        for track in members {
            self.slots[track].set(
                fit.vertex_of(self.tracks.crossing(track))
                    .map_or(NONE, |which| 2 * peak as u32 + which),
            );
        }
    }
}

/// Writes each event's vertices by falling `sum_pt2`. An item is a slot.
#[repr(C)]
#[expect(missing_docs)]
pub struct SortVertices<'a> {
    pub track_starts: In<'a, u32>,
    pub unsorted: VertexColumns<Reading<'a>>,
    pub event_starts: In<'a, u32>,
    pub vertices: VertexColumns<Writing<'a>>,
    /// By slot, the vertex's place in its event.
    pub places: Out<'a, i32>,
}

impl Pass for SortVertices<'_> {
    const NAME: &'static str = "tracking_sort_vertices";

    #[inline(always)]
    fn item(&self, _: &impl Atomics, slot: usize) {
        let unsorted = &self.unsorted;
        if unsorted.ndof[slot] < 0 {
            return;
        }
        let event = owner(&self.track_starts, slot / 2);
        let (tracks, rank) =
            (range(&self.track_starts, event), |slot: usize| (-unsorted.sum_pt2[slot], slot));
        let before = (2 * tracks.start..2 * tracks.end)
            .filter(|&other| unsorted.ndof[other] >= 0 && rank(other) < rank(slot));
        let place = before.count();
        self.places[slot].set(place as i32);
        Vertex::read(unsorted, slot)
            .write(&self.vertices, self.event_starts[event] as usize + place);
    }
}

/// Gives each track the place of its vertex. An item is a track.
#[repr(C)]
#[expect(missing_docs)]
pub struct LinkTracks<'a> {
    pub slots: In<'a, u32>,
    pub places: In<'a, i32>,
    pub links: Out<'a, i32>,
}

impl Pass for LinkTracks<'_> {
    const NAME: &'static str = "tracking_link_tracks";

    #[inline(always)]
    fn item(&self, _: &impl Atomics, track: usize) {
        self.links[track].set(self.places.get(self.slots[track] as usize).copied().unwrap_or(-1));
    }
}
