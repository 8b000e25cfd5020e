//! The operations that formulas may use, and their one-value implementation.

use core::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Shl, Shr, Sub};

/// The result of a comparison, lane by lane.
pub trait Mask: Copy + BitAnd<Output = Self> + BitOr<Output = Self> + Not<Output = Self> {}

/// One number, or a SIMD register of them.
pub trait Lane: Copy + Neg<Output = Self> {
    /// What comparisons give.
    type Mask: Mask;
    /// `self` where `mask` is set, else `other`. Formulas read better with [`select`].
    fn blend(self, mask: Self::Mask, other: Self) -> Self;
    /// The absolute value.
    fn abs(self) -> Self;
    /// The lanes where `mask` is set, moved to the front. The rest are arbitrary.
    fn compress(self, mask: Self::Mask) -> Self;
}

/// `if mask { yes } else { no }`, lane by lane.
#[inline(always)]
pub fn select<L: Lane>(mask: L::Mask, yes: L, no: L) -> L {
    yes.blend(mask, no)
}

/// Arithmetic with `Rhs`, which is another lane or a constant.
pub trait Arithmetic<Rhs>:
    Lane + Add<Rhs, Output = Self> + Sub<Rhs, Output = Self> + Mul<Rhs, Output = Self>
{
    /// `self == other`
    fn is_eq(self, other: Rhs) -> Self::Mask;
    /// `self < other`
    fn is_lt(self, other: Rhs) -> Self::Mask;
    /// `self > other`
    fn is_gt(self, other: Rhs) -> Self::Mask;
    /// `self <= other`
    fn is_le(self, other: Rhs) -> Self::Mask;
    /// `self >= other`
    fn is_ge(self, other: Rhs) -> Self::Mask;
    /// The smaller of the two. Neither may be NaN.
    fn at_most(self, other: Rhs) -> Self;
    /// The larger of the two. Neither may be NaN.
    fn at_least(self, other: Rhs) -> Self;
}

/// Lanes of `i32`. Formulas must not overflow them.
pub trait Int:
    Arithmetic<Self>
    + Arithmetic<i32>
    + BitAnd<Self, Output = Self>
    + BitAnd<i32, Output = Self>
    + BitOr<Self, Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    /// As many lanes of `f32`.
    type Float: Float<Int = Self, Mask = Self::Mask>;
    /// The nearest `f32`.
    fn to_float(self) -> Self::Float;
    /// The largest of `*carry` and the lanes *before* each one. The largest of all becomes the new carry.
    fn max_before(self, carry: &mut i32) -> Self;
    /// The `f32` with these bits.
    fn bits_to_float(self) -> Self::Float;

    /// The unsigned field of `width` bits that starts at bit `lowest`.
    #[inline(always)]
    fn bits(self, lowest: u32, width: u32) -> Self {
        (self >> lowest) & ((1 << width) - 1)
    }
}

/// Lanes of `f32`.
pub trait Float: Arithmetic<Self> + Arithmetic<f32> + Div<Self, Output = Self> {
    /// As many lanes of `i32`.
    type Int: Int<Float = Self, Mask = Self::Mask>;
    /// The square root.
    fn sqrt(self) -> Self;
    /// Rounds towards zero. Processors disagree on values that do not fit, so clamp first.
    fn truncate(self) -> Self::Int;
    /// `self * factor + addend`, rounded once. Slow on CPUs that have no such instruction.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// The bits of the value.
    fn to_bits(self) -> Self::Int;
}

impl Mask for bool {}

macro_rules! scalar {
    ($type:ty) => {
        impl Lane for $type {
            type Mask = bool;
            #[inline(always)]
            fn blend(self, mask: bool, other: Self) -> Self {
                if mask { self } else { other }
            }
            #[inline(always)]
            fn abs(self) -> Self {
                <$type>::abs(self)
            }
            #[inline(always)]
            fn compress(self, _: bool) -> Self {
                self
            }
        }
        impl Arithmetic<$type> for $type {
            scalar!(@compare is_eq ==, is_lt <, is_gt >, is_le <=, is_ge >=);
            #[inline(always)]
            fn at_most(self, other: Self) -> Self {
                select(self < other, self, other)
            }
            #[inline(always)]
            fn at_least(self, other: Self) -> Self {
                select(self > other, self, other)
            }
        }
    };
    (@compare $($method:ident $operator:tt),*) => {$(
        #[inline(always)]
        fn $method(self, other: Self) -> bool {
            self $operator other
        }
    )*};
}
scalar!(i32);
scalar!(f32);

impl Int for i32 {
    type Float = f32;
    #[inline(always)]
    fn to_float(self) -> f32 {
        self as f32
    }
    #[inline(always)]
    fn max_before(self, carry: &mut i32) -> i32 {
        core::mem::replace(carry, self.max(*carry))
    }
    #[inline(always)]
    fn bits_to_float(self) -> f32 {
        f32::from_bits(self as u32)
    }
}

impl Float for f32 {
    type Int = i32;
    #[inline(always)]
    fn sqrt(self) -> f32 {
        #[cfg(target_os = "cuda")]
        return core::f32::math::sqrt(self);
        #[cfg(not(target_os = "cuda"))]
        return f32::sqrt(self);
    }
    #[inline(always)]
    fn truncate(self) -> i32 {
        self as i32
    }
    #[inline(always)]
    fn mul_add(self, factor: f32, addend: f32) -> f32 {
        #[cfg(target_os = "cuda")]
        return core::f32::math::mul_add(self, factor, addend);
        #[cfg(not(target_os = "cuda"))]
        return f32::mul_add(self, factor, addend);
    }
    #[inline(always)]
    fn to_bits(self) -> i32 {
        f32::to_bits(self) as i32
    }
}
