//! Identifiers, and the constants of each kind of cell.

use cessy_lane::{Float, Int, Record, select};

/// The highest four bits of a `det_id` in the electromagnetic section.
pub const CE_E: i32 = 8;
/// The same for silicon in the hadronic section.
pub const CE_H_SILICON: i32 = 9;
/// The same for scintillator.
pub const CE_H_SCINTILLATOR: i32 = 10;
/// The values that a layer's field can have.
pub const LAYER_VALUES: i32 = 32;
/// The values that a type's field can have.
pub const TYPE_VALUES: i32 = 4;
/// The values that [`Cell::kind`] can have.
pub const KINDS: usize = (4 * TYPE_VALUES * LAYER_VALUES) as usize;

/// The part of a `det_id` that the formulas depend on.
#[derive(Clone, Copy)]
pub struct Cell<I> {
    /// [`CE_E`], [`CE_H_SILICON`] or [`CE_H_SCINTILLATOR`].
    pub section: I,
    /// The type of its wafer or tile.
    pub sensor: I,
    /// Within CE-E or CE-H, from 1.
    pub layer: I,
}

impl<I: Int> Cell<I> {
    /// The cell with this identifier.
    #[inline(always)]
    pub fn of(det_id: I) -> Self {
        let section = det_id.bits(28, 4);
        let layer = select(section.is_eq(CE_H_SCINTILLATOR), det_id >> 17, det_id >> 20).bits(0, 5);
        Self { section, sensor: det_id.bits(26, 2), layer }
    }

    /// Its place in the table of [`Constants`].
    #[inline(always)]
    pub fn kind(self) -> I {
        ((self.section & 3) * TYPE_VALUES + self.sensor) * LAYER_VALUES + self.layer
    }
}

/// A double-precision constant as the sum of two single-precision ones. A product with it rounds as
/// CMSSW's does, at a fraction of the cost.
#[derive(Clone, Copy)]
pub struct Split<F> {
    /// The nearest `f32`.
    pub high: F,
    /// The rest.
    pub low: F,
}

impl From<f64> for Split<f32> {
    fn from(value: f64) -> Self {
        Self { high: value as f32, low: (value - f64::from(value as f32)) as f32 }
    }
}

impl<F: Float> Split<F> {
    /// The product with `x`.
    #[inline(always)]
    pub fn times(self, x: F) -> F {
        x.mul_add(self.high, x * self.low)
    }
}

/// What turns the digis of one kind of cell into hits.
#[derive(Clone, Copy)]
pub struct Constants<F> {
    /// MIPs per count in ADC mode.
    pub adc_step: Split<F>,
    /// MIPs per count in time-over-threshold mode; 0 if the cell has no such mode.
    pub tot_step: F,
    /// The MIPs of a count of 0 in that mode.
    pub tot_start: F,
    /// ns per count of the arrival time.
    pub time_step: Split<F>,
    /// The time of a count of 0.
    pub time_start: Split<F>,
    /// MeV per MIP in this layer.
    pub weight: F,
    /// The factor for the sensor's thickness and its collection efficiency.
    pub correction: Split<F>,
    /// That over the noise in GeV.
    pub significance: Split<F>,
    /// 1 if the time's error is known, else 0.
    pub has_time_error: F,
}

impl Constants<f32> {
    /// The form in which a table holds them.
    pub fn to_record(self) -> Record<16> {
        let pairs =
            [self.adc_step, self.time_step, self.time_start, self.correction, self.significance];
        let singles = [self.tot_step, self.tot_start, self.weight, self.has_time_error];
        Record::new(pairs.into_iter().flat_map(|pair| [pair.high, pair.low]).chain(singles))
    }
}

impl<F: Copy> From<&[F; 16]> for Constants<F> {
    #[inline(always)]
    fn from(record: &[F; 16]) -> Self {
        let pair = |i: usize| Split { high: record[2 * i], low: record[2 * i + 1] };
        let [.., tot_step, tot_start, weight, has_time_error, _, _] = *record;
        Self {
            adc_step: pair(0),
            time_step: pair(1),
            time_start: pair(2),
            correction: pair(3),
            significance: pair(4),
            tot_step,
            tot_start,
            weight,
            has_time_error,
        }
    }
}
