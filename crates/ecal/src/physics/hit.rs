//! A pulse's amplitude and time, before calibration.

use super::digi::{ADC_BITS, PEAK_SAMPLE, PERIOD, adc, gain};
use super::time::{Time, by_part};
use cessy_lane::math::round;
use cessy_lane::{Arithmetic, Float, In, Int, Lane, Lanes, select};

cessy_lane::columns! {
    /// One crystal's pulse, in counts at the highest gain.
    pub struct UncalibratedHit in UncalibratedHitColumns {
        /// CMS's identifier of the crystal.
        det_id: u32,
        /// The height of the in-time pulse.
        amplitude: f32 = "ADC",
        /// Its uncertainty; NaN if the pulse is too badly described to give one.
        amplitude_error: f32 = "ADC",
        /// The stored pedestal of sample 5.
        pedestal: f32 = "ADC",
        /// The time, from that of an in-time pulse.
        jitter: f32 = "samples",
        /// Of the multifit.
        chi2: f32,
        /// Bit 0 poor fit, 1 saturated, 2 out of time, 3 leading edge, 4 has gain 6, 5 has gain 1.
        flags: u32,
        /// CMSSW's 8-bit code for the time's error; 255 is 5 ns or more.
        aux: u32,
        /// The pulse of 5 crossings before.
        oot_m5: f32 = "ADC",
        /// The pulse of 4 crossings before.
        oot_m4: f32 = "ADC",
        /// The pulse of 3 crossings before.
        oot_m3: f32 = "ADC",
        /// The pulse of 2 crossings before.
        oot_m2: f32 = "ADC",
        /// The pulse of the crossing before.
        oot_m1: f32 = "ADC",
        /// The pulse of the crossing after.
        oot_p1: f32 = "ADC",
        /// The pulse of 2 crossings after.
        oot_p2: f32 = "ADC",
        /// The pulse of 3 crossings after.
        oot_p3: f32 = "ADC",
        /// The pulse of 4 crossings after.
        oot_p4: f32 = "ADC",
        /// 1 or 2, which decides the length of a sample. 0 stands for the parameter `ecal.phase`.
        phase: u8,
    }
}

impl<A: cessy_lane::Access> UncalibratedHitColumns<A> {
    /// The columns of all ten amplitudes, in the order of their crossings.
    #[inline(always)]
    pub fn amplitudes(&self) -> [A::Column<f32>; 10] {
        let Self {
            oot_m5,
            oot_m4,
            oot_m3,
            oot_m2,
            oot_m1,
            amplitude,
            oot_p1,
            oot_p2,
            oot_p3,
            oot_p4,
            ..
        } = *self;
        [oot_m5, oot_m4, oot_m3, oot_m2, oot_m1, amplitude, oot_p1, oot_p2, oot_p3, oot_p4]
    }
}

/// The bits of [`UncalibratedHit::flags`].
#[expect(missing_docs)]
pub mod flag {
    pub const POOR_FIT: i32 = 1 << 0;
    pub const SATURATED: i32 = 1 << 1;
    pub const OUT_OF_TIME: i32 = 1 << 2;
    pub const LEADING_EDGE: i32 = 1 << 3;
    pub const GAIN_6: i32 = 1 << 4;
    pub const GAIN_1: i32 = 1 << 5;
}

/// The amplitude of a pulse that saturates just at its peak.
pub const SATURATED_AMPLITUDE: f32 = 4095.0 * 12.0;

// CMSSW's parameters, for the barrel and then the endcaps.
/// The time resolution in ns is `CONSTANT_TERM` and `NOISE_TERM / signal to noise` in quadrature.
const CONSTANT_TERM: [f32; 2] = [0.6, 1.0];
const NOISE_TERM: [f32; 2] = [28.5, 31.8];
/// In units of that resolution.
const OUT_OF_TIME_CUT: [f32; 2] = [5.0, 1000.0];
/// The signal to noise below which no hit is out of time.
const OUT_OF_TIME_THRESHOLD: f32 = 10.0;

