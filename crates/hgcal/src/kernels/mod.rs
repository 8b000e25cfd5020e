//! The formulas applied to a batch's columns. The CPU's loop calls the same methods as the kernels.

use crate::physics::cell::{Cell, Constants};
use crate::physics::hit::{self, RechitColumns, TimeResolution, UncalibratedHitColumns};
use cessy_lane::{Atomics, In, Lanes, Pass, Reading, Record, Scalar, Writing};
use core::borrow::Borrow;

/// A step that treats each hit by itself.
pub trait Step {
    /// The name of its kernel.
    const NAME: &'static str;
    /// Handles the rows from `at` on, which have these constants.
    fn rows<L: Lanes>(&self, lanes: L, at: usize, cell: &Constants<L::Float>);
}

/// Applies a step to every hit. A thread per hit.
#[repr(C)]
#[expect(missing_docs)]
pub struct EachHit<'a, S> {
    pub step: S,
    pub det_ids: In<'a, u32>,
    /// By [`Cell::kind`].
    pub constants: In<'a, Record<16>>,
}

impl<S: Step> Pass for EachHit<'_, S> {
    const NAME: &'static str = S::NAME;

    #[inline(always)]
    fn item(&self, _: &impl Atomics, index: usize) {
        let record = Scalar.record(&self.constants, Cell::of(self.det_ids[index] as i32).kind());
        self.step.rows(Scalar, index, &Constants::from(record.borrow()));
    }
}

/// Where rechits go.
#[repr(C)]
#[expect(missing_docs)]
pub struct RechitWriter<'a> {
    pub rechits: RechitColumns<Writing<'a>>,
    pub resolution: TimeResolution,
}

impl RechitWriter<'_> {
    /// Writes all columns but `det_id` and `time`.
    #[inline(always)]
    fn write<L: Lanes>(
        &self,
        lanes: L,
        at: usize,
        hit: (L::Float, L::Float),
        cell: &Constants<L::Float>,
    ) {
        let rechit = hit::calibrate(lanes, hit, cell, self.resolution);
        lanes.store_float(&self.rechits.energy, at, rechit.energy);
        lanes.store_float(&self.rechits.time_error, at, rechit.time_error);
        lanes.store(&self.rechits.signal_over_noise_code, at, rechit.signal_over_noise_code);
    }
}

/// Digis to uncalibrated hits, rechits or both, in one pass. A table that is not wanted has no rows.
#[repr(C)]
#[expect(missing_docs)]
pub struct FromDigis<'a> {
    pub samples: In<'a, u32>,
    pub hits: UncalibratedHitColumns<Writing<'a>>,
    pub writer: RechitWriter<'a>,
}

impl Step for FromDigis<'_> {
    const NAME: &'static str = "hgcal_from_digis";

    #[inline(always)]
    fn rows<L: Lanes>(&self, lanes: L, at: usize, cell: &Constants<L::Float>) {
        let hit = hit::measure(lanes, lanes.load(&self.samples, at), cell);
        if !self.hits.amplitude.is_empty() {
            lanes.store_float(&self.hits.amplitude, at, hit.amplitude);
            lanes.store_float(&self.hits.jitter, at, hit.jitter);
            lanes.store(&self.hits.flags, at, hit.flags);
        }
        if !self.writer.rechits.time.is_empty() {
            lanes.store_float(&self.writer.rechits.time, at, hit.jitter);
            self.writer.write(lanes, at, (hit.amplitude, hit.jitter), cell);
        }
    }
}

/// Uncalibrated hits to rechits, whose `time` is their `jitter`.
#[repr(C)]
#[expect(missing_docs)]
pub struct FromHits<'a> {
    pub hits: UncalibratedHitColumns<Reading<'a>>,
    pub writer: RechitWriter<'a>,
}

impl Step for FromHits<'_> {
    const NAME: &'static str = "hgcal_from_hits";

    #[inline(always)]
    fn rows<L: Lanes>(&self, lanes: L, at: usize, cell: &Constants<L::Float>) {
        let hit =
            (lanes.load_float(&self.hits.amplitude, at), lanes.load_float(&self.hits.jitter, at));
        self.writer.write(lanes, at, hit, cell);
    }
}
