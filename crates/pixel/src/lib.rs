//! The CMS Phase-1 pixel detector: raw data to hits.
//!
//! ```text
//! RawEvents -> Unpacked -> Clusters -> Hits
//!                 |           '-----> digis
//!                 '-----------------> errors
//! ```
//!
//! [`physics`] holds the bit layouts and formulas, which both processors share. [`kernels`] holds
//! the GPU's traversals. Those two are all that is built for the GPU, as `no_std`. The rest is
//! host code: the [`Pixel`] system with its conditions, stages and CPU loops, and the
//! [`simulation`]. Later stages and library users start from the [`Hits`] product.
#![cfg_attr(target_os = "cuda", no_std)]

pub mod kernels;
pub mod physics;

#[cfg(not(target_os = "cuda"))]
mod host;
#[cfg(not(target_os = "cuda"))]
pub use host::*;
