//! The amplitudes of the in-time pulse and of nine from other bunch crossings.

use super::digi::SAMPLES;
use super::matrix::{Factors, Symmetric, Vector};
pub use super::nnls::IN_TIME;
use super::nnls::Problem;
use cessy_lane::{Arithmetic, Float, Lane, Lanes, Record, select, unroll};

/// Pulses, from five crossings before to four after.
pub const PULSES: usize = 10;
/// Points in a pulse template.
pub const TEMPLATE_POINTS: usize = 12;
/// The point at which a template peaks.
pub const TEMPLATE_PEAK: usize = 2;
/// Values in a [`shape`].
pub const SHAPE_LEN: usize = 96;

/// The fit has converged once chi2 moves by less than this.
const CHI2_TOLERANCE: f32 = 1e-3;
const MAX_ROUNDS: u32 = 50;
/// The first round subtracts from the chi2 of no pulse at all. Above this, rounding could fake
/// convergence.
const PRECISE_CHI2: f32 = 1e3;

/// A pinned pass also ends once the next round is sure to move its rise in chi2 by less than this share.
/// The error then moves by half of that at worst, and by about a twentieth of it in practice.
const RISE_TOLERANCE: f32 = 0.1;
/// Above this many errors, an amplitude has its error measured from below too.
const CLEAR: f32 = 0.5;
/// Where a [`shape`] has the norm of its covariance.
const NORM: usize = diagonal_start(SAMPLES);
/// Where a [`correlation`] has the norm of its inverse.
const INVERSE_NORM: usize = SAMPLES;

/// A template and its covariance as one record: the template, each diagonal that a frame can reach, and
/// their norm.
pub fn shape(
    template: &[f32; TEMPLATE_POINTS],
    covariance: impl Fn(usize, usize) -> f32,
) -> Record<SHAPE_LEN> {
    let diagonal = |lag| (lag..TEMPLATE_POINTS).map(move |row| (row, row - lag));
    let places = || (0..SAMPLES).flat_map(diagonal);
    let square = |(row, column)| {
        let entry = covariance(row, column);
        entry * entry * if row == column { 1.0 } else { 2.0 }
    };
    let norm = Float::sqrt(places().map(square).sum::<f32>());
    let entries = places().map(|(row, column)| covariance(row, column));
    Record::new(template.iter().copied().chain(entries).chain([norm]))
}

/// The noise's correlation by lag as one record, with a bound on the norm of its inverse; `None` unless it
/// is positive definite.
pub fn correlation(lags: &[f32; SAMPLES]) -> Option<Record<16>> {
    use core::array::from_fn;
    let has_eigenvalues_above = |floor: f32| {
        let entry = |i: usize, j| lags[i.abs_diff(j)] - if i == j { floor } else { 0.0 };
        let matrix = Symmetric(from_fn(|i| from_fn(|j| entry(i, j))));
        let factors = Factors::of(cessy_lane::Scalar, &matrix, &[true; SAMPLES]);
        factors.inverse_pivots.iter().all(|&pivot| pivot > 0.0)
    };
    let mut floors = core::iter::successors(Some(lags[0]), |floor| Some(floor * 0.9)).take(200);
    let floor = floors.find(|&floor| has_eigenvalues_above(floor)).filter(|&floor| floor > 0.0)?;
    Some(Record::new(lags.iter().copied().chain([1.0 / floor])))
}

/// Where a [`shape`] has the diagonal that lies `lag` below the main one.
const fn diagonal_start(lag: usize) -> usize {
    TEMPLATE_POINTS * (lag + 1) - lag * lag.saturating_sub(1) / 2
}

/// The first sample that a pulse reaches. Sample `k` sees its point `k + TEMPLATE_PEAK - pulse`.
const fn first_sample(pulse: usize) -> usize {
    pulse.saturating_sub(TEMPLATE_PEAK)
}

/// What a fit works on, in counts at gain 12.
pub struct Channel<'a, L: Lanes> {
    /// The samples above their pedestals.
    pub signal: [L::Float; SAMPLES],
    /// The variance of the noise.
    pub variance: L::Float,
    /// The noise's [`correlation`].
    pub correlation: &'a [L::Float; 16],
    /// The crystal's [`shape`].
    pub shape: &'a [L::Float; SHAPE_LEN],
}

/// What it gives.
pub struct Fit<L: Lanes> {
    /// Of each pulse.
    pub amplitudes: [L::Float; PULSES],
    /// Of the in-time pulse.
    pub error: L::Float,
    /// The minimum.
    pub chi2: L::Float,
}

