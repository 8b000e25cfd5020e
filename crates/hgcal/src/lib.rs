//! The CMS High-Granularity Calorimeter: digis to rechits, in silicon and scintillator.
//!
//! ```text
//! digis -> uncalibrated hits -> rechits
//! ```
//!
//! [`physics`] holds the layouts and formulas, which both processors share. [`kernels`] applies them
//! to a batch's columns. Those two are all that is built for the GPU, as `no_std`. The rest is host
//! code: the [`Hgcal`] system with its conditions, stages and CPU loop, and the [`simulation`].
#![cfg_attr(target_os = "cuda", no_std)]

pub mod kernels;
pub mod physics;

#[cfg(not(target_os = "cuda"))]
mod host;
#[cfg(not(target_os = "cuda"))]
pub use host::*;
