//! The CPU's clustering of a stretch: judge the samples, find where candidates start, take their
//! sums as differences of running totals, judge them, and copy the amplitudes.

use super::stretch::{COPY, List, ROOM, Stretch, steps};
use crate::StripConditions;
use crate::physics::cabling::{STRIP_BITS, Tables};
use crate::physics::channel::Channel;
use crate::physics::cluster::{Cluster, Cuts, NOWHERE, Sums};
use bytemuck::Zeroable;
use cessy_core::{Columns, SimdLevel};
use cessy_lane::{Arithmetic, Float, Int, Lane, Lanes, cells, dispatch, select};
use std::hint::cold_path;

/// Squared noise is totalled as an integer, in hundredths, which has no order to keep.
const HUNDREDTHS: f32 = 100.0;
/// That differs from the `f32` sum of up to 768 strips by less than half of this, relatively.
/// A candidate so close to the cluster threshold gets the `f32` sum.
const NEAR_TIE: f32 = 1e-4;

/// Where a batch's clusters go.
pub(super) struct Destination<'a> {
    pub clusters: &'a mut Columns<Cluster>,
    pub rows: usize,
    /// Grows as needed, and never shrinks.
    pub amplitudes: &'a mut Vec<u8>,
    pub amplitudes_used: usize,
}

#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(64))]
struct Passes {
    // By sample.
    variances: List<f32>,
    amplitudes: List<u8>,
    reaches: List<i32>,
    /// Its position if it is kept; later, the last kept position before it.
    last_kept: List<i32>,
    /// Its share of samples, charge, moment and variance; later, the sums of the shares before it.
    /// None reaches 2^31.
    totals: List<[i32; 4]>,

    // By candidate, with one more for the end of the stretch.
    first_samples: List<i32>,
    first_positions: List<i32>,
    last_positions: List<i32>,
    sums: List<[i32; 4]>,
    bad_before: List<u8>,
    bad_after: List<u8>,

    // By cluster: its first sample, or the complement of that unless one copy gives its amplitudes.
    sources: List<i32>,
}

pub(super) struct Clusterizer(Box<Passes>, Box<[Stretch; 2]>);

impl Default for Clusterizer {
    fn default() -> Self {
        Self(Box::new(Passes::zeroed()), Box::new(Zeroable::zeroed()))
    }
}

impl Clusterizer {
    /// Appends the clusters of one event's payload bytes and channels, and notes their `faults` by slot.
    pub fn event(
        &mut self,
        simd: SimdLevel,
        conditions: &StripConditions,
        input: (&[u8], &[Channel]),
        faults: &mut [u8],
        out: &mut Destination,
    ) {
        let (passes, tables, cuts) = (&mut *self.0, conditions.tables(), conditions.constants.cuts);
        // One stretch is laid out ahead, so that its noise has time to arrive.
        let ([first, second], mut row) = (&mut *self.1, 0);
        let (mut stretch, mut next) = (first, second);
        dispatch!(simd, lanes => stretch.lay_out(lanes, tables, input, &mut row, faults));
        while stretch.len > 0 {
            dispatch!(simd, lanes => next.lay_out(lanes, tables, input, &mut row, faults));
            dispatch!(simd, _ => stretch.fetch_noise(&tables.noise));
            dispatch!(simd, lanes => passes.judge(lanes, cuts, stretch));
            let candidates = dispatch!(simd, lanes => passes.find_candidates(lanes, stretch.len));
            dispatch!(simd, lanes => passes.add_up(lanes.narrow(), stretch, candidates));
            if cuts.max_adjacent_bad > 0 {
                passes.find_adjacent_bad(cuts, tables, candidates);
            }
            let first_row = out.rows;
            dispatch!(simd, lanes => passes.write_clusters(lanes, cuts, tables, (stretch, candidates), out));
            passes.write_amplitudes(stretch, first_row, out);
            std::mem::swap(&mut stretch, &mut next);
        }
    }
}

