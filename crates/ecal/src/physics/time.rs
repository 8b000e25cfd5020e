//! A pulse's time, from the ratios of its samples. Times are in units of samples.

use super::crystal::{Electronics, part};
use super::digi::{PEAK_SAMPLE, SAMPLES, adc, gain};
use cessy_lane::math::{exp2, log2, polynomial};
use cessy_lane::{Arithmetic, Float, Int, Lane, Lanes, select, unroll};
use core::f32::consts::LOG2_E;

/// The error of a time that could not be measured.
pub const NO_ERROR: f32 = -999.0;

// CMSSW's parameters, for the barrel and then the endcaps.
/// The pulse is (1 + x)^α·e^(-αx), with x = (k - t)/(αβ).
pub const ALPHA: [f32; 2] = [1.138, 1.89];
/// See [`ALPHA`].
pub const BETA: [f32; 2] = [1.652, 1.4];
/// The minimax fit to (1 + f)^α for `f` from 0 to 1, to 2 parts in 10 million.
const POWER: [[f32; 6]; 2] = [
    [1.0, 1.1380132, 0.07829482, -0.021292815, 0.0072307317, -0.0014893037],
    [1.0, 1.8900069, 0.8409262, -0.030130183, 0.006733406, -0.0011844522],
];
/// 2^α, 4^α and 8^α.
const OCTAVES: [[f32; 3]; 2] =
    [[2.2007573, 4.8433323, 10.658998], [3.7063522, 13.737047, 50.914333]];
/// From a pulse's start to its peak.
const RISE: [f32; 2] = [ALPHA[0] * BETA[0], ALPHA[1] * BETA[1]];
/// How long before sample `i` a large pulse peaks, as a polynomial in `y[i] / y[i + 1]`.
const LEAD: [[f32; 8]; 2] = [
    [-2.015452, 3.130702, -12.3473, 41.88921, -82.83944, 91.01147, -50.35761, 11.05621],
    [-2.390548, 3.553628, -17.62341, 67.67538, -133.213, 140.7432, -75.41106, 16.20277],
];
const LEAD_RANGE: [f32; 2] = [0.2, 1.4];
/// Over this range of signal to noise, the polynomial takes over.
const HANDOVER: [f32; 2] = [5.0, 10.0];
/// How far a ratio must stay from 0 and from that of the pulse's tail.
const MARGIN: f32 = 0.001;
/// Only pairs within this of the best misfit count.
const MISFIT_WINDOW: f32 = 1.0;
/// The rms of rounding to whole counts.
const ROUNDING: f32 = 0.289;

/// `values[0]` in the barrel and `values[1]` in the endcaps.
#[inline(always)]
pub fn by_part<L: Lanes>(lanes: L, is_endcap: L::Mask, values: [f32; 2]) -> L::Float {
    select(is_endcap, lanes.float(values[1]), lanes.float(values[0]))
}

/// A time with its error.
#[derive(Clone, Copy)]
pub struct Time<F> {
    /// When the pulse peaks.
    pub peak: F,
    /// Or [`NO_ERROR`].
    pub error: F,
}

/// A mean in the making, weighted by inverse variance.
#[derive(Clone, Copy)]
struct Mean<F> {
    weighted_sum: F,
    weight: F,
}

impl<F: Float> Mean<F> {
    #[inline(always)]
    fn add<L: Lanes<Float = F>>(&mut self, lanes: L, mask: F::Mask, value: F, variance: F) {
        let weight = lanes.float(1.0) / variance;
        self.weighted_sum =
            select(mask, value.mul_add(weight, self.weighted_sum), self.weighted_sum);
        self.weight = select(mask, self.weight + weight, self.weight);
    }

    #[inline(always)]
    fn time<L: Lanes<Float = F>>(self, lanes: L) -> Time<F> {
        Time { peak: self.weighted_sum / self.weight, error: lanes.float(1.0) / self.weight.sqrt() }
    }
}

/// A set of pairs of samples `i < j`. Word `i / 3` has the bit `10 * (i % 3) + j`.
#[derive(Clone, Copy)]
struct Pairs<I>([I; 3]);

impl<I: Int> Pairs<I> {
    #[inline(always)]
    fn exist(self) -> I::Mask {
        (self.0[0] | self.0[1] | self.0[2]).is_gt(0)
    }

