//! From a digi to MIPs, and on to GeV.

use super::cell::Constants;
use cessy_lane::math::round;
use cessy_lane::{Arithmetic, Float, Int, Lanes, select};

cessy_lane::columns! {
    /// One cell's readout in the event's own crossing.
    pub struct Digi in DigiColumns {
        /// CMS's identifier of the cell.
        det_id: u32,
        /// Bits 0-11 the count, 12-21 the arrival time; 29 that is valid, 30 time-over-threshold mode, 31 over threshold.
        sample: u32,
    }
}

cessy_lane::columns! {
    /// One cell's signal, before calibration.
    pub struct UncalibratedHit in UncalibratedHitColumns {
        /// CMS's identifier of the cell.
        det_id: u32,
        /// The charge, in units of that of a minimum-ionising particle.
        amplitude: f32 = "MIP",
        /// The time at the cell, or -99 if there is none.
        jitter: f32 = "ns",
        /// 1 if the cell was still busy with a time over threshold, else 0.
        flags: u32,
    }
}

cessy_lane::columns! {
    /// One cell's calibrated hit.
    pub struct Rechit in RechitColumns {
        /// CMS's identifier of the cell.
        det_id: u32,
        /// The energy lost in the cell and its share of the absorber.
        energy: f32 = "GeV",
        /// The time at the cell, or -99 if there is none.
        time: f32 = "ns",
        /// Its uncertainty; -1 in scintillator and without a time.
        time_error: f32 = "ns",
        /// The signal over the noise, with 255 standing for 32 or more.
        signal_over_noise_code: u8,
    }
}

/// The time of a hit that has none.
pub const NO_TIME: f32 = -99.0;
/// The width of a sample's count.
pub const DATA_BITS: u32 = 12;
/// The width of its arrival time, which comes next.
pub const TIME_BITS: u32 = 10;
/// Set if the arrival time is valid.
pub const HAS_TIME: i32 = 1 << 29;
/// Set if the count is a time over threshold.
pub const TOT_MODE: i32 = 1 << 30;
/// Set if the signal is over threshold.
pub const OVER_THRESHOLD: i32 = 1 << 31;
const LARGEST_CODED: f32 = 32.0;

/// The columns of an [`UncalibratedHit`].
#[expect(missing_docs)]
pub struct Measured<L: Lanes> {
    pub amplitude: L::Float,
    pub jitter: L::Float,
    pub flags: L::Int,
}

/// Converts a digi's sample.
#[inline(always)]
pub fn measure<L: Lanes>(lanes: L, sample: L::Int, cell: &Constants<L::Float>) -> Measured<L> {
    let (data, arrival) =
        (sample.bits(0, DATA_BITS).to_float(), sample.bits(DATA_BITS, TIME_BITS).to_float());
    let is_tot = (sample & TOT_MODE).is_gt(0) & cell.tot_step.is_gt(0.0);
    let time = arrival.mul_add(cell.time_step.high, cell.time_start.high)
        + arrival.mul_add(cell.time_step.low, cell.time_start.low);
    Measured {
        amplitude: select(
            is_tot,
            data.mul_add(cell.tot_step, cell.tot_start),
            cell.adc_step.times(data),
        ),
        jitter: select((sample & HAS_TIME).is_gt(0), time, lanes.float(NO_TIME)),
        flags: lanes.when(is_tot & (sample & OVER_THRESHOLD).is_eq(0), 1),
    }
}

/// The time's resolution in silicon, as a function of the signal over the noise.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TimeResolution {
    /// A smaller signal counts as this.
    pub min_signal_over_noise: f32,
    /// Above this only the constant term is left.
    pub max_signal_over_noise: f32,
    /// In ns, over the signal.
    pub noise_term: f32,
    /// In ns.
    pub constant_term: f32,
}

/// The columns of a [`Rechit`] that are not those of its uncalibrated hit.
#[expect(missing_docs)]
pub struct Calibrated<L: Lanes> {
    pub energy: L::Float,
    pub time_error: L::Float,
    pub signal_over_noise_code: L::Int,
}

/// Calibrates a hit.
#[inline(always)]
pub fn calibrate<L: Lanes>(
    lanes: L,
    (amplitude, jitter): (L::Float, L::Float),
    cell: &Constants<L::Float>,
    resolution: TimeResolution,
) -> Calibrated<L> {
    let uncorrected = amplitude * cell.weight * 0.001;
    let significance = cell.significance.times(uncorrected);
    let stochastic = lanes.float(resolution.noise_term)
        / significance.at_least(resolution.min_signal_over_noise);
    let constant = lanes.float(resolution.constant_term);
    let error = select(
        significance.is_gt(resolution.max_signal_over_noise),
        constant,
        stochastic.mul_add(stochastic, constant * constant).sqrt(),
    );
    let has_error = cell.has_time_error.is_gt(0.0) & !jitter.is_eq(NO_TIME);
    Calibrated {
        energy: cell.correction.times(uncorrected),
        time_error: select(has_error, error, lanes.float(-1.0)),
        signal_over_noise_code: round(
            lanes,
            significance.at_most(LARGEST_CODED) * (255.0 / LARGEST_CODED),
        ),
    }
}