impl<L: Lanes> Fit<L> {
    /// Whether the `chi2` with the in-time amplitude `pinned` gives the error, though it may still `drift`.
    #[inline(always)]
    fn has_error_at(&self, pinned: L::Float, chi2: L::Float, drift: L::Float) -> L::Mask {
        let (best, rise) = (self.amplitudes[IN_TIME], chi2 - self.chi2);
        let (square, clear) = (best * best, (pinned - best) * CLEAR);
        let stays_on_its_side = (drift * square).is_lt((rise * square - clear * clear).abs());
        drift.is_lt(rise * RISE_TOLERANCE) & stays_on_its_side
    }
}

/// The minimisations of one fit, in order.
#[derive(Clone, Copy, PartialEq)]
enum Pass {
    Free,
    /// With the in-time amplitude pinned above its best value.
    Above,
    Below,
}

impl<L: Lanes> Channel<'_, L> {
    /// Fits the lanes that are `wanted`; the others get zeros. So does the error, unless `with_error`.
    #[inline(always)]
    pub fn fit(&self, lanes: L, wanted: L::Mask, with_error: bool) -> Fit<L> {
        let zero = lanes.float(0.0);
        let mut fit = Fit::<L> { amplitudes: [zero; PULSES], error: zero, chi2: zero };
        let (mut state, mut rough_error) =
            (Minimum { amplitudes: fit.amplitudes, chi2: zero, curvature: zero }, zero);
        // One loop serves all passes, so that there is one copy of its long body.
        let (mut pass, mut running) = (Pass::Free, wanted);
        while lanes.any(running) {
            self.converge(lanes, &mut state, running, pass != Pass::Free, &fit);
            if pass == Pass::Free {
                (fit.amplitudes, fit.chi2) = (state.amplitudes, state.chi2);
                rough_error = lanes.float(1.0) / state.curvature.sqrt();
                state.amplitudes[IN_TIME] = fit.amplitudes[IN_TIME] + rough_error;
                (pass, running) =
                    (Pass::Above, running & lanes.mask(with_error) & state.curvature.is_gt(0.0));
                continue;
            }
            let best = fit.amplitudes[IN_TIME];
            let error = (state.amplitudes[IN_TIME] - best).abs() / (state.chi2 - fit.chi2).sqrt();
            if pass == Pass::Below {
                fit.error = select(running, (fit.error + error) * 0.5, fit.error);
                break;
            }
            fit.error = select(running, error, zero);
            state.amplitudes[IN_TIME] = (best - rough_error).at_least(0.0);
            (pass, running) = (Pass::Below, running & (best / error).is_gt(CLEAR));
        }
        fit
    }

    /// The covariance depends on the amplitudes, so minimise again until chi2 settles. A pass that is
    /// `pinned` comes after the `best` fit.
    #[inline(always)]
    fn converge(
        &self,
        lanes: L,
        state: &mut Minimum<L>,
        mut running: L::Mask,
        pinned: bool,
        best: &Fit<L>,
    ) {
        for round in 0..MAX_ROUNDS {
            let from_nothing = round == 0 && !pinned;
            let mut problem = self.problem(lanes, &state.amplitudes, from_nothing, pinned);
            let is_precise = lanes.mask(!from_nothing) | problem.chi2.is_lt(PRECISE_CHI2);
            problem.approach(lanes, if from_nothing { 6 } else { 2 * u32::from(round == 0) });
            problem.minimise(lanes, running);

            let chi2 = problem.chi2.at_least(0.0);
            let mut settled = is_precise & (chi2 - state.chi2).abs().is_lt(CHI2_TOLERANCE);
            if pinned {
                let drift =
                    chi2 * self.covariance_change(lanes, &state.amplitudes, &problem.amplitudes);
                settled = settled | best.has_error_at(state.amplitudes[IN_TIME], chi2, drift);
            }
            for pulse in 0..PULSES {
                state.amplitudes[pulse] =
                    select(running, problem.amplitudes[pulse], state.amplitudes[pulse]);
            }
            state.chi2 = select(running, chi2, state.chi2);
            state.curvature =
                select(running, problem.curvature.at(IN_TIME, IN_TIME), state.curvature);
            running = running & !settled;
            if !lanes.any(running) {
                break;
            }
        }
    }

    /// A bound on the relative change of the covariance, and so of chi2, from one set of amplitudes to
    /// another.
    #[inline(always)]
    fn covariance_change(&self, lanes: L, from: &Vector<L>, to: &Vector<L>) -> L::Float {
        let mut sum = lanes.float(0.0);
        for pulse in 0..PULSES {
            sum = (to[pulse] - from[pulse]).abs().mul_add(to[pulse] + from[pulse], sum);
        }
        sum * self.shape[NORM] * self.correlation[INVERSE_NORM] / self.variance
    }

    /// Noise, plus each pulse's uncertainty of shape unless there are `no_pulses`.
    #[inline(always)]
    fn covariance(&self, lanes: L, amplitudes: &Vector<L>, no_pulses: bool) -> Symmetric<L> {
        let mut covariance = Symmetric::zero(lanes);
        unroll!(LAG < 10 => {
            let noise = self.variance * self.correlation[LAG];
            for column in 0..SAMPLES - LAG {
                covariance.0[column + LAG][column] = noise;
            }
        });
        if no_pulses {
            return covariance;
        }
        let mut squares = *amplitudes;
        for pulse in 0..PULSES {
            squares[pulse] = squares[pulse] * squares[pulse];
        }
        unroll!(LAG < 10 => unroll!(COLUMN < 10 => if COLUMN + LAG < SAMPLES {
            let sum = &mut covariance.0[(COLUMN + LAG) % SAMPLES][COLUMN];
            for pulse in 0..const { if COLUMN + TEMPLATE_PEAK < PULSES { COLUMN + TEMPLATE_PEAK + 1 } else { PULSES } } {
                let point = const { diagonal_start(LAG) } + COLUMN + TEMPLATE_PEAK - pulse;
                *sum = squares[pulse].mul_add(self.shape[point], *sum);
            }
        }));
        covariance
    }

    /// The least-squares problem around `amplitudes`, with the covariance that they give.
    #[inline(always)]
    fn problem(
        &self,
        lanes: L,
        amplitudes: &Vector<L>,
        no_pulses: bool,
        pinned: bool,
    ) -> Problem<L> {
        let zero = lanes.float(0.0);
        let covariance = self.covariance(lanes, amplitudes, no_pulses);
        let factors = Factors::of(lanes, &covariance, &[lanes.mask(true); SAMPLES]);

        // Pulses and residual go to a basis in which the samples are uncorrelated.
        let (mut pulses, mut residual) = ([[zero; SAMPLES]; PULSES], self.signal);
        unroll!(PULSE < 10 => {
            for k in first_sample(PULSE)..SAMPLES {
                pulses[PULSE][k] = self.shape[k + TEMPLATE_PEAK - PULSE];
                residual[k] = (-pulses[PULSE][k]).mul_add(amplitudes[PULSE], residual[k]);
            }
            pulses[PULSE] = factors.forward::<{ first_sample(PULSE) }>(pulses[PULSE]);
        });
        let residual = factors.forward::<0>(residual);

        let (mut curvature, mut gradient) = (Symmetric::zero(lanes), [zero; PULSES]);
        unroll!(I < 10 => {
            const FIRST: usize = first_sample(I);
            let weighted = product::<L>(&pulses[I], &factors.inverse_pivots);
            gradient[I] = dot::<L, FIRST>(&weighted, &residual);
            unroll!(J < 10 => if J <= I {
                curvature.0[I][J] = dot::<L, FIRST>(&weighted, &pulses[J]);
            });
        });
        let chi2 = dot::<L, 0>(&product::<L>(&residual, &factors.inverse_pivots), &residual);
        Problem { curvature, gradient, chi2, amplitudes: *amplitudes, pinned }
    }
}

/// Where a minimisation has got to.
struct Minimum<L: Lanes> {
    amplitudes: Vector<L>,
    chi2: L::Float,
    /// Along the in-time amplitude.
    curvature: L::Float,
}

#[inline(always)]
fn product<L: Lanes>(a: &Vector<L>, b: &Vector<L>) -> Vector<L> {
    let mut product = *a;
    for k in 0..SAMPLES {
        product[k] = a[k] * b[k];
    }
    product
}

/// The sum of the products from element `FIRST` on.
#[inline(always)]
fn dot<L: Lanes, const FIRST: usize>(a: &Vector<L>, b: &Vector<L>) -> L::Float {
    let mut sum = a[FIRST] * b[FIRST];
    for k in FIRST + 1..SAMPLES {
        sum = a[k].mul_add(b[k], sum);
    }
    sum
}
