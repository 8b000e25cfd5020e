//! What lets one function run the passes on either processor.

use super::PTX;
use crate::kernels::tracks::FitCandidates;
use crate::kernels::{Atomics, Each, FindEventStarts, Pass};
use bytemuck::Pod;
use cessy_core::{Array, Columns, Cpu, Device, Gpu, Host, Memory, Product, Result};
use cessy_lane::simd::with_large_stack;
use cessy_lane::{Lanes, Row, THREADS, dispatch};
use std::cell::Cell;

/// Where the rows of some items start.
pub(super) struct Offsets<M> {
    /// For each item, then the total.
    pub starts: Array<u32, M>,
    /// For each event, then the total.
    pub event_starts: Array<u32, M>,
}

pub(super) trait Processor {
    type Memory: Memory;

    fn array<T: Pod>(&self, len: usize) -> Result<Array<T, Self::Memory>>;
    fn zeros<T: Pod>(&self, len: usize) -> Result<Array<T, Self::Memory>>;
    fn columns<R: Row>(&self, rows: usize) -> Result<Columns<R, Self::Memory>>;
    fn copy(&self, values: &[u32]) -> Result<Array<u32, Self::Memory>>;
    /// Waits for `values`.
    fn read(&self, values: &Array<u32, Self::Memory>) -> Result<Array<u32>>;
    fn each(&self, items: usize, pass: impl Pass) -> Result<()>;
    fn fit(&self, pass: FitCandidates) -> Result<()>;
    /// The sum before each count, then the total.
    fn scan(&self, counts: &Array<u32, Self::Memory>) -> Result<Array<u32, Self::Memory>>;

    /// The offsets for items with these `counts`, of which each event has those from its `first_items` on.
    fn offsets(
        &self,
        counts: &Array<u32, Self::Memory>,
        first_items: &Array<u32, Self::Memory>,
    ) -> Result<Offsets<Self::Memory>> {
        self.by_event(self.scan(counts)?, first_items)
    }

    fn by_event(
        &self,
        starts: Array<u32, Self::Memory>,
        first_items: &Array<u32, Self::Memory>,
    ) -> Result<Offsets<Self::Memory>> {
        let mut event_starts = self.array(first_items.len())?;
        let pass = FindEventStarts {
            starts: starts.read(),
            first_items: first_items.read(),
            event_starts: event_starts.write(),
        };
        self.each(first_items.len(), pass)?;
        Ok(Offsets { starts, event_starts })
    }

    /// Waits for each event's number of rows. They are right even if their sum has wrapped around.
    fn sizes(&self, event_starts: &Array<u32, Self::Memory>) -> Result<Vec<u32>> {
        Ok(self
            .read(event_starts)?
            .array_windows()
            .map(|[start, end]| end.wrapping_sub(*start))
            .collect())
    }
}

/// A batch has one core, so nothing needs to be atomic.
struct Alone;

impl Atomics for Alone {
    #[inline(always)]
    fn swap(&self, words: &[Cell<u32>], index: u32, value: u32) -> u32 {
        words[index as usize].replace(value)
    }

    #[inline(always)]
    fn add(&self, words: &[Cell<u32>], index: u32, value: u32) {
        words[index as usize].update(|old| old + value);
    }
}

macro_rules! memory {
    ($processor:ty, $memory:ty) => {
        type Memory = $memory;

        fn array<T: Pod>(&self, len: usize) -> Result<Array<T, $memory>> {
            <$processor>::array(self, len)
        }

        fn zeros<T: Pod>(&self, len: usize) -> Result<Array<T, $memory>> {
            <$processor>::zeros(self, len)
        }

        fn columns<R: Row>(&self, rows: usize) -> Result<Columns<R, $memory>> {
            <$processor>::columns(self, rows)
        }
    };
}

impl Processor for Cpu {
    memory!(Cpu, Host);

    fn copy(&self, values: &[u32]) -> Result<Array<u32>> {
        Cpu::copy(self, values)
    }

    fn read(&self, values: &Array<u32>) -> Result<Array<u32>> {
        Ok(values.clone())
    }

    #[inline(never)]
    fn each(&self, items: usize, pass: impl Pass) -> Result<()> {
        (0..items).for_each(|index| pass.item(&Alone, index));
        Ok(())
    }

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

    fn scan(&self, counts: &Array<u32>) -> Result<Array<u32>> {
        let (mut starts, mut total) = (Cpu::zeros(self, counts.len() + 1)?, 0u32);
        for (end, &count) in starts[1..].iter_mut().zip(&**counts) {
            total = total.wrapping_add(count);
            *end = total;
        }
        Ok(starts)
    }
}

impl Processor for Gpu {
    memory!(Gpu, Device);

    fn copy(&self, values: &[u32]) -> Result<Array<u32, Device>> {
        self.upload(values)
    }

    fn read(&self, values: &Array<u32, Device>) -> Result<Array<u32>> {
        Product::download(values, self)
    }

    fn each(&self, items: usize, pass: impl Pass) -> Result<()> {
        self.launch(PTX, items.div_ceil(THREADS as usize), Each { pass, items: items as u32 })
    }

    fn fit(&self, pass: FitCandidates) -> Result<()> {
        self.each(pass.is_in.len(), pass)
    }

    fn scan(&self, counts: &Array<u32, Device>) -> Result<Array<u32, Device>> {
        if counts.is_empty() { Gpu::zeros(self, 1) } else { Ok(Gpu::scan(self, counts, 1)?.starts) }
    }
}
