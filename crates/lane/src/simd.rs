//! [`Lanes`] on the CPU's vector registers, chosen at run time.

use crate::{Arithmetic, Float, Int, Integer, Lane, Lanes, Mask, Record};
use core::borrow::Borrow;
use core::cell::Cell;
use core::ops;
use fearless_simd::{Level, f32x4, f32x16, i32x4, i32x16, mask32x4, mask32x16, prelude::*};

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

/// Runs `work`, in a debug build on a stack of its own. Without optimisation, a long inlined formula
/// takes megabytes of stack, which is more than a thread has.
pub fn with_large_stack<T>(work: impl FnOnce() -> T) -> T {
    if !cfg!(debug_assertions) {
        return work();
    }
    corosensei::on_stack(corosensei::stack::DefaultStack::new(64 << 20).expect("a stack"), work)
}

/// A set of vector types of one instruction set.
#[doc(hidden)]
pub trait Registers: Copy {
    type Simd: Simd;
    type Ints: SimdInt<Self::Simd, Element = i32, Mask = Self::Masks>
        + SimdCvtTruncate<Self::Floats>
        + ops::Neg<Output = Self::Ints>;
    type Floats: SimdFloat<
            Self::Simd,
            Element = f32,
            Mask = Self::Masks,
            ByteVector = <Self::Ints as SimdBase<Self::Simd>>::ByteVector,
        > + SimdCvtFloat<Self::Ints>;
    type Masks: SimdMask<Self::Simd, Element = i32> + Select<Self::Ints> + Select<Self::Floats>;
    fn simd(self) -> Self::Simd;
}

/// The widest registers of the instruction set `S`.
#[derive(Clone, Copy)]
pub struct Vector<S>(pub S);
/// Its registers of four lanes.
#[derive(Clone, Copy)]
pub struct Quad<S>(S);
/// As many of its registers as hold sixteen lanes.
#[derive(Clone, Copy)]
pub struct Sixteen<S>(S);

macro_rules! registers {
    ($type:ident: $ints:ty, $floats:ty, $masks:ty) => {
        impl<S: Simd> Registers for $type<S> {
            type Simd = S;
            type Ints = $ints;
            type Floats = $floats;
            type Masks = $masks;
            #[inline(always)]
            fn simd(self) -> S {
                self.0
            }
        }
    };
}
registers!(Vector: S::i32s, S::f32s, S::mask32s);
registers!(Quad: i32x4<S>, f32x4<S>, mask32x4<S>);
registers!(Sixteen: i32x16<S>, f32x16<S>, mask32x16<S>);

/// A register of `i32`.
#[derive(Clone, Copy)]
pub struct Ints<R: Registers>(R::Ints);
/// A register of `f32`.
#[derive(Clone, Copy)]
pub struct Floats<R: Registers>(R::Floats);
/// A register of comparison results.
#[derive(Clone, Copy)]
pub struct Masks<R: Registers>(R::Masks);

/// Forwards operators to the wrapped register; `$other => $operand` unwraps the right-hand side.
macro_rules! operators {
    ($type:ident, $other:ident: $rhs:ty => $operand:expr, $($trait:ident $method:ident),*) => {$(
        impl<R: Registers> ops::$trait<$rhs> for $type<R> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, $other: $rhs) -> Self {
                Self(ops::$trait::$method(self.0, $operand))
            }
        }
    )*};
    ($type:ident, $trait:ident $method:ident) => {
        impl<R: Registers> ops::$trait for $type<R> {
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
        impl<R: Registers> Lane for $type<R> {
            type Mask = Masks<R>;
            #[inline(always)]
            fn blend(self, mask: Masks<R>, other: Self) -> Self {
                Self(mask.0.select(self.0, other.0))
            }
            #[inline(always)]
            fn abs(self) -> Self {
                Self(self.0.abs())
            }
            #[inline(always)]
            fn compress(self, mask: Masks<R>) -> Self {
                Self(self.0.compress(mask.0))
            }
        }
        arithmetic!($type, other: Self => other.0);
        arithmetic!($type, other: $scalar => other);
    };
    ($type:ident, $other:ident: $rhs:ty => $operand:expr) => {
        operators!($type, $other: $rhs => $operand, Add add, Sub sub, Mul mul);
        impl<R: Registers> Arithmetic<$rhs> for $type<R> {
            arithmetic!(@methods $other: $rhs => $operand,
                is_eq simd_eq Masks, is_lt simd_lt Masks, is_gt simd_gt Masks,
                is_le simd_le Masks, is_ge simd_ge Masks, at_most min $type, at_least max $type);
        }
    };
    (@methods $other:ident: $rhs:ty => $operand:expr, $($ours:ident $theirs:ident $result:ident),*) => {$(
        #[inline(always)]
        fn $ours(self, $other: $rhs) -> $result<R> {
            $result(self.0.$theirs($operand))
        }
    )*};
}

