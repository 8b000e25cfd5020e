//! Layouts, formulas and cuts, written once for all processors.

pub mod charge;
pub mod cluster;
pub mod digi;
pub mod hit;
pub mod topology;
pub mod word;
