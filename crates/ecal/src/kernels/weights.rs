//! Phase-2 digis to uncalibrated hits.

use crate::physics::digi::{PHASE2_SAMPLES, Phase2DigiColumns};
use crate::physics::hit::{add_weighted, phase2_flags};
use cessy_lane::{Atomics, Out, Pass, Reading, unroll};
use core::ops::Range;

/// Sums each digi's samples with two sets of weights. A thread per digi.
#[repr(C)]
#[expect(missing_docs)]
pub struct ApplyWeights<'a> {
    pub digis: Phase2DigiColumns<Reading<'a>>,
    /// For the amplitude and the time, by sample.
    pub weights: [[f64; 2]; PHASE2_SAMPLES],
    pub amplitudes: Out<'a, f32>,
    pub jitters: Out<'a, f32>,
    pub flags: Out<'a, u32>,
    pub errors: Out<'a, f32>,
    pub phases: Out<'a, u8>,
}

impl ApplyWeights<'_> {
    /// Handles up to `N` rows. It goes sample by sample, which the compiler vectorises across them.
    #[inline(always)]
    pub fn rows<const N: usize>(&self, rows: Range<usize>) {
        let (mut amplitudes, mut jitters, mut bits) = ([0.0; N], [0.0; N], [0; N]);
        let (columns, len) = (self.digis.samples(), rows.len().min(N));
        unroll!(GROUP < 4 => unroll!(K < 4 => {
            let [for_amplitude, for_time] = self.weights[4 * GROUP + K];
            let samples = &columns[4 * GROUP + K][rows.start..][..len];
            for i in 0..len {
                amplitudes[i] = add_weighted(amplitudes[i], samples[i], for_amplitude);
                jitters[i] = add_weighted(jitters[i], samples[i], for_time);
            }
            for i in 0..len {
                bits[i] |= samples[i];
            }
        }));
        self.amplitudes[rows.clone()]
            .iter()
            .zip(&amplitudes)
            .for_each(|(cell, &sum)| cell.set(sum as f32));
        self.jitters[rows.clone()]
            .iter()
            .zip(&jitters)
            .for_each(|(cell, &sum)| cell.set(sum as f32));
        self.errors[rows.clone()].iter().for_each(|cell| cell.set(1.0));
        self.phases[rows.clone()].iter().for_each(|cell| cell.set(2));
        self.flags[rows].iter().zip(&bits).for_each(|(cell, &bits)| cell.set(phase2_flags(bits)));
    }
}

impl Pass for ApplyWeights<'_> {
    const NAME: &'static str = "ecal_apply_weights";

    #[inline(always)]
    fn item(&self, _: &impl Atomics, index: usize) {
        self.rows::<1>(index..index + 1);
    }
}
