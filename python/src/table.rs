//! Tables on their way to Python, through the Arrow C interface.

use crate::raise;
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::SchemaRef;
use cessy::Output;
use cessy::framework::{Pipeline, TableData};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

fn export(py: Python, rows: Box<dyn RecordBatchReader + Send>) -> PyResult<Bound<PyCapsule>> {
    PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(rows), c"arrow_array_stream")
}

/// One table's rows for consecutive events.
#[pyclass(frozen, module = "cessy._native")]
pub struct Rows {
    #[pyo3(get)]
    name: &'static str,
    #[pyo3(get)]
    first_event: u32,
    schema: SchemaRef,
    batches: Vec<TableData>,
    /// With the derived columns, once somebody has asked.
    expanded: OnceLock<Vec<RecordBatch>>,
}

/// The names and schemas of a pipeline's tables.
pub struct Schemas(Vec<(&'static str, SchemaRef)>);

impl Schemas {
    pub fn of(pipeline: &Pipeline) -> Self {
        let metadata = cessy::io::metadata(&pipeline.provenance());
        let described =
            |schema: &SchemaRef| Arc::new((**schema).clone().with_metadata(metadata.clone()));
        Self(pipeline.schemas().map(|table| (table.name(), described(table.arrow()))).collect())
    }

    /// Each table of `outputs`, and how many of their events are damaged.
    pub fn tables(&self, outputs: &[Output]) -> Tables {
        let rows = self.0.iter().enumerate().map(|(i, (name, schema))| Rows {
            name,
            first_event: outputs.first().map_or(0, |output| output.events().start),
            schema: schema.clone(),
            batches: outputs.iter().map(|output| output.tables()[i].clone()).collect(),
            expanded: OnceLock::new(),
        });
        (rows.collect(), outputs.iter().map(Output::damaged_events).sum())
    }
}

pub type Tables = (Vec<Rows>, usize);

#[pymethods]
impl Rows {
    fn __len__(&self) -> usize {
        self.batches.iter().map(TableData::rows).sum()
    }

    fn column_names(&self) -> Vec<&str> {
        self.schema.fields().iter().map(|field| field.name().as_str()).collect()
    }

    /// Each event's number of rows, as the bytes of `i64`.
    fn counts(&self) -> Vec<u8> {
        let ranges = self.batches.iter().flat_map(|batch| batch.event_starts().array_windows());
        ranges.flat_map(|[start, end]| i64::from(end - start).to_ne_bytes()).collect()
    }

    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let expand = || self.batches.iter().map(TableData::to_arrow).collect();
        let batches = py.detach(|| self.expanded.get_or_init(expand).clone());
        export(
            py,
            Box::new(RecordBatchIterator::new(batches.into_iter().map(Ok), self.schema.clone())),
        )
    }
}

/// A table on disk, which is streamed.
#[pyclass(frozen, module = "cessy._native")]
pub struct TableFile(PathBuf);

#[pymethods]
impl TableFile {
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        #[expect(unused_variables)] requested_schema: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        export(py, cessy::io::read_table(&self.0).map_err(raise)?)
    }
}

#[pyfunction]
pub fn list_tables(folder: PathBuf) -> PyResult<BTreeMap<String, TableFile>> {
    let tables = cessy::io::list_tables(&folder).map_err(raise)?;
    Ok(tables.into_iter().map(|(name, path)| (name, TableFile(path))).collect())
}
