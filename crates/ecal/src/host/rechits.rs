//! Uncalibrated hits to rechits.

use super::conditions::{Calibrations, CrystalList};
use super::{Ecal, PTX};
use crate::kernels::MakeRechits;
use crate::physics::hit::UncalibratedHit;
use crate::physics::rechit::{Instant, Rechit};
use cessy_core::{
    Array, Columns, Cpu, DeviceInputs, DeviceOutputs, Gpu, GpuStage, HostInputs, Memory, RawEvents,
    Result, Stage, System, Table,
};
use cessy_lane::simd::prefetch;
use cessy_lane::{Lanes, Record, THREADS, cells, dispatch};

/// Rows whose calibrations the CPU asks for before it needs them.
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
                 give it in the column `time` of an events.parquet beside the input",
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
    fn maker<'a, M: Memory>(
        &self,
        (hits, list, calibrations): (
            &'a Table<UncalibratedHit, M>,
            &'a CrystalList<M>,
            &'a Calibrations<M>,
        ),
        instants: &'a Array<Record<16>, M>,
        rechits: &'a mut Columns<Rechit, M>,
    ) -> MakeRechits<'a> {
        MakeRechits {
            hits: hits.columns.read(),
            event_starts: hits.event_starts.read(),
            crystal_numbers: list.numbers.read(),
            calibrations: calibrations.crystals.read(),
            instants: instants.read(),
            rechits: rechits.write(),
            regions: calibrations.regions.len() as u32,
            default_phase: self.default_phase,
        }
    }
}

impl Stage for RechitStage {
    type Inputs = (RawEvents, Table<UncalibratedHit>, CrystalList, Calibrations);
    type Outputs = Table<Rechit>;

    fn run_cpu(
        &self,
        cpu: &Cpu,
        (raw, hits, list, calibrations): HostInputs<'_, Self>,
    ) -> Result<Self::Outputs> {
        let mut instants = cpu.array(hits.events() * calibrations.regions.len())?;
        fill_instants(&mut instants, &times(raw)?, calibrations);
        let mut rechits = cpu.columns(hits.columns.len())?;
        let maker = self.maker((hits, list, calibrations), &instants, &mut rechits);
        dispatch!(cpu.simd(), lanes => calibrate(lanes, &maker, hits));
        Ok(hits.beside(rechits))
    }
}

/// An event's last step runs into the next event's rows, which are written again after it.
#[inline(always)]
fn calibrate<L: Lanes>(lanes: L, maker: &MakeRechits, hits: &Table<UncalibratedHit>) {
    let mut crystals = [0u32; CHUNK];
    for event in 0..hits.events() {
        let rows = hits.event_range(event);
        for first in rows.clone().step_by(CHUNK) {
            let steps = (0..CHUNK.min(rows.end - first)).step_by(L::WIDTH);
            for at in steps.clone() {
                lanes.store(cells(&mut crystals), at, maker.crystals(lanes, first + at));
            }
            for crystal in crystals {
                prefetch(maker.calibrations.as_ptr().wrapping_add(crystal as usize));
            }
            for at in steps {
                maker.rows(lanes, event, first + at, lanes.load(&crystals, at));
            }
        }
    }
}

impl GpuStage for RechitStage {
    fn run_gpu(
        &self,
        gpu: &Gpu,
        (raw, hits, list, calibrations): DeviceInputs<'_, Self>,
    ) -> Result<DeviceOutputs<Self>> {
        let (times, rows) = (times(raw)?, hits.columns.len());
        let instants = gpu.upload_with(times.len() * calibrations.regions.len(), |instants| {
            fill_instants(instants, &times, calibrations);
        })?;
        let mut rechits = gpu.columns(rows)?;
        let maker = self.maker((hits, list, calibrations), &instants, &mut rechits);
        gpu.launch(PTX, rows.div_ceil(THREADS as usize), maker)?;
        Ok(hits.beside(rechits))
    }
}
