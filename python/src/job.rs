//! Jobs, described by the command line's arguments.

use crate::raise;
use crate::table::{Schemas, Tables};
use crate::waiting::{interruptible, receive};
use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_pyarrow::PyArrowType;
use cessy::io::InMemory;
use cessy::{Compression, Destination, PipelineCache, PreparedJob};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

/// Enough to hold the first megabyte of the smallest detector.
const CHECKED_BYTES: usize = 64 << 20;

static CACHE: LazyLock<Arc<PipelineCache>> = LazyLock::new(Arc::default);

#[pyfunction]
pub fn clear_cache(py: Python) {
    py.detach(|| CACHE.clear());
}

type Contents = (Option<PyBackedBytes>, BTreeMap<String, PyArrowType<RecordBatchStreamReader>>);

fn in_memory((raw, tables): Contents) -> PyResult<InMemory> {
    let tables = tables.into_iter().map(|(name, PyArrowType(batches))| {
        let empty = Ok(RecordBatch::new_empty(batches.schema()));
        Ok((name, batches.chain([empty]).collect::<Result<_, _>>().map_err(raise)?))
    });
    Ok(InMemory {
        raw: raw.map(bytes::Bytes::from_owner),
        tables: tables.collect::<PyResult<_>>()?,
    })
}

#[pyclass(frozen, module = "cessy._native")]
pub struct Job {
    job: cessy::Job,
    prepared: OnceLock<Arc<PreparedJob>>,
}

impl Job {
    fn wait_for<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce() -> cessy::Result<T> + Send,
    ) -> PyResult<T> {
        interruptible(py, &self.job.interrupt, work)?.map_err(raise)
    }

    fn prepared(&self, py: Python) -> PyResult<&Arc<PreparedJob>> {
        if let Some(job) = self.prepared.get() {
            return Ok(job);
        }
        let job = self.wait_for(py, || self.job.prepare())?;
        Ok(self.prepared.get_or_init(|| job.into()))
    }
}

#[pymethods]
impl Job {
    #[new]
    fn new(
        py: Python,
        arguments: Vec<OsString>,
        contents: BTreeMap<PathBuf, Contents>,
    ) -> PyResult<Self> {
        let mut job = py.detach(|| cessy::cli::parse_job(arguments)).map_err(raise)?;
        job.cache = Some(CACHE.clone());
        for (name, contents) in contents {
            job.in_memory.insert(name, in_memory(contents)?);
        }
        Ok(Self { job, prepared: OnceLock::new() })
    }

    fn count_events(&self, py: Python) -> PyResult<(u64, Vec<String>)> {
        let (events, faults) = self.wait_for(py, || self.job.count_events())?;
        Ok((events, faults.iter().map(ToString::to_string).collect()))
    }

    fn notes(&self, py: Python) -> PyResult<Vec<String>> {
        Ok(self.prepared(py)?.notes())
    }

    fn table_names(&self, py: Python) -> PyResult<Vec<&'static str>> {
        Ok(self.prepared(py)?.pipeline().schemas().map(|table| table.name()).collect())
    }

    fn conditions_files(&self, py: Python) -> PyResult<Vec<String>> {
        Ok(self.prepared(py)?.conditions_files().into())
    }

    fn input_files(&self, py: Python) -> PyResult<Vec<OsString>> {
        Ok(self.prepared(py)?.input_files().map(Into::into).collect())
    }

    fn first_event(&self, py: Python) -> PyResult<u32> {
        Ok(self.prepared(py)?.first_event())
    }

    /// Reads the start of the input, which fails if the conditions do not fit it.
    fn check_cabling(&self, py: Python) -> PyResult<()> {
        let job = self.prepared(py)?;
        self.wait_for(py, || {
            let mut bytes = 0;
            for event in job.events() {
                match event {
                    Ok(event) if bytes < CHECKED_BYTES => bytes += event.bytes(),
                    Ok(_) | Err(cessy::Error::Incomplete { .. }) => break,
                    Err(error) => return Err(error),
                }
            }
            Ok(())
        })
    }

    /// Also gives the exception for files that broke off.
    fn collect(&self, py: Python) -> PyResult<(Tables, Option<PyErr>)> {
        let job = self.prepared(py)?;
        self.wait_for(py, || {
            let mut outputs = Vec::new();
            let result = job.for_each(|output| {
                outputs.push(output);
                Ok(())
            });
            match result {
                Ok(()) | Err(cessy::Error::Incomplete { .. }) => {
                    Ok((Schemas::of(job.pipeline()).tables(&outputs), result.err().map(raise)))
                }
                Err(error) => Err(error),
            }
        })
    }

    fn batches(&self, py: Python) -> PyResult<Batches> {
        let (job, (sender, receiver)) = (self.prepared(py)?.clone(), mpsc::sync_channel(1));
        std::thread::Builder::new().spawn(move || {
            let schemas = Schemas::of(job.pipeline());
            // Sending fails once the iterator is gone, which ends the job.
            let result = job.for_each(|output| {
                let sent = sender.send(Ok(schemas.tables(&[output])));
                sent.map_err(|_| cessy::Error::Interrupted { kept_in: None })
            });
            let _ = sender.send(result.map(|()| Tables::default()));
        })?;
        Ok(Batches(Mutex::new(Some(receiver))))
    }

    fn write(
        &self,
        py: Python,
        folder: PathBuf,
        compression: &str,
        gaps: Vec<String>,
    ) -> PyResult<()> {
        let names = Compression::ALL.map(Compression::name);
        let unknown = || raise(cessy::framework::Error::unknown("compression", compression, names));
        let mut to = Destination::new(folder);
        to.compression =
            Compression::ALL.into_iter().find(|c| c.name() == compression).ok_or_else(unknown)?;
        (to.overwrite, to.gaps) = (true, gaps);
        let job = self.prepared(py)?;
        self.wait_for(py, || job.write(&to, |_| {}).map(drop))
    }
}

/// A running job. No tables mark its end.
#[pyclass(module = "cessy._native")]
pub struct Batches(Mutex<Option<Receiver<cessy::Result<Tables>>>>);

#[pymethods]
impl Batches {
    fn __iter__(this: PyRef<Self>) -> PyRef<Self> {
        this
    }

    fn __next__(&mut self, py: Python) -> PyResult<Option<Tables>> {
        let slot = self.0.get_mut().expect("it is never locked");
        let Some(mut receiver) = slot.take() else { return Ok(None) };
        let next = receive(py, &mut receiver, &Default::default())?;
        let tables = next.expect("the job's thread has panicked").map_err(raise)?;
        *slot = (!tables.0.is_empty()).then_some(receiver);
        Ok(slot.is_some().then_some(tables))
    }
}