    /// Takes out the first pair. In a lane that has none, the numbers are arbitrary.
    #[inline(always)]
    fn pop<L: Lanes<Int = I, Mask = I::Mask>>(&mut self, lanes: L) -> (I, I) {
        let [a, b, c] = self.0;
        let (in_a, in_b) = (a.is_gt(0), a.is_eq(0) & b.is_gt(0));
        let word = select(in_a, a, select(in_b, b, c));
        let rest = word & (word - 1);
        self.0 = [select(in_a, rest, a), select(in_b, rest, b), select(in_a | in_b, c, rest)];
        let bit = (((word - rest).to_float().to_bits() >> 23) - 127).at_least(0);
        let row = (bit * 26) >> 8;
        (row + lanes.when(!in_a, 3) + lanes.when(!(in_a | in_b), 3), bit - row * 10)
    }
}

/// The samples above their baseline, in counts at gain 12. One that is left out has no weight.
pub struct Pulse<L: Lanes> {
    lanes: L,
    is_endcap: L::Mask,
    heights: [L::Float; SAMPLES],
    variances: [L::Float; SAMPLES],
    is_kept: [L::Mask; SAMPLES],
    /// The variance of the baseline over that of a sample.
    baseline_share: L::Float,
    /// The noise of the highest sample.
    peak_noise: L::Float,
}

/// What is needed to compare the samples with a pulse. But for a factor, the pulse that starts at `s` is
/// (k - s)^α·d, with the decay d = e^(-k/β).
struct Weighted<L: Lanes> {
    /// w·d²
    weights: [L::Float; SAMPLES],
    /// w·y·d
    heights: [L::Float; SAMPLES],
    /// [`POWER`] and [`OCTAVES`] of each lane's part.
    power: [L::Float; 6],
    octaves: [L::Float; 3],
    /// Σ w·y²
    squares: L::Float,
    /// The number of samples that are kept.
    count: L::Float,
    /// The [`Match::misfit`] of a constant.
    flat_misfit: L::Float,
}

impl<L: Lanes> Weighted<L> {
    #[inline(always)]
    fn power_of_mantissa(&self, lanes: L, x: L::Float) -> L::Float {
        let fraction = (x.to_bits() & 0x7f_ffff | lanes.float(1.0).to_bits()).bits_to_float() - 1.0;
        let mut power = self.power[5];
        for i in (0..5).rev() {
            power = power.mul_add(fraction, self.power[i]);
        }
        power
    }
}

/// How well a pulse with a given time describes the samples.
struct Match<L: Lanes> {
    is_visible: L::Mask,
    /// The best factor for (k - s)^α·d.
    factor: L::Float,
    /// chi2 per sample.
    misfit: L::Float,
}

impl<L: Lanes> Pulse<L> {
    /// The pulse in `samples`. A saturated one has no usable sample.
    #[inline(always)]
    pub fn new(
        lanes: L,
        det_id: L::Int,
        samples: &[L::Int; SAMPLES],
        crystal: &Electronics<L::Float>,
    ) -> Self {
        let (zero, is_endcap) = (lanes.float(0.0), part(det_id).is_eq(1));
        let (first, second) = (adc(samples[0]).to_float(), adc(samples[1]).to_float());
        let has_first = gain(samples[0]).is_eq(1);
        let slack = crystal.noise.highest().mul_add(lanes.float(3.0), -(second - first).abs());
        let has_both = has_first & gain(samples[1]).is_eq(1) & slack.is_gt(0.0);
        let mut baseline = crystal.pedestal;
        baseline.0[0] =
            select(has_both, (first + second) * 0.5, select(has_first, first, baseline.0[0]));

        let mut is_usable = lanes.mask(true);
        for k in 0..SAMPLES {
            is_usable = is_usable & gain(samples[k]).is_gt(0);
        }
        let mut pulse = Self {
            lanes,
            is_endcap,
            heights: [zero; SAMPLES],
            variances: [zero; SAMPLES],
            is_kept: [is_usable; SAMPLES],
            baseline_share: select(has_both, lanes.float(0.5), lanes.float(1.0)),
            peak_noise: zero,
        };
        let mut highest = lanes.float(f32::MIN);
        for k in 0..SAMPLES {
            let id = gain(samples[k]);
            let height = (adc(samples[k]).to_float() - baseline.at(id)) * crystal.scale.at(id);
            let noise = crystal.noise.at(id);
            pulse.peak_noise = select(height.is_gt(highest), noise, pulse.peak_noise);
            highest = highest.at_least(height);
            // The barrel's amplifiers lag in the sample before a switch to a lower gain.
            let lags = !is_endcap & gain(samples[(k + 1).min(SAMPLES - 1)]).is_gt(id);
            pulse.is_kept[k] = is_usable & !lags & noise.is_gt(0.0);
            pulse.heights[k] = select(pulse.is_kept[k], height, zero);
            pulse.variances[k] = noise * noise;
        }
        pulse
    }

