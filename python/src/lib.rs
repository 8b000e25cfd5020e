//! `cessy._native`: the engine, for the Python code beside it. `_native.pyi` has the signatures.

mod job;
mod table;
mod waiting;

use cessy::{RawFormat, Simulation};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use std::ffi::OsString;
use std::path::PathBuf;

/// It takes huge pages from the system. With small ones, faulting in a result takes as long as making it.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pyo3::create_exception!(cessy, Error, PyException, "Unusable input or arguments.");
pyo3::create_exception!(
    cessy,
    IncompleteError,
    Error,
    "Raw files broke off; their whole events were kept."
);

/// The exception with the command line's message.
fn raise(error: impl Into<anyhow::Error>) -> PyErr {
    let error = error.into();
    match error.downcast_ref() {
        Some(cessy::Error::Incomplete { .. }) => IncompleteError::new_err(format!("{error:#}")),
        _ => Error::new_err(format!("{error:#}")),
    }
}

#[pyfunction]
#[pyo3(name = "main")]
fn command_line(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| cessy::cli::main(arguments, &[]))
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct SimulationOptions {
    events: u32,
    collisions: u32,
    seed: u64,
    run: u32,
    is_frd: bool,
    systems: Vec<String>,
    settings: Vec<String>,
}

#[pyfunction]
fn simulate(
    py: Python,
    output: PathBuf,
    overwrite: bool,
    options: SimulationOptions,
) -> PyResult<()> {
    let SimulationOptions { events, collisions, seed, run, is_frd, systems, settings } = options;
    let format = if is_frd { RawFormat::Frd } else { RawFormat::Bin };
    let mut simulation =
        Simulation { events, collisions, seed, run, format, systems, ..Simulation::default() };
    settings.iter().try_for_each(|setting| simulation.parameters.set(setting)).map_err(raise)?;
    let write = || simulation.write(&output, overwrite, |_| {});
    waiting::interruptible(py, &simulation.interrupt, write)?.map(drop).map_err(raise)
}

#[pyfunction]
fn edm_to_frd(
    py: Python,
    collection: PyBackedBytes,
    auxiliary: PyBackedBytes,
) -> PyResult<(Vec<u8>, bool)> {
    py.detach(|| cessy::io::edm_to_frd(&collection, &auxiliary)).map_err(raise)
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::job::{Batches, Job, clear_cache};
    #[pymodule_export]
    use super::table::{Rows, TableFile, list_tables};
    #[pymodule_export]
    use super::{Error, IncompleteError, command_line, edm_to_frd, simulate};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
