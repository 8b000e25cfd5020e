//! Phase-2 digis to uncalibrated hits.

use crate::physics::digi::{PHASE2_SAMPLES, Phase2DigiColumns};
use crate::physics::hit::{add_weighted, phase2_flags};
use cessy_lane::{Block, Kernel, Out, Reading};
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
        let (mut amplitudes, mut jitters, mut flags) = ([0.0; N], [0.0; N], [0; N]);
        let columns = self.digis.samples();
        for k in 0..PHASE2_SAMPLES {
            let [for_amplitude, for_time] = self.weights[k];
            for (i, &sample) in (0..N).zip(&columns[k][rows.clone()]) {
                amplitudes[i] = add_weighted(amplitudes[i], sample, for_amplitude);
                jitters[i] = add_weighted(jitters[i], sample, for_time);
                flags[i] |= phase2_flags(sample);
            }
        }
        self.amplitudes[rows.clone()]
            .iter()
            .zip(&amplitudes)
            .for_each(|(cell, &sum)| cell.set(sum));
        self.jitters[rows.clone()].iter().zip(&jitters).for_each(|(cell, &sum)| cell.set(sum));
        self.errors[rows.clone()].iter().for_each(|cell| cell.set(1.0));
        self.phases[rows.clone()].iter().for_each(|cell| cell.set(2));
        self.flags[rows].iter().zip(&flags).for_each(|(cell, &flags)| cell.set(flags));
    }
}

impl Kernel for ApplyWeights<'_> {
    const NAME: &'static str = "ecal_apply_weights";

    #[inline(always)]
    fn run(&self, block: &impl Block) {
        let row = block.thread_in_grid();
        if row < self.flags.len() {
            self.rows::<1>(row..row + 1);
        }
    }
}