    #[inline(always)]
    fn constant(&self, values: [f32; 2]) -> L::Float {
        by_part(self.lanes, self.is_endcap, values)
    }

    #[inline(always)]
    fn constants<const N: usize>(&self, [barrel, endcaps]: [[f32; N]; 2]) -> [L::Float; N] {
        let mut values = [self.peak_noise; N];
        for i in 0..N {
            values[i] = self.constant([barrel[i], endcaps[i]]);
        }
        values
    }

    /// The variance of the `ratio` of two samples, times the square of the later one.
    #[inline(always)]
    fn scaled_variance(&self, ratio: L::Float, earlier: L::Float, later: L::Float) -> L::Float {
        let step = ratio - 1.0;
        let factor = ratio.mul_add(ratio, step * step * self.baseline_share);
        later.mul_add(factor, earlier + ROUNDING * ROUNDING)
    }

    /// The ratio that the pulse's tail approaches, less the margin, for samples `step` apart.
    #[inline(always)]
    fn ratio_limit(&self, step: usize) -> L::Float {
        self.constant([
            growth(step as f32, BETA[0]) - MARGIN,
            growth(step as f32, BETA[1]) - MARGIN,
        ])
    }

    /// The pairs of samples that can give a time. A ratio within its error of the limit is left out
    /// here already, since its time would lie hundreds of samples before the frame.
    #[inline(always)]
    fn pairs(&self) -> Pairs<L::Int> {
        let lanes = self.lanes;
        let mut pairs = Pairs([lanes.int(0); 3]);
        unroll!(J < 10 => {
            let inverse = lanes.float(1.0) / self.heights[J].at_least(1.0);
            let is_later_high = self.heights[J].is_gt(1.0);
            unroll!(I < 10 => if I < J {
                let ratio = self.heights[I] * inverse;
                let variance = self.scaled_variance(ratio, self.variances[I], self.variances[J]);
                let room = (-ratio + self.ratio_limit(J.saturating_sub(I))).at_most(1.0).at_least(0.0) * self.heights[J];
                let is_good = is_later_high & self.heights[I].is_gt(1.0) & ratio.is_gt(MARGIN) & variance.is_lt(room * room);
                let word = &mut pairs.0[I / 3 % 3];
                *word = *word | lanes.when(is_good, 1 << (10 * (I % 3) + J));
            });
        });
        pairs
    }

    /// About how many pairs of samples can give a time; at most 45.
    #[inline(always)]
    pub fn pair_count(&self) -> L::Int {
        let lanes = self.lanes;
        let (mut earlier, mut count) = (lanes.int(0), lanes.int(0));
        for k in 0..SAMPLES {
            let is_clear = (self.heights[k] * self.heights[k].abs()).is_gt(self.variances[k] * 1.7);
            count = count + select(is_clear, earlier, lanes.int(0));
            earlier = earlier + lanes.when(self.heights[k].is_gt(1.0), 1);
        }
        count
    }

    /// The time of the pulse: from its model, and for a large one from a polynomial.
    #[inline(always)]
    pub fn time(&self) -> Time<L::Float> {
        let lanes = self.lanes;
        let (weighted, pairs) = (self.weighted(), self.pairs());
        let (mut candidates, mut best) = (pairs, lanes.float(f32::MAX));
        let mean = loop {
            let (mean, worst) = self.mean_over(&weighted, &mut candidates, &mut best);
            // Mostly no later pair undercuts one that was taken, and one pass is enough.
            if !lanes.any(worst.is_ge(best + MISFIT_WINDOW) & worst.is_gt(best)) {
                break mean;
            }
        };
        let has_pairs = mean.weight.is_gt(0.0);
        let mut time = mean.time(lanes);
        time.peak = select(has_pairs, time.peak, lanes.float(0.0));
        let fit = self.compare(&weighted, time.peak);
        let is_found = has_pairs & fit.is_visible & fit.misfit.is_le(weighted.flat_misfit);

        let significance = fit.factor * self.height_at(time.peak) / self.peak_noise;
        let is_large = is_found & significance.is_gt(HANDOVER[0]);
        if lanes.any(is_large) {
            let mean = self.mean_from_neighbours();
            let share =
                ((significance - HANDOVER[0]) * (1.0 / (HANDOVER[1] - HANDOVER[0]))).at_most(1.0);
            let (moves, other, rest) =
                (is_large & mean.weight.is_gt(0.0), mean.time(lanes), -share + 1.0);
            time.peak = select(moves, time.peak * rest + other.peak * share, time.peak);
            time.error = select(moves, time.error * rest + other.error * share, time.error);
        }
        Time {
            peak: select(is_found, time.peak, lanes.float(PEAK_SAMPLE as f32)),
            error: select(is_found, time.error, lanes.float(NO_ERROR)),
        }
    }

