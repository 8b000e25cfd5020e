//! Layouts and formulas, for both processors.

pub mod cell;
pub mod hit;