arithmetic!(Ints, i32);
operators!(Ints, other: Self => other.0, BitAnd bitand, BitOr bitor);
operators!(Ints, other: i32 => other, BitAnd bitand);
operators!(Ints, other: u32 => other, Shl shl, Shr shr);
arithmetic!(Floats, f32);
operators!(Floats, other: Self => other.0, Div div);
operators!(Masks, other: Self => other.0, BitAnd bitand, BitOr bitor);
operators!(Masks, Not not);

impl<R: Registers> Mask for Masks<R> {}

impl<R: Registers> Int for Ints<R> {
    type Float = Floats<R>;
    #[inline(always)]
    fn to_float(self) -> Floats<R> {
        Floats(self.0.to_float())
    }
    #[inline(always)]
    fn max_before(self, carry: &mut i32) -> Self {
        let mut maxima = self.0.max(self.0.shift_elements_right::<1>(i32::MIN));
        maxima = maxima.max(maxima.shift_elements_right::<2>(i32::MIN));
        maxima = maxima.max(maxima.shift_elements_right::<4>(i32::MIN));
        maxima = maxima.max(maxima.shift_elements_right::<8>(i32::MIN));
        let before = std::mem::replace(carry, maxima[R::Ints::LEN - 1].max(*carry));
        Self(maxima.shift_elements_right::<1>(i32::MIN).max(before))
    }
    #[inline(always)]
    fn bits_to_float(self) -> Floats<R> {
        Floats(self.0.bitcast())
    }
}

impl<R: Registers> Float for Floats<R> {
    type Int = Ints<R>;
    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(self.0.sqrt())
    }
    #[inline(always)]
    fn truncate(self) -> Ints<R> {
        Ints(self.0.to_int())
    }
    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        // Before AVX2 this is a long emulation. Inlined at every use, it takes minutes to compile.
        #[inline(never)]
        fn emulate<R: Registers>(x: R::Floats, factor: R::Floats, addend: R::Floats) -> R::Floats {
            x.mul_add_precise(factor, addend)
        }
        if const { cfg!(target_arch = "x86_64") && <R::Simd as Simd>::f32s::LEN == 4 } {
            return Self(emulate::<R>(self.0, factor.0, addend.0));
        }
        Self(self.0.mul_add_precise(factor.0, addend.0))
    }
    #[inline(always)]
    fn to_bits(self) -> Ints<R> {
        Ints(self.0.bitcast())
    }
}

const WIDEST: usize = 16;

impl<R: Registers> Ints<R> {
    /// Calls `visit` with each lane's number and its entry of `table`.
    #[inline(always)]
    #[expect(unsafe_code)]
    fn visit<T>(self, table: &[T], mut visit: impl FnMut(usize, &T)) {
        debug_assert!(self.0.as_slice().iter().all(|&i| (i as usize) < table.len()));
        assert!(!table.is_empty());
        let index = self.at_least(0).at_most(i32::try_from(table.len() - 1).unwrap_or(i32::MAX));
        for (lane, &i) in index.0.as_slice().iter().enumerate() {
            // SAFETY: all lanes were clamped to the table at once.
            visit(lane, unsafe { table.get_unchecked(i as u32 as usize) });
        }
    }
}

impl<R: Registers> Lanes for R {
    const WIDTH: usize = R::Ints::LEN;
    type Mask = Masks<R>;
    type Int = Ints<R>;
    type Float = Floats<R>;

    #[inline(always)]
    fn narrow(self) -> impl Lanes {
        Quad(self.simd())
    }

    #[inline(always)]
    fn wide(self) -> impl Lanes {
        Sixteen(self.simd())
    }

    #[inline(always)]
    fn int(self, value: i32) -> Ints<R> {
        Ints(R::Ints::splat(self.simd(), value))
    }

    #[inline(always)]
    fn float(self, value: f32) -> Floats<R> {
        Floats(R::Floats::splat(self.simd(), value))
    }

    #[inline(always)]
    fn load<T: Integer>(self, column: &[T], at: usize) -> Ints<R> {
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
        Ints(R::Ints::from_slice(self.simd(), &values[..Self::WIDTH]))
    }

    #[inline(always)]
    fn gather<T: Integer>(self, table: &[T], index: Ints<R>) -> Ints<R> {
        let mut values = [0; WIDEST];
        index.visit(
            table,
            #[inline(always)]
            |lane, entry| values[lane] = entry.widen(),
        );
        Ints(R::Ints::from_slice(self.simd(), &values[..Self::WIDTH]))
    }

