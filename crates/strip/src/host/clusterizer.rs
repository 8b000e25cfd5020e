//! The CPU's clustering.
//!
//! Runs and clusters are a few strips long, so a loop over one of them would mispredict its end
//! every time. Instead, a stretch of whole modules goes through flat passes that stay in the cache:
//! lay the samples end to end and ask for their noise; fetch that; judge the samples and keep
//! running totals; take each candidate's sums as differences of those; copy the amplitudes.

use super::StripConditions;
use crate::physics::cabling::{CHANNEL_STRIPS, Connection, PAIRS, STRIP_BITS, Tables, entry};
use crate::physics::channel::{Channel, Encoding, Run};
use crate::physics::cluster::{Cluster, Cuts, NOWHERE, Sums};
use crate::physics::fault::Fault;
use bytemuck::Zeroable;
use cessy_core::{Columns, SimdLevel};
use cessy_lane::simd::prefetch;
use cessy_lane::{Arithmetic, Float, Int, Lane, Lanes, Scalar, cells, dispatch, select};
use std::hint::cold_path;

/// A stretch ends with the module that brings it to this many samples.
const STRETCH: usize = 512;
/// Runs and clusters are copied in pieces of this many strips, whatever their length. What goes
/// past the end is overwritten by the next one.
pub(super) const COPY: usize = 16;
/// A power of two, so that masking replaces bounds checks.
const ROOM: usize = (STRETCH + PAIRS * CHANNEL_STRIPS as usize + COPY).next_power_of_two();
/// A channel's bytes are asked for this many rows before their use.
const LOOK_AHEAD: usize = 8;

/// Where a batch's clusters go.
pub(super) struct Destination<'a> {
    pub clusters: &'a mut Columns<Cluster>,
    pub rows: usize,
    /// Grows as needed, and never shrinks.
    pub amplitudes: &'a mut Vec<u8>,
    pub amplitudes_used: usize,
}

/// Noise that has been asked for: [`COPY`] entries from `index` on, for the samples from `to` on.
#[derive(Clone, Copy, Zeroable)]
struct Fetch {
    index: u32,
    to: u32,
}

/// The noise table, only to prefetch from; a channel's first entry in it; and that channel.
type Source = (*const u16, u32, Connection);

/// A value for each sample or candidate of a stretch. The spare length takes a SIMD step's spill,
/// and keeps the lists in different cache sets.
type List<T> = [T; ROOM + 48];

/// Squared noise is totalled as an integer, in hundredths, which has no order to keep.
const HUNDREDTHS: f32 = 100.0;
/// That differs from the `f32` sum of up to 768 strips by less than half of this, relatively.
/// A candidate so close to the cluster threshold gets the `f32` sum.
const NEAR_TIE: f32 = 1e-4;

/// One stretch.
#[derive(Clone, Copy, Zeroable)]
struct Passes {
    fetches: List<Fetch>,

    // By sample.
    positions: List<i32>,
    samples: List<u8>,
    entries: List<u16>,
    inverse_gains: List<f32>,
    variances: List<f32>,
    amplitudes: List<u8>,
    reaches: List<i32>,
    /// Its position if it is kept; later, the last kept position before it.
    last_kept: List<i32>,
    /// Its share of samples, charge, moment and variance.
    shares: [List<i32>; 4],
    /// The sums of the shares before it. None reaches 2^31.
    totals: [List<i32>; 4],

    // By candidate, with one more for the end of the stretch.
    first_samples: List<i32>,
    first_totals: [List<i32>; 4],
    bad_before: List<u8>,
    bad_after: List<u8>,

    // By cluster: its first sample, or the complement of that unless one copy gives its amplitudes.
    sources: List<i32>,
}

pub(super) struct Clusterizer(Box<Passes>);

impl Default for Clusterizer {
    fn default() -> Self {
        Self(Box::new(Passes::zeroed()))
    }
}

impl Clusterizer {
    /// Appends the clusters of one event's `channels`, and notes their `faults` by slot.
    pub fn event(
        &mut self,
        simd: SimdLevel,
        conditions: &StripConditions,
        (bytes, channels): (&[u8], &[Channel]),
        faults: &mut [u8],
        out: &mut Destination,
    ) {
        let (passes, tables, cuts) = (&mut *self.0, conditions.tables(), conditions.constants.cuts);
        let mut row = 0;
        while row < channels.len() {
            let (fetches, samples) = dispatch!(simd, lanes => passes.lay_out(lanes, tables, (bytes, channels), &mut row, faults));
            dispatch!(simd, _ => passes.fetch_noise(&tables.noise, fetches));
            dispatch!(simd, lanes => passes.judge(lanes, cuts, samples));
            let candidates = dispatch!(simd, lanes => passes.find_candidates(lanes, samples));
            dispatch!(simd, lanes => passes.add_up(lanes, samples, candidates));
            if cuts.max_adjacent_bad > 0 {
                passes.find_adjacent_bad(cuts, tables, candidates);
            }
            let first_row = out.rows;
            dispatch!(simd, lanes => passes.write_clusters(lanes, cuts, tables, [samples, candidates], out));
            passes.write_amplitudes(samples, first_row, out);
        }
    }
}

