//! Functions built from lane arithmetic, so that they give the same bits everywhere.
//!
//! The polynomials take several arguments at once and advance them in step. One alone would leave a
//! CPU waiting for each multiplication.

use crate::{Arithmetic, Float, Int, Lane, Lanes, select};

const MANTISSA_BITS: u32 = 23;

/// The polynomial with these coefficients, constant term first, at each `x`.
#[inline(always)]
pub fn polynomial<L: Lanes, const N: usize, const M: usize>(
    lanes: L,
    coefficients: [f32; N],
    x: [L::Float; M],
) -> [L::Float; M] {
    const { assert!(2 <= N && N <= 12) };
    // The even and the odd powers are two chains, each half as long.
    let mut sums = [[lanes.float(coefficients[N - 1]); M], [lanes.float(coefficients[N - 2]); M]];
    crate::unroll!(STEP < 10 => if STEP + 2 < N {
        for i in 0..M {
            let coefficient = lanes.float(coefficients[N - 3 - STEP]);
            sums[STEP % 2][i] = sums[STEP % 2][i].mul_add(x[i] * x[i], coefficient);
        }
    });
    let (odd, mut even) = (sums[N % 2], sums[(N + 1) % 2]);
    for i in 0..M {
        even[i] = odd[i].mul_add(x[i], even[i]);
    }
    even
}

/// The base-2 logarithm, to 2 parts in 10 million. Anything below the smallest normal number counts
/// as that number.
#[inline(always)]
pub fn log2<L: Lanes, const M: usize>(lanes: L, x: [L::Float; M]) -> [L::Float; M] {
    /// The minimax fit to `log2(1 + f) / f`, with `1 + f` within a factor of √2 of 1.
    const FIT: [f32; 9] = [
        core::f32::consts::LOG2_E,
        -0.7213472,
        0.48091027,
        -0.36071625,
        0.28793907,
        -0.2386758,
        0.21521251,
        -0.20893306,
        0.12926264,
    ];
    let (mut fractions, mut logarithms) = (x, x);
    for i in 0..M {
        let bits = x[i].to_bits().at_least(f32::MIN_POSITIVE.to_bits() as i32);
        let exponent = (bits - core::f32::consts::FRAC_1_SQRT_2.to_bits() as i32) >> MANTISSA_BITS;
        fractions[i] = (bits - (exponent << MANTISSA_BITS)).bits_to_float() - 1.0;
        logarithms[i] = exponent.to_float();
    }
    let slopes = polynomial(lanes, FIT, fractions);
    for i in 0..M {
        logarithms[i] = fractions[i].mul_add(slopes[i], logarithms[i]);
    }
    logarithms
}

/// 2 to the power `x`, to 2 parts in 10 million. `x` is clamped to ±126.
#[inline(always)]
pub fn exp2<L: Lanes, const M: usize>(lanes: L, x: [L::Float; M]) -> [L::Float; M] {
    /// The minimax fit to `2^f` for `f` within ±0.5.
    const FIT: [f32; 7] = [
        1.0,
        core::f32::consts::LN_2,
        0.2402265,
        0.05550357,
        0.009618031,
        0.0013390867,
        0.0001546973,
    ];
    /// Adding this leaves the nearest whole number, plus the exponent's bias, in the lowest bits.
    const ROUNDER: f32 = ((3 << (MANTISSA_BITS - 1)) + 127) as f32;
    let (mut fractions, mut powers) = (x, x);
    for i in 0..M {
        let x = x[i].at_least(-126.0).at_most(126.0);
        let rounded = x + ROUNDER;
        fractions[i] = x - (rounded - ROUNDER);
        powers[i] = (rounded.to_bits() << MANTISSA_BITS).bits_to_float();
    }
    let factors = polynomial(lanes, FIT, fractions);
    for i in 0..M {
        powers[i] = powers[i] * factors[i];
    }
    powers
}

/// `atan(x) / x` for `x` within ±1, to 2 parts in 10 million.
#[inline(always)]
pub fn atan_over<L: Lanes>(lanes: L, x: L::Float) -> L::Float {
    /// The minimax fit, in powers of `x²`.
    const FIT: [f32; 9] = [
        1.0,
        -0.33333093,
        0.19993053,
        -0.14207132,
        0.106546685,
        -0.075336576,
        0.043039143,
        -0.01628287,
        0.0029035176,
    ];
    polynomial(lanes, FIT, [x * x])[0]
}

/// The azimuth of a point other than the origin, to 4e-7.
#[inline(always)]
pub fn atan2<L: Lanes>(lanes: L, y: L::Float, x: L::Float) -> L::Float {
    use core::f32::consts::{FRAC_PI_2, PI};
    let ratio = x.abs().at_most(y.abs()) / x.abs().at_least(y.abs());
    let angle = ratio * atan_over(lanes, ratio);
    let angle = select(y.abs().is_gt(x.abs()), -angle + FRAC_PI_2, angle);
    let angle = select(x.is_lt(0.0), -angle + PI, angle);
    select(y.is_lt(0.0), -angle, angle)
}

/// The nearest whole number, with halves rounded up. `x` must be between 0 and 2^30.
#[inline(always)]
pub fn round<L: Lanes>(lanes: L, x: L::Float) -> L::Int {
    let whole = x.truncate();
    whole + lanes.when((x - whole.to_float()).is_ge(0.5), 1)
}

/// `x`, with any NaN replaced by one and the same. Processors disagree on the bits of a NaN.
#[inline(always)]
pub fn canonical<L: Lanes>(lanes: L, x: L::Float) -> L::Float {
    const NAN: i32 = 0x7fc0_0000;
    let is_nan = x.abs().to_bits().is_gt(f32::INFINITY.to_bits() as i32);
    select(is_nan, lanes.int(NAN), x.to_bits()).bits_to_float()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Scalar;

    #[test]
    fn logarithms_and_powers_are_as_accurate_as_stated() {
        for step in -125_000..125_000 {
            let x = step as f32 * 0.001_003;
            let [power] = exp2(Scalar, [x]);
            assert!((f64::from(power) / f64::from(x).exp2() - 1.0).abs() < 2e-7, "2^{x}");
            let exact = f64::from(power).log2();
            let error = (f64::from(log2(Scalar, [power])[0]) - exact).abs();
            assert!(error <= 2e-7 * exact.abs(), "log2({power})");
        }
        assert_eq!(log2(Scalar, [1.0, -3.0]), [0.0, -126.0]);
        assert_eq!(exp2(Scalar, [0.0, -1e9]), [1.0, f32::MIN_POSITIVE]);
    }

    #[test]
    fn azimuths_are_as_accurate_as_stated() {
        for step in -31_415..=31_415 {
            let (y, x) = (step as f32 * 1e-4).sin_cos();
            assert!(
                (f64::from(atan2(Scalar, y, x)) - f64::from(y).atan2(x.into())).abs() < 4e-7,
                "{y}, {x}"
            );
        }
    }

    #[test]
    fn halves_round_up() {
        let values = [0.0, 0.5f32.next_down(), 0.5, 2.5, 8_388_609.0];
        assert_eq!(values.map(|x| round(Scalar, x)), [0, 0, 1, 3, 8_388_609]);
    }
}
