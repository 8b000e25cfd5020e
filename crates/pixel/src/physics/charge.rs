//! From ADC counts to electrons.

use cessy_lane::{Arithmetic, Float, Int, Lanes, select};

/// The least charge that a pixel is given, in electrons.
const MIN_CHARGE: f32 = 100.0;

/// `x * slope + offset`, rounded after each operation.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
#[expect(missing_docs)]
pub struct Line {
    pub slope: f32,
    pub offset: f32,
}

impl Line {
    /// The value at `x`.
    #[inline(always)]
    pub fn at<F: Float>(self, x: F) -> F {
        x * self.slope + self.offset
    }
}

/// The constants that give meaning to a column's gain and pedestal codes.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Calibration {
    /// From the gain code to VCAL units per count.
    pub gain: Line,
    /// From the pedestal code to counts.
    pub pedestal: Line,
    /// The pedestal codes that mark a column as dead and as noisy.
    pub unusable_codes: [i32; 2],
    /// From VCAL units to electrons, in barrel layer 1.
    pub layer_1: Line,
    /// The same elsewhere.
    pub elsewhere: Line,
}

impl Calibration {
    /// The charge in electrons, saturated to 16 bits, and whether the column is dead or noisy.
    /// `codes` holds the gain code in its low byte and the pedestal code above.
    #[inline(always)]
    pub fn charge<L: Lanes>(
        &self,
        _: L,
        adc: L::Int,
        codes: L::Int,
        in_layer_1: L::Mask,
    ) -> (L::Int, L::Mask) {
        let pedestal_code = codes >> 8;
        let gain = self.gain.at(codes.bits(0, 8).to_float());
        let vcal = adc.to_float() * gain - self.pedestal.at(pedestal_code.to_float()) * gain;
        let electrons = select(in_layer_1, self.layer_1.at(vcal), self.elsewhere.at(vcal));
        let [dead, noisy] = self.unusable_codes;
        let unusable = pedestal_code.is_eq(dead) | pedestal_code.is_eq(noisy);
        (electrons.at_least(MIN_CHARGE).at_most(u16::MAX as f32).truncate(), unusable)
    }
}
