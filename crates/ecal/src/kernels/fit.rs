//! Phase-1 digis to uncalibrated hits.

use super::{EFFORTS, UnevenWork};
use crate::physics::crystal::{Electronics, part};
use crate::physics::digi::{DigiColumns, PEAK_SAMPLE, SAMPLES, adc, gain};
use crate::physics::hit::{self, SATURATED_AMPLITUDE, TimeBias, UncalibratedHitColumns, flag};
use crate::physics::multifit::{Channel, IN_TIME, SHAPE_LEN, TEMPLATE_PEAK};
use crate::physics::time::{Pulse, Time};
use cessy_lane::math::canonical;
use cessy_lane::{
    Arithmetic, Float, In, Int, Lanes, Out, Reading, Record, Writing, select, unroll,
};
use core::borrow::Borrow;

/// The digis of a batch, with the electronics that made them.
#[derive(Clone, Copy)]
#[repr(C)]
#[expect(missing_docs)]
pub struct Frames<'a> {
    pub digis: DigiColumns<Reading<'a>>,
    /// By crystal.
    pub electronics: In<'a, Record<16>>,
}

struct Frame<L: Lanes> {
    det_id: L::Int,
    samples: [L::Int; SAMPLES],
    crystal: Electronics<L::Float>,
}

impl Frames<'_> {
    #[inline(always)]
    fn load<L: Lanes>(&self, lanes: L, at: usize) -> Frame<L> {
        let (det_id, columns) = (lanes.load(&self.digis.det_id, at), self.digis.samples());
        let mut samples = [det_id; SAMPLES];
        unroll!(K < 10 => samples[K] = lanes.load(&columns[K], at));
        Frame { det_id, samples, crystal: Electronics::of(lanes, &self.electronics, det_id) }
    }

    #[inline(always)]
    fn gather<L: Lanes>(&self, lanes: L, rows: L::Int) -> Frame<L> {
        let (det_id, columns) = (lanes.gather(&self.digis.det_id, rows), self.digis.samples());
        let mut samples = [det_id; SAMPLES];
        unroll!(K < 10 => samples[K] = lanes.gather(&columns[K], rows));
        Frame { det_id, samples, crystal: Electronics::of(lanes, &self.electronics, det_id) }
    }
}

impl<L: Lanes> Frame<L> {
    #[inline(always)]
    fn pulse(&self, lanes: L) -> Pulse<L> {
        Pulse::new(lanes, self.det_id, &self.samples, &self.crystal)
    }

    /// The samples above their stored pedestals, in counts at gain 12.
    #[inline(always)]
    fn signal(&self) -> [L::Float; SAMPLES] {
        let mut signal = [self.crystal.time_offset; SAMPLES];
        unroll!(K < 10 => {
            let (count, id) = (adc(self.samples[K]).to_float(), gain(self.samples[K]));
            signal[K] = (count - self.crystal.pedestal.at(id)) * self.crystal.scale.at(id);
        });
        signal
    }

    /// Whether any of the first `count` samples has this gain id.
    #[inline(always)]
    fn has_gain(&self, lanes: L, id: i32, count: usize) -> L::Mask {
        let mut found = lanes.mask(false);
        unroll!(K < 10 => if K < count {
            found = found | gain(self.samples[K]).is_eq(id);
        });
        found
    }
}

/// Finds each pulse's time.
#[repr(C)]
#[expect(missing_docs)]
pub struct MeasureTimes<'a> {
    pub frames: Frames<'a>,
    pub peaks: Out<'a, f32>,
    pub errors: Out<'a, f32>,
}

impl UnevenWork for MeasureTimes<'_> {
    const NAME: &'static str = "ecal_measure_times";

    #[inline(always)]
    fn effort<L: Lanes>(&self, lanes: L, at: usize) -> L::Int {
        self.frames.load(lanes, at).pulse(lanes).pair_count()
    }

    #[inline(always)]
    fn process<L: Lanes>(&self, lanes: L, rows: L::Int) {
        let time = self.frames.gather(lanes, rows).pulse(lanes).time();
        lanes.scatter_float(&self.peaks, rows, time.peak);
        lanes.scatter_float(&self.errors, rows, time.error);
    }
}

/// Fits each pulse, and writes all columns of its hit but `det_id`.
#[repr(C)]
#[expect(missing_docs)]
pub struct FitPulses<'a> {
    pub frames: Frames<'a>,
    pub shapes: In<'a, Record<SHAPE_LEN>>,
    /// By part, then for the gain ids 0 to 3.
    pub correlations: In<'a, Record<16>>,
    pub time_bias: TimeBias<'a>,
    /// From [`MeasureTimes`]; empty if times are not wanted.
    pub peaks: In<'a, f32>,
    pub peak_errors: In<'a, f32>,
    pub hits: UncalibratedHitColumns<Writing<'a>>,
    pub with_error: bool,
}

