//! The digi and error tables.

use super::PTX;
use super::conditions::{Cabling, CrystalList};
use super::unpack::{Towers, batch};
use crate::kernels::{ListErrors, WriteDigis};
use crate::physics::dcc::{FED_COUNT, FED_SLOTS};
use crate::physics::digi::Digi;
use crate::physics::fault::DataError;
use cessy_core::{
    Cpu, DeviceInputs, DeviceOutputs, Gpu, GpuStage, HostInputs, Processor, Result, Stage, Table,
};
use cessy_lane::starts;

type Inputs<'a, M> = (&'a Towers<M>, &'a CrystalList<M>, &'a Cabling<M>);

/// The table has room for the most digis that there can be.
fn list_digis<P: Processor>(
    processor: &P,
    (towers, list, cabling): Inputs<'_, P::Memory>,
) -> Result<Table<Digi, P::Memory>> {
    let scan = processor.scan(&towers.counts, towers.events)?;
    let mut columns = processor.columns::<Digi>(towers.most_digis)?;
    let pass = WriteDigis {
        batch: batch(&towers.words, cabling),
        slots: towers.slots.read(),
        bitmap: towers.bitmap.read(),
        starts: scan.starts.read(),
        det_ids: list.det_ids.read(),
        digis: columns.write(),
    };
    processor.each(PTX, towers.slots.len(), pass)?;
    Ok(Table { event_starts: scan.event_starts, columns })
}

pub(super) struct DigiStage;

impl Stage for DigiStage {
    type Inputs = (Towers, CrystalList, Cabling);
    type Outputs = Table<Digi>;

    fn run_cpu(&self, cpu: &Cpu, inputs: HostInputs<'_, Self>) -> Result<Table<Digi>> {
        let mut digis = list_digis(cpu, inputs)?;
        digis.columns.truncate(starts::total(&digis.event_starts) as usize);
        Ok(digis)
    }
}

impl GpuStage for DigiStage {
    fn run_gpu(&self, gpu: &Gpu, inputs: DeviceInputs<'_, Self>) -> Result<DeviceOutputs<Self>> {
        list_digis(gpu, inputs)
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
        gpu.count_then_write(towers.events, slots.len(), |errors| {
            gpu.each(PTX, slots.len(), ListErrors { batch, slots, errors })
        })
    }
}
