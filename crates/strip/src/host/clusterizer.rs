//! The CPU's clustering.
//!
//! Runs and clusters are a few strips long, so a loop over one of them would mispredict its end
//! every time. Instead, a stretch of whole modules goes through four flat passes that stay in the
//! cache: list the runs and ask for their noise; judge their samples, a run per SIMD step; add up
//! the candidates; write the clusters.

use super::StripConditions;
use crate::physics::cabling::{CHANNEL_STRIPS, PAIRS, STRIP_BITS, Tables};
use crate::physics::channel::{Channel, Encoding, Run};
use crate::physics::cluster::{AMPLITUDE_SHIFT, Candidate, Cluster, Cuts, NOWHERE, Share};
use crate::physics::fault::Fault;
use cessy_core::{Columns, SimdLevel};
use cessy_lane::simd::prefetch;
use cessy_lane::{Lanes, Row, cells, dispatch};
use std::hint::cold_path;
use std::ops::Range;

/// A stretch ends with the module that brings it to this many samples.
const STRETCH: usize = 512;
/// Amplitudes are copied in pieces of this size.
const COPY: usize = 16;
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

#[derive(Clone, Copy, Default)]
struct ListedRun {
    /// The first sample's place in the noise table, which also gives its row and strip.
    noise_index: u32,
    /// Its place in the payload, or in `decoded`.
    start: u32,
    count: u16,
    decoded: bool,
}

/// One stretch.
struct Passes {
    runs: [ListedRun; ROOM],
    /// The samples of runs that are not stored as plain bytes.
    decoded: [u8; ROOM],
    /// The fields of each sample's [`Share`]. The odd length keeps them in different cache sets.
    positions: [i32; ROOM + 48],
    reaches: [i32; ROOM + 48],
    variances: [f32; ROOM + 48],
    charges: [i32; ROOM + 48],
    moments: [i32; ROOM + 48],
    amplitudes: [u8; ROOM + COPY],
    /// Empty between stretches. Number 0 takes the dropped samples before the first kept one.
    candidates: [Candidate; ROOM],
    first_samples: [u16; ROOM + 1],
}

pub(super) struct Clusterizer(Box<Passes>);

impl Default for Clusterizer {
    fn default() -> Self {
        Self(Box::new(Passes {
            runs: [ListedRun::default(); _],
            decoded: [0; _],
            positions: [0; _],
            reaches: [0; _],
            variances: [0.0; _],
            charges: [0; _],
            moments: [0; _],
            amplitudes: [0; _],
            candidates: [Candidate::EMPTY; _],
            first_samples: [0; _],
        }))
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
            let (runs, samples) = passes.list_runs(tables, bytes, channels, &mut row, faults);
            dispatch!(simd, lanes => passes.judge(lanes, cuts, tables, bytes, runs));
            let candidates = dispatch!(simd, _ => passes.add_up(samples));
            dispatch!(simd, _ => passes.write_clusters(cuts, tables, (samples, candidates), out));
        }
    }
}

impl Passes {
    /// Takes whole modules from `*next_row` on, and returns their numbers of runs and samples.
    #[inline(never)]
    fn list_runs(
        &mut self,
        tables: Tables,
        bytes: &[u8],
        channels: &[Channel],
        next_row: &mut usize,
        faults: &mut [u8],
    ) -> (usize, usize) {
        let (mut row, mut runs, mut samples) = (*next_row, 0, 0);
        let module = |row: usize| tables.connections[row].position >> STRIP_BITS;
        while let Some(&channel) =
            channels.get(row).filter(|_| samples < STRETCH || module(row) == module(row - 1))
        {
            if let Some(later) = channels.get(row + LOOK_AHEAD) {
                prefetch(bytes.as_ptr().wrapping_add(later.start as usize));
            }
            let mut list = |run: Run, start, decoded, samples: &mut usize| {
                let noise_index = row as u32 * CHANNEL_STRIPS + run.strip;
                prefetch(tables.noise.as_ptr().wrapping_add(noise_index as usize));
                self.runs[runs % ROOM] =
                    ListedRun { noise_index, start, count: run.count as u16, decoded };
                runs += usize::from(run.count > 0);
                *samples += run.count as usize;
            };
            // Zeros are a channel without data, which must not cost a branch of its own.
            let fault = if channel.encoding.bits <= 8 && channel.encoding.shift == 0 {
                let plain = Channel { encoding: Encoding::BYTE, ..channel };
                plain.for_each_run(bytes, |run| list(run, run.start, false, &mut samples))
            } else {
                cold_path();
                channel.for_each_run(bytes, |run| {
                    for (i, sample) in (0..run.count).zip(&mut self.decoded[samples..]) {
                        *sample = channel.encoding.sample(bytes, run.start, i) as u8;
                    }
                    list(run, samples as u32, true, &mut samples);
                })
            };
            if fault != Fault::None {
                cold_path();
                faults[tables.connections[row].slot as usize] = fault as u8;
            }
            row += 1;
        }
        *next_row = row;
        (runs, samples)
    }

