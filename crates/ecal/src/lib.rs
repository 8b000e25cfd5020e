//! The CMS electromagnetic calorimeter: raw data or digis to rechits.
//!
//! ```text
//! RawEvents -> Towers -> digis -> (times, multifit) -> uncalibrated hits -> rechits
//!                '-> errors       Phase-2 digis -> (weights) --^
//! ```
//!
//! [`physics`] holds the layouts and formulas, which both processors share. [`kernels`] applies them
//! to a batch's columns, and holds the GPU's traversals. Those two are all that is built for the GPU,
//! as `no_std`. The rest is host code: the [`Ecal`] system with its conditions, stages and CPU loops,
//! and the [`simulation`].
#![cfg_attr(target_os = "cuda", no_std)]

pub mod kernels;
pub mod physics;

#[cfg(not(target_os = "cuda"))]
mod host;
#[cfg(not(target_os = "cuda"))]
pub use host::*;