impl Passes {
    /// Takes whole modules from `*next_row` on, and returns their numbers of fetches and samples.
    #[inline(always)]
    fn lay_out<L: Lanes>(
        &mut self,
        lanes: L,
        tables: Tables,
        (bytes, channels): (&[u8], &[Channel]),
        next_row: &mut usize,
        faults: &mut [u8],
    ) -> (usize, usize) {
        let (mut row, mut counts) = (*next_row, (0, 0));
        let connections = &tables.connections[..channels.len()];
        let module = |row: usize| connections[row].position >> STRIP_BITS;
        while row < channels.len() && (counts.1 < STRETCH || module(row) == module(row - 1)) {
            let (channel, connection) = (channels[row], connections[row]);
            let later = channels[(row + LOOK_AHEAD).min(channels.len() - 1)];
            prefetch(bytes.as_ptr().wrapping_add(later.start as usize));
            // Zeros are a channel without data, which must not cost a branch of its own.
            let plain = channel.encoding.bits <= 8 && channel.encoding.shift == 0;
            let source = (tables.noise.as_ptr(), row as u32 * CHANNEL_STRIPS, connection);
            let fault = if plain {
                Channel { encoding: Encoding::BYTE, ..channel }.for_each_run(
                    bytes,
                    #[inline(always)]
                    |run| match bytes[run.start as usize..].first_chunk::<COPY>() {
                        Some(samples) if run.count <= COPY as u32 => {
                            self.samples[counts.1 % ROOM..][..COPY].copy_from_slice(samples);
                            self.place(lanes, source, run.strip, run.count, &mut counts);
                        }
                        _ => {
                            counts = self.lay_out_slowly(source, bytes, Encoding::BYTE, run, counts)
                        }
                    },
                )
            } else {
                channel.for_each_run(bytes, |run| {
                    counts = self.lay_out_slowly(source, bytes, channel.encoding, run, counts)
                })
            };
            if fault != Fault::None {
                cold_path();
                faults[connection.slot as usize] = fault as u8;
            }
            row += 1;
        }
        *next_row = row;
        counts
    }

    /// For a run that is long, or not stored as plain bytes.
    #[cold]
    #[inline(never)]
    fn lay_out_slowly(
        &mut self,
        source: Source,
        bytes: &[u8],
        encoding: Encoding,
        run: Run,
        mut counts: (usize, usize),
    ) -> (usize, usize) {
        for (i, sample) in (0..run.count).zip(&mut self.samples[counts.1..]) {
            *sample = encoding.sample(bytes, run.start, i) as u8;
        }
        for i in (0..run.count).step_by(COPY) {
            self.place(
                Scalar,
                source,
                run.strip + i,
                (run.count - i).min(COPY as u32),
                &mut counts,
            );
        }
        counts
    }

    /// Completes up to [`COPY`] samples from `strip` on, but for their noise.
    #[inline(always)]
    fn place<L: Lanes>(
        &mut self,
        lanes: L,
        (noise, first_entry, connection): Source,
        strip: u32,
        count: u32,
        (fetches, samples): &mut (usize, usize),
    ) {
        let (index, to) = (first_entry + strip, *samples % ROOM);
        prefetch(noise.wrapping_add(index as usize));
        prefetch(noise.wrapping_add(index as usize + COPY - 1));
        self.fetches[*fetches % ROOM] = Fetch { index, to: to as u32 };
        for i in steps::<L>(COPY) {
            let strips = lanes.counting(strip as i32) + i as i32;
            lanes.store(cells(&mut self.positions), to + i, strips + connection.position as i32);
            lanes.store_float(
                cells(&mut self.inverse_gains),
                to + i,
                connection.inverse_gain(lanes, strips),
            );
        }
        *fetches += usize::from(count > 0);
        *samples += count as usize;
    }

    #[inline(always)]
    fn fetch_noise(&mut self, noise: &[u16], fetches: usize) {
        for &Fetch { index, to } in &self.fetches[..fetches] {
            let entries = &noise[index as usize..index as usize + COPY];
            self.entries[to as usize % ROOM..][..COPY].copy_from_slice(entries);
        }
    }

