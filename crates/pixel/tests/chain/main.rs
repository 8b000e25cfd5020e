//! The pixel chain on every backend at hand, against a plain implementation.

mod conditions;
mod events;
mod fixture;
mod plain;