    #[inline(always)]
    fn record<const N: usize>(
        self,
        table: &[Record<N>],
        index: Ints<R>,
    ) -> impl Borrow<[Floats<R>; N]> {
        let (zero, width) = (self.float(0.0), Self::WIDTH);
        let mut fields = [zero; N];
        for square in 0..N / width {
            let mut rows = [zero.0; WIDEST];
            index.visit(
                table,
                #[inline(always)]
                |lane, record| {
                    rows[lane] =
                        R::Floats::from_slice(self.simd(), &record.0[square * width..][..width]);
                },
            );
            // Interleaving the two halves of a square this often transposes it.
            crate::unroll!(ROUND < 4 => if 1 << ROUND < Self::WIDTH {
                let before = rows;
                for i in 0..width / 2 {
                    (rows[2 * i], rows[2 * i + 1]) = before[i].interleave(before[i + width / 2]);
                }
            });
            for i in 0..width {
                fields[square * width + i] = Floats(rows[i]);
            }
        }
        fields
    }

    #[inline(always)]
    fn load_quads(self, rows: &[[i32; 4]]) -> [Ints<R>; 4] {
        let (values, mut fields) = (rows[..Self::WIDTH].as_flattened(), [self.int(0).0; 4]);
        for (field, values) in fields.iter_mut().zip(values.chunks_exact(Self::WIDTH)) {
            *field = R::Ints::from_slice(self.simd(), values);
        }
        for _ in 0..2 {
            let ((a, c), (b, d)) =
                (fields[0].deinterleave(fields[1]), fields[2].deinterleave(fields[3]));
            fields = [a, b, c, d];
        }
        [Ints(fields[0]), Ints(fields[1]), Ints(fields[2]), Ints(fields[3])]
    }

    #[inline(always)]
    fn store_quads(self, rows: &mut [[i32; 4]], [a, b, c, d]: [Ints<R>; 4]) {
        let mut fields = [a.0, b.0, c.0, d.0];
        for _ in 0..2 {
            let ((a, b), (c, d)) =
                (fields[0].interleave(fields[2]), fields[1].interleave(fields[3]));
            fields = [a, b, c, d];
        }
        let values = rows[..Self::WIDTH].as_flattened_mut();
        for (values, field) in values.chunks_exact_mut(Self::WIDTH).zip(fields) {
            field.store_slice(values);
        }
    }

    #[inline(always)]
    fn scatter<T: Integer>(self, column: &[Cell<T>], index: Ints<R>, values: Ints<R>) {
        for (&i, &value) in index.0.as_slice().iter().zip(values.0.as_slice()) {
            column[i as u32 as usize].set(T::narrow(value));
        }
    }

    #[inline(always)]
    fn scatter_float(self, column: &[Cell<f32>], index: Ints<R>, values: Floats<R>) {
        for (&i, &value) in index.0.as_slice().iter().zip(values.0.as_slice()) {
            column[i as u32 as usize].set(value);
        }
    }

    #[inline(always)]
    fn store<T: Integer>(self, column: &[Cell<T>], at: usize, values: Ints<R>) {
        let mut array = [0; WIDEST];
        values.0.store_slice(&mut array[..Self::WIDTH]);
        match column.get(at..at + Self::WIDTH) {
            // Converting the whole array first is what the compiler turns into one packing step.
            Some(cells) => fill(cells, &array.map(T::narrow), |value| value),
            None => fill_tail(&column[at..], { values.0 }.as_slice(), T::narrow),
        }
    }

    #[inline(always)]
    fn store_float(self, column: &[Cell<f32>], at: usize, values: Floats<R>) {
        match column.get(at..at + Self::WIDTH) {
            Some(cells) => fill(cells, values.0.as_slice(), |value| value),
            None => fill_tail(&column[at..], { values.0 }.as_slice(), |value| value),
        }
    }

    #[inline(always)]
    fn bits(self, mask: Masks<R>) -> u32 {
        mask.0.to_bitmask() as u32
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
fn fill<V: Copy, T>(cells: &[Cell<T>], values: &[V], convert: impl Fn(V) -> T) {
    cells.iter().zip(values).for_each(|(cell, &value)| cell.set(convert(value)));
}

/// Callers pass a copy, so that their own values stay in a register on the usual path.
#[cold]
#[inline(never)]
fn fill_tail<V: Copy, T>(cells: &[Cell<T>], values: &[V], convert: impl Fn(V) -> T) {
    fill(cells, values, convert);
}

/// Asks for the cache line of `value`, without waiting for it.
#[inline(always)]
#[cfg_attr(target_arch = "x86_64", expect(unsafe_code))]
pub fn prefetch<T>(value: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 CPU has it.
    unsafe {
        core::arch::x86_64::_mm_prefetch::<{ core::arch::x86_64::_MM_HINT_T0 }>(value.cast());
    }
    let _ = value;
}