    #[inline(always)]
    fn judge<L: Lanes>(&mut self, lanes: L, cuts: Cuts, samples: usize) {
        // Spare lanes are bad strips, and so add nothing.
        self.entries[samples % ROOM..][..COPY].fill(entry::BAD << entry::NOISE_BITS);
        for i in steps::<L>(samples) {
            let inputs = [
                lanes.load(&self.positions, i),
                lanes.load(&self.samples, i),
                lanes.load(&self.entries, i),
            ];
            let (share, reach) =
                cuts.judge(lanes, inputs, lanes.load_float(&self.inverse_gains, i));
            lanes.store(cells(&mut self.amplitudes), i, share.charge);
            lanes.store_float(cells(&mut self.variances), i, share.variance);
            let hundredths = (share.variance * HUNDREDTHS + 0.5).truncate();
            for (list, value) in
                self.shares.iter_mut().zip([share.samples, share.charge, share.moment, hundredths])
            {
                lanes.store(cells(list), i, value);
            }
            lanes.store(cells(&mut self.last_kept), i, share.last);
            lanes.store(cells(&mut self.reaches), i, reach);
        }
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
    fn add_up<L: Lanes>(&mut self, lanes: L, samples: usize, candidates: usize) {
        for (shares, totals) in self.shares.iter().zip(&mut self.totals) {
            let mut total = 0;
            for i in steps::<L>(samples) {
                lanes.store(cells(totals), i + 1, lanes.load(shares, i).running_sum(&mut total));
            }
        }
        for (number, &first) in self.first_samples[..=candidates % ROOM].iter().enumerate() {
            for (totals, first_totals) in self.totals.iter().zip(&mut self.first_totals) {
                first_totals[number] = totals[first as usize % ROOM];
            }
        }
    }

    fn find_adjacent_bad(&mut self, cuts: Cuts, tables: Tables, candidates: usize) {
        for (number, &[first, end]) in self.first_samples[..=candidates].array_windows().enumerate()
        {
            self.bad_before[number] =
                cuts.adjacent_bad(&tables, self.positions[first as usize], -1) as u8;
            self.bad_after[number] =
                cuts.adjacent_bad(&tables, self.last_kept[end as usize], 1) as u8;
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
        let mut differences = [lanes.int(0); 4];
        for (difference, totals) in differences.iter_mut().zip(&self.first_totals) {
            *difference = lanes.load(totals, number + 1) - lanes.load(totals, number);
        }
        let [samples, charge, moment, hundredths] = differences;
        let last = lanes.gather(&self.last_kept, lanes.load(&self.first_samples, number + 1));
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
        [samples, candidates]: [usize; 2],
        out: &mut Destination,
    ) {
        let (clusters, mut kept) = (out.clusters.write(), 0);
        for number in steps::<L>(candidates) {
            // Spare lanes repeat the stretch's first sample, so that all their indices are valid.
            let real = lanes.counting(number as i32).is_lt(candidates as i32);
            let first_sample = select(real, lanes.load(&self.first_samples, number), lanes.int(0));
            let first = lanes.gather(&self.positions, first_sample);
            let ends =
                [first, lanes.load(&self.bad_before, number), lanes.load(&self.bad_after, number)];
            let sums = self.sums(lanes, cuts, number, real);
            let mut verdict = cuts.finish(lanes, &tables, ends, sums);
            verdict.kept = verdict.kept & real;
            verdict.write(lanes, &clusters, out.rows + kept);

            let last_sample =
                (first_sample + verdict.size - 1).at_least(0).at_most(samples as i32 - 1);
            let one_each = (last_sample - first_sample + 1).is_eq(verdict.size)
                & lanes.gather(&self.positions, last_sample).is_eq(sums.last);
            let source =
                select(one_each & verdict.size.is_le(COPY as i32), first_sample, -first_sample - 1);
            lanes.store(cells(&mut self.sources), kept % ROOM, source.compress(verdict.kept));
            kept += lanes.count(verdict.kept) as usize;
        }
        out.rows += kept;
    }

    fn write_amplitudes(&self, samples: usize, first_row: usize, out: &mut Destination) {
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
                for i in (!source as usize..samples)
                    .take_while(|&i| self.positions[i] < origin + i32::from(size))
                {
                    space[(self.positions[i] - origin) as usize] = self.amplitudes[i];
                }
            }
            at += usize::from(size);
        }
    }
}

#[inline(always)]
fn steps<L: Lanes>(len: usize) -> impl Iterator<Item = usize> {
    (0..len.min(ROOM).div_ceil(L::WIDTH)).map(|step| step * L::WIDTH)
}
