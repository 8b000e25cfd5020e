//! From counts to GeV and ns.

use super::digi::{PERIOD, PHASE2_PERIOD};
use super::hit::flag;
use cessy_lane::math::{exp2, log2, round};
use cessy_lane::{Arithmetic, Float, Int, Lanes, Record, select};

cessy_lane::columns! {
    /// One crystal's calibrated hit.
    pub struct Rechit in RechitColumns {
        /// CMS's identifier of the crystal.
        det_id: u32,
        /// The energy; -1 in an excluded channel, whose other columns are 0.
        energy: f32 = "GeV",
        /// The time, from that of an in-time pulse.
        time: f32 = "ns",
        /// Bit 0 good, 1 poor fit, 2 out of time, 5 poor calibration, 6 saturated, 7 leading edge, 16 has gain 6, 17 has gain 1.
        flag_bits: u32,
        /// CMSSW's packed codes: bits 0-6 chi2, 8-20 the energy's error, 24-31 the time's error.
        extra: u32,
    }
}

const GOOD: i32 = 1 << 0;
const POOR_CALIBRATION: i32 = 1 << 5;
/// An uncalibrated hit's flags, and the bits that they become.
const FLAG_BITS: [(i32, u32); 6] = [
    (flag::POOR_FIT, 1),
    (flag::SATURATED, 6),
    (flag::OUT_OF_TIME, 2),
    (flag::LEADING_EDGE, 7),
    (flag::GAIN_6, 16),
    (flag::GAIN_1, 17),
];
const NOT_GOOD: i32 = flag::POOR_FIT | flag::SATURATED | flag::OUT_OF_TIME | flag::LEADING_EDGE;
/// A linear correction outside this range is not applied.
const LINEAR_RANGE: [f32; 2] = [0.1, 2.0];

/// One crystal's calibration.
#[derive(Clone, Copy)]
pub struct Calibration<F> {
    /// GeV per count, in its part of the detector.
    pub adc_to_gev: F,
    /// Its response against the others'.
    pub intercalibration: F,
    /// What is added to a time, in ns.
    pub time_offset: F,
    /// The power that turns a loss of laser light into one of scintillation light.
    pub alpha: F,
    /// What `laser` and `linear` are relative to.
    pub reference: F,
    /// The response to the laser, at three times.
    pub laser: [F; 3],
    /// A further correction, at three other times.
    pub linear: [F; 3],
    /// The place of its laser region among an event's [`Instant`]s.
    pub region: F,
    /// A correction outside this range is flagged.
    pub limits: [F; 2],
    /// 1 if its status is excluded, else 0.
    pub excluded: F,
}

impl Calibration<f32> {
    /// The form in which a table holds it.
    pub fn to_record(self) -> Record<16> {
        let first =
            [self.adc_to_gev, self.intercalibration, self.time_offset, self.alpha, self.reference];
        let lists = first.into_iter().chain(self.laser).chain(self.linear).chain(self.limits);
        Record::new(lists.chain([self.region, self.excluded]))
    }
}

impl<F: Copy> From<&[F; 16]> for Calibration<F> {
    #[inline(always)]
    fn from(record: &[F; 16]) -> Self {
        let [
            adc_to_gev,
            intercalibration,
            time_offset,
            alpha,
            reference,
            a,
            b,
            c,
            d,
            e,
            f,
            low,
            high,
            region,
            excluded,
            _,
        ] = *record;
        let (laser, linear, limits) = ([a, b, c], [d, e, f], [low, high]);
        Self {
            adc_to_gev,
            intercalibration,
            time_offset,
            alpha,
            reference,
            laser,
            linear,
            region,
            limits,
            excluded,
        }
    }
}

/// The fields in use of an [`Instant::record`].
pub const INSTANT_FIELDS: usize = 6;

/// Where an event lies among three times of measurement.
#[derive(Clone, Copy)]
pub struct Instant<F> {
    /// 1 if it is not before the second, else 0. That chooses the line through the last two points.
    is_late: F,
    /// The time since the line's first point.
    elapsed: F,
    /// The time between its two points.
    span: F,
}

impl Instant<f32> {
    /// An event's place among the `laser` times and the `linear` times of one region.
    pub fn record(time: u64, laser: [u64; 3], linear: [u64; 3]) -> Record<16> {
        let [[a, b, c], [d, e, f]] = [laser, linear].map(|times| {
            let first = usize::from(time >= times[1]);
            let since_first = |time: u64| time.wrapping_sub(times[first]) as i64 as f32;
            [first as f32, since_first(time), since_first(times[first + 1])]
        });
        Record::new([a, b, c, d, e, f])
    }
}

impl<F: Float> Instant<F> {
    #[inline(always)]
    fn interpolate(self, points: [F; 3], reference: F) -> F {
        let is_late = self.is_late.is_gt(0.0);
        let (from, to) =
            (select(is_late, points[1], points[0]), select(is_late, points[2], points[1]));
        from / reference + self.elapsed * (to - from) / (reference * self.span)
    }
}

