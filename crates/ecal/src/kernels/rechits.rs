//! Uncalibrated hits to rechits.

use super::rows_in_use;
use crate::physics::crystal::slot;
use crate::physics::hit::UncalibratedHitColumns;
use crate::physics::rechit::{Calibration, Measured, RechitColumns};
use cessy_lane::math::canonical;
use cessy_lane::{Arithmetic, Block, Float, In, Kernel, Lanes, Reading, Record, Scalar, Writing};
use core::borrow::Borrow;

/// Calibrates each hit, and writes all columns but `det_id`. A thread per hit.
#[repr(C)]
#[expect(missing_docs)]
pub struct MakeRechits<'a> {
    pub hits: UncalibratedHitColumns<Reading<'a>>,
    pub event_starts: In<'a, u32>,
    pub crystal_numbers: In<'a, u32>,
    /// By crystal.
    pub calibrations: In<'a, Record<16>>,
    /// By event and laser region.
    pub instants: In<'a, Record<16>>,
    pub rechits: RechitColumns<Writing<'a>>,
    pub regions: u32,
    /// The phase of a hit that names none.
    pub default_phase: u8,
}

impl MakeRechits<'_> {
    /// The crystals of the rows from `at` on.
    #[inline(always)]
    pub fn crystals<L: Lanes>(&self, lanes: L, at: usize) -> L::Int {
        lanes.gather(&self.crystal_numbers, slot(lanes.load(&self.hits.det_id, at)))
    }

    /// Handles the rows from `at` on, as part of the batch's event number `event`.
    #[inline(always)]
    pub fn rows<L: Lanes>(&self, lanes: L, event: usize, at: usize, crystals: L::Int) {
        let (hits, rechits) = (&self.hits, &self.rechits);
        let crystal = Calibration::from(lanes.record(&self.calibrations, crystals).borrow());
        let instants = &self.instants[event * self.regions as usize..];
        let instants = lanes.record(instants, crystal.region.truncate());
        let phase = lanes.load(&hits.phase, at);
        let measured = Measured::<L> {
            amplitude: lanes.load_float(&hits.amplitude, at),
            amplitude_error: lanes.load_float(&hits.amplitude_error, at),
            jitter: lanes.load_float(&hits.jitter, at),
            chi2: lanes.load_float(&hits.chi2, at),
            flags: lanes.load(&hits.flags, at),
            aux: lanes.load(&hits.aux, at),
            is_phase2: phase.is_eq(2) | phase.is_eq(0) & lanes.mask(self.default_phase == 2),
        };
        let rechit = measured.calibrate(lanes, &crystal, instants.borrow());
        lanes.store_float(&rechits.energy, at, canonical(lanes, rechit.energy));
        lanes.store_float(&rechits.time, at, canonical(lanes, rechit.time));
        lanes.store(&rechits.flag_bits, at, rechit.flag_bits);
        lanes.store(&rechits.extra, at, rechit.extra);
    }
}

impl Kernel for MakeRechits<'_> {
    const NAME: &'static str = "ecal_make_rechits";

    #[inline(always)]
    fn run(&self, block: &impl Block) {
        let row = block.thread_in_grid();
        if row < rows_in_use(&self.event_starts) as usize {
            let event = self.event_starts.partition_point(|&start| start as usize <= row) - 1;
            self.rows(Scalar, event, row, self.crystals(Scalar, row));
        }
    }
}
