//! What a stage has to work with on the CPU.

use crate::graph::Wanted;
use crate::memory::{Heap, Pool};
use crate::{Array, Columns, GpuDevice, Processor, Product, Result, SimdLevel, Table};
use bytemuck::Pod;
use cessy_lane::Row;
use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

/// Far more than batches need. More comes back only from a caller that kept its outputs.
const KEPT: usize = 512 << 20;

/// One worker's memory and instruction set.
pub struct Cpu {
    simd: SimdLevel,
    pool: Arc<Pool>,
    scratch: RefCell<HashMap<TypeId, Box<dyn Any + Send>>>,
    wanted: Wanted,
}

impl Cpu {
    /// Beside a GPU it works in pinned memory, from where its products are uploaded directly.
    pub(crate) fn new(simd: SimdLevel, wanted: Wanted, gpu: Option<&GpuDevice>) -> Self {
        let pool = gpu.map_or_else(|| Pool::keeping(KEPT, Heap), |gpu| gpu.pinned_pool.clone());
        Self { simd, pool, scratch: RefCell::default(), wanted }
    }

    /// The level to [`dispatch!`](cessy_lane::dispatch) on.
    pub fn simd(&self) -> SimdLevel {
        self.simd
    }

    /// Whether a later stage or the caller reads `P`.
    pub fn wants<P: Product>(&self) -> bool {
        self.wanted.contains::<P>()
    }

    /// `len` values with arbitrary contents.
    pub fn array<T: Pod>(&self, len: usize) -> Result<Array<T>> {
        Array::new(&self.pool, len)
    }

    /// `len` zeros.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Array<T>> {
        let mut array = self.array(len)?;
        array.fill(T::zeroed());
        Ok(array)
    }

    /// A copy of `values`.
    pub fn copy<T: Pod>(&self, values: &[T]) -> Result<Array<T>> {
        Processor::copy(self, values)
    }

    /// `rows` rows with arbitrary contents.
    pub fn columns<R: Row>(&self, rows: usize) -> Result<Columns<R>> {
        Columns::new(&self.pool, rows)
    }

    /// A table of the rows that `fill(event, rows)` pushes for each event. This goes row by row,
    /// so it suits small tables.
    pub fn collect<R: Row>(
        &self,
        events: usize,
        mut fill: impl FnMut(usize, &mut Vec<R>),
    ) -> Result<Table<R>> {
        let (mut rows, mut event_starts) = (Vec::new(), self.zeros(events + 1)?);
        for event in 0..events {
            fill(event, &mut rows);
            event_starts[event + 1] = rows.len() as u32;
        }
        Ok(Table { event_starts, columns: Columns::from_rows(&self.pool, &rows)? })
    }

    /// Lends this worker's own `T`, as the last call left it.
    pub fn with_scratch<T: Default + Send + 'static, R>(
        &self,
        work: impl FnOnce(&mut T) -> R,
    ) -> R {
        let kept = self.scratch.borrow_mut().remove(&TypeId::of::<T>());
        let mut scratch: Box<T> = kept.and_then(|kept| kept.downcast().ok()).unwrap_or_default();
        let result = work(&mut scratch);
        self.scratch.borrow_mut().insert(TypeId::of::<T>(), scratch);
        result
    }
}