impl UnevenWork for FitPulses<'_> {
    const NAME: &'static str = "ecal_fit_pulses";

    /// Large signals need more rounds, and only a visible in-time pulse has a lower error to find.
    #[inline(always)]
    fn effort<L: Lanes>(&self, lanes: L, at: usize) -> L::Int {
        let frame = self.frames.load(lanes, at);
        let (signal, noise) = (frame.signal(), frame.crystal.noise.highest());
        let mut highest = noise;
        unroll!(K < 10 => highest = highest.at_least(signal[K]));
        let significance = highest / noise.at_least(1e-3);
        let octaves = ((significance.to_bits() >> 22) - 2 * (127 + 2)).at_least(0).at_most(12);
        let rise = (signal[4] - signal[3]) / noise.at_least(1e-3);
        let rise = (rise * 2.0 + 1.0).at_least(0.0).at_most(3.0).truncate();
        (octaves * 4 + rise).at_most(EFFORTS as i32 - 1)
    }

    #[inline(always)]
    fn process<L: Lanes>(&self, lanes: L, rows: L::Int) {
        let frame = self.frames.gather(lanes, rows);
        let (zero, signal) = (lanes.float(0.0), frame.signal());
        let (is_endcap, peak_gain) =
            (part(frame.det_id).is_eq(1), gain(frame.samples[PEAK_SAMPLE]));
        let is_saturated = frame.has_gain(lanes, 0, SAMPLES);
        let flags = lanes.when(is_saturated, flag::SATURATED)
            | lanes.when(frame.has_gain(lanes, 2, SAMPLES), flag::GAIN_6)
            | lanes.when(frame.has_gain(lanes, 3, SAMPLES), flag::GAIN_1);
        let pedestal = select(is_saturated, zero, frame.crystal.pedestal.at(peak_gain));
        lanes.scatter_float(&self.hits.pedestal, rows, pedestal);

        // A switch of gain distorts the barrel's pulses, so there the highest sample stands in for a fit.
        let shape = lanes.record(&self.shapes, frame.crystal.shape.truncate());
        let shape: &[L::Float; SHAPE_LEN] = shape.borrow();
        let saturates_at_peak = peak_gain.is_eq(0) & !frame.has_gain(lanes, 0, PEAK_SAMPLE);
        let saturated =
            select(saturates_at_peak, lanes.float(SATURATED_AMPLITUDE), signal[PEAK_SAMPLE]);
        let unfitted = select(is_saturated, saturated, signal[PEAK_SAMPLE] / shape[TEMPLATE_PEAK]);
        let is_unfitted = is_saturated | !is_endcap & flags.is_gt(0);

        let noise = frame.crystal.noise.at(peak_gain);
        let correlation = lanes.record(&self.correlations, part(frame.det_id) * 4 + peak_gain);
        let channel =
            Channel { signal, variance: noise * noise, correlation: correlation.borrow(), shape };
        let mut fit = channel.fit(lanes, !is_unfitted & noise.is_gt(0.0), self.with_error);
        fit.amplitudes[IN_TIME] = select(is_unfitted, unfitted, fit.amplitudes[IN_TIME]);

        let columns = self.hits.amplitudes();
        unroll!(K < 10 => lanes.scatter_float(&columns[K], rows, canonical(lanes, fit.amplitudes[K])));
        lanes.scatter_float(&self.hits.amplitude_error, rows, canonical(lanes, fit.error));
        lanes.scatter_float(&self.hits.chi2, rows, canonical(lanes, fit.chi2));
        lanes.scatter(&self.hits.phase, rows, lanes.int(1));
        self.write_time(lanes, rows, &frame, fit.amplitudes[IN_TIME], flags);
    }
}

impl FitPulses<'_> {
    /// Writes `jitter`, `aux` and `flags`.
    #[inline(always)]
    fn write_time<L: Lanes>(
        &self,
        lanes: L,
        rows: L::Int,
        frame: &Frame<L>,
        amplitude: L::Float,
        mut flags: L::Int,
    ) {
        let (mut jitter, mut aux) = (lanes.float(0.0), lanes.int(0));
        if !self.peaks.is_empty() {
            let (has_time, is_endcap) =
                ((flags & flag::SATURATED).is_eq(0), part(frame.det_id).is_eq(1));
            let time = Time {
                peak: lanes.gather_float(&self.peaks, rows),
                error: lanes.gather_float(&self.peak_errors, rows),
            };
            let bias = self.time_bias.at(lanes, is_endcap, amplitude);
            jitter = select(has_time, time.peak - PEAK_SAMPLE as f32 + bias, jitter);
            aux = select(has_time, hit::time_error_code(lanes, is_endcap, time.error), aux);
            let (offset, noise) = (frame.crystal.time_offset, frame.crystal.noise.highest());
            let is_late = hit::is_out_of_time(lanes, is_endcap, time, offset, amplitude, noise);
            flags = flags | lanes.when(has_time & is_late, flag::OUT_OF_TIME);
        }
        lanes.scatter_float(&self.hits.jitter, rows, canonical(lanes, jitter));
        lanes.scatter(&self.hits.aux, rows, aux);
        lanes.scatter(&self.hits.flags, rows, flags);
    }
}
