//! Cuts and fits, for both processors. Lengths are in cm, and measured from the beam spot.
#![expect(clippy::needless_range_loop, reason = "constant indices keep arrays in registers")]

mod circle;
pub mod doublet;
pub mod fit;
mod least_squares;
pub mod track;
pub mod triplet;
pub mod vertex;
