//! Moving values between columns and lanes.

use crate::{Float, Int, Mask};
use core::borrow::Borrow;
use core::cell::Cell;

/// A column type that travels in an `i32` lane. `u32` keeps its bits; narrower types keep
/// their value on the way in and their low bits on the way out.
pub trait Integer: Copy + Default {
    /// The value in a lane.
    fn widen(self) -> i32;
    /// The value in a column.
    fn narrow(value: i32) -> Self;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Integer for $type {
            #[inline(always)]
            fn widen(self) -> i32 {
                self as i32
            }
            #[inline(always)]
            fn narrow(value: i32) -> Self {
                value as Self
            }
        }
    )*};
}
integers!(u8, i8, u16, i16, u32, i32);

/// Constants that are fetched together, such as those of one channel. `N` is a multiple of 16, so a
/// record fills whole cache lines and whole registers.
#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Record<const N: usize>(pub [f32; N]);

impl<const N: usize> Record<N> {
    /// `values`, then zeros.
    #[inline]
    pub fn new(values: impl IntoIterator<Item = f32>) -> Self {
        let mut record = [0.0; N];
        values.into_iter().enumerate().for_each(|(i, value)| record[i] = value);
        Self(record)
    }
}

macro_rules! plain_records {
    ($($len:literal),*) => {$(
        // SAFETY: floats that fill whole multiples of the alignment leave no padding.
        #[expect(unsafe_code)]
        unsafe impl bytemuck::Pod for Record<$len> {}
        const _: () = assert!(size_of::<Record<$len>>() == 4 * $len);
    )*};
}
plain_records!(16, 32, 48, 64, 80, 96);

/// A way to compute on [`WIDTH`](Self::WIDTH) rows at once.
///
/// Row `at` must exist in a load or store. Lanes past the end of the column load zeros and
/// store nothing, so loops need no separate tail.
pub trait Lanes: Copy {
    /// Rows per step.
    const WIDTH: usize;
    /// Lanes of `bool`.
    type Mask: Mask;
    /// Lanes of `i32`.
    type Int: Int<Mask = Self::Mask, Float = Self::Float>;
    /// Lanes of `f32`.
    type Float: Float<Mask = Self::Mask, Int = Self::Int>;

    /// Lanes of the same instruction set that are at most four wide, for work within one row.
    fn narrow(self) -> impl Lanes;
    /// Lanes that span several registers where those are short. That hides the waits in a long chain
    /// of operations.
    fn wide(self) -> impl Lanes;
    /// `value` in every lane.
    fn int(self, value: i32) -> Self::Int;
    /// `value` in every lane.
    fn float(self, value: f32) -> Self::Float;
    /// The rows from `at` on.
    fn load<T: Integer>(self, column: &[T], at: usize) -> Self::Int;
    /// `table[index]` in each lane. Every index must be in range.
    fn gather<T: Integer>(self, table: &[T], index: Self::Int) -> Self::Int;
    /// The fields of `table[index]` in each lane, likewise. Much quicker than gathering them one by one.
    fn record<const N: usize>(
        self,
        table: &[Record<N>],
        index: Self::Int,
    ) -> impl Borrow<[Self::Float; N]>;
    /// The four fields of [`WIDTH`](Self::WIDTH) rows.
    fn load_quads(self, rows: &[[i32; 4]]) -> [Self::Int; 4];
    /// Writes the four `fields` of [`WIDTH`](Self::WIDTH) rows.
    fn store_quads(self, rows: &mut [[i32; 4]], fields: [Self::Int; 4]);
    /// Sets `column[index]` in each lane.
    fn scatter<T: Integer>(self, column: &[Cell<T>], index: Self::Int, values: Self::Int);
    /// Sets `column[index]` in each lane.
    fn scatter_float(self, column: &[Cell<f32>], index: Self::Int, values: Self::Float);
    /// Writes the rows from `at` on.
    fn store<T: Integer>(self, column: &[Cell<T>], at: usize, values: Self::Int);
    /// Writes the rows from `at` on.
    fn store_float(self, column: &[Cell<f32>], at: usize, values: Self::Float);
    /// A bit for each lane that is set, the first lane's lowest.
    fn bits(self, mask: Self::Mask) -> u32;

