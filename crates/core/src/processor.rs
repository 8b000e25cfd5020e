//! Writing a stage once for both processors.

use crate::{
    Array, Columns, Cpu, Device, Gpu, Host, Memory, Product, Ptx, Result, Scan, SimdLevel,
};
use bytemuck::Pod;
use cessy_lane::{Alone, Each, Pass, Row, THREADS};

/// What a [`Cpu`] and a [`Gpu`] have in common. That is enough for a stage made of [`Pass`]es.
pub trait Processor {
    /// Where its arrays are.
    type Memory: Memory;

    /// The level for the host's share of the work.
    fn simd(&self) -> SimdLevel;
    /// Whether a later stage or the caller reads `P`.
    fn wants<P: Product>(&self) -> bool;
    /// `len` values with arbitrary contents.
    fn array<T: Pod>(&self, len: usize) -> Result<Array<T, Self::Memory>>;
    /// `len` zeros.
    fn zeros<T: Pod>(&self, len: usize) -> Result<Array<T, Self::Memory>>;
    /// `rows` rows with arbitrary contents.
    fn columns<R: Row>(&self, rows: usize) -> Result<Columns<R, Self::Memory>>;
    /// The offsets for `counts`, of which each of the `events` events has equally many.
    fn scan(&self, counts: &Array<u32, Self::Memory>, events: usize) -> Result<Scan<Self::Memory>>;
    /// The `len` values that `fill` writes on the host.
    fn filled<T: Pod>(
        &self,
        len: usize,
        fill: impl FnOnce(&mut [T]),
    ) -> Result<Array<T, Self::Memory>>;
    /// Waits for `values`, and brings them to the host.
    fn read(&self, values: &Array<u32, Self::Memory>) -> Result<Array<u32>>;
    /// Runs `pass`, whose kernel is in `ptx`, for each of `items` items.
    fn each(&self, ptx: Ptx, items: usize, pass: impl Pass) -> Result<()>;

    /// A copy of `values`.
    fn copy<T: Pod>(&self, values: &[T]) -> Result<Array<T, Self::Memory>> {
        self.filled(values.len(), |copy| copy.copy_from_slice(values))
    }
}

/// The methods that both have by themselves.
macro_rules! forward {
    ($memory:ty) => {
        type Memory = $memory;

        fn simd(&self) -> SimdLevel {
            Self::simd(self)
        }

        fn wants<P: Product>(&self) -> bool {
            Self::wants::<P>(self)
        }

        fn array<T: Pod>(&self, len: usize) -> Result<Array<T, $memory>> {
            Self::array(self, len)
        }

        fn zeros<T: Pod>(&self, len: usize) -> Result<Array<T, $memory>> {
            Self::zeros(self, len)
        }

        fn columns<R: Row>(&self, rows: usize) -> Result<Columns<R, $memory>> {
            Self::columns(self, rows)
        }

        fn scan(&self, counts: &Array<u32, $memory>, events: usize) -> Result<Scan<$memory>> {
            Self::scan(self, counts, events)
        }
    };
}

impl Processor for Cpu {
    forward!(Host);

    fn filled<T: Pod>(&self, len: usize, fill: impl FnOnce(&mut [T])) -> Result<Array<T>> {
        let mut array = self.array(len)?;
        fill(&mut array);
        Ok(array)
    }

    fn read(&self, values: &Array<u32>) -> Result<Array<u32>> {
        Ok(values.clone())
    }

    #[inline(never)]
    fn each(&self, _: Ptx, items: usize, pass: impl Pass) -> Result<()> {
        (0..items).for_each(|index| pass.item(&Alone, index));
        Ok(())
    }
}

impl Processor for Gpu {
    forward!(Device);

    fn filled<T: Pod>(&self, len: usize, fill: impl FnOnce(&mut [T])) -> Result<Array<T, Device>> {
        self.upload_with(len, fill)
    }

    fn read(&self, values: &Array<u32, Device>) -> Result<Array<u32>> {
        Product::download(values, self)
    }

    fn each(&self, ptx: Ptx, items: usize, pass: impl Pass) -> Result<()> {
        self.launch(ptx, items.div_ceil(THREADS as usize), Each { pass, items: items as u32 })
    }
}
