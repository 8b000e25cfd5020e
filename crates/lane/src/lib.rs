//! What Cessy's CPU and GPU code have in common.
//!
//! A formula is written once, generic over [`Lanes`]: one value at a time on the GPU ([`Scalar`]),
//! a SIMD register on the CPU ([`dispatch!`]). Every operation is a correctly rounded IEEE one
//! and none is fused unless it says so, so all of them give the same bits. [`math`] builds on those.
//!
//! A GPU algorithm is a [`Kernel`], written against the [`Block`] trait. It reads through [`In`],
//! writes through [`Out`], and runs on a GPU or on the [`emulator`]. A [`Pass`] is the simple kind
//! that the CPU can run as it is. [`columns!`] declares a table once for both sides.
//!
//! Built for the GPU, this crate is `no_std`.
#![cfg_attr(target_os = "cuda", no_std, feature(core_float_math))]

mod arithmetic;
mod block;
mod columns;
mod compact;
mod faults;
mod lanes;
pub mod math;
mod pass;
pub mod scan;
mod sort;
mod span;
pub mod starts;
mod unroll;

#[cfg(not(target_os = "cuda"))]
pub mod emulator;
#[cfg(not(target_os = "cuda"))]
pub mod simd;

pub use arithmetic::{Arithmetic, Float, Int, Lane, Mask, select};
pub use block::{Block, Kernel, Strided, THREADS, WARP, WARPS, Words};
pub use columns::{Access, ColumnInfo, ColumnSource, Element, ElementType, Reading, Row, Writing};
pub use compact::compact;
pub use lanes::{Integer, Lanes, Record, Scalar, cells, steps};
pub use pass::{Alone, Atomics, Each, Listing, Pass};
pub use sort::CountingSort;
pub use span::{In, Out};
