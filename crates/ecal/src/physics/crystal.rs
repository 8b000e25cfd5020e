//! Identifiers, and what is known of each crystal's electronics.

use cessy_lane::{Arithmetic, Float, In, Int, Lanes, Record, select};
use core::borrow::Borrow;

/// The upper bits of a `det_id` in the barrel.
pub const BARREL: u32 = 0x3200_0000;
/// The same in the endcaps.
pub const ENDCAP: u32 = 0x3400_0000;
/// The lower bits, which say where in its part a crystal is.
pub const PLACE_BITS: u32 = 17;
/// The number of values that [`slot`] has.
pub const SLOTS: usize = 2 << PLACE_BITS;

/// Crystals are numbered from 1 in the order of their `det_id`. This number is no crystal's.
pub const NO_CRYSTAL: u32 = 0;

/// 1 in the endcaps and 0 in the barrel.
#[inline(always)]
pub fn part<I: Int>(det_id: I) -> I {
    det_id.bits((ENDCAP & !BARREL).trailing_zeros(), 1)
}

/// Where the table of crystal numbers has this `det_id`.
#[inline(always)]
pub fn slot<I: Int>(det_id: I) -> I {
    det_id.bits(0, PLACE_BITS) | part(det_id) << PLACE_BITS
}

/// One value for each of the gains 12, 6 and 1.
#[derive(Clone, Copy)]
pub struct ByGain<F>(pub [F; 3]);

impl<F: Float> ByGain<F> {
    /// The value for a gain id. A saturated sample counts as gain 1.
    #[inline(always)]
    pub fn at(&self, gain: F::Int) -> F {
        select(gain.is_eq(1), self.0[0], select(gain.is_eq(2), self.0[1], self.0[2]))
    }

    /// The value at gain 12.
    #[inline(always)]
    pub fn highest(&self) -> F {
        self.0[0]
    }
}

/// The constants of one crystal's electronics.
#[derive(Clone, Copy)]
pub struct Electronics<F> {
    /// The mean count without a signal.
    pub pedestal: ByGain<F>,
    /// The rms of the noise, in counts at gain 12.
    pub noise: ByGain<F>,
    /// Counts at gain 12 per count.
    pub scale: ByGain<F>,
    /// What is added to a time, in ns.
    pub time_offset: F,
    /// The number of its pulse shape.
    pub shape: F,
}

impl Electronics<f32> {
    /// The form in which [`Crystals`] holds them.
    pub fn to_record(self) -> Record<16> {
        let by_gain = [self.pedestal.0, self.noise.0, self.scale.0].into_iter().flatten();
        Record::new(by_gain.chain([self.time_offset, self.shape]))
    }
}

/// The electronics of all crystals.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Crystals<'a> {
    /// The crystal's number for each [`slot`].
    pub numbers: In<'a, u32>,
    /// By crystal.
    pub electronics: In<'a, Record<16>>,
}

impl Crystals<'_> {
    /// The electronics of the crystal with this `det_id`.
    #[inline(always)]
    pub fn electronics<L: Lanes>(&self, lanes: L, det_id: L::Int) -> Electronics<L::Float> {
        let record = lanes.record(&self.electronics, lanes.gather(&self.numbers, slot(det_id)));
        let &[p12, p6, p1, n12, n6, n1, s12, s6, s1, time_offset, shape, ..] = record.borrow();
        Electronics {
            pedestal: ByGain([p12, p6, p1]),
            noise: ByGain([n12, n6, n1]),
            scale: ByGain([s12, s6, s1]),
            time_offset,
            shape,
        }
    }
}
