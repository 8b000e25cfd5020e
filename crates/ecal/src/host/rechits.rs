//! Uncalibrated hits to rechits.

use super::conditions::Calibrations;
use super::{Ecal, PTX};
use crate::kernels::{CONSTANTS, MakeRechits};
use crate::physics::crystal::number;
use crate::physics::hit::UncalibratedHit;
use crate::physics::rechit::{Instant, Rechit};
use cessy_core::{
    Array, Columns, Cpu, DeviceInputs, DeviceOutputs, Gpu, GpuStage, HostInputs, Memory, Processor,
    RawEvents, Result, Stage, System, Table,
};
use cessy_lane::simd::prefetch;
use cessy_lane::{Lanes, Record, cells, dispatch};

/// Rows whose constants the CPU fetches together.
const CHUNK: usize = 64;

pub(super) struct RechitStage {
    pub default_phase: u8,
}

/// Each event's time. One without input for the calorimeter needs none.
fn times(raw: &RawEvents) -> Result<Vec<Option<u64>>> {
    let times = raw.events().iter().enumerate().map(|(number, event)| {
        let has_input = Ecal.input_tables().iter().any(|table| event.has_rows(table))
            || event.has_fragments(&Ecal.feds());
        match event.stamp().time {
            None if has_input => Err(raw.error(
                number,
                "ecal_rechits need the event's time for the laser correction; \
                 give it as `seconds << 32 | microseconds` in the column `time` of an events.parquet \
                 beside the input table or raw.bin",
            )),
            time => Ok(time.filter(|_| has_input)),
        }
    });
    times.collect()
}

fn fill_instants<M>(
    instants: &mut [Record<16>],
    times: &[Option<u64>],
    calibrations: &Calibrations<M>,
) {
    let regions = &calibrations.regions;
    for (instants, time) in instants.chunks_mut(regions.len()).zip(times) {
        let Some(time) = *time else { continue };
        for (instant, region) in instants.iter_mut().zip(regions.iter()) {
            *instant = Instant::record(time, region.laser_times(), region.linear_times());
        }
    }
}

impl RechitStage {
    #[inline(always)]
    fn maker<'a, M: Memory>(
        &self,
        (hits, calibrations): (&'a Table<UncalibratedHit, M>, &'a Calibrations<M>),
        instants: &'a Array<Record<16>, M>,
        rechits: &'a mut Columns<Rechit, M>,
    ) -> MakeRechits<'a> {
        MakeRechits {
            hits: hits.columns.read(),
            event_starts: hits.event_starts.read(),
            calibrations: calibrations.crystals.read(),
            instants: instants.read(),
            rechits: rechits.write(),
            regions: calibrations.regions.len() as u32,
            default_phase: self.default_phase,
        }
    }
}

impl Stage for RechitStage {
    type Inputs = (RawEvents, Table<UncalibratedHit>, Calibrations);
    type Outputs = Table<Rechit>;

    fn run_cpu(
        &self,
        cpu: &Cpu,
        (raw, hits, calibrations): HostInputs<'_, Self>,
    ) -> Result<Self::Outputs> {
        let mut instants = cpu.array(hits.events() * calibrations.regions.len())?;
        fill_instants(&mut instants, &times(raw)?, calibrations);
        let mut rechits = cpu.columns(hits.columns.len())?;
        dispatch!(cpu.simd(), lanes => {
            let maker = self.maker((hits, calibrations), &instants, &mut rechits);
            calibrate(lanes, lanes.wide(), &maker, hits);
        });
        Ok(hits.beside(rechits))
    }
}

/// Fetches a chunk's constants into columns, then computes on `wide` lanes while the next chunk's arrive.
/// An event's last step runs into the next event's rows, which are written again after it.
#[inline(always)]
fn calibrate<L: Lanes, W: Lanes>(
    lanes: L,
    wide: W,
    maker: &MakeRechits,
    hits: &Table<UncalibratedHit>,
) {
    let (mut columns, mut ahead) = ([[0.0; CHUNK]; CONSTANTS], [0u32; CHUNK]);
    for event in 0..hits.events() {
        let rows = hits.event_range(event);
        for first in rows.clone().step_by(CHUNK) {
            let len = CHUNK.min(rows.end - first);
            for at in (0..len).step_by(L::WIDTH) {
                let constants = maker.fetch(lanes, event, first + at);
                for (column, values) in columns.iter_mut().zip(&constants) {
                    lanes.store_float(cells(column), at, *values);
                }
            }
            for at in (0..len).step_by(W::WIDTH) {
                if first + at + CHUNK < maker.hits.det_id.len() {
                    wide.store(
                        cells(&mut ahead),
                        0,
                        number(wide.load(&maker.hits.det_id, first + at + CHUNK)),
                    );
                    for &crystal in &ahead[..W::WIDTH] {
                        prefetch(maker.calibrations.as_ptr().wrapping_add(crystal as usize));
                    }
                }
                let mut constants = [wide.float(0.0); CONSTANTS];
                for (values, column) in constants.iter_mut().zip(&columns) {
                    *values = wide.load_float(column, at);
                }
                maker.write(wide, first + at, &constants);
            }
        }
    }
}

impl GpuStage for RechitStage {
    fn run_gpu(
        &self,
        gpu: &Gpu,
        (raw, hits, calibrations): DeviceInputs<'_, Self>,
    ) -> Result<DeviceOutputs<Self>> {
        let (times, rows) = (times(raw)?, hits.columns.len());
        let instants = gpu.upload_with(times.len() * calibrations.regions.len(), |instants| {
            fill_instants(instants, &times, calibrations);
        })?;
        let mut rechits = gpu.columns(rows)?;
        let maker = self.maker((hits, calibrations), &instants, &mut rechits);
        gpu.each(PTX, rows, maker)?;
        Ok(hits.beside(rechits))
    }
}
