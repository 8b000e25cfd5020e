//! On the CPU: list and match the doublets of one point at a time.

use super::{FindTriplets, Found};
use crate::host::limits::Limit;
use crate::host::offsets::Offsets;
use crate::kernels::points::{Search, Side};
use crate::physics::triplet::{Triplet, TripletCuts, is_straight};
use cessy_core::{Array, Cpu, Host, RawEvents, Result};
use cessy_lane::{Lane, Lanes, cells, dispatch};

/// After trying this many pairs of doublets in an event, the CPU counts the remaining doublets before
/// it goes on, so that it refuses an event quickly.
const SUSPECT_PAIRS: usize = 1 << 28;
/// Room for a register's spare lanes at the end of a list.
const SPARE: usize = 16;

/// The doublets of one point at a time, which stay in the nearest cache.
#[derive(Default)]
struct Scratch {
    /// The other points, by side.
    others: [Vec<u32>; 2],
    /// The r and z of the inner points, less the middle one's.
    inner_ways: [Vec<f32>; 2],
    /// An outer point, a place in the inner list, and a bit for each aligned point from there on.
    aligned: Vec<(u32, u32, u32)>,
    triplets: Vec<Triplet>,
}

impl FindTriplets for Cpu {
    fn find_triplets(
        &self,
        raw: &RawEvents,
        search: Search,
        cuts: TripletCuts,
        hit_starts: &Array<u32>,
    ) -> Result<Found<Host>> {
        let (mut starts, mut doublets) =
            (self.zeros::<u32>(search.points.x.len() + 1)?, Vec::new());
        self.with_scratch(|scratch: &mut Scratch| {
            scratch.triplets.clear();
            for (event, &[first, end]) in hit_starts.array_windows().enumerate() {
                let points = first as usize..end as usize;
                scratch.others.iter_mut().for_each(|list| list.resize(list.len().max(points.len() + SPARE), 0));
                scratch.inner_ways.iter_mut().for_each(|list| list.resize(list.len().max(points.len() + SPARE), 0.0));
                let (mut count, earlier) = (0, scratch.triplets.len());
                let mut rest = points.clone();
                for max_pairs in [SUSPECT_PAIRS, usize::MAX] {
                    (count, rest) = dispatch!(self.simd(), lanes => {
                        let (search, mut count, mut rest, mut pairs) = (search, count, rest.clone(), 0);
                        while pairs < max_pairs && let Some(middle) = rest.next() {
                            let [inwards, outwards] = scratch.list_doublets(lanes, &search, middle);
                            (count, pairs) = (count + inwards + outwards, pairs + inwards * outwards);
                            if outwards > 0 {
                                scratch.match_doublets(lanes, &search, &cuts, middle, [inwards, outwards]);
                            }
                            starts[middle + 1] = scratch.triplets.len() as u32;
                            Limit::DOUBLETS.check(raw, event, count)?;
                            Limit::TRIPLETS.check(raw, event, scratch.triplets.len() - earlier)?;
                        }
                        let mut total = count;
                        for middle in rest.clone() {
                            total += scratch.list_doublets(lanes, &search, middle).iter().sum::<usize>();
                            Limit::DOUBLETS.check(raw, event, total)?;
                        }
                        Result::<_>::Ok((count, rest))
                    })?;
                }
                doublets.push(count as u32);
                Limit::fit_batch(scratch.triplets.len())?;
            }
            let triplets = Cpu::copy(self, &scratch.triplets)?;
            Ok(Found { triplets, offsets: self.by_event(starts, hit_starts)?, doublets })
        })
    }
}

impl Scratch {
    /// Fills `others`, and gives the lengths.
    #[inline(always)]
    fn list_doublets<L: Lanes>(&mut self, lanes: L, search: &Search, middle: usize) -> [usize; 2] {
        let [inner, outer] = &mut self.others;
        match list(lanes, search, middle, Side::Inwards, inner) {
            0 => [0, 0],
            inwards => [inwards, list(lanes, search, middle, Side::Outwards, outer)],
        }
    }

    /// Few pairs are aligned, so it notes those without a branch and looks at them afterwards.
    #[inline(always)]
    fn match_doublets<L: Lanes>(
        &mut self,
        lanes: L,
        search: &Search,
        cuts: &TripletCuts,
        middle: usize,
        [inwards, outwards]: [usize; 2],
    ) {
        let ([inner, outer], [r, z]) = (&self.others, &mut self.inner_ways);
        for (i, &point) in inner[..inwards].iter().enumerate() {
            [r[i], z[i]] = search.way(middle, point as usize);
        }
        // NaN is aligned with nothing.
        r[inwards..inwards + L::WIDTH].fill(f32::NAN);
        let (limit, steps) =
            (cuts.kink_limit(search.points.layer[middle]), inwards.div_ceil(L::WIDTH));
        if self.aligned.len() <= steps * outwards {
            self.aligned.resize(steps * outwards + 1, Default::default());
        }
        let (aligned, mut count) = (&mut self.aligned[..], 0);
        let (r, z) = (&r[..steps * L::WIDTH], &z[..steps * L::WIDTH]);
        for &point in &outer[..outwards] {
            let [outer_r, outer_z] = search.way(middle, point as usize);
            let outer_way = [lanes.float(outer_r), lanes.float(outer_z)];
            for (step, (r, z)) in r.chunks_exact(L::WIDTH).zip(z.chunks_exact(L::WIDTH)).enumerate()
            {
                let bits = lanes.bits(is_straight(
                    [lanes.load_float(r, 0), lanes.load_float(z, 0)],
                    outer_way,
                    limit,
                ));
                aligned[count] = (point, (step * L::WIDTH) as u32, bits);
                count += usize::from(bits != 0);
            }
        }
        for &(outer, first, mut bits) in &aligned[..count] {
            while bits != 0 {
                let triplet = Triplet {
                    inner: inner[(first + bits.trailing_zeros()) as usize],
                    middle: middle as u32,
                    outer,
                };
                bits &= bits - 1;
                let len = self.triplets.len() + usize::from(search.is_from_beam(cuts, triplet));
                self.triplets.push(triplet);
                self.triplets.truncate(len);
            }
        }
    }
}

#[inline(always)]
fn list<L: Lanes>(
    lanes: L,
    search: &Search,
    middle: usize,
    side: Side,
    others: &mut [u32],
) -> usize {
    let (others, mut len) = (cells(others), 0);
    search.doublets(
        lanes,
        middle,
        side,
        #[inline(always)]
        |at, passes| {
            lanes.store(others, len, lanes.counting(at as i32).compress(passes));
            len += lanes.count(passes) as usize;
        },
    );
    len
}
