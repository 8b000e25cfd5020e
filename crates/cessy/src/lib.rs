//! Reconstruction for CERN's CMS detector, on CPUs and NVIDIA GPUs.
//!
//! A [`Job`] names raw data and what to make of it. It can write files, time itself, or hand each
//! batch's [`Output`] to the caller: tables as Arrow, and typed products such as
//! [`pixel::Hits`] with their index. A [`Simulation`] makes input to try it on.
//!
//! ```
//! use cessy::{Job, Request, Simulation, pixel::Hits};
//! # let folder = tempfile::tempdir()?;
//! # let data = folder.path().join("data");
//! Simulation { events: 3, ..Simulation::default() }.write(&data, false, |_| {})?;
//!
//! let mut job = Job::new([&data]);
//! job.request = Request::default().tables(["pixel_rechits"]).product::<Hits>();
//! job.prepare()?.for_each(|output| {
//!     let table = output.table("pixel_rechits").unwrap().to_arrow();
//!     let hits: &Hits = output.product().unwrap();
//!     assert!(hits.index(0).layer(0).len() < table.num_rows());
//!     Ok(())
//! })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bench;
mod cache;
pub mod cli;
mod inputs;
mod inspect;
mod job;
mod prepared;
mod sample;
mod selection;
mod simulation;
mod stream;
mod validation;

pub use bench::Throughput;
pub use cache::PipelineCache;
pub use cessy_core::{
    self as framework, Backend, BatchSize, GpuDevice, Output, Parameters, RawEvent, Request,
    SimdLevel,
};
pub use cessy_ecal as ecal;
pub use cessy_hgcal as hgcal;
pub use cessy_io::{self as io, Compression, Error, Format, RawFormat, Result};
pub use cessy_lane as lane;
pub use cessy_pixel as pixel;
pub use cessy_strip as strip;
pub use cessy_tracking as tracking;
pub use inspect::inspect;
pub use job::Job;
pub use prepared::{Destination, PreparedJob, Totals};
pub use sample::Sample;
pub use selection::{Selection, Shard};
pub use simulation::Simulation;
pub use validation::{Mismatch, Validation};

use cessy_core::{Graph, System};
use cessy_sim::Simulated;

/// Every detector. A new one is a crate and an entry here.
const DETECTORS: [&dyn Simulated; 5] =
    [&pixel::Pixel, &tracking::Tracking, &strip::Strip, &ecal::Ecal, &hgcal::Hgcal];

/// Cessy's own systems.
pub fn systems() -> [&'static dyn System; DETECTORS.len()] {
    DETECTORS.map(|detector| detector as _)
}

/// The stages and tables of all detectors.
pub fn graph(parameters: &Parameters) -> Result<Graph> {
    Ok(Graph::of_systems(&systems(), parameters)?)
}

fn all_cores() -> std::num::NonZeroUsize {
    std::thread::available_parallelism().unwrap_or(std::num::NonZeroUsize::MIN)
}

/// Compiles the manual's examples.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
struct Manual;