/// The columns of an uncalibrated hit that its rechit depends on.
#[expect(missing_docs)]
pub struct Measured<L: Lanes> {
    pub amplitude: L::Float,
    pub amplitude_error: L::Float,
    pub jitter: L::Float,
    pub chi2: L::Float,
    pub flags: L::Int,
    pub aux: L::Int,
    pub is_phase2: L::Mask,
}

/// The columns of a [`Rechit`].
#[expect(missing_docs)]
pub struct Calibrated<L: Lanes> {
    pub energy: L::Float,
    pub time: L::Float,
    pub flag_bits: L::Int,
    pub extra: L::Int,
}

impl<L: Lanes> Measured<L> {
    /// The rechit. `instants` is an [`Instant::record`] of the crystal's region.
    #[inline(always)]
    pub fn calibrate(
        &self,
        lanes: L,
        crystal: &Calibration<L::Float>,
        instants: &[L::Float; INSTANT_FIELDS],
    ) -> Calibrated<L> {
        let correction = laser_correction(lanes, crystal, instants);
        let energy = self.amplitude * crystal.adc_to_gev * crystal.intercalibration * correction;
        let error =
            self.amplitude_error * crystal.adc_to_gev * crystal.intercalibration * correction;
        let period = select(self.is_phase2, lanes.float(PHASE2_PERIOD), lanes.float(PERIOD));

        let is_poor = correction.is_lt(crystal.limits[0]) | correction.is_gt(crystal.limits[1]);
        let mut flag_bits = lanes.when((self.flags & NOT_GOOD).is_eq(0), GOOD)
            | lanes.when(is_poor, POOR_CALIBRATION);
        for (flag, bit) in FLAG_BITS {
            flag_bits = flag_bits | (self.flags & flag) << (bit - flag.trailing_zeros());
        }
        let extra =
            chi2_code(lanes, self.chi2) | energy_error_code(lanes, error) << 8 | self.aux << 24;

        let is_excluded = crystal.excluded.is_gt(0.0);
        Calibrated {
            energy: select(is_excluded, lanes.float(-1.0), energy),
            time: select(
                is_excluded,
                lanes.float(0.0),
                self.jitter.mul_add(period, crystal.time_offset),
            ),
            flag_bits: select(is_excluded, lanes.int(0), flag_bits),
            extra: select(is_excluded, lanes.int(0), extra),
        }
    }
}

/// The factor that makes up for the crystal's loss of transparency.
#[inline(always)]
fn laser_correction<L: Lanes>(
    lanes: L,
    crystal: &Calibration<L::Float>,
    instants: &[L::Float; INSTANT_FIELDS],
) -> L::Float {
    let one = lanes.float(1.0);
    let for_laser = Instant { is_late: instants[0], elapsed: instants[1], span: instants[2] };
    let for_linear = Instant { is_late: instants[3], elapsed: instants[4], span: instants[5] };
    let response = for_laser.interpolate(crystal.laser, crystal.reference);
    let linear = for_linear.interpolate(crystal.linear, crystal.reference);
    let linear = select(linear.is_ge(LINEAR_RANGE[0]) & linear.is_le(LINEAR_RANGE[1]), linear, one);
    let is_degenerate =
        crystal.reference.is_eq(0.0) | for_laser.span.is_eq(0.0) | for_linear.span.is_eq(0.0);
    let [loss] = exp2(lanes, [crystal.alpha * log2(lanes, [response / linear])[0]]);
    select(!is_degenerate & response.is_gt(0.0), one / (loss * linear), one)
}

/// Seven bits for a chi2 of up to 64.
#[inline(always)]
fn chi2_code<L: Lanes>(lanes: L, chi2: L::Float) -> L::Int {
    const LARGEST: f32 = 64.0;
    let chi2 = select(chi2.is_gt(0.0), chi2, lanes.float(0.0)).at_most(LARGEST);
    round(lanes, chi2 * (1.0 / LARGEST) * 127.0)
}

/// Three bits of decimal exponent and ten of mantissa, for an error in GeV.
#[inline(always)]
fn energy_error_code<L: Lanes>(lanes: L, error: L::Float) -> L::Int {
    /// Where each further decade starts, and what scales it to three digits.
    const DECADES: [(f32, f32); 9] = [
        (1e-2, 1e4),
        (1e-1, 1e3),
        (1e0, 1e2),
        (1e1, 1e1),
        (1e2, 1e0),
        (1e3, 1e-1),
        (1e4, 1e-2),
        (1e5, 1e-3),
        (1e6, 1e-4),
    ];
    const USUAL_DECADES: usize = 3;
    let error = select(error.is_gt(1e-3), error, lanes.float(0.0));
    let (mut exponent, mut scale) = (lanes.int(0), lanes.float(1e5));
    for decade in 0..DECADES.len() {
        let (start, factor) = DECADES[decade];
        if decade == USUAL_DECADES && !lanes.any(error.is_ge(start)) {
            break;
        }
        exponent = select(error.is_ge(start), lanes.int(decade as i32 + 1), exponent);
        scale = select(error.is_ge(start), lanes.float(factor), scale);
    }
    (exponent << 10 | round(lanes, (error * scale).at_most(1e9))).bits(0, 13)
}