    #[inline(always)]
    fn weighted(&self) -> Weighted<L> {
        let lanes = self.lanes;
        let zero = lanes.float(0.0);
        let (mut weights, mut heights) = ([zero; SAMPLES], [zero; SAMPLES]);
        let [mut count, mut total, mut sum, mut squares] = [zero; 4];
        unroll!(K < 10 => {
            let weight = select(self.is_kept[K], lanes.float(1.0) / self.variances[K], zero);
            let height = weight * self.heights[K];
            count = count + select(self.is_kept[K], lanes.float(1.0), zero);
            (total, sum) = (total + weight, sum + height);
            squares = height.mul_add(self.heights[K], squares);
            let decay = self.constant([growth(-(K as f32), BETA[0]), growth(-(K as f32), BETA[1])]);
            (weights[K], heights[K]) = (weight * (decay * decay), height * decay);
        });
        Weighted {
            weights,
            heights,
            power: self.constants(POWER),
            octaves: self.constants(OCTAVES),
            squares,
            count,
            flat_misfit: (squares - sum * sum / total) / count,
        }
    }

    /// Keeps the `pairs` that are within the window of the `best` misfit so far. Gives their mean time
    /// and their worst misfit.
    #[inline(always)]
    fn mean_over(
        &self,
        weighted: &Weighted<L>,
        pairs: &mut Pairs<L::Int>,
        best: &mut L::Float,
    ) -> (Mean<L::Float>, L::Float) {
        let lanes = self.lanes;
        let zero = lanes.float(0.0);
        let (mut mean, mut worst, mut left) =
            (Mean { weighted_sum: zero, weight: zero }, zero, *pairs);
        while lanes.any(left.exist()) {
            let before = left;
            let (i, j) = left.pop(lanes);
            let time = self.time_of_pair(i, j);
            let is_inside = before.exist() & time.peak.is_gt(0.0) & time.error.is_gt(0.0);
            let misfit = self.compare(weighted, select(is_inside, time.peak, zero)).misfit;
            let is_good = is_inside & misfit.is_gt(0.0);
            *best = select(is_good & misfit.is_lt(*best), misfit, *best);
            let is_taken = is_good & misfit.is_lt(*best + MISFIT_WINDOW);
            worst = select(is_taken & misfit.is_gt(worst), misfit, worst);
            mean.add(lanes, is_taken, time.peak, time.error * time.error);
            for word in 0..3 {
                let without = pairs.0[word] - (before.0[word] - left.0[word]);
                pairs.0[word] = select(is_taken, pairs.0[word], without);
            }
        }
        (mean, worst)
    }

    #[inline(always)]
    fn time_of_pair(&self, i: L::Int, j: L::Int) -> Time<L::Float> {
        let (earlier, later) =
            (pick::<L>(&self.heights, i), pick::<L>(&self.heights, j).at_least(1.0));
        let ratio = earlier / later;
        let variance = self.scaled_variance(
            ratio,
            pick::<L>(&self.variances, i),
            pick::<L>(&self.variances, j),
        );
        let error = variance.sqrt() / later;
        let step = (j - i).to_float();
        let [soonest, latest] = self.leads(step, [(ratio - error).at_least(MARGIN), ratio + error]);
        // Rounding can carry a ratio past the limit, which flips the sign.
        let peak = i.to_float() + self.constant(RISE) - (soonest.abs() + latest.abs()) * 0.5;
        Time { peak, error: (latest - soonest).abs() * 0.5 }
    }

    /// How long before the earlier of two samples the pulse starts, for each of two ratios.
    #[inline(always)]
    fn leads(&self, step: L::Float, ratios: [L::Float; 2]) -> [L::Float; 2] {
        let decay = step * self.constant([LOG2_E / BETA[0], LOG2_E / BETA[1]]);
        let root = self.constant([1.0 / ALPHA[0], 1.0 / ALPHA[1]]);
        let [a, b] = log2(self.lanes, ratios);
        let [a, b] = exp2(self.lanes, [(decay - a) * root, (decay - b) * root]);
        [step / (a - 1.0), step / (b - 1.0)]
    }

