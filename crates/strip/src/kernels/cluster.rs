//! Channels to clusters.

use super::Samples;
use crate::physics::cabling::CHANNEL_STRIPS;
use crate::physics::cluster::{ClusterColumns, Cuts, NOWHERE, Sums};
use crate::physics::fault::Fault;
use cessy_lane::{Atomics, In, Out, Pass, Scalar, Writing, starts};
use core::cell::Cell;

/// What both passes of clustering read.
#[derive(Clone, Copy)]
#[repr(C)]
#[expect(missing_docs)]
pub struct Clustering<'a> {
    pub samples: Samples<'a>,
    pub cuts: Cuts,
}

/// Counts each module's clusters and amplitudes, and notes faults. A thread per event and module.
#[repr(C)]
#[expect(missing_docs)]
pub struct CountClusters<'a> {
    pub clustering: Clustering<'a>,
    pub slots: u32,
    /// By event and slot. Must start as zeros.
    pub run_faults: Out<'a, u8>,
    pub cluster_counts: Out<'a, u32>,
    pub amplitude_counts: Out<'a, u32>,
}

impl Pass for CountClusters<'_> {
    const NAME: &'static str = "strip_count_clusters";

    #[inline(always)]
    fn item(&self, _: &impl Atomics, index: usize) {
        let mut module = ModuleClusters::new(&self.clustering, None);
        module.follow(index, |event, slot, fault| {
            self.run_faults[event * self.slots as usize + slot].set(fault as u8)
        });
        self.cluster_counts[index].set(module.clusters);
        self.amplitude_counts[index].set(module.amplitudes);
    }
}

/// Writes the clusters that were counted. A thread per event and module.
#[repr(C)]
#[expect(missing_docs)]
pub struct WriteClusters<'a> {
    pub clustering: Clustering<'a>,
    pub cluster_starts: In<'a, u32>,
    pub amplitude_starts: In<'a, u32>,
    pub clusters: ClusterColumns<Writing<'a>>,
    pub amplitudes: Out<'a, u8>,
}

impl Pass for WriteClusters<'_> {
    const NAME: &'static str = "strip_write_clusters";

    #[inline(always)]
    fn item(&self, _: &impl Atomics, index: usize) {
        let amplitudes = &self.amplitudes[starts::range(&self.amplitude_starts, index)];
        let space =
            Space { clusters: self.clusters, first_row: self.cluster_starts[index], amplitudes };
        ModuleClusters::new(&self.clustering, Some(space)).follow(index, |_, _, _| {});
    }
}

/// Where one module's clusters go.
struct Space<'a, 'b> {
    clusters: ClusterColumns<Writing<'b>>,
    first_row: u32,
    amplitudes: &'a [Cell<u8>],
}

/// One thread's progress through its module.
struct ModuleClusters<'a, 'b> {
    clustering: &'a Clustering<'a>,
    /// `None` while counting.
    space: Option<Space<'a, 'b>>,
    /// What has been kept so far.
    clusters: u32,
    amplitudes: u32,
    candidate: Sums,
    /// The candidate's first kept position, that of its first amplitude, and how many it has.
    first: i32,
    origin: i32,
    written: u32,
}

impl<'a, 'b> ModuleClusters<'a, 'b> {
    #[inline(always)]
    fn new(clustering: &'a Clustering<'a>, space: Option<Space<'a, 'b>>) -> Self {
        Self {
            clustering,
            space,
            clusters: 0,
            amplitudes: 0,
            candidate: Sums::EMPTY,
            first: 0,
            origin: 0,
            written: 0,
        }
    }

    /// Clusters the batch's module number `index`, and calls `report(event, slot, fault)` for each
    /// channel that is cut short.
    #[inline(always)]
    fn follow(&mut self, index: usize, report: impl Fn(usize, usize, Fault)) {
        let Clustering { samples, cuts } = self.clustering;
        let (event, channels) = samples.module(index);
        for (row, channel) in channels {
            let connection = samples.tables.connections[row];
            let noise = &samples.tables.noise[row * CHANNEL_STRIPS as usize..];
            let fault = channel.for_each_sample(&samples.bytes, |strip, sample| {
                let position = (connection.position + strip) as i32;
                let inputs = [position, sample as u8 as i32, noise[strip as usize].into()];
                let (sums, reach) =
                    cuts.judge(Scalar, inputs, connection.inverse_gain(Scalar, strip as i32));
                if self.candidate.last < reach {
                    self.finish_candidate();
                    self.begin_candidate(position);
                }
                if sums.last != NOWHERE {
                    self.put_amplitude(position, sums.charge as u8);
                    self.candidate.add(sums);
                }
            });
            if fault != Fault::None {
                report(event, connection.slot as usize, fault);
            }
        }
        self.finish_candidate();
    }

    #[inline(always)]
    fn begin_candidate(&mut self, first: i32) {
        let before = self.clustering.cuts.adjacent_bad(&self.clustering.samples.tables, first, -1);
        (self.candidate, self.first, self.origin, self.written) =
            (Sums::EMPTY, first, first - before, 0);
    }

    /// Writes the amplitude, and zeros in the gap before it. The candidate may yet be dropped; then
    /// the next one overwrites it, or it did not fit the module's space in the first place.
    #[inline(always)]
    fn put_amplitude(&mut self, position: i32, amplitude: u8) {
        let (Some(space), place) = (&self.space, (position - self.origin) as u32) else { return };
        while self.written <= place
            && let Some(cell) = space.amplitudes.get((self.amplitudes + self.written) as usize)
        {
            cell.set(if self.written == place { amplitude } else { 0 });
            self.written += 1;
        }
    }

    #[inline(always)]
    fn finish_candidate(&mut self) {
        if self.candidate.last == NOWHERE {
            return;
        }
        let (cuts, tables) = (&self.clustering.cuts, &self.clustering.samples.tables);
        let after = cuts.adjacent_bad(tables, self.candidate.last, 1);
        let verdict = cuts.finish(
            Scalar,
            tables,
            [self.first, self.first - self.origin, after],
            self.candidate,
        );
        if verdict.kept {
            self.put_amplitude(self.origin + verdict.size - 1, 0);
            if let Some(space) = &self.space {
                verdict.write(Scalar, &space.clusters, (space.first_row + self.clusters) as usize);
            }
            self.clusters += 1;
            self.amplitudes += verdict.size as u32;
        }
    }
}
