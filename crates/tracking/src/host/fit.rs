//! Fitting candidates: a thread each on the GPU, and a lane each on the CPU.

use super::PTX;
use crate::kernels::tracks::FitCandidates;
use cessy_core::{Cpu, Gpu, Processor, Result};
use cessy_lane::simd::with_large_stack;
use cessy_lane::{Lanes, dispatch};

pub(super) trait Fit {
    fn fit(&self, pass: FitCandidates) -> Result<()>;
}

impl Fit for Cpu {
    fn fit(&self, pass: FitCandidates) -> Result<()> {
        #[inline(always)]
        fn fit_all<L: Lanes>(lanes: L, pass: &FitCandidates, candidates: &mut Vec<u32>) {
            candidates.resize(
                candidates.len().next_multiple_of(L::WIDTH),
                candidates.last().copied().unwrap_or(0),
            );
            for at in (0..candidates.len()).step_by(L::WIDTH) {
                pass.fit(lanes, lanes.load(candidates, at));
            }
        }
        self.with_scratch(|candidates: &mut Vec<u32>| {
            candidates.clear();
            candidates.extend(
                (0..)
                    .zip(pass.is_in.iter())
                    .filter(|(_, is_in)| is_in.get() != 0)
                    .map(|(index, _)| index),
            );
            with_large_stack(|| dispatch!(self.simd(), lanes => fit_all(lanes, &pass, candidates)));
        });
        Ok(())
    }
}

impl Fit for Gpu {
    fn fit(&self, pass: FitCandidates) -> Result<()> {
        self.each(PTX, pass.is_in.len(), pass)
    }
}
