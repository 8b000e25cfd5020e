//! Tracks and vertices from the hits of the CMS pixel detector.
//!
//! ```text
//! Hits -> doublets -> triplets -> candidates -> fit -> tracks -> vertices
//! ```
//!
//! [`physics`] holds the cuts and the fit. [`kernels`] holds the passes over a batch, which both
//! processors run. Those two are all that is built for the GPU, as `no_std`. The rest is host code: the
//! [`Tracking`] system, the order of the passes, and the CPU's own search for triplets.
#![cfg_attr(target_os = "cuda", no_std)]

pub mod kernels;
pub mod physics;

#[cfg(not(target_os = "cuda"))]
mod host;
#[cfg(not(target_os = "cuda"))]
pub use host::*;
