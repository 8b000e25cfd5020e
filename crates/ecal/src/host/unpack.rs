//! Raw data to digis and errors.

use super::PTX;
use super::conditions::{Cabling, CrystalList};
use crate::kernels::{BITMAP_WORDS, Batch, FindTowers, ListErrors, MarkCrystals, WriteDigis};
use crate::physics::crystal::NO_CRYSTAL;
use crate::physics::dcc::{
    Buffer, CRYSTAL_WORDS, CrystalBlock, FED_COUNT, FED_SLOTS, FEDS, Slot, TOWER_CRYSTALS, TOWERS,
    place,
};
use crate::physics::digi::Digi;
use crate::physics::fault::DataError;
use cessy_core::{
    Array, Columns, Coverage, Cpu, Device, DeviceInputs, DeviceOutputs, Gpu, GpuStage, HostInputs,
    Memory, RawEvents, Result, Stage, Table, product,
};
use cessy_lane::{THREADS, cells};

product! {
    /// The raw data of a batch, with its towers found and its crystals checked.
    pub(super) struct Towers<M> {
        events: usize,
        /// No more digis than this can come of it.
        most_digis: usize,
        words: Array<u64, M>,
        /// By event, FED and slot.
        slots: Array<Slot, M>,
        /// By event, a bit for each crystal that gives a digi.
        bitmap: Array<u32, M>,
        /// The bits set in each of its words.
        counts: Array<u32, M>,
    }
}

fn batch<'a, M: Memory>(words: &'a Array<u64, M>, cabling: &'a Cabling<M>) -> Batch<'a> {
    Batch { words: words.read(), cabling: cabling.crystals.read() }
}

/// The buffers of a batch, by event and FED, absent ones included.
struct Fragments<'a> {
    fragments: Vec<&'a [u8]>,
    buffers: Vec<Buffer>,
    words: usize,
}

impl<'a> Fragments<'a> {
    fn of(raw: &'a RawEvents) -> Self {
        let fragments = raw.events().iter().flat_map(|event| FEDS.map(|fed| event.fragment(fed)));
        let (fragments, mut words) = (Vec::from_iter(fragments), 0);
        let buffers = Vec::from_iter(fragments.iter().map(|bytes| {
            let buffer = Buffer { start: words as u32, bytes: bytes.len() as u32 };
            words += bytes.len().div_ceil(8);
            buffer
        }));
        Self { fragments, buffers, words }
    }

    fn copy_to(&self, words: &mut [u64]) {
        for (bytes, buffer) in self.fragments.iter().zip(&self.buffers) {
            bytemuck::cast_slice_mut(&mut words[buffer.start as usize..])[..bytes.len()]
                .copy_from_slice(bytes);
        }
    }

    fn most_digis(&self) -> usize {
        let most = |bytes: &&[u8]| (bytes.len() / 8 / CRYSTAL_WORDS).min(TOWERS * TOWER_CRYSTALS);
        self.fragments.iter().map(most).sum()
    }
}

impl<M: Memory> Towers<M> {
    fn finder<'a>(
        &'a mut self,
        buffers: &'a Array<Buffer, M>,
        cabling: &'a Cabling<M>,
    ) -> FindTowers<'a> {
        let (words, slots) = (self.words.read(), self.slots.write());
        FindTowers { words, buffers: buffers.read(), is_cabled: cabling.is_cabled.read(), slots }
    }

    fn writer<'a>(
        &'a self,
        starts: &'a Array<u32, M>,
        (list, cabling): (&'a CrystalList<M>, &'a Cabling<M>),
        digis: &'a mut Columns<Digi, M>,
    ) -> WriteDigis<'a> {
        WriteDigis {
            batch: batch(&self.words, cabling),
            slots: self.slots.read(),
            bitmap: self.bitmap.read(),
            starts: starts.read(),
            det_ids: list.det_ids.read(),
            digis: digis.write(),
        }
    }

    fn slot_blocks(&self) -> usize {
        self.slots.len().div_ceil(THREADS as usize)
    }
}

impl Cabling {
    /// The payload is the crystals of the towers that can be read.
    pub fn coverage(&self, fed: u16, fragment: &[u8]) -> Coverage {
        let words = bytemuck::cast_slice(&fragment[..fragment.len() / 8 * 8]);
        let (mut slots, mut sum) = ([Slot::default(); FED_SLOTS], Coverage::default());
        let buffer = Buffer { start: 0, bytes: fragment.len() as u32 };
        let first = usize::from(fed - FEDS.start()) * FED_SLOTS;
        buffer.find_towers(fed, words, &self.is_cabled[first..], cells(&mut slots));
        for (slot, crystals) in
            slots.into_iter().zip(self.crystals.chunks(TOWER_CRYSTALS).skip(first))
        {
            for position in 0..slot.crystals.into() {
                if let Some(place) = place(CrystalBlock::of(slot, position, words).address()) {
                    sum.add(8 * CRYSTAL_WORDS, crystals[place] != NO_CRYSTAL);
                }
            }
        }
        sum
    }
}

pub(super) struct TowerStage;

impl Stage for TowerStage {
    type Inputs = (RawEvents, Cabling);
    type Outputs = Towers;