    /// How many lanes are set.
    #[inline(always)]
    fn count(self, mask: Self::Mask) -> u32 {
        self.bits(mask).count_ones()
    }

    /// The rows from `at` on.
    #[inline(always)]
    fn load_float(self, column: &[f32], at: usize) -> Self::Float {
        self.load(bytemuck::must_cast_slice::<f32, u32>(column), at).bits_to_float()
    }

    /// `table[index]` in each lane. Every index must be in range.
    #[inline(always)]
    fn gather_float(self, table: &[f32], index: Self::Int) -> Self::Float {
        self.gather(bytemuck::must_cast_slice::<f32, u32>(table), index).bits_to_float()
    }

    /// Whether any lane is set.
    #[inline(always)]
    fn any(self, mask: Self::Mask) -> bool {
        self.bits(mask) != 0
    }

    /// `value` in every lane.
    #[inline(always)]
    fn mask(self, value: bool) -> Self::Mask {
        crate::Arithmetic::is_eq(self.int(value.into()), 1)
    }

    /// `first`, `first + 1` and so on.
    #[inline(always)]
    fn counting(self, first: i32) -> Self::Int {
        self.load(&[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15], 0) + first
    }

    /// `value` where `mask` is set, else 0.
    #[inline(always)]
    fn when(self, mask: Self::Mask, value: i32) -> Self::Int {
        crate::select(mask, self.int(value), self.int(0))
    }
}

/// The first row of each step over `rows` rows. It compiles to less than `step_by`.
#[inline(always)]
pub fn steps<L: Lanes>(rows: usize) -> impl Iterator<Item = usize> {
    (0..rows.div_ceil(L::WIDTH)).map(|step| step * L::WIDTH)
}

/// Ordinary memory, as a column to store into.
#[inline(always)]
pub fn cells<T>(values: &mut [T]) -> &[Cell<T>] {
    Cell::from_mut(values).as_slice_of_cells()
}

/// One row at a time: a GPU thread, or a CPU without SIMD.
#[derive(Clone, Copy, Debug)]
pub struct Scalar;

impl Lanes for Scalar {
    const WIDTH: usize = 1;
    type Mask = bool;
    type Int = i32;
    type Float = f32;

    #[inline(always)]
    fn narrow(self) -> impl Lanes {
        self
    }
    #[inline(always)]
    fn wide(self) -> impl Lanes {
        self
    }
    #[inline(always)]
    fn int(self, value: i32) -> i32 {
        value
    }
    #[inline(always)]
    fn float(self, value: f32) -> f32 {
        value
    }
    #[inline(always)]
    fn load<T: Integer>(self, column: &[T], at: usize) -> i32 {
        column[at].widen()
    }
    #[inline(always)]
    fn gather<T: Integer>(self, table: &[T], index: i32) -> i32 {
        table[index as u32 as usize].widen()
    }
    #[inline(always)]
    fn record<const N: usize>(self, table: &[Record<N>], index: i32) -> impl Borrow<[f32; N]> {
        &table[index as u32 as usize].0
    }
    #[inline(always)]
    fn load_quads(self, rows: &[[i32; 4]]) -> [i32; 4] {
        rows[0]
    }
    #[inline(always)]
    fn store_quads(self, rows: &mut [[i32; 4]], fields: [i32; 4]) {
        rows[0] = fields;
    }
    #[inline(always)]
    fn scatter<T: Integer>(self, column: &[Cell<T>], index: i32, value: i32) {
        self.store(column, index as u32 as usize, value);
    }
    #[inline(always)]
    fn scatter_float(self, column: &[Cell<f32>], index: i32, value: f32) {
        self.store_float(column, index as u32 as usize, value);
    }
    #[inline(always)]
    fn store<T: Integer>(self, column: &[Cell<T>], at: usize, value: i32) {
        column[at].set(T::narrow(value));
    }
    #[inline(always)]
    fn store_float(self, column: &[Cell<f32>], at: usize, value: f32) {
        column[at].set(value);
    }
    #[inline(always)]
    fn bits(self, mask: bool) -> u32 {
        mask.into()
    }
}
