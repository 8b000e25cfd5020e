//! Phase-2 digis to uncalibrated hits.

use super::PTX;
use super::conditions::Weights;
use crate::kernels::ApplyWeights;
use crate::physics::digi::Phase2Digi;
use crate::physics::hit::UncalibratedHit;
use cessy_core::{
    Array, Columns, Cpu, DeviceInputs, DeviceOutputs, Gpu, GpuStage, HostInputs, InputRow, Memory,
    Processor, Result, Stage, Table,
};
use cessy_lane::dispatch;

/// Rows whose sums the CPU holds at once.
const CHUNK: usize = 256;

pub(super) struct WeightStage;

fn summer<'a, M: Memory>(
    digis: &'a Table<Phase2Digi, M>,
    weights: &Weights,
    hits: &'a mut Columns<UncalibratedHit, M>,
) -> ApplyWeights<'a> {
    let hits = hits.write();
    ApplyWeights {
        digis: digis.columns.read(),
        weights: weights.0,
        amplitudes: hits.amplitude,
        jitters: hits.jitter,
        flags: hits.flags,
        errors: hits.amplitude_error,
        phases: hits.phase,
    }
}

/// Lets all columns that the weights do not give share one run of `zeros`.
fn complete<M: Memory>(
    mut hits: Columns<UncalibratedHit, M>,
    zeros: Array<f32, M>,
) -> Columns<UncalibratedHit, M> {
    for name in UncalibratedHit::OPTIONAL.iter().filter(|&&name| name != "phase").chain(&["chi2"]) {
        hits.replace(name, zeros.clone());
    }
    hits.replace::<u32>("aux", zeros.cast());
    hits
}

impl Stage for WeightStage {
    type Inputs = (Table<Phase2Digi>, Weights);
    type Outputs = Table<UncalibratedHit>;

    fn run_cpu(&self, cpu: &Cpu, (digis, weights): HostInputs<'_, Self>) -> Result<Self::Outputs> {
        let rows = digis.columns.len();
        let mut hits = cpu.columns(rows)?;
        let summer = summer(digis, weights, &mut hits);
        dispatch!(cpu.simd(), _ => for first in (0..rows).step_by(CHUNK) {
            summer.rows::<CHUNK>(first..rows.min(first + CHUNK));
        });
        Ok(digis.beside(complete(hits, cpu.zeros(rows)?)))
    }
}

impl GpuStage for WeightStage {
    fn run_gpu(
        &self,
        gpu: &Gpu,
        (digis, weights): DeviceInputs<'_, Self>,
    ) -> Result<DeviceOutputs<Self>> {
        let rows = digis.columns.len();
        let mut hits = gpu.columns(rows)?;
        gpu.each(PTX, rows, summer(digis, weights, &mut hits))?;
        Ok(digis.beside(complete(hits, gpu.zeros(rows)?)))
    }
}
