//! Uncalibrated hits to rechits.

use crate::physics::crystal::number;
use crate::physics::hit::UncalibratedHitColumns;
use crate::physics::rechit::{Calibration, INSTANT_FIELDS, Measured, RechitColumns};
use cessy_lane::math::canonical;
use cessy_lane::{
    Arithmetic, Atomics, Float, In, Lanes, Pass, Reading, Record, Scalar, Writing, starts,
};
use core::borrow::Borrow;

/// What a hit needs: its crystal's record, then the fields in use of its region's.
pub const CONSTANTS: usize = 16 + INSTANT_FIELDS;

/// Calibrates each hit, and writes all columns but `det_id`. A thread per hit.
#[repr(C)]
#[expect(missing_docs)]
pub struct MakeRechits<'a> {
    pub hits: UncalibratedHitColumns<Reading<'a>>,
    pub event_starts: In<'a, u32>,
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
    /// The constants for the rows from `at` on, as part of the batch's event number `event`.
    #[inline(always)]
    pub fn fetch<L: Lanes>(&self, lanes: L, event: usize, at: usize) -> [L::Float; CONSTANTS] {
        let crystal = lanes.record(&self.calibrations, number(lanes.load(&self.hits.det_id, at)));
        let crystal: &[L::Float; 16] = crystal.borrow();
        let region = Calibration::from(crystal).region.truncate();
        let instants = lanes.record(&self.instants[event * self.regions as usize..], region);
        let instants: &[L::Float; 16] = instants.borrow();
        let mut constants = [crystal[0]; CONSTANTS];
        constants[..16].copy_from_slice(crystal);
        constants[16..].copy_from_slice(&instants[..INSTANT_FIELDS]);
        constants
    }

    /// Writes the rows from `at` on.
    #[inline(always)]
    pub fn write<L: Lanes>(&self, lanes: L, at: usize, constants: &[L::Float; CONSTANTS]) {
        let (hits, rechits) = (&self.hits, &self.rechits);
        let (crystal, instants) =
            constants.first_chunk().zip(constants.last_chunk()).expect("they fit");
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
        let rechit = measured.calibrate(lanes, &Calibration::from(crystal), instants);
        lanes.store_float(&rechits.energy, at, canonical(lanes, rechit.energy));
        lanes.store_float(&rechits.time, at, canonical(lanes, rechit.time));
        lanes.store(&rechits.flag_bits, at, rechit.flag_bits);
        lanes.store(&rechits.extra, at, rechit.extra);
    }
}

impl Pass for MakeRechits<'_> {
    const NAME: &'static str = "ecal_make_rechits";

    #[inline(always)]
    fn item(&self, _: &impl Atomics, index: usize) {
        if index < starts::total(&self.event_starts) as usize {
            self.write(
                Scalar,
                index,
                &self.fetch(Scalar, starts::owner(&self.event_starts, index), index),
            );
        }
    }
}
