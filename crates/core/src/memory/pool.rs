//! Reusing blocks of memory, so that the steady state allocates none.
#![expect(unsafe_code)]

use crate::{Error, Result};
use parking_lot::Mutex;
use std::alloc::{self, Layout};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const ALIGNMENT: usize = 256;
const PAGE: usize = 4096;

/// A source of memory.
///
/// # Safety
/// `allocate` returns `bytes` bytes that nothing else uses until `free`. If `host_can_read`,
/// they are initialised host memory.
pub(crate) unsafe trait Allocator: Send + Sync {
    fn host_can_read(&self) -> bool;
    fn allocate(&self, bytes: usize) -> Result<u64>;
    /// # Safety
    /// The arguments are those of an allocation that is no longer used.
    unsafe fn free(&self, address: u64, bytes: usize);
}

/// Ordinary host memory.
pub(crate) struct Heap;

fn heap_layout(bytes: usize) -> Layout {
    // With a small alignment the system hands out zero pages without touching them.
    Layout::array::<u8>(bytes).expect("batches are limited in size")
}

// SAFETY: the global allocator gives exclusive, zeroed memory.
unsafe impl Allocator for Heap {
    fn host_can_read(&self) -> bool {
        true
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        let layout = heap_layout(bytes);
        // SAFETY: pools never ask for zero bytes.
        let start = unsafe { alloc::alloc_zeroed(layout) };
        if start.is_null() {
            alloc::handle_alloc_error(layout);
        }
        Ok(start as u64)
    }

    unsafe fn free(&self, address: u64, bytes: usize) {
        // SAFETY: by the contract, this came from `allocate` with the same size.
        unsafe { alloc::dealloc(address as *mut u8, heap_layout(bytes)) }
    }
}

/// The bytes that a device's pools may still take together.
#[derive(Clone)]
pub(crate) struct Allowance {
    pub total: usize,
    left: Arc<AtomicUsize>,
}

impl Allowance {
    pub fn new(bytes: usize) -> Self {
        Self { total: bytes, left: Arc::new(bytes.into()) }
    }

    pub fn over<A: Allocator>(&self, allocator: A) -> impl Allocator + use<A> {
        (self.clone(), allocator)
    }
}

// SAFETY: all memory is that of the inner allocator.
unsafe impl<A: Allocator> Allocator for (Allowance, A) {
    fn host_can_read(&self) -> bool {
        self.1.host_can_read()
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        let (Allowance { left, .. }, inner) = self;
        left.try_update(Relaxed, Relaxed, |left| left.checked_sub(bytes))
            .map_err(|_| Error::OutOfGpuMemory)?;
        inner.allocate(bytes).inspect_err(|_| _ = left.fetch_add(bytes, Relaxed))
    }

    unsafe fn free(&self, address: u64, bytes: usize) {
        let (Allowance { left, .. }, inner) = self;
        // SAFETY: the contract is the same.
        unsafe { inner.free(address, bytes) };
        left.fetch_add(bytes, Relaxed);
    }
}

/// Sizes from one power of two to the next. With more, less of a block is spare.
const STEPS: usize = 4;

/// The number of the smallest size that holds `bytes`, and that size.
fn size_class(bytes: usize) -> (usize, usize) {
    let bytes = bytes.max(ALIGNMENT);
    let step = (bytes / STEPS).ilog2() as usize;
    let steps = bytes.div_ceil(1 << step);
    (STEPS * step + steps, steps << step)
}

/// Free blocks, by size.
pub(crate) struct Pool {
    allocator: Box<dyn Allocator>,
    state: Mutex<State>,
}

struct State {
    free: [Vec<Block>; STEPS * usize::BITS as usize],
    allocations: usize,
    /// How many more bytes of free blocks it will keep.
    room: usize,
}

#[derive(Clone, Copy)]
struct Block {
    allocation: u64,
    allocated_bytes: usize,
    start: u64,
    class: usize,
}

