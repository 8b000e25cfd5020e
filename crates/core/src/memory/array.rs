//! One run of values.
#![expect(unsafe_code)]

use super::pool::{Lease, Pool};
use super::{Host, Memory};
use crate::Result;
use bytemuck::Pod;
use cessy_lane::{In, Out};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::panic::AssertUnwindSafe;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

/// Pooled bytes. Clones share them, and shared bytes cannot be written.
#[derive(Clone)]
pub(crate) struct Buffer {
    lease: Arc<Lease>,
    len: usize,
    /// On a device, the host memory that these bytes were uploaded from, until they are written.
    original: Option<Arc<Lease>>,
}

impl Buffer {
    pub fn new(pool: &Arc<Pool>, len: usize) -> Result<Self> {
        Ok(Self { lease: Arc::new(pool.lease(len)?), len, original: None })
    }

    /// The same bytes, without a copy. They can never be written.
    pub fn from_arrow(values: arrow_buffer::Buffer) -> Self {
        Self { len: values.len(), lease: Arc::new(Lease::of_arrow(values)), original: None }
    }

    /// Whether both are the very same bytes.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.lease, &other.lease) && self.len == other.len
    }

    /// Notes that these bytes are a copy of `original`, so that they need never be downloaded.
    pub fn copied_from(&mut self, original: &Self) {
        self.original = Some(original.lease.clone());
    }

    /// The same bytes on the host, if they came from there.
    pub fn original(&self) -> Option<Self> {
        Some(Self { lease: self.original.clone()?, len: self.len, original: None })
    }

    pub fn is_from(&self, pool: &Arc<Pool>) -> bool {
        self.lease.pool().is_some_and(|own| Arc::ptr_eq(own, pool))
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn address(&self) -> u64 {
        self.lease.address()
    }

    pub fn truncate(&mut self, len: usize) {
        assert!(len <= self.len, "a buffer cannot grow");
        self.len = len;
    }

    pub fn values<T: Pod>(&self) -> &[T] {
        assert!(self.lease.host_can_read, "device memory must be downloaded first");
        // SAFETY: the lease holds `len` initialised bytes, and `values_mut` needs the only clone.
        bytemuck::cast_slice(unsafe {
            std::slice::from_raw_parts(self.address() as *const u8, self.len)
        })
    }

    pub fn values_mut<T: Pod>(&mut self) -> &mut [T] {
        self.assert_unshared();
        assert!(self.lease.host_can_read, "device memory must be downloaded first");
        // SAFETY: the lease holds `len` initialised bytes, and this is its only owner.
        bytemuck::cast_slice_mut(unsafe {
            std::slice::from_raw_parts_mut(self.address() as *mut u8, self.len)
        })
    }

    pub fn read<T: Pod>(&self) -> In<'_, T> {
        if self.lease.host_can_read {
            return self.values().into();
        }
        // SAFETY: the lease is aligned and long enough. A kernel may outlive the borrow, but the
        // pool belongs to one stream, so any later use of the memory is queued behind it.
        unsafe { In::on_device(self.address(), self.len / size_of::<T>()) }
    }

    pub fn write<T: Pod>(&mut self) -> Out<'_, T> {
        self.original = None;
        if self.lease.host_can_read {
            return self.values_mut().into();
        }
        self.assert_unshared();
        // SAFETY: as in `read`, and this is the only owner.
        unsafe { Out::on_device(self.address(), self.len / size_of::<T>()) }
    }

    /// The same bytes as an Arrow buffer, without a copy.
    pub fn to_arrow(&self) -> arrow_buffer::Buffer {
        let start = NonNull::from(self.values::<u8>()).cast();
        let owner = Arc::new(AssertUnwindSafe(self.clone()));
        // SAFETY: the clone keeps the bytes alive and unwritable.
        unsafe { arrow_buffer::Buffer::from_custom_allocation(start, self.len, owner) }
    }

    /// Cheaper than `Arc::get_mut`, and as good where there are no weak references.
    #[inline]
    fn assert_unshared(&mut self) {
        let is_own = Arc::strong_count(&self.lease) == 1 && self.lease.pool().is_some();
        assert!(is_own, "a shared buffer cannot be written");
        fence(Ordering::Acquire);
    }
}

/// Applies `copy` to each of `buffers`, but only once to those that are the same.
pub(crate) fn copy_each(
    buffers: &[Buffer],
    mut copy: impl FnMut(&Buffer) -> Result<Buffer>,
) -> Result<Vec<Buffer>> {
    let mut copies = Vec::<Buffer>::with_capacity(buffers.len());
    for buffer in buffers {
        let earlier = buffers.iter().zip(&copies).find(|(other, _)| other.is(buffer));
        copies.push(earlier.map_or_else(|| copy(buffer), |(_, copy)| Ok(copy.clone()))?);
    }
    Ok(copies)
}

/// Values of one type in pooled memory. On the host it is a slice.
///
/// Cloning shares the values; writing to an array that is shared panics.
#[derive(Clone)]
pub struct Array<T, M = Host> {
    pub(crate) buffer: Buffer,
    marker: PhantomData<fn() -> (T, M)>,
}

impl<T: Pod, M: Memory> Array<T, M> {
    pub(crate) fn new(pool: &Arc<Pool>, len: usize) -> Result<Self> {
        Buffer::new(pool, len * size_of::<T>()).map(Self::from_buffer)
    }

    pub(crate) fn from_buffer(buffer: Buffer) -> Self {
        Self { buffer, marker: PhantomData }
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.buffer.len() / size_of::<T>()
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The same bits as values of another type of the same size.
    pub fn cast<U: Pod>(self) -> Array<U, M> {
        const { assert!(size_of::<T>() == size_of::<U>()) };
        Array::from_buffer(self.buffer)
    }

    /// The values, as an argument for a kernel or a formula.
    pub fn read(&self) -> In<'_, T> {
        self.buffer.read()
    }

    /// The values, for a kernel or a formula to fill.
    pub fn write(&mut self) -> Out<'_, T> {
        self.buffer.write()
    }
}

impl<T: Pod> Array<T> {
    /// Zeros outside any worker's pool, for conditions.
    pub fn zeros(len: usize) -> Self {
        let mut array =
            Self::new(&Pool::new(super::Heap), len).expect("the heap does not return errors");
        prefer_huge_pages(array.buffer.values_mut());
        array
    }
}

/// Conditions are large and read at random, which misses the TLB with small pages.
fn prefer_huge_pages(bytes: &mut [u8]) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = bytes.as_ptr().align_offset(HUGE_PAGE).min(bytes.len());
    let _pages = bytes[skipped..].as_chunks_mut::<HUGE_PAGE>().0;
    #[cfg(target_os = "linux")]
    // SAFETY: this only advises, on memory that is ours. If it is refused, nothing is lost.
    unsafe {
        libc::madvise(_pages.as_mut_ptr().cast(), size_of_val(_pages), libc::MADV_HUGEPAGE);
    }
}

impl<T: Pod> From<&[T]> for Array<T> {
    /// A copy outside any worker's pool, for conditions.
    fn from(values: &[T]) -> Self {
        let mut array = Self::zeros(values.len());
        array.copy_from_slice(values);
        array
    }
}

impl<T: Pod> Deref for Array<T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        self.buffer.values()
    }
}

impl<T: Pod> DerefMut for Array<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        self.buffer.values_mut()
    }
}
