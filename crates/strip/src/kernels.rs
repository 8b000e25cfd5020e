//! The GPU's algorithms.
//!
//! A batch has some 100,000 modules with about 30 samples each, so a thread takes a whole module
//! and follows it in strip order, as the rounding requires. Sizes are not known in advance, so such
//! kernels run twice: first to count, then, given `starts`, to write.

use crate::physics::cabling::{CHANNEL_STRIPS, FED_SLOTS, NO_ROW, STRIP_BITS, Tables};
use crate::physics::channel::{Channel, Digi, DigiColumns};
use crate::physics::cluster::{ClusterColumns, Cuts, NOWHERE, Sums};
use crate::physics::fault::{DataError, DataErrorColumns, Fault};
use crate::physics::payload::Payload;
use cessy_lane::{Block, In, Kernel, Out, Row, Scalar, THREADS, Writing, compact};

#[inline(always)]
fn thread_in_grid(block: &impl Block) -> usize {
    (block.index() * THREADS + block.thread()) as usize
}

/// Follows each FED's chain of channel lengths. A thread per event and FED.
#[repr(C)]
#[expect(missing_docs)]
pub struct FindChannels<'a> {
    pub payloads: In<'a, Payload>,
    pub bytes: In<'a, u8>,
    /// The row for each slot.
    pub slot_rows: In<'a, u32>,
    pub rows: u32,
    /// By event and row. Must start as zeros.
    pub channels: Out<'a, Channel>,
    /// By event and slot. Must start as zeros.
    pub faults: Out<'a, u8>,
}

impl FindChannels<'_> {
    /// Handles the batch's payload number `index`.
    #[inline(always)]
    pub fn payload(&self, index: usize) {
        let (feds, rows) = (self.slot_rows.len() / FED_SLOTS, self.rows as usize);
        let slot_rows = &self.slot_rows[index % feds * FED_SLOTS..][..FED_SLOTS];
        let (channels, faults) =
            (&self.channels[index / feds * rows..][..rows], &self.faults[index * FED_SLOTS..]);
        self.payloads[index].find_channels(&self.bytes, slot_rows, channels, &faults[..FED_SLOTS]);
    }
}

impl Kernel for FindChannels<'_> {
    const NAME: &'static str = "strip_find_channels";

    #[inline(always)]
    fn run(&self, block: &impl Block) {
        if thread_in_grid(block) < self.payloads.len() {
            self.payload(thread_in_grid(block));
        }
    }
}

/// The samples of a batch, by event and module.
#[derive(Clone, Copy)]
#[repr(C)]
#[expect(missing_docs)]
pub struct Samples<'a> {
    pub events: u32,
    pub bytes: In<'a, u8>,
    pub channels: In<'a, Channel>,
    pub tables: Tables<'a>,
}

impl Samples<'_> {
    /// Modules in all events.
    #[inline(always)]
    pub fn modules(&self) -> usize {
        self.events as usize * self.tables.modules.len()
    }

    /// The event of the batch's module number `index`, and its channels with their rows.
    #[inline(always)]
    fn module(&self, index: usize) -> (usize, impl Iterator<Item = (usize, Channel)>) {
        let modules = self.tables.modules.len() as u32;
        let (event, module) =
            ((index as u32 / modules) as usize, (index as u32 % modules) as usize);
        let channels = &self.channels[event * self.tables.connections.len()..];
        let rows = self.tables.modules[module].iter().filter(|&&row| row != NO_ROW);
        (event, rows.map(|&row| (row as usize, channels[row as usize])))
    }

    /// Calls `visit` for each digi of the batch's module number `index`.
    #[inline(always)]
    pub fn for_each_digi(&self, index: usize, mut visit: impl FnMut(Digi)) {
        for (row, channel) in self.module(index).1 {
            let position = self.tables.connections[row].position;
            let (module, first) = ((position >> STRIP_BITS) as u16, position % (1 << STRIP_BITS));
            channel.for_each_sample(&self.bytes, |strip, adc| {
                visit(Digi { module, strip: (first + strip) as u16, adc: adc as u16 });
            });
        }
    }
}

/// Lists the digis. A thread per event and module.
#[repr(C)]
#[expect(missing_docs)]
pub struct ListDigis<'a> {
    pub samples: Samples<'a>,
    pub counts: Out<'a, u32>,
    pub starts: In<'a, u32>,
    pub digis: DigiColumns<Writing<'a>>,
}

impl Kernel for ListDigis<'_> {
    const NAME: &'static str = "strip_list_digis";

    #[inline(always)]
    fn run(&self, block: &impl Block) {
        let (index, mut count) = (thread_in_grid(block), 0);
        if index >= self.samples.modules() {
            return;
        }
        let start = self.starts.get(index);
        self.samples.for_each_digi(index, |digi| {
            start.inspect(|&start| digi.write(&self.digis, (start + count) as usize));
            count += 1;
        });
        self.counts[index].set(count);
    }
}

/// Decodes and clusters. A thread per event and module.
#[repr(C)]
#[expect(missing_docs)]
pub struct Clusterize<'a> {
    pub samples: Samples<'a>,
    pub cuts: Cuts,
    pub slots: u32,
    /// By event and slot. Must start as zeros.
    pub run_faults: Out<'a, u8>,
    pub cluster_counts: Out<'a, u32>,
    pub amplitude_counts: Out<'a, u32>,
    pub cluster_starts: In<'a, u32>,
    pub amplitude_starts: In<'a, u32>,
    pub clusters: ClusterColumns<Writing<'a>>,
    pub amplitudes: Out<'a, u8>,
}

