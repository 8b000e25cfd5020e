//! [`Lanes`] on the CPU's vector registers, chosen at run time.

use crate::{Arithmetic, Float, Int, Integer, Lane, Lanes, Mask};
use core::cell::Cell;
use core::ops;
use fearless_simd::{Level, prelude::*};

#[doc(hidden)]
pub use fearless_simd;

/// An instruction set that this CPU has.
#[derive(Clone, Copy, Debug)]
pub struct SimdLevel {
    name: &'static str,
    level: Option<Level>,
}

impl SimdLevel {
    /// Every level that this CPU has, from `scalar` to the best.
    pub fn available() -> Vec<Self> {
        let best = Level::new();
        let vector = [
            #[cfg(target_arch = "x86_64")]
            ("sse2", best.as_sse2().map(Level::Sse2)),
            #[cfg(target_arch = "x86_64")]
            ("sse4.2", best.as_sse4_2().map(Level::Sse4_2)),
            #[cfg(target_arch = "x86_64")]
            ("avx2", best.as_avx2().map(Level::Avx2)),
            #[cfg(target_arch = "x86_64")]
            ("avx512", best.as_avx512().map(Level::Avx512)),
            #[cfg(target_arch = "aarch64")]
            ("neon", best.as_neon().map(Level::Neon)),
        ];
        let present = vector.into_iter().filter(|(_, level)| level.is_some());
        let all = [("scalar", None)].into_iter().chain(present);
        all.map(|(name, level)| Self { name, level }).collect()
    }

    /// The widest level that this CPU has.
    pub fn best() -> Self {
        Self::available().pop().expect("scalar is always available")
    }

    /// The name on the command line, such as `avx2`.
    pub fn name(self) -> &'static str {
        self.name
    }

    #[doc(hidden)]
    pub fn vector(self) -> Option<Level> {
        self.level
    }
}

/// `dispatch!(level, lanes => work(lanes))` evaluates `work` with the [`Lanes`] of a
/// [`SimdLevel`], compiled for that instruction set.
///
/// Only inlined code gets the instruction set, so mark `work` and what it calls `#[inline(always)]`.
#[macro_export]
macro_rules! dispatch {
    ($level:expr, $lanes:pat => $work:expr) => {
        match $level.vector() {
            None => {
                let $lanes = $crate::Scalar;
                $work
            }
            Some(level) => $crate::simd::fearless_simd::dispatch!(level, simd => {
                let $lanes = $crate::simd::Vector(simd);
                $work
            }),
        }
    };
}

/// The native registers of the instruction set `S`.
#[derive(Clone, Copy)]
pub struct Vector<S>(pub S);
/// A register of `i32`.
#[derive(Clone, Copy)]
pub struct Ints<S: Simd>(S::i32s);
/// A register of `f32`.
#[derive(Clone, Copy)]
pub struct Floats<S: Simd>(S::f32s);
/// A register of comparison results.
#[derive(Clone, Copy)]
pub struct Masks<S: Simd>(S::mask32s);

/// Forwards operators to the wrapped register; `$other => $operand` unwraps the right-hand side.
macro_rules! operators {
    ($type:ident, $other:ident: $rhs:ty => $operand:expr, $($trait:ident $method:ident),*) => {$(
        impl<S: Simd> ops::$trait<$rhs> for $type<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, $other: $rhs) -> Self {
                Self(ops::$trait::$method(self.0, $operand))
            }
        }
    )*};
    ($type:ident, $trait:ident $method:ident) => {
        impl<S: Simd> ops::$trait for $type<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self) -> Self {
                Self(ops::$trait::$method(self.0))
            }
        }
    };
}

macro_rules! arithmetic {
    ($type:ident, $scalar:ty) => {
        operators!($type, Neg neg);
        impl<S: Simd> Lane for $type<S> {
            type Mask = Masks<S>;
            #[inline(always)]
            fn blend(self, mask: Masks<S>, other: Self) -> Self {
                Self(mask.0.select(self.0, other.0))
            }
            #[inline(always)]
            fn abs(self) -> Self {
                Self(self.0.abs())
            }
        }
        arithmetic!($type, other: Self => other.0);
        arithmetic!($type, other: $scalar => other);
    };
    ($type:ident, $other:ident: $rhs:ty => $operand:expr) => {
        operators!($type, $other: $rhs => $operand, Add add, Sub sub, Mul mul);
        impl<S: Simd> Arithmetic<$rhs> for $type<S> {
            arithmetic!(@methods $other: $rhs => $operand,
                is_eq simd_eq Masks, is_lt simd_lt Masks, is_gt simd_gt Masks,
                is_le simd_le Masks, is_ge simd_ge Masks, at_most min $type, at_least max $type);
        }
    };
    (@methods $other:ident: $rhs:ty => $operand:expr, $($ours:ident $theirs:ident $result:ident),*) => {$(
        #[inline(always)]
        fn $ours(self, $other: $rhs) -> $result<S> {
            $result(self.0.$theirs($operand))
        }
    )*};
}

