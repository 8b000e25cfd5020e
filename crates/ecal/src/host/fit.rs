//! Phase-1 digis to uncalibrated hits.

use super::PTX;
use super::conditions::FitConditions;
use crate::kernels::{ByEffort, CHUNK_ROWS, EFFORTS, FitPulses, Frames, MeasureTimes, UnevenWork};
use crate::physics::digi::Digi;
use crate::physics::hit::{TimeBias, UncalibratedHit};
use cessy_core::{
    Array, Columns, Cpu, DeviceInputs, DeviceOutputs, Gpu, GpuStage, HostInputs, Memory, Result,
    Stage, Table,
};
use cessy_lane::simd::with_large_stack;
use cessy_lane::{In, Lanes, THREADS, cells, dispatch};

/// A small batch is cut into about this many chunks, to occupy a large GPU.
const GPU_BLOCKS: usize = 128;

pub(super) struct FitStage {
    pub amplitude_error: bool,
    pub timing: bool,
}

type Inputs<'a, M> = (&'a Table<Digi, M>, &'a FitConditions<M>);

fn frames<M: Memory>((digis, conditions): Inputs<'_, M>) -> Frames<'_> {
    Frames { digis: digis.columns.read(), electronics: conditions.electronics.read() }
}

impl FitStage {
    fn fitter<'a, M: Memory>(
        &self,
        inputs @ (_, conditions): Inputs<'a, M>,
        [peaks, peak_errors]: &'a [Array<f32, M>; 2],
        hits: &'a mut Columns<UncalibratedHit, M>,
    ) -> FitPulses<'a> {
        FitPulses {
            frames: frames(inputs),
            shapes: conditions.shapes.read(),
            correlations: conditions.correlations.read(),
            time_bias: TimeBias {
                amplitudes: conditions.bias_amplitudes.read(),
                shifts: conditions.bias_shifts.read(),
                slopes: conditions.bias_slopes.read(),
            },
            peaks: peaks.read(),
            peak_errors: peak_errors.read(),
            hits: hits.write(),
            with_error: self.amplitude_error,
        }
    }
}

impl Stage for FitStage {
    type Inputs = (Table<Digi>, FitConditions);
    type Outputs = Table<UncalibratedHit>;

    fn run_cpu(
        &self,
        cpu: &Cpu,
        inputs @ (digis, _): HostInputs<'_, Self>,
    ) -> Result<Self::Outputs> {
        let rows = digis.columns.len();
        let timed = if self.timing { rows } else { 0 };
        let (mut peaks, mut errors, mut hits) =
            (cpu.array(timed)?, cpu.array(timed)?, cpu.columns(rows)?);
        let work =
            MeasureTimes { frames: frames(inputs), peaks: peaks.write(), errors: errors.write() };
        with_large_stack(|| dispatch!(cpu.simd(), lanes => by_effort(lanes.wide(), &work, timed)));
        let times = [peaks, errors];
        let work = self.fitter(inputs, &times, &mut hits);
        with_large_stack(|| dispatch!(cpu.simd(), lanes => by_effort(lanes, &work, rows)));
        Ok(digis.beside(hits))
    }
}

/// The CPU's counterpart of [`ByEffort`].
#[inline(always)]
fn by_effort<L: Lanes>(lanes: L, work: &impl UnevenWork, rows: usize) {
    const CHUNK: usize = CHUNK_ROWS as usize;
    let (mut efforts, mut order) = ([0u8; CHUNK], [0u16; CHUNK]);
    for first in (0..rows).step_by(CHUNK) {
        let len = CHUNK.min(rows - first);
        for at in (0..len).step_by(L::WIDTH) {
            lanes.store(cells(&mut efforts), at, work.effort(lanes, first + at));
        }
        counting_sort(&efforts[..len], &mut order);
        for at in (0..len).step_by(L::WIDTH) {
            work.process(lanes, lanes.load(&order, at) + first as i32);
        }
    }
}

/// Lists the positions of `efforts` in rising order, and fills `order` up with the last of them.
fn counting_sort(efforts: &[u8], order: &mut [u16]) {
    let mut starts = [0u16; EFFORTS as usize + 1];
    efforts.iter().for_each(|&effort| starts[usize::from(effort) + 1] += 1);
    (1..starts.len()).for_each(|effort| starts[effort] += starts[effort - 1]);
    for (position, &effort) in (0..).zip(efforts) {
        order[usize::from(starts[usize::from(effort)])] = position;
        starts[usize::from(effort)] += 1;
    }
    let last = order[efforts.len() - 1];
    order[efforts.len()..].fill(last);
}

impl GpuStage for FitStage {
    fn run_gpu(
        &self,
        gpu: &Gpu,
        inputs @ (digis, _): DeviceInputs<'_, Self>,
    ) -> Result<DeviceOutputs<Self>> {
        let rows = digis.columns.len();
        let timed = if self.timing { rows } else { 0 };
        let (mut peaks, mut errors, mut hits) =
            (gpu.array(timed)?, gpu.array(timed)?, gpu.columns(rows)?);
        let work =
            MeasureTimes { frames: frames(inputs), peaks: peaks.write(), errors: errors.write() };
        launch(gpu, work, timed, digis.event_starts.read())?;
        let times = [peaks, errors];
        launch(gpu, self.fitter(inputs, &times, &mut hits), rows, digis.event_starts.read())?;
        Ok(digis.beside(hits))
    }
}

fn launch(gpu: &Gpu, work: impl UnevenWork, rows: usize, event_starts: In<u32>) -> Result<()> {
    let chunk_rows =
        ((rows / GPU_BLOCKS) as u32).next_multiple_of(THREADS).clamp(THREADS, CHUNK_ROWS);
    gpu.launch(PTX, rows.div_ceil(chunk_rows as usize), ByEffort { work, event_starts, chunk_rows })
}