impl Passes {
    #[inline(always)]
    fn judge<L: Lanes>(&mut self, lanes: L, cuts: Cuts, stretch: &Stretch) {
        let samples = stretch.len;
        for i in steps::<L>(samples) {
            let inputs = [
                lanes.load(&stretch.positions, i),
                lanes.load(&stretch.samples, i),
                lanes.load(&stretch.entries, i),
            ];
            let (share, reach) =
                cuts.judge(lanes, inputs, lanes.load_float(&stretch.inverse_gains, i));
            lanes.store(cells(&mut self.amplitudes), i, share.charge);
            lanes.store_float(cells(&mut self.variances), i, share.variance);
            let hundredths = (share.variance * HUNDREDTHS + 0.5).truncate();
            lanes.store_quads(
                &mut self.totals[i..],
                [share.samples, share.charge, share.moment, hundredths],
            );
            lanes.store(cells(&mut self.last_kept), i, share.last);
            lanes.store(cells(&mut self.reaches), i, reach);
        }
        self.totals[samples % ROOM..][..4].fill([0; 4]);
    }

    /// Returns their number.
    #[inline(always)]
    fn find_candidates<L: Lanes>(&mut self, lanes: L, samples: usize) -> usize {
        let (mut candidates, mut last_kept) = (0, NOWHERE);
        for i in steps::<L>(samples) {
            let before = lanes.load(&self.last_kept, i).max_before(&mut last_kept);
            lanes.store(cells(&mut self.last_kept), i, before);
        }
        for i in steps::<L>(samples) {
            let starts = lanes.load(&self.last_kept, i).is_lt(lanes.load(&self.reaches, i));
            lanes.store(
                cells(&mut self.first_samples),
                candidates % ROOM,
                lanes.counting(i as i32).compress(starts),
            );
            candidates += lanes.count(starts) as usize;
        }
        self.first_samples[candidates % ROOM..][..=COPY].fill(samples as i32);
        self.last_kept[samples] = last_kept;
        candidates
    }

    #[inline(always)]
    fn add_up<L: Lanes>(&mut self, lanes: L, stretch: &Stretch, candidates: usize) {
        for field in (0..4).step_by(L::WIDTH) {
            let mut total = lanes.int(0);
            for rows in self.totals.as_chunks_mut::<4>().0.iter_mut().take(stretch.len / 4 + 1) {
                for row in rows {
                    let share = lanes.load(row, field);
                    lanes.store(cells(row), field, total);
                    total = total + share;
                }
            }
        }
        for (number, &[first, end]) in
            self.first_samples[..=candidates % ROOM].array_windows().enumerate()
        {
            let (first, end) = (first as usize % ROOM, end as usize % ROOM);
            self.first_positions[number] = stretch.positions[first];
            self.last_positions[number] = self.last_kept[end];
            for field in (0..4).step_by(L::WIDTH) {
                let sum =
                    lanes.load(&self.totals[end], field) - lanes.load(&self.totals[first], field);
                lanes.store(cells(&mut self.sums[number]), field, sum);
            }
        }
        // Spare lanes get sums and indices that do no harm.
        self.first_positions[candidates % ROOM..][..COPY].fill(0);
        self.last_positions[candidates % ROOM..][..COPY].fill(0);
        self.sums[candidates % ROOM..][..COPY].fill([0; 4]);
    }

    fn find_adjacent_bad(&mut self, cuts: Cuts, tables: Tables, candidates: usize) {
        for number in 0..candidates {
            self.bad_before[number] =
                cuts.adjacent_bad(&tables, self.first_positions[number], -1) as u8;
            self.bad_after[number] =
                cuts.adjacent_bad(&tables, self.last_positions[number], 1) as u8;
        }
    }