arithmetic!(Ints, i32);
operators!(Ints, other: Self => other.0, BitOr bitor);
operators!(Ints, other: i32 => other, BitAnd bitand);
operators!(Ints, other: u32 => other, Shl shl, Shr shr);
arithmetic!(Floats, f32);
operators!(Floats, other: Self => other.0, Div div);
operators!(Masks, other: Self => other.0, BitAnd bitand, BitOr bitor);
operators!(Masks, Not not);

impl<S: Simd> Mask for Masks<S> {}

impl<S: Simd> Int for Ints<S> {
    type Float = Floats<S>;
    #[inline(always)]
    fn to_float(self) -> Floats<S> {
        Floats(self.0.to_float())
    }
}

impl<S: Simd> Float for Floats<S> {
    type Int = Ints<S>;
    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(self.0.sqrt())
    }
    #[inline(always)]
    fn truncate(self) -> Ints<S> {
        Ints(self.0.to_int())
    }
}

const WIDEST: usize = 16;

impl<S: Simd> Lanes for Vector<S> {
    const WIDTH: usize = S::i32s::LEN;
    type Mask = Masks<S>;
    type Int = Ints<S>;
    type Float = Floats<S>;

    #[inline(always)]
    fn int(self, value: i32) -> Ints<S> {
        Ints(S::i32s::splat(self.0, value))
    }

    #[inline(always)]
    fn float(self, value: f32) -> Floats<S> {
        Floats(S::f32s::splat(self.0, value))
    }

    #[inline(always)]
    fn load<T: Integer>(self, column: &[T], at: usize) -> Ints<S> {
        let padded;
        let rows = match column.get(at..at + Self::WIDTH) {
            Some(rows) => rows,
            None => {
                padded = pad(&column[at..]);
                &padded[..Self::WIDTH]
            }
        };
        let mut values = [0; WIDEST];
        for (value, row) in values.iter_mut().zip(rows) {
            *value = row.widen();
        }
        Ints(S::i32s::from_slice(self.0, &values[..Self::WIDTH]))
    }

    #[inline(always)]
    #[expect(unsafe_code)]
    fn gather<T: Integer>(self, table: &[T], index: Ints<S>) -> Ints<S> {
        debug_assert!(index.0.as_slice().iter().all(|&i| (i as usize) < table.len()));
        let last = table.len().checked_sub(1).expect("the table is not empty");
        let index = index.0.cast_unsigned().min(last.min(u32::MAX as usize) as u32);
        let mut values = [0; WIDEST];
        for (value, &i) in values.iter_mut().zip(index.as_slice()) {
            // SAFETY: all lanes were clamped to the last element, in one instruction.
            *value = unsafe { table.get_unchecked(i as usize) }.widen();
        }
        Ints(S::i32s::from_slice(self.0, &values[..Self::WIDTH]))
    }

    #[inline(always)]
    fn store<T: Integer>(self, column: &[Cell<T>], at: usize, values: Ints<S>) {
        let mut narrow = [T::default(); WIDEST];
        for (narrow, &value) in narrow.iter_mut().zip(values.0.as_slice()) {
            *narrow = T::narrow(value);
        }
        store(column, at, narrow, Self::WIDTH);
    }

    #[inline(always)]
    fn store_float(self, column: &[Cell<f32>], at: usize, values: Floats<S>) {
        let mut array = [0.0; WIDEST];
        values.0.store_slice(&mut array[..Self::WIDTH]);
        store(column, at, array, Self::WIDTH);
    }

    #[inline(always)]
    fn count(self, mask: Masks<S>) -> u32 {
        mask.0.to_bitmask().count_ones()
    }
}

#[cold]
#[inline(never)]
fn pad<T: Copy + Default>(tail: &[T]) -> [T; WIDEST] {
    let mut padded = [T::default(); WIDEST];
    padded[..tail.len()].copy_from_slice(tail);
    padded
}

#[inline(always)]
fn store<T: Copy>(column: &[Cell<T>], at: usize, values: [T; WIDEST], width: usize) {
    #[cold]
    #[inline(never)]
    fn store_tail<T: Copy>(tail: &[Cell<T>], values: &[T]) {
        tail.iter().zip(values).for_each(|(cell, &value)| cell.set(value));
    }

    match column.get(at..at + width) {
        Some(cells) => cells.iter().zip(&values).for_each(|(cell, &value)| cell.set(value)),
        // The copy keeps `values` in a register on the usual path.
        None => store_tail(&column[at..], &{ values }),
    }
}
