//! Layouts, formulas and cuts, written once for all processors.

pub mod cabling;
pub mod channel;
pub mod cluster;
pub mod fault;
pub mod payload;
