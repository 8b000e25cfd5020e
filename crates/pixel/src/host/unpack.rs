//! Raw data to calibrated pixels.

use super::frame::Frames;
use super::{PTX, PixelConditions};
use crate::kernels::{Fragments, Unpack};
use crate::physics::digi::FrameFaults;
use crate::physics::word::{Decoder, Tally, Word};
use cessy_core::{Array, Columns, Cpu, Device, DeviceInputs, Gpu, GpuStage, HostInputs, Memory};
use cessy_core::{RawEvents, Result, Stage, product};
use cessy_lane::simd::prefetch;
use cessy_lane::{Lanes, cells, dispatch, steps};
use std::ops::Range;

product! {
    /// Every data word of a batch, decoded and calibrated.
    ///
    /// Fragments are numbered by event, then by the FED's place in the conditions, absent ones
    /// included.
    pub struct Unpacked<M> {
        /// Events in the batch.
        pub events: usize,
        /// Words in its largest fragment.
        pub longest_fragment: u32,
        /// Where each fragment's words start, then where the last one's end.
        pub fragment_starts: Array<u32, M>,
        /// Each fragment's [`FrameFaults`].
        pub frame_faults: Array<u8, M>,
        /// Each fragment's number of digis.
        pub digi_counts: Array<u32, M>,
        /// Each fragment's number of errors, those of its frame included.
        pub error_counts: Array<u32, M>,
        /// The words, in readout order.
        pub words: Columns<Word, M>,
    }
}

impl<M: Memory> Unpacked<M> {
    pub(super) fn fragment_count(&self) -> usize {
        self.frame_faults.len()
    }
}

impl Unpacked {
    /// The numbers of an event's fragments.
    pub(super) fn fragments_of(&self, event: usize) -> Range<usize> {
        let feds = self.fragment_count() / self.events;
        event * feds..(event + 1) * feds
    }

    /// The rows of the words in these fragments.
    pub(super) fn words_of(&self, fragments: Range<usize>) -> Range<usize> {
        self.fragment_starts[fragments.start] as usize..self.fragment_starts[fragments.end] as usize
    }
}

impl Unpacked<Device> {
    pub(super) fn fragments<'a>(
        &'a self,
        conditions: &'a PixelConditions<Device>,
    ) -> Fragments<'a> {
        Fragments { starts: self.fragment_starts.read(), feds: conditions.feds.read() }
    }
}

pub(super) struct UnpackStage;

impl Stage for UnpackStage {
    type Inputs = (RawEvents, PixelConditions);
    type Outputs = Unpacked;

    fn run_cpu(&self, cpu: &Cpu, (raw, conditions): HostInputs<'_, Self>) -> Result<Unpacked> {
        let frames = Frames::check(raw, &conditions.feds);
        let mut out = Unpacked {
            events: raw.events().len(),
            longest_fragment: frames.longest(),
            fragment_starts: cpu.copy(&frames.starts)?,
            frame_faults: cpu.copy(&frames.faults)?,
            digi_counts: cpu.array(frames.payloads.len())?,
            error_counts: cpu.array(frames.payloads.len())?,
            words: cpu.columns(frames.words())?,
        };
        let decoder = conditions.decoder();
        let counts = out.digi_counts.iter_mut().zip(out.error_counts.iter_mut());
        for (i, (digis, errors)) in counts.enumerate() {
            let (fed, to) =
                (i % conditions.feds.len(), (&mut out.words, frames.starts[i] as usize));
            let tally =
                dispatch!(cpu.simd(), lanes => decode(lanes, decoder, fed, frames.payloads[i], to));
            (*digis, *errors) = (tally.digis, tally.errors + FrameFaults(frames.faults[i]).count());
        }
        Ok(out)
    }
}

/// The gains are too large for the nearer caches. So a first pass finds where each word's codes
/// are and asks for them, and a second one uses them.
///
/// Spare lanes of the last step spill into the next fragment's rows, which are written later.
#[inline(always)]
fn decode<L: Lanes>(
    lanes: L,
    decoder: Decoder,
    fed: usize,
    payload: &[u32],
    (words, first): (&mut Columns<Word>, usize),
) -> Tally {
    const STRETCH: usize = 256;
    let (words, mut tally) = (words.write(), Tally::default());
    let (mut addresses, mut gain_indices) = ([0u32; STRETCH], [0u32; STRETCH]);
    for (payload, first) in payload.chunks(STRETCH).zip((first..).step_by(STRETCH)) {
        for i in steps::<L>(payload.len()) {
            let (address, gain_index) =
                decoder.locate(lanes, fed, lanes.load(payload, i), &mut tally);
            lanes.store(cells(&mut addresses), i, address);
            lanes.store(cells(&mut gain_indices), i, gain_index);
            for &index in &gain_indices[i..][..L::WIDTH] {
                prefetch(decoder.gains.as_ptr().wrapping_add(index as usize));
            }
        }
        for i in steps::<L>(payload.len()) {
            let codes = lanes.gather(&decoder.gains, lanes.load(&gain_indices, i));
            let located = [lanes.load(payload, i), lanes.load(&addresses, i), codes];
            decoder.calibrate(lanes, located, (&words, first + i));
        }
    }
    tally
}

impl GpuStage for UnpackStage {
    fn run_gpu(
        &self,
        gpu: &Gpu,
        (raw, conditions): DeviceInputs<'_, Self>,
    ) -> Result<Unpacked<Device>> {
        let frames = Frames::check(raw, &conditions.constants.feds);
        let payload = gpu.upload_with(frames.words(), |staging| {
            for (payload, &start) in frames.payloads.iter().zip(&frames.starts) {
                staging[start as usize..][..payload.len()].copy_from_slice(payload);
            }
        })?;
        let fragments = frames.payloads.len();
        let mut out = Unpacked {
            events: raw.events().len(),
            longest_fragment: frames.longest(),
            fragment_starts: gpu.upload(&frames.starts)?,
            frame_faults: gpu.upload(&frames.faults)?,
            digi_counts: gpu.array(fragments)?,
            error_counts: gpu.array(fragments)?,
            words: gpu.columns(frames.words())?,
        };
        let kernel = Unpack {
            fragments: Fragments {
                starts: out.fragment_starts.read(),
                feds: conditions.feds.read(),
            },
            frame_faults: out.frame_faults.read(),
            payload: payload.read(),
            decoder: conditions.decoder(),
            words: out.words.write(),
            digi_counts: out.digi_counts.write(),
            error_counts: out.error_counts.write(),
        };
        gpu.launch(PTX, fragments, kernel)?;
        Ok(out)
    }
}
