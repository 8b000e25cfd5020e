//! Layouts and formulas, for both processors.
//!
//! A lane holds one channel. Loops run until no lane needs them, and a lane that has finished keeps
//! its values, so its result never depends on its neighbours.
#![expect(clippy::needless_range_loop, reason = "constant indices keep arrays in registers")]

pub mod crystal;
pub mod dcc;
pub mod digi;
pub mod fault;
pub mod hit;
mod matrix;
pub mod multifit;
mod nnls;
pub mod rechit;
pub mod time;
