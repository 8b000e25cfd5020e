//! Identifiers, and what is known of each crystal's electronics.

use cessy_lane::{Arithmetic, Float, Int, Lanes, Record, select};
use core::borrow::Borrow;

/// The upper bits of a `det_id` in the barrel.
pub const BARREL: u32 = 0x3200_0000;
/// The same in the endcaps.
pub const ENDCAP: u32 = 0x3400_0000;
/// Rings of the barrel on each side.
pub const RINGS: i32 = 85;
/// Crystals in a ring.
pub const RING_CRYSTALS: i32 = 360;
/// Crystals across an endcap.
pub const ENDCAP_WIDTH: i32 = 100;
const BARREL_NUMBERS: i32 = (2 * RINGS + 1) * RING_CRYSTALS;
/// Every [`number`] is below this.
pub const NUMBERS: usize = (BARREL_NUMBERS + (2 * ENDCAP_WIDTH + 1) * ENDCAP_WIDTH + 1) as usize;
/// The number that no crystal has.
pub const NO_CRYSTAL: u32 = 0;

/// 1 in the endcaps and 0 in the barrel.
#[inline(always)]
pub fn part<I: Int>(det_id: I) -> I {
    det_id.bits((ENDCAP & !BARREL).trailing_zeros(), 1)
}

/// Whether a `det_id` has the form of a crystal's, with its coordinates in range.
#[inline(always)]
pub fn is_well_formed(det_id: u32) -> bool {
    let is_within = |lowest, width, last| {
        ((det_id as i32).bits(lowest, width) - 1).cast_unsigned() < last as u32
    };
    (det_id >> 17 == BARREL >> 17) & is_within(9, 7, RINGS) & is_within(0, 9, RING_CRYSTALS)
        | (det_id >> 15 == ENDCAP >> 15)
            & is_within(7, 7, ENDCAP_WIDTH)
            & is_within(0, 7, ENDCAP_WIDTH)
}

/// A crystal's place in tables. It rises with the `det_id`, and leaves few gaps.
#[inline(always)]
pub fn number<I: Int>(det_id: I) -> I {
    let in_barrel =
        (det_id.bits(16, 1) * RINGS + det_id.bits(9, 7)) * RING_CRYSTALS + det_id.bits(0, 9);
    let in_endcap =
        (det_id.bits(14, 1) * ENDCAP_WIDTH + det_id.bits(7, 7)) * ENDCAP_WIDTH + det_id.bits(0, 7);
    select(part(det_id).is_eq(0), in_barrel, in_endcap + BARREL_NUMBERS)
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
    /// The form in which a table holds them.
    pub fn to_record(self) -> Record<16> {
        let by_gain = [self.pedestal.0, self.noise.0, self.scale.0].into_iter().flatten();
        Record::new(by_gain.chain([self.time_offset, self.shape]))
    }
}

impl<F: Float> Electronics<F> {
    /// Those of the crystal with this `det_id`, from a table by [`number`].
    #[inline(always)]
    pub fn of<L: Lanes<Float = F>>(lanes: L, table: &[Record<16>], det_id: L::Int) -> Self {
        let record = lanes.record(table, number(det_id));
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
