//! The digi and error tables.

use super::cluster::RunFaults;
use super::{Channels, PTX, StripConditions};
use crate::kernels::{ListDigis, ListErrors};
use crate::physics::cabling::FED_SLOTS;
use crate::physics::channel::Digi;
use crate::physics::fault::DataError;
use cessy_core::{
    Cpu, DeviceInputs, DeviceOutputs, Gpu, GpuStage, HostInputs, Processor, Result, Stage, Table,
};
use cessy_lane::Row;

pub(super) struct DigiStage;

impl Stage for DigiStage {
    type Inputs = (Channels, StripConditions);
    type Outputs = Table<Digi>;

    fn run_cpu(
        &self,
        cpu: &Cpu,
        (channels, conditions): HostInputs<'_, Self>,
    ) -> Result<Table<Digi>> {
        let (mut columns, mut event_starts) =
            (cpu.columns::<Digi>(channels.bytes.len())?, cpu.zeros(channels.events + 1)?);
        let (samples, digis, mut row) = (channels.samples(conditions), columns.write(), 0);
        for module in 0..samples.modules() {
            samples.for_each_digi(module, |digi| {
                digi.write(&digis, row);
                row += 1;
            });
            event_starts[module / conditions.modules.len() + 1] = row as u32;
        }
        columns.truncate(row);
        Ok(Table { event_starts, columns })
    }
}

impl GpuStage for DigiStage {
    fn run_gpu(
        &self,
        gpu: &Gpu,
        (channels, conditions): DeviceInputs<'_, Self>,
    ) -> Result<DeviceOutputs<Self>> {
        let samples = channels.samples(conditions);
        let modules = samples.modules();
        gpu.count_then_write(channels.events, modules, |digis| {
            gpu.each(PTX, modules, ListDigis { samples, digis })
        })
    }
}

pub(super) struct ErrorStage;

impl Stage for ErrorStage {
    type Inputs = (Channels, RunFaults, StripConditions);
    type Outputs = Table<DataError>;

    fn run_cpu(
        &self,
        cpu: &Cpu,
        (channels, runs, conditions): HostInputs<'_, Self>,
    ) -> Result<Self::Outputs> {
        let slots = conditions.slot_rows.len();
        cpu.collect(channels.events, |event, rows| {
            let [early, late] = [&channels.faults, &runs.faults]
                .map(|all| all[event * slots..][..slots].as_chunks::<FED_SLOTS>().0);
            for (fed, (early, late)) in early.iter().zip(late).enumerate() {
                if *early != [0; FED_SLOTS] || *late != [0; FED_SLOTS] {
                    let error = |k: usize| {
                        DataError::of_slot(
                            &conditions.feds,
                            fed * FED_SLOTS + k,
                            early[k] | late[k],
                        )
                    };
                    rows.extend((0..FED_SLOTS).filter_map(error));
                }
            }
        })
    }
}

impl GpuStage for ErrorStage {
    fn run_gpu(
        &self,
        gpu: &Gpu,
        (channels, runs, conditions): DeviceInputs<'_, Self>,
    ) -> Result<DeviceOutputs<Self>> {
        let (feds, faults) = (conditions.feds.read(), [channels.faults.read(), runs.faults.read()]);
        let items = channels.faults.len() / FED_SLOTS;
        gpu.count_then_write(channels.events, items, |errors| {
            gpu.each(PTX, items, ListErrors { feds, faults, errors })
        })
    }
}
