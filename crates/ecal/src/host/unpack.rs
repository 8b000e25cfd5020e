//! Raw data to towers and their good crystals.

use super::PTX;
use super::conditions::Cabling;
use super::frame::Fragments;
use crate::kernels::{BITMAP_WORDS, Batch, FindTowers, MarkCrystals};
use crate::physics::dcc::{FED_SLOTS, Slot};
use cessy_core::{
    Array, Cpu, Device, DeviceInputs, Gpu, GpuStage, HostInputs, Memory, Processor, RawEvents,
    Result, Stage, product,
};

product! {
    /// The raw data of a batch, with its towers found and its crystals checked.
    pub(super) struct Towers<M> {
        pub events: usize,
        /// No more digis than this can come of it.
        pub most_digis: usize,
        pub words: Array<u64, M>,
        /// By event, FED and slot.
        pub slots: Array<Slot, M>,
        /// By event, a bit for each crystal that gives a digi.
        pub bitmap: Array<u32, M>,
        /// The bits set in each of its words.
        pub counts: Array<u32, M>,
    }
}

pub(super) fn batch<'a, M: Memory>(words: &'a Array<u64, M>, cabling: &'a Cabling<M>) -> Batch<'a> {
    Batch { words: words.read(), cabling: cabling.crystals.read() }
}

fn find_towers<P: Processor>(
    processor: &P,
    (raw, cabling): (&RawEvents, &Cabling<P::Memory>),
) -> Result<Towers<P::Memory>> {
    let (events, fragments) = (raw.events().len(), Fragments::of(raw));
    let buffers = processor.copy(&fragments.buffers)?;
    let mut out = Towers {
        events,
        most_digis: fragments.most_digis(),
        words: processor.filled(fragments.words, |words| fragments.copy_to(words))?,
        slots: processor.zeros(buffers.len() * FED_SLOTS)?,
        bitmap: processor.zeros(events * BITMAP_WORDS)?,
        counts: processor.zeros(events * BITMAP_WORDS)?,
    };
    let (words, is_cabled, slots) = (out.words.read(), cabling.is_cabled.read(), out.slots.write());
    processor.each(
        PTX,
        buffers.len(),
        FindTowers { words, buffers: buffers.read(), is_cabled, slots },
    )?;
    let (batch, bitmap, counts) =
        (batch(&out.words, cabling), out.bitmap.write(), out.counts.write());
    processor.each(PTX, slots.len(), MarkCrystals { batch, slots, bitmap, counts })?;
    Ok(out)
}

pub(super) struct TowerStage;

impl Stage for TowerStage {
    type Inputs = (RawEvents, Cabling);
    type Outputs = Towers;

    fn run_cpu(&self, cpu: &Cpu, inputs: HostInputs<'_, Self>) -> Result<Towers> {
        find_towers(cpu, inputs)
    }
}

impl GpuStage for TowerStage {
    fn run_gpu(&self, gpu: &Gpu, inputs: DeviceInputs<'_, Self>) -> Result<Towers<Device>> {
        find_towers(gpu, inputs)
    }
}