    /// The height of (k - s)^α·d at its `peak`.
    #[inline(always)]
    fn height_at(&self, peak: L::Float) -> L::Float {
        let [rise] = log2(self.lanes, [self.constant(RISE)]);
        let decay = peak * self.constant([LOG2_E / BETA[0], LOG2_E / BETA[1]]);
        exp2(self.lanes, [self.constant(ALPHA) * rise - decay])[0]
    }

    /// `peak` must not be negative.
    #[inline(always)]
    fn compare(&self, weighted: &Weighted<L>, peak: L::Float) -> Match<L> {
        let lanes = self.lanes;
        let (zero, start) = (lanes.float(0.0), peak - self.constant(RISE));
        // Only the pulse's first sample is less than 1 old, and needs a general power.
        let first_age = -start + start.truncate().to_float();
        let first_age = select(first_age.is_lt(0.0), first_age + 1.0, first_age);
        let octave = ((first_age.to_bits() >> 23) - 127).to_float();
        let [scale] = exp2(lanes, [self.constant(ALPHA) * octave]);
        let first = scale * weighted.power_of_mantissa(lanes, first_age);
        let (mut overlap, mut norm) = (zero, zero);
        unroll!(K < 10 => {
            let age = -start + K as f32;
            let model = weighted.power_of_mantissa(lanes, age);
            let mut scale = lanes.float(1.0);
            for i in 0..3 {
                if 2 << i < K + 3 {
                    scale = select(age.is_ge((2 << i) as f32), weighted.octaves[i], scale);
                }
            }
            let model = select(age.is_ge(1.0), model * scale, select(age.is_gt(2e-6), first, zero));
            overlap = weighted.heights[K].mul_add(model, overlap);
            norm = (weighted.weights[K] * model).mul_add(model, norm);
        });
        let is_visible = norm.is_gt(0.0);
        let factor = overlap / select(is_visible, norm, lanes.float(1.0));
        Match {
            is_visible,
            factor,
            misfit: (-factor).mul_add(overlap, weighted.squares) / weighted.count,
        }
    }

    /// The mean time that the polynomial gives for neighbouring samples.
    #[inline(always)]
    fn mean_from_neighbours(&self) -> Mean<L::Float> {
        const SLOPE: [[f32; 7]; 2] = [derivative(LEAD[0]), derivative(LEAD[1])];
        let lanes = self.lanes;
        let mut mean = Mean { weighted_sum: lanes.float(0.0), weight: lanes.float(0.0) };
        unroll!(J < 10 => if J > 0 {
            const I: usize = J.saturating_sub(1);
            let (earlier, later) = (self.heights[I], self.heights[J].at_least(1.0));
            let ratio = earlier / later;
            let variance = self.scaled_variance(ratio, self.variances[I], self.variances[J]) / (later * later);
            let lead = select(self.is_endcap, polynomial(lanes, LEAD[1], [ratio])[0], polynomial(lanes, LEAD[0], [ratio])[0]);
            let slope = select(self.is_endcap, polynomial(lanes, SLOPE[1], [ratio])[0], polynomial(lanes, SLOPE[0], [ratio])[0]);
            let time_variance = variance * slope * slope;
            let is_good = earlier.is_gt(1.0) & later.is_gt(1.0) & variance.is_lt(1.0)
                & ratio.is_ge(LEAD_RANGE[0]) & ratio.is_le(LEAD_RANGE[1]) & time_variance.is_gt(0.0);
            mean.add(lanes, is_good, -lead + I as f32, time_variance);
        });
        mean
    }
}

/// e^(`samples`/`beta`)
#[inline(always)]
fn growth(samples: f32, beta: f32) -> f32 {
    exp2(cessy_lane::Scalar, [samples * LOG2_E / beta])[0]
}

/// `values[index]`, without leaving the registers.
#[inline(always)]
fn pick<L: Lanes>(values: &[L::Float; SAMPLES], index: L::Int) -> L::Float {
    let mut values = *values;
    unroll!(BIT < 4 => {
        let is_odd = (index & (1 << BIT)).is_gt(0);
        for k in 0..SAMPLES.div_ceil(2 << BIT) {
            let has_partner = (2 * k + 1) << BIT < SAMPLES;
            values[k] = if has_partner { select(is_odd, values[2 * k + 1], values[2 * k]) } else { values[2 * k] };
        }
    });
    values[0]
}

const fn derivative(coefficients: [f32; 8]) -> [f32; 7] {
    let [_, a, b, c, d, e, f, g] = coefficients;
    [a, 2.0 * b, 3.0 * c, 4.0 * d, 5.0 * e, 6.0 * f, 7.0 * g]
}
