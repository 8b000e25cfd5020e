//! The whole chain on a small calorimeter, on every backend.

mod conditions;
mod fixture;
mod hits;
mod plain;
mod raw;