impl Kernel for Clusterize<'_> {
    const NAME: &'static str = "strip_clusterize";

    #[inline(always)]
    fn run(&self, block: &impl Block) {
        let index = thread_in_grid(block);
        if index >= self.samples.modules() {
            return;
        }
        let mut module = ModuleClusters::new(self, index);
        let ((event, channels), tables) = (self.samples.module(index), &self.samples.tables);
        for (row, channel) in channels {
            let (connection, noise) =
                (tables.connections[row], &tables.noise[row * CHANNEL_STRIPS as usize..]);
            let fault = channel.for_each_sample(&self.samples.bytes, |strip, sample| {
                let position = (connection.position + strip) as i32;
                let inputs = [position, sample as u8 as i32, noise[strip as usize].into()];
                let (sums, reach) =
                    self.cuts.judge(Scalar, inputs, connection.inverse_gain(Scalar, strip as i32));
                if module.candidate.last < reach {
                    module.finish_candidate();
                    module.begin_candidate(position);
                }
                if sums.last != NOWHERE {
                    module.put_amplitude(position, sums.charge as u8);
                    module.candidate.add(sums);
                }
            });
            if fault != Fault::None {
                self.run_faults[event * self.slots as usize + connection.slot as usize]
                    .set(fault as u8);
            }
        }
        module.finish_candidate();
        self.cluster_counts[index].set(module.clusters);
        self.amplitude_counts[index].set(module.amplitudes);
    }
}

/// One thread's progress through its module.
struct ModuleClusters<'a, 'b> {
    kernel: &'a Clusterize<'b>,
    /// The module's first row, and its part of the amplitudes; nothing while counting.
    first_row: Option<u32>,
    space: &'a [core::cell::Cell<u8>],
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
    fn new(kernel: &'a Clusterize<'b>, index: usize) -> Self {
        let space = match kernel.amplitude_starts.get(index..index + 2) {
            Some(&[start, end]) => &kernel.amplitudes[start as usize..end as usize],
            _ => &kernel.amplitudes[..0],
        };
        let (first_row, candidate) = (kernel.cluster_starts.get(index).copied(), Sums::EMPTY);
        Self {
            kernel,
            first_row,
            space,
            clusters: 0,
            amplitudes: 0,
            candidate,
            first: 0,
            origin: 0,
            written: 0,
        }
    }

    #[inline(always)]
    fn begin_candidate(&mut self, first: i32) {
        let before = self.kernel.cuts.adjacent_bad(&self.kernel.samples.tables, first, -1);
        (self.candidate, self.first, self.origin, self.written) =
            (Sums::EMPTY, first, first - before, 0);
    }

    /// Writes the amplitude, and zeros in the gap before it. The candidate may yet be dropped; then
    /// the next one overwrites it, or it did not fit the module's space in the first place.
    #[inline(always)]
    fn put_amplitude(&mut self, position: i32, amplitude: u8) {
        let place = (position - self.origin) as u32;
        while let Some(cell) = self.space.get((self.amplitudes + self.written) as usize)
            && self.written <= place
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
        let (cuts, tables) = (&self.kernel.cuts, &self.kernel.samples.tables);
        let ends = [
            self.first,
            self.first - self.origin,
            cuts.adjacent_bad(tables, self.candidate.last, 1),
        ];
        let verdict = cuts.finish(Scalar, tables, ends, self.candidate);
        if verdict.kept {
            if let Some(first_row) = self.first_row {
                self.put_amplitude(self.origin + verdict.size - 1, 0);
                verdict.write(Scalar, &self.kernel.clusters, (first_row + self.clusters) as usize);
            }
            self.clusters += 1;
            self.amplitudes += verdict.size as u32;
        }
    }
}

/// Lists the faults. A block per event and FED.
#[repr(C)]
#[expect(missing_docs)]
pub struct ListErrors<'a> {
    pub feds: In<'a, u16>,
    /// By event and slot. No slot has a fault in both.
    pub faults: [In<'a, u8>; 2],
    pub counts: Out<'a, u32>,
    pub starts: In<'a, u32>,
    pub errors: DataErrorColumns<Writing<'a>>,
}

impl Kernel for ListErrors<'_> {
    const NAME: &'static str = "strip_list_errors";

    #[inline(always)]
    fn run(&self, block: &impl Block) {
        let (index, event_slots) = (block.index() as usize, (self.feds.len() * FED_SLOTS) as u32);
        let slots = block.index() * FED_SLOTS as u32..(block.index() + 1) * FED_SLOTS as u32;
        let error = |i: u32| {
            let code = self.faults[0][i as usize] | self.faults[1][i as usize];
            DataError::of_slot(&self.feds, (i % event_slots) as usize, code)
        };
        if let Some(&start) = self.starts.get(index) {
            return compact(block, slots, error, &self.errors, start);
        }
        let count = block.sum(block.share(slots).filter_map(error).count() as u32);
        if block.thread() == 0 {
            self.counts[index].set(count);
        }
    }
}
