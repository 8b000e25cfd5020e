//! The CMS silicon strip tracker: raw data to clusters.
//!
//! ```text
//! RawEvents -> Channels -> Clusters
//!                 |           '-----> errors
//!                 '-----------------> digis
//! ```
//!
//! [`physics`] holds the layouts, formulas and cuts, which both processors share. [`kernels`] holds
//! the GPU's traversals. Those two are all that is built for the GPU, as `no_std`. The rest is
//! host code: the [`Strip`] system with its conditions, stages and CPU loops, and the
//! [`simulation`].
#![cfg_attr(target_os = "cuda", no_std)]

pub mod kernels;
pub mod physics;

#[cfg(not(target_os = "cuda"))]
mod host;
#[cfg(not(target_os = "cuda"))]
pub use host::*;
