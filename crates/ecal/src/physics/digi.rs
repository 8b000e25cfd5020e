//! The samples of one crystal.

use cessy_lane::{Access, Int};

/// Samples in a Phase-1 digi, 25 ns apart.
pub const SAMPLES: usize = 10;
/// The one at which an in-time pulse peaks.
pub const PEAK_SAMPLE: usize = 5;
/// Samples in a Phase-2 digi, 6.25 ns apart.
pub const PHASE2_SAMPLES: usize = 16;
/// The time between two samples in ns, in Phase 1.
pub const PERIOD: f32 = 25.0;
/// The same in Phase 2.
pub const PHASE2_PERIOD: f32 = 6.25;

/// The width of a sample's count, above which its gain id lies.
pub const ADC_BITS: u32 = 12;

/// A sample's ADC count.
#[inline(always)]
pub fn adc<I: Int>(sample: I) -> I {
    sample.bits(0, ADC_BITS)
}

/// A sample's gain id. Phase 1: 1, 2 and 3 for the gains 12, 6 and 1, and 0 for saturation.
/// Phase 2: 0 for high gain and 1 for low gain.
#[inline(always)]
pub fn gain<I: Int>(sample: I) -> I {
    sample.bits(ADC_BITS, 2)
}

cessy_lane::columns! {
    /// One crystal's readout in Phase 1.
    pub struct Digi in DigiColumns {
        /// CMS's identifier of the crystal.
        det_id: u32,
        /// Sample 0.
        sample_0: u16,
        /// Sample 1.
        sample_1: u16,
        /// Sample 2.
        sample_2: u16,
        /// Sample 3.
        sample_3: u16,
        /// Sample 4.
        sample_4: u16,
        /// Sample 5.
        sample_5: u16,
        /// Sample 6.
        sample_6: u16,
        /// Sample 7.
        sample_7: u16,
        /// Sample 8.
        sample_8: u16,
        /// Sample 9.
        sample_9: u16,
    }
}

impl Digi {
    /// The digi with these samples.
    #[inline(always)]
    pub fn new(det_id: u32, samples: [u16; SAMPLES]) -> Self {
        let [
            sample_0,
            sample_1,
            sample_2,
            sample_3,
            sample_4,
            sample_5,
            sample_6,
            sample_7,
            sample_8,
            sample_9,
        ] = samples;
        Self {
            det_id,
            sample_0,
            sample_1,
            sample_2,
            sample_3,
            sample_4,
            sample_5,
            sample_6,
            sample_7,
            sample_8,
            sample_9,
        }
    }

    /// Its samples, in order.
    pub fn samples(&self) -> [u16; SAMPLES] {
        [
            self.sample_0,
            self.sample_1,
            self.sample_2,
            self.sample_3,
            self.sample_4,
            self.sample_5,
            self.sample_6,
            self.sample_7,
            self.sample_8,
            self.sample_9,
        ]
    }
}

impl<A: Access> DigiColumns<A> {
    /// The columns of the samples, in order.
    #[inline(always)]
    pub fn samples(&self) -> [A::Column<u16>; SAMPLES] {
        [
            self.sample_0,
            self.sample_1,
            self.sample_2,
            self.sample_3,
            self.sample_4,
            self.sample_5,
            self.sample_6,
            self.sample_7,
            self.sample_8,
            self.sample_9,
        ]
    }
}

cessy_lane::columns! {
    /// One barrel crystal's readout in Phase 2.
    pub struct Phase2Digi in Phase2DigiColumns {
        /// CMS's identifier of the crystal.
        det_id: u32,
        /// Sample 0.
        sample_0: u16,
        /// Sample 1.
        sample_1: u16,
        /// Sample 2.
        sample_2: u16,
        /// Sample 3.
        sample_3: u16,
        /// Sample 4.
        sample_4: u16,
        /// Sample 5.
        sample_5: u16,
        /// Sample 6.
        sample_6: u16,
        /// Sample 7.
        sample_7: u16,
        /// Sample 8.
        sample_8: u16,
        /// Sample 9.
        sample_9: u16,
        /// Sample 10.
        sample_10: u16,
        /// Sample 11.
        sample_11: u16,
        /// Sample 12.
        sample_12: u16,
        /// Sample 13.
        sample_13: u16,
        /// Sample 14.
        sample_14: u16,
        /// Sample 15.
        sample_15: u16,
    }
}

impl Phase2Digi {
    /// The digi with these samples.
    #[inline(always)]
    pub fn new(det_id: u32, samples: [u16; PHASE2_SAMPLES]) -> Self {
        let [
            sample_0,
            sample_1,
            sample_2,
            sample_3,
            sample_4,
            sample_5,
            sample_6,
            sample_7,
            sample_8,
            sample_9,
            sample_10,
            sample_11,
            sample_12,
            sample_13,
            sample_14,
            sample_15,
        ] = samples;
        Self {
            det_id,
            sample_0,
            sample_1,
            sample_2,
            sample_3,
            sample_4,
            sample_5,
            sample_6,
            sample_7,
            sample_8,
            sample_9,
            sample_10,
            sample_11,
            sample_12,
            sample_13,
            sample_14,
            sample_15,
        }
    }
}

impl<A: Access> Phase2DigiColumns<A> {
    /// The columns of the samples, in order.
    #[inline(always)]
    pub fn samples(&self) -> [A::Column<u16>; PHASE2_SAMPLES] {
        [
            self.sample_0,
            self.sample_1,
            self.sample_2,
            self.sample_3,
            self.sample_4,
            self.sample_5,
            self.sample_6,
            self.sample_7,
            self.sample_8,
            self.sample_9,
            self.sample_10,
            self.sample_11,
            self.sample_12,
            self.sample_13,
            self.sample_14,
            self.sample_15,
        ]
    }
}