    /// Spare lanes spill into the next run's samples, which are written later.
    #[inline(always)]
    fn judge<L: Lanes>(&mut self, lanes: L, cuts: Cuts, tables: Tables, bytes: &[u8], runs: usize) {
        const COUNTING: [i32; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
        let mut at = 0;
        for run in &self.runs[..runs] {
            let source = if run.decoded { &self.decoded } else { bytes };
            let connection = &tables.connections[(run.noise_index / CHANNEL_STRIPS) as usize];
            let mut i = 0;
            loop {
                let strip =
                    lanes.load(&COUNTING, 0) + (run.noise_index % CHANNEL_STRIPS) as i32 + i as i32;
                let sample = lanes.load(source, run.start as usize + i);
                let entry = lanes.load(&tables.noise, run.noise_index as usize + i);
                let (share, to) =
                    (cuts.share(lanes, connection, [strip, sample, entry]), (at + i) % ROOM);
                lanes.store(cells(&mut self.positions), to, share.position);
                lanes.store(cells(&mut self.reaches), to, share.reach);
                lanes.store_float(cells(&mut self.variances), to, share.variance);
                lanes.store(cells(&mut self.charges), to, share.charges);
                lanes.store(cells(&mut self.moments), to, share.moment);
                i += L::WIDTH;
                if i >= run.count.into() {
                    break;
                }
            }
            at += usize::from(run.count);
        }
    }

    /// Returns the number of the last candidate.
    #[inline(always)]
    fn add_up(&mut self, samples: usize) -> usize {
        let (samples, mut number, mut last) = (samples.min(ROOM), 0, NOWHERE);
        for i in 0..samples {
            self.amplitudes[i] = (self.charges[i] >> AMPLITUDE_SHIFT) as u8;
        }
        for i in 0..samples {
            let (position, reach, variance) =
                (self.positions[i], self.reaches[i], self.variances[i]);
            // Overwritten until the next candidate does start.
            self.first_samples[number + 1] = i as u16;
            number = (number + usize::from(last < reach)) % ROOM;
            last = last.max(position);
            let share = Share {
                position,
                reach,
                variance,
                charges: self.charges[i],
                moment: self.moments[i],
            };
            self.candidates[number].add(share);
        }
        number
    }

    #[inline(always)]
    fn write_clusters(
        &mut self,
        cuts: Cuts,
        tables: Tables,
        (samples, candidates): (usize, usize),
        out: &mut Destination,
    ) {
        let (clusters, mut row, mut used) = (out.clusters.write(), out.rows, out.amplitudes_used);
        for number in 1..(candidates + 1).min(ROOM) {
            let candidate = std::mem::replace(&mut self.candidates[number], Candidate::EMPTY);
            let first = usize::from(self.first_samples[number]) % ROOM;
            let (cluster, kept) = cuts.finish(&tables, self.positions[first], &candidate);
            // Writing first saves a branch: a cluster that is not kept is overwritten.
            cluster.write(&clusters, row);
            let (size, last) =
                (usize::from(cluster.size), (first + usize::from(cluster.size) - 1) % ROOM);
            let is_copy = size <= COPY && last < samples && self.positions[last] == candidate.last;
            match out.amplitudes.get_mut(used..used + COPY) {
                Some(space) if is_copy => space.copy_from_slice(&self.amplitudes[first..][..COPY]),
                _ => self.spread_amplitudes(
                    first..samples,
                    &cluster,
                    candidate.last,
                    out.amplitudes,
                    used,
                ),
            }
            row += usize::from(kept);
            used += size * usize::from(kept);
        }
        (out.rows, out.amplitudes_used) = (row, used);
    }

    /// Writes the amplitudes of a cluster that is wide, or has strips without a sample.
    #[cold]
    fn spread_amplitudes(
        &self,
        samples: Range<usize>,
        cluster: &Cluster,
        last: i32,
        out: &mut Vec<u8>,
        at: usize,
    ) {
        let end = at + usize::from(cluster.size);
        if out.len() < end + COPY {
            out.resize(2 * end + COPY, 0);
        }
        out[at..end].fill(0);
        let origin = i32::from(cluster.module) << STRIP_BITS | i32::from(cluster.first_strip);
        for i in samples
            .filter(|&i| self.positions[i] != NOWHERE)
            .take_while(|&i| self.positions[i] <= last)
        {
            out[at + (self.positions[i] - origin) as usize] = self.amplitudes[i];
        }
    }
}