/// Memory on loan. A pool's block goes back to it when this is dropped.
pub(crate) struct Lease {
    start: u64,
    owner: Owner,
    pub host_can_read: bool,
}

enum Owner {
    Pool(Arc<Pool>, Block),
    Arrow { _values: arrow_buffer::Buffer },
}

impl Pool {
    pub fn new(allocator: impl Allocator + 'static) -> Arc<Self> {
        Self::keeping(usize::MAX, allocator)
    }

    /// A pool that frees what comes back once it holds `bytes` of free blocks.
    pub fn keeping(bytes: usize, allocator: impl Allocator + 'static) -> Arc<Self> {
        let state =
            State { free: std::array::from_fn(|_| Vec::new()), allocations: 0, room: bytes };
        Arc::new(Self { allocator: Box::new(allocator), state: Mutex::new(state) })
    }

    /// At least `bytes` bytes, holding whatever their last user left.
    pub fn lease(self: &Arc<Self>, bytes: usize) -> Result<Lease> {
        let (class, size) = size_class(bytes);
        let mut state = self.state.lock();
        let block = match state.free[class..class + 2 * STEPS].iter_mut().find_map(Vec::pop) {
            Some(block) => {
                state.room += block.allocated_bytes;
                block
            }
            None => {
                state.allocations += 1;
                // Columns are walked side by side. If all began at the same place in a page,
                // they would fight over the same few cache sets.
                let stagger = (state.allocations * ALIGNMENT) % PAGE.min(size.next_power_of_two());
                drop(state);
                let allocated_bytes = size + stagger + ALIGNMENT;
                let allocation = self.allocator.allocate(allocated_bytes)?;
                let start = allocation.next_multiple_of(ALIGNMENT as u64) + stagger as u64;
                Block { allocation, allocated_bytes, start, class }
            }
        };
        let (owner, host_can_read) =
            (Owner::Pool(self.clone(), block), self.allocator.host_can_read());
        Ok(Lease { start: block.start, owner, host_can_read })
    }

    /// Frees the blocks that are not on loan.
    pub fn trim(&self) {
        let State { free, room, .. } = &mut *self.state.lock();
        for block in free.iter_mut().flat_map(std::mem::take) {
            *room += block.allocated_bytes;
            self.free(block);
        }
    }

    fn take_back(&self, block: Block) {
        let mut state = self.state.lock();
        let Some(room) = state.room.checked_sub(block.allocated_bytes) else {
            drop(state);
            return self.free(block);
        };
        state.room = room;
        state.free[block.class].push(block);
    }

    fn free(&self, block: Block) {
        // SAFETY: it came from this allocator, and neither a lease nor the free lists have it any more.
        unsafe { self.allocator.free(block.allocation, block.allocated_bytes) };
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.trim();
    }
}

impl Lease {
    /// Arrow's memory, which others may be reading.
    pub fn of_arrow(values: arrow_buffer::Buffer) -> Self {
        Self {
            start: values.as_ptr() as u64,
            owner: Owner::Arrow { _values: values },
            host_can_read: true,
        }
    }

    /// The first byte. A pool aligns it for any column type.
    pub fn address(&self) -> u64 {
        self.start
    }

    pub fn pool(&self) -> Option<&Arc<Pool>> {
        match &self.owner {
            Owner::Pool(pool, _) => Some(pool),
            Owner::Arrow { .. } => None,
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Owner::Pool(pool, block) = &self.owner {
            pool.take_back(*block);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_steady_state_allocates_nothing() {
        let pool = Pool::new(Heap);
        for round in 0..50 {
            let leases = [0, 100, 70_000 + 100 * round].map(|bytes| pool.lease(bytes).unwrap());
            assert!(leases.iter().all(|lease| lease.address() % ALIGNMENT as u64 == 0));
            assert_ne!(leases[0].address(), leases[1].address());
        }
        assert_eq!(pool.state.lock().allocations, 3);
    }
}