/// Whether a pulse is too far from the collision's time. `offset` is the crystal's, in ns.
#[inline(always)]
pub fn is_out_of_time<L: Lanes>(
    lanes: L,
    is_endcap: L::Mask,
    time: Time<L::Float>,
    offset: L::Float,
    amplitude: L::Float,
    noise: L::Float,
) -> L::Mask {
    let constant = by_part(lanes, is_endcap, CONSTANT_TERM);
    let stochastic = by_part(lanes, is_endcap, NOISE_TERM) * noise / amplitude.at_least(1e-3);
    let resolution = (stochastic * stochastic + constant * constant).sqrt();
    let delay = (time.peak - PEAK_SAMPLE as f32) * PERIOD + offset;
    amplitude.is_gt(noise * OUT_OF_TIME_THRESHOLD)
        & delay.abs().is_gt(by_part(lanes, is_endcap, OUT_OF_TIME_CUT) * resolution)
}

/// CMSSW's code for a time's error: three bits of exponent and five of mantissa.
#[inline(always)]
pub fn time_error_code<L: Lanes>(lanes: L, is_endcap: L::Mask, error: L::Float) -> L::Int {
    const UNIT_NS: f32 = 1.26008e-3;
    const LARGEST_NS: f32 = 5.0;
    let (error, constant) = (error * PERIOD, by_part(lanes, is_endcap, CONSTANT_TERM));
    let error = error.mul_add(error, constant * constant).sqrt();
    let units = error.at_most(LARGEST_NS) / lanes.float(UNIT_NS);
    let exponent = ((units.to_bits() >> 23) - (127 + 4)).at_least(0);
    let mantissa = round(lanes, (units.to_bits() - (exponent << 23)).bits_to_float());
    // A mantissa of 32 spills into the exponent, as in CMSSW.
    select(
        error.is_lt(LARGEST_NS),
        (exponent << 5 | mantissa).at_most(254).at_least(1),
        lanes.int(255),
    )
}

/// What is added to a time, as a function of the amplitude: straight lines between knots, and constant
/// beyond them.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TimeBias<'a> {
    /// The barrel's knots and then the endcaps'. Each has the same power of two of them, padded with
    /// infinity.
    pub amplitudes: In<'a, f32>,
    /// At each knot, in samples.
    pub shifts: In<'a, f32>,
    /// After each knot.
    pub slopes: In<'a, f32>,
}

impl TimeBias<'_> {
    /// The shift, in samples.
    #[inline(always)]
    pub fn at<L: Lanes>(&self, lanes: L, is_endcap: L::Mask, amplitude: L::Float) -> L::Float {
        let mut stride = self.amplitudes.len() as i32 / 2;
        let mut knot = lanes.when(is_endcap, stride);
        while stride > 1 {
            stride /= 2;
            let is_past = lanes.gather_float(&self.amplitudes, knot + stride).is_le(amplitude);
            knot = knot + lanes.when(is_past, stride);
        }
        let distance = (amplitude - lanes.gather_float(&self.amplitudes, knot)).at_least(0.0);
        distance
            .mul_add(lanes.gather_float(&self.slopes, knot), lanes.gather_float(&self.shifts, knot))
    }
}

/// Adds one Phase-2 sample to a weighted sum, with the roundings of CMSSW. As there, it is the
/// high-gain samples that count ten times.
#[inline(always)]
pub fn add_weighted(sum: f64, sample: u16, weight: f64) -> f64 {
    let sample = i32::from(sample);
    let value = adc(sample) * (10 - 9 * sample.bits(ADC_BITS, 1));
    round_to_single(sum + f64::from(value) * weight)
}

/// `x as f32 as f64` within the normal range, by Veltkamp's splitting. That is quicker than converting.
#[inline(always)]
fn round_to_single(x: f64) -> f64 {
    let scaled = x * ((1 << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS)) + 1) as f64;
    scaled + (x - scaled)
}

/// The flags that one Phase-2 sample causes.
#[inline(always)]
pub fn phase2_flags(sample: u16) -> u32 {
    (gain(i32::from(sample)) * flag::GAIN_1) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splitting_rounds_as_a_conversion_does_even_at_ties() {
        for bits in 1f32.to_bits()..2f32.to_bits() {
            let low = f32::from_bits(bits);
            let tie = f64::from(low).midpoint(low.next_up().into());
            for x in [tie, -tie, tie.next_down(), tie.next_up()] {
                assert_eq!(round_to_single(x), f64::from(x as f32));
            }
        }
    }
}
