//! The strip chain on every backend at hand, against a plain implementation.

mod buffers;
mod clusters;
mod conditions;
mod fixture;