    /// The sums of the candidates from `number` on.
    #[inline(always)]
    fn sums<L: Lanes>(
        &self,
        lanes: L,
        cuts: Cuts,
        number: usize,
        real: L::Mask,
    ) -> Sums<L::Int, L::Float> {
        let [samples, charge, moment, hundredths] = lanes.load_quads(&self.sums[number..]);
        let last = lanes.load(&self.last_positions, number);
        let mut sums = Sums {
            last,
            samples,
            charge,
            moment,
            variance: hundredths.to_float() * HUNDREDTHS.recip(),
        };
        let (needed, reached) = cuts.significance(&sums);
        if lanes.count(real & (needed - reached).abs().is_le(reached * NEAR_TIE)) > 0 {
            sums.variance = lanes.load_float(&self.variances_in_order(number), 0);
        }
        sums
    }

    #[cold]
    #[inline(never)]
    fn variances_in_order(&self, number: usize) -> [f32; COPY] {
        let sum =
            |&[first, end]: &[i32; 2]| self.variances[first as usize..end as usize].iter().sum();
        let bounds = self.first_samples[number..].array_windows().take(COPY);
        let mut sums = bounds.map(sum);
        std::array::from_fn(|_| sums.next().unwrap_or(0.0))
    }

    #[inline(always)]
    fn write_clusters<L: Lanes>(
        &mut self,
        lanes: L,
        cuts: Cuts,
        tables: Tables,
        (stretch, candidates): (&Stretch, usize),
        out: &mut Destination,
    ) {
        let (clusters, mut kept) = (out.clusters.write(), 0);
        for number in steps::<L>(candidates) {
            let real = lanes.counting(number as i32).is_lt(candidates as i32);
            let first_sample = lanes.load(&self.first_samples, number);
            let first = lanes.load(&self.first_positions, number);
            let ends =
                [first, lanes.load(&self.bad_before, number), lanes.load(&self.bad_after, number)];
            let sums = self.sums(lanes, cuts, number, real);
            let mut verdict = cuts.finish(lanes, &tables, ends, sums);
            verdict.kept = verdict.kept & real;
            verdict.write(lanes, &clusters, out.rows + kept);

            let last_sample =
                (first_sample + verdict.size - 1).at_least(0).at_most(stretch.len as i32 - 1);
            let one_each = (last_sample - first_sample + 1).is_eq(verdict.size)
                & lanes.gather(&stretch.positions, last_sample).is_eq(sums.last);
            let source =
                select(one_each & verdict.size.is_le(COPY as i32), first_sample, -first_sample - 1);
            lanes.store(cells(&mut self.sources), kept % ROOM, source.compress(verdict.kept));
            kept += lanes.count(verdict.kept) as usize;
        }
        out.rows += kept;
    }

    fn write_amplitudes(&self, stretch: &Stretch, first_row: usize, out: &mut Destination) {
        let clusters = out.clusters.read();
        let (sizes, mut at) = (&clusters.size[first_row..out.rows], out.amplitudes_used);
        out.amplitudes_used += sizes.iter().map(|&size| usize::from(size)).sum::<usize>();
        out.amplitudes.resize(out.amplitudes.len().max(out.amplitudes_used + COPY), 0);
        let amplitudes = &mut out.amplitudes[..];
        for (row, (&size, &source)) in (first_row..).zip(sizes.iter().zip(&self.sources)) {
            if source >= 0 {
                amplitudes[at..at + COPY]
                    .copy_from_slice(&self.amplitudes[source as usize % ROOM..][..COPY]);
            } else {
                // The cluster is wide, or has strips without a sample.
                cold_path();
                let origin = i32::from(clusters.module[row]) << STRIP_BITS
                    | i32::from(clusters.first_strip[row]);
                let space = &mut amplitudes[at..][..size.into()];
                space.fill(0);
                for i in (!source as usize..stretch.len)
                    .take_while(|&i| stretch.positions[i] < origin + i32::from(size))
                {
                    space[(stretch.positions[i] - origin) as usize] = self.amplitudes[i];
                }
            }
            at += usize::from(size);
        }
    }
}
