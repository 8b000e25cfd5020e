//! The two ways to rechits: from digis, and from uncalibrated hits.

use super::PTX;
use super::conditions::HgcalConditions;
use crate::kernels::{EachHit, FromDigis, FromHits, RechitWriter, Step};
use crate::physics::cell::{Cell, Constants};
use crate::physics::hit::{Digi, Rechit, UncalibratedHit};
use cessy_core::{
    Columns, Cpu, DeviceInputs, DeviceOutputs, Gpu, GpuStage, HostInputs, Memory, Processor,
    Result, Stage, Table,
};
use cessy_lane::{Arithmetic, Lanes, dispatch};
use std::borrow::Borrow;

/// Hits are sorted, so the constants rarely change from one step to the next.
#[inline(always)]
fn each_hit<L: Lanes>(lanes: L, work: EachHit<impl Step>) {
    let (mut kinds, mut record) = (lanes.int(-1), [lanes.float(0.0); 16]);
    for at in (0..work.det_ids.len()).step_by(L::WIDTH) {
        let next = Cell::of(lanes.load(&work.det_ids, at)).kind();
        if lanes.any(!next.is_eq(kinds)) {
            (kinds, record) = (next, *lanes.record(&work.constants, next).borrow());
        }
        work.step.rows(lanes, at, &Constants::from(&record));
    }
}

fn launch(gpu: &Gpu, work: EachHit<impl Step>) -> Result<()> {
    gpu.each(PTX, work.det_ids.len(), work)
}

#[inline(always)]
fn from_digis<'a, M: Memory>(
    (digis, conditions): (&'a Table<Digi, M>, &'a HgcalConditions<M>),
    hits: &'a mut Columns<UncalibratedHit, M>,
    rechits: &'a mut Columns<Rechit, M>,
) -> EachHit<'a, FromDigis<'a>> {
    let (digis, writer) = (
        digis.columns.read(),
        RechitWriter { rechits: rechits.write(), resolution: *conditions.resolution },
    );
    let step = FromDigis { samples: digis.sample, hits: hits.write(), writer };
    EachHit { step, det_ids: digis.det_id, constants: conditions.constants.read() }
}

/// Whether uncalibrated hits and rechits are wanted.
#[derive(Clone, Copy)]
struct Wanted([bool; 2]);

impl Wanted {
    fn rows<M: Memory>(self, digis: &Table<Digi, M>) -> [usize; 2] {
        self.0.map(|is_wanted| if is_wanted { digis.columns.len() } else { 0 })
    }

    fn tables<M: Memory>(
        self,
        digis: &Table<Digi, M>,
        hits: Columns<UncalibratedHit, M>,
        rechits: Columns<Rechit, M>,
    ) -> Tables<M> {
        (self.0[0].then(|| digis.beside(hits)), self.0[1].then(|| digis.beside(rechits)))
    }
}

type Tables<M> = (Option<Table<UncalibratedHit, M>>, Option<Table<Rechit, M>>);

pub(super) struct DigiStage;

impl Stage for DigiStage {
    type Inputs = (Table<Digi>, HgcalConditions);
    type Outputs = Tables<cessy_core::Host>;

    fn run_cpu(
        &self,
        cpu: &Cpu,
        inputs @ (digis, _): HostInputs<'_, Self>,
    ) -> Result<Self::Outputs> {
        let wanted = Wanted([cpu.wants::<Table<UncalibratedHit>>(), cpu.wants::<Table<Rechit>>()]);
        let [hit_rows, rechit_rows] = wanted.rows(digis);
        let (mut hits, mut rechits) = (cpu.columns(hit_rows)?, cpu.columns(rechit_rows)?);
        dispatch!(cpu.simd(), lanes => each_hit(lanes, from_digis(inputs, &mut hits, &mut rechits)));
        Ok(wanted.tables(digis, hits, rechits))
    }
}

impl GpuStage for DigiStage {
    const IS_BOUND_BY_COPIES: bool = true;

    fn run_gpu(
        &self,
        gpu: &Gpu,
        inputs @ (digis, _): DeviceInputs<'_, Self>,
    ) -> Result<DeviceOutputs<Self>> {
        let wanted = Wanted([gpu.wants::<Table<UncalibratedHit>>(), gpu.wants::<Table<Rechit>>()]);
        let [hit_rows, rechit_rows] = wanted.rows(digis);
        let (mut hits, mut rechits) = (gpu.columns(hit_rows)?, gpu.columns(rechit_rows)?);
        launch(gpu, from_digis(inputs, &mut hits, &mut rechits))?;
        Ok(wanted.tables(digis, hits, rechits))
    }
}

#[inline(always)]
fn from_hits<'a, M: Memory>(
    (hits, conditions): (&'a Table<UncalibratedHit, M>, &'a HgcalConditions<M>),
    rechits: &'a mut Columns<Rechit, M>,
) -> EachHit<'a, FromHits<'a>> {
    let (hits, writer) = (
        hits.columns.read(),
        RechitWriter { rechits: rechits.write(), resolution: *conditions.resolution },
    );
    EachHit {
        step: FromHits { hits, writer },
        det_ids: hits.det_id,
        constants: conditions.constants.read(),
    }
}

fn with_times<M: Memory>(
    hits: &Table<UncalibratedHit, M>,
    mut rechits: Columns<Rechit, M>,
) -> Table<Rechit, M> {
    rechits.replace::<f32>("time", hits.columns.column("jitter"));
    hits.beside(rechits)
}

pub(super) struct HitStage;

impl Stage for HitStage {
    type Inputs = (Table<UncalibratedHit>, HgcalConditions);
    type Outputs = Table<Rechit>;

    fn run_cpu(
        &self,
        cpu: &Cpu,
        inputs @ (hits, _): HostInputs<'_, Self>,
    ) -> Result<Self::Outputs> {
        let mut rechits = cpu.columns(hits.columns.len())?;
        dispatch!(cpu.simd(), lanes => each_hit(lanes, from_hits(inputs, &mut rechits)));
        Ok(with_times(hits, rechits))
    }
}

impl GpuStage for HitStage {
    const IS_BOUND_BY_COPIES: bool = true;

    fn run_gpu(
        &self,
        gpu: &Gpu,
        inputs @ (hits, _): DeviceInputs<'_, Self>,
    ) -> Result<DeviceOutputs<Self>> {
        let mut rechits = gpu.columns(hits.columns.len())?;
        launch(gpu, from_hits(inputs, &mut rechits))?;
        Ok(with_times(hits, rechits))
    }
}
