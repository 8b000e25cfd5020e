//! Raw data to the places of the channels.

use super::frame::Frame;
use super::{Constants, PTX, StripConditions};
use crate::kernels::{FindChannels, Samples};
use crate::physics::cabling::FED_SLOTS;
use crate::physics::channel::Channel;
use crate::physics::payload::Payload;
use bytemuck::Zeroable;
use cessy_core::{
    Array, Coverage, Cpu, Device, DeviceInputs, Gpu, GpuStage, HostInputs, Memory, Processor,
    RawEvents, Result, SimdLevel, Stage, product,
};
use cessy_lane::{cells, dispatch};

product! {
    /// The channels of a batch that are fit to decode.
    pub struct Channels<M> {
        /// Events in the batch.
        pub events: usize,
        /// The payloads of all FEDs, end to end, with their bytes in logical order.
        pub bytes: Array<u8, M>,
        /// By event and row.
        pub channels: Array<Channel, M>,
        /// By event and slot, why a FED was dropped or a channel skipped.
        pub faults: Array<u8, M>,
    }
}

impl<M: Memory> Channels<M> {
    pub(super) fn samples<'a>(&'a self, conditions: &'a StripConditions<M>) -> Samples<'a> {
        let (bytes, channels) = (self.bytes.read(), self.channels.read());
        Samples { events: self.events as u32, bytes, channels, tables: conditions.tables() }
    }
}

/// The buffers of a batch, by event and FED, absent ones included.
struct Frames<'a> {
    frames: Vec<Frame<'a>>,
    bytes: usize,
}

impl<'a> Frames<'a> {
    fn check(raw: &'a RawEvents, constants: &Constants) -> Self {
        let (mut frames, mut bytes) =
            (Vec::with_capacity(raw.events().len() * constants.feds.len()), 0);
        for event in raw.events() {
            for &fed in &constants.feds {
                let mut frame = Frame::check(event.fragment(fed), constants.check_apv_address);
                frame.payload.start = bytes as u32;
                bytes += size_of_val(frame.words);
                frame.payload.end = bytes as u32;
                frames.push(frame);
            }
        }
        Self { frames, bytes }
    }

    fn payloads(&self) -> Vec<Payload> {
        self.frames.iter().map(|frame| frame.payload).collect()
    }

    /// Copying and putting the bytes in order cost no more than copying alone.
    fn copy_to(&self, bytes: &mut [u8], simd: SimdLevel) {
        dispatch!(simd, _ => for Frame { payload, words, order } in &self.frames {
            let out = bytes[payload.start as usize..payload.end as usize].as_chunks_mut().0;
            for (out, &word) in out.iter_mut().zip(*words) {
                *out = order.payload(word).to_le_bytes();
            }
        });
    }
}

impl StripConditions {
    /// The payload is the samples of the channels that can be read.
    pub(super) fn coverage(&self, fed: u16, buffer: &[u8]) -> Coverage {
        let Frame { mut payload, words, order } = Frame::check(buffer, false);
        let bytes = Vec::from_iter(words.iter().map(|&word| order.payload(word)));
        payload.end = size_of_val(words) as u32;
        let (mut channels, mut faults) = ([Channel::zeroed(); FED_SLOTS], [0; FED_SLOTS]);
        let rows: [u32; FED_SLOTS] = std::array::from_fn(|slot| slot as u32);
        let bytes = bytemuck::cast_slice(&bytes);
        payload.find_channels(bytes, &rows, cells(&mut channels), cells(&mut faults));
        let mut sum = Coverage::default();
        for (number, channel) in (0..).zip(&channels[1..]) {
            let is_cabled = self.constants.cabled.binary_search(&(fed, number)).is_ok();
            sum.add(channel.len.into(), is_cabled);
        }
        sum
    }
}

fn find_channels<P: Processor>(
    processor: &P,
    (raw, conditions): (&RawEvents, &StripConditions<P::Memory>),
) -> Result<Channels<P::Memory>> {
    let (events, frames) = (raw.events().len(), Frames::check(raw, &conditions.constants));
    let payloads = processor.copy(&frames.payloads())?;
    let mut out = Channels {
        events,
        bytes: processor.filled(frames.bytes, |bytes| frames.copy_to(bytes, processor.simd()))?,
        channels: processor.zeros(events * conditions.connections.len())?,
        faults: processor.zeros(payloads.len() * FED_SLOTS)?,
    };
    let pass = FindChannels {
        payloads: payloads.read(),
        bytes: out.bytes.read(),
        slot_rows: conditions.slot_rows.read(),
        rows: conditions.connections.len() as u32,
        channels: out.channels.write(),
        faults: out.faults.write(),
    };
    processor.each(PTX, payloads.len(), pass)?;
    Ok(out)
}

pub(super) struct ChannelStage;

impl Stage for ChannelStage {
    type Inputs = (RawEvents, StripConditions);
    type Outputs = Channels;

    fn run_cpu(&self, cpu: &Cpu, inputs: HostInputs<'_, Self>) -> Result<Channels> {
        find_channels(cpu, inputs)
    }
}

impl GpuStage for ChannelStage {
    fn run_gpu(&self, gpu: &Gpu, inputs: DeviceInputs<'_, Self>) -> Result<Channels<Device>> {
        find_channels(gpu, inputs)
    }
}