    fn run_cpu(&self, cpu: &Cpu, (raw, cabling): HostInputs<'_, Self>) -> Result<Towers> {
        let (events, fragments) = (raw.events().len(), Fragments::of(raw));
        let buffers = cpu.copy(&fragments.buffers)?;
        let mut out = Towers {
            events,
            most_digis: fragments.most_digis(),
            words: cpu.array(fragments.words)?,
            slots: cpu.zeros(buffers.len() * FED_SLOTS)?,
            bitmap: cpu.zeros(events * BITMAP_WORDS)?,
            counts: cpu.zeros(events * BITMAP_WORDS)?,
        };
        fragments.copy_to(&mut out.words);
        let finder = out.finder(&buffers, cabling);
        (0..buffers.len()).for_each(|index| finder.buffer(index));
        let (batch, bitmap, counts) =
            (batch(&out.words, cabling), &mut *out.bitmap, &mut *out.counts);
        for (index, slot) in cells(&mut out.slots).iter().enumerate() {
            slot.set(batch.mark(index, slot.get(), |word, bit| {
                bitmap[word as usize] |= bit;
                counts[word as usize] += 1;
            }));
        }
        Ok(out)
    }
}

impl GpuStage for TowerStage {
    fn run_gpu(&self, gpu: &Gpu, (raw, cabling): DeviceInputs<'_, Self>) -> Result<Towers<Device>> {
        let (events, fragments) = (raw.events().len(), Fragments::of(raw));
        let buffers = gpu.upload(&fragments.buffers)?;
        let mut out = Towers {
            events,
            most_digis: fragments.most_digis(),
            words: gpu.upload_with(fragments.words, |staging| fragments.copy_to(staging))?,
            slots: gpu.zeros(buffers.len() * FED_SLOTS)?,
            bitmap: gpu.zeros(events * BITMAP_WORDS)?,
            counts: gpu.zeros(events * BITMAP_WORDS)?,
        };
        gpu.launch(PTX, buffers.len().div_ceil(THREADS as usize), out.finder(&buffers, cabling))?;
        let (blocks, batch) = (out.slot_blocks(), batch(&out.words, cabling));
        let (slots, bitmap, counts) = (out.slots.write(), out.bitmap.write(), out.counts.write());
        gpu.launch(PTX, blocks, MarkCrystals { batch, slots, bitmap, counts })?;
        Ok(out)
    }
}

pub(super) struct DigiStage;

impl Stage for DigiStage {
    type Inputs = (Towers, CrystalList, Cabling);
    type Outputs = Table<Digi>;

    fn run_cpu(
        &self,
        cpu: &Cpu,
        (towers, list, cabling): HostInputs<'_, Self>,
    ) -> Result<Table<Digi>> {
        let (mut starts, mut rows) = (cpu.zeros::<u32>(towers.counts.len() + 1)?, 0);
        for (end, count) in starts[1..].iter_mut().zip(&*towers.counts) {
            rows += count;
            *end = rows;
        }
        let event_starts =
            cpu.copy(&Vec::from_iter(starts.iter().copied().step_by(BITMAP_WORDS)))?;
        let mut columns = cpu.columns(rows as usize)?;
        let writer = towers.writer(&starts, (list, cabling), &mut columns);
        (0..towers.slots.len()).for_each(|index| writer.slot(index));
        Ok(Table { event_starts, columns })
    }
}

impl GpuStage for DigiStage {
    fn run_gpu(
        &self,
        gpu: &Gpu,
        (towers, list, cabling): DeviceInputs<'_, Self>,
    ) -> Result<DeviceOutputs<Self>> {
        let (scan, mut columns) =
            (gpu.scan(&towers.counts, towers.events)?, gpu.columns(towers.most_digis)?);
        gpu.launch(
            PTX,
            towers.slot_blocks(),
            towers.writer(&scan.starts, (list, cabling), &mut columns),
        )?;
        Ok(Table { event_starts: scan.event_starts, columns })
    }
}

pub(super) struct ErrorStage;

impl Stage for ErrorStage {
    type Inputs = (Towers, Cabling);
    type Outputs = Table<DataError>;

    fn run_cpu(&self, cpu: &Cpu, (towers, cabling): HostInputs<'_, Self>) -> Result<Self::Outputs> {
        let (batch, slots) = (batch(&towers.words, cabling), &*towers.slots);
        cpu.collect(towers.events, |event, rows| {
            let range = event * FED_COUNT * FED_SLOTS..(event + 1) * FED_COUNT * FED_SLOTS;
            for (index, &slot) in range.clone().zip(&slots[range]) {
                batch.for_each_error(index, slot, |error| rows.push(error));
            }
        })
    }
}

impl GpuStage for ErrorStage {
    fn run_gpu(
        &self,
        gpu: &Gpu,
        (towers, cabling): DeviceInputs<'_, Self>,
    ) -> Result<DeviceOutputs<Self>> {
        let (batch, slots) = (batch(&towers.words, cabling), towers.slots.read());
        gpu.count_then_write::<DataError>(towers.events, slots.len(), |counts, starts, errors| {
            let kernel = ListErrors { batch, slots, counts, starts, errors: errors.write() };
            gpu.launch(PTX, towers.slot_blocks(), kernel)
        })
    }
}
