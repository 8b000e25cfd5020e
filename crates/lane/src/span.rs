//! Slices that can be passed to a kernel.
#![expect(unsafe_code)]

use core::cell::Cell;
use core::marker::PhantomData;
use core::ops::Deref;

/// A span in device memory gives the host an empty slice, so safe host code can hold
/// such a span but cannot follow its pointer.
#[derive(Clone, Copy)]
#[repr(C)]
struct Lengths {
    on_device: u32,
    on_host: u32,
}

impl Lengths {
    #[inline(always)]
    fn new(len: usize, host_can_read: bool) -> Self {
        let len = u32::try_from(len).expect("batches are limited so that columns fit 32 bits");
        Self { on_device: len, on_host: if host_can_read { len } else { 0 } }
    }

    #[inline(always)]
    fn here(self) -> usize {
        (if cfg!(target_os = "cuda") { self.on_device } else { self.on_host }) as usize
    }
}

/// Values to read: a `&[T]` with a fixed layout, in host or device memory.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct In<'a, T> {
    start: *const T,
    lengths: Lengths,
    lifetime: PhantomData<&'a [T]>,
}

/// Values to write: a `&[Cell<T>]` with a fixed layout, in host or device memory.
///
/// In a kernel, no two threads may touch one element between barriers, unless through
/// [`Block::global`](crate::Block::global).
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Out<'a, T> {
    start: *mut T,
    lengths: Lengths,
    lifetime: PhantomData<&'a [Cell<T>]>,
}

impl<T> In<'_, T> {
    /// No values.
    pub const EMPTY: Self = Self {
        start: core::ptr::dangling(),
        lengths: Lengths { on_device: 0, on_host: 0 },
        lifetime: PhantomData,
    };

    /// A span of device memory.
    ///
    /// # Safety
    /// `address` is non-null and aligned, and holds `len` values that nothing writes while a
    /// kernel uses the span.
    pub unsafe fn on_device(address: u64, len: usize) -> Self {
        Self { start: address as _, lengths: Lengths::new(len, false), lifetime: PhantomData }
    }
}

impl<T> Out<'_, T> {
    /// A span of device memory.
    ///
    /// # Safety
    /// `address` is non-null and aligned, and holds `len` values that nothing else touches while
    /// a kernel uses the span.
    pub unsafe fn on_device(address: u64, len: usize) -> Self {
        Self { start: address as _, lengths: Lengths::new(len, false), lifetime: PhantomData }
    }
}

impl<'a, T> From<&'a [T]> for In<'a, T> {
    #[inline(always)]
    fn from(values: &'a [T]) -> Self {
        let lengths = Lengths::new(values.len(), true);
        Self { start: values.as_ptr(), lengths, lifetime: PhantomData }
    }
}

impl<'a, T> From<&'a mut [T]> for Out<'a, T> {
    #[inline(always)]
    fn from(values: &'a mut [T]) -> Self {
        let lengths = Lengths::new(values.len(), true);
        Self { start: values.as_mut_ptr(), lengths, lifetime: PhantomData }
    }
}

macro_rules! lengths {
    ($($span:ident),*) => {$(
        impl<T> $span<'_, T> {
            /// The number of values, even where they cannot be read.
            #[inline(always)]
            pub fn len(&self) -> usize {
                self.lengths.on_device as usize
            }

            /// Whether there are no values.
            #[inline(always)]
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }
        }
    )*};
}
lengths!(In, Out);

impl<'a, T> In<'a, T> {
    /// The values, for as long as their owner lends them.
    #[inline(always)]
    pub fn as_slice(&self) -> &'a [T] {
        // SAFETY: the span came from a slice, or is device memory and empty on the host.
        unsafe { core::slice::from_raw_parts(self.start, self.lengths.here()) }
    }
}

impl<T> Deref for In<'_, T> {
    type Target = [T];
    #[inline(always)]
    fn deref(&self) -> &[T] {
        self.as_slice()
    }
}

impl<T> Deref for Out<'_, T> {
    type Target = [Cell<T>];
    #[inline(always)]
    fn deref(&self) -> &[Cell<T>] {
        // SAFETY: the span came from an exclusive slice, or is device memory and empty on the
        // host. `Cell<T>` has the layout of `T`.
        unsafe { core::slice::from_raw_parts(self.start.cast(), self.lengths.here()) }
    }
}
