//! The framework that detectors plug into. It knows no detector and writes no file.
//!
//! The unit of work is a batch of events, [`RawEvents`], with their FED fragments and any
//! [`InputRow`]s. A [`Stage`] turns typed [`Product`]s into further ones, on a [`Cpu`] or, if it is also
//! a [`GpuStage`], on a [`Gpu`]. Products are made of pooled [`Array`]s, [`Columns`] and [`Table`]s.
//! Conditions are products that last until a run changes them.
//!
//! Each [`System`] registers its stages, conditions and tables in a [`Graph`]. A [`Pipeline`] is
//! the part of the graph that a [`Request`] needs, checked and bound to a [`Backend`]. It gives an
//! [`Output`] per batch, in order, and moves a product between host and device only when a
//! consumer is on the other side.

#[cfg(target_endian = "big")]
compile_error!("raw data and conditions are read in place, as little-endian words");

mod backend;
mod batch;
mod conditions;
mod cpu;
mod error;
mod events;
pub mod fed;
pub mod foreign;
mod gpu;
mod graph;
mod input;
mod memory;
mod output;
mod parameters;
mod pipeline;
mod processor;
mod product;
mod raw;
mod request;
mod scan;
mod schema;
mod stage;
mod stamp;
mod store;
mod system;
mod timing;

pub use backend::Backend;
pub use batch::{BatchSize, batches, batches_from};
pub use cessy_lane::simd::SimdLevel;
pub use conditions::{ConditionsFile, ConditionsSource, Layers, Provenance, Setup};
pub use conditions::{TableChunk, rows_to_arrow, rows_to_parquet, to_parquet};
pub use cpu::Cpu;
pub use error::{Error, Result};
pub use events::EventSummary;
pub use gpu::{Gpu, GpuDevice, Ptx};
pub use graph::{Graph, HasTable, TableDefinition};
pub use input::{EventRows, Flaw, InputRow, InputTable, Origin, first_flaw};
pub use memory::{Array, Columns, Device, Host, Memory, Table};
pub use output::{Output, TableData};
pub use parameters::{Parameters, check_range};
pub use pipeline::{Coverage, Pipeline};
pub use processor::Processor;
pub use product::{OnDevice, Product};
pub use raw::{EventFault, RawEvent, RawEvents};
pub use request::Request;
pub use scan::Scan;
pub use schema::TableSchema;
pub use stage::{DeviceInputs, DeviceOutputs, GpuStage, HostInputs, Inputs, Outputs, Stage};
pub use stamp::{Stamp, TCDS_FED};
pub use system::System;
pub use timing::Timing;
