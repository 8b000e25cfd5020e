//! What can go wrong outside the detector data. Damaged detector data is not an error.

use std::path::PathBuf;

/// The framework's result type.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a pipeline could not be built or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages document the variants")]
pub enum Error {
    #[error("cannot read {}", path.display())]
    Read { path: PathBuf, source: std::io::Error },

    #[error(
        "no conditions found in {}; name their folder with --conditions (wanted: {wanted})",
        list(folders)
    )]
    NoConditions { folders: Vec<PathBuf>, wanted: String },
    #[error("conditions file {name} is missing from {}", list(folders))]
    MissingConditions { name: String, folders: Vec<PathBuf> },
    #[error("{} and {} differ; choose one folder with --conditions", first.display(), second.display())]
    AmbiguousConditions { first: PathBuf, second: PathBuf },
    #[error("{}: {cause}", path.display())]
    BadConditions { path: PathBuf, cause: String },

    #[error("cannot load the conditions for {}", run.map_or("an event without a run".into(), |run| format!("run {run}")))]
    RunConditions { run: Option<u32>, source: Box<Error> },
    #[error(
        "the {system} conditions{} do not fit the data: {uncabled} of its first {payload} bytes are on \
         uncabled channels; check --conditions",
        run.map(|run| format!(" from run {run} on")).unwrap_or_default()
    )]
    Uncabled { system: &'static str, run: Option<u32>, uncabled: usize, payload: usize },
    #[error(
        "the batch has events that need different conditions; `Pipeline::run` splits such a batch"
    )]
    MixedConditions,

    #[error("{}: event {event}: {cause}", path.display())]
    BadInput { path: PathBuf, event: u64, cause: String },
    #[error("the requested tables need {table}.parquet in the input")]
    NoInput { table: &'static str },

    #[error("{origin}: {cause}")]
    BadParameter { origin: String, cause: String },
    #[error("unknown {kind} `{name}`; expected one of: {}", known.join(", "))]
    Unknown { kind: &'static str, name: String, known: Vec<String> },

    #[error("{consumer} needs {product}, which nothing produces")]
    NoProducer { product: &'static str, consumer: &'static str },
    #[error("{product} is produced by both {first} and {second}")]
    TwoProducers { product: &'static str, first: &'static str, second: &'static str },
    #[error("stages depend on each other in a cycle: {}", stages.join(" -> "))]
    Cycle { stages: Vec<&'static str> },
    #[error("{stage} did not produce {product}, which is wanted")]
    NotProduced { stage: &'static str, product: &'static str },
    #[error("a job holds at most {} events", u32::MAX)]
    TooManyEvents,
    #[error("the batch is too large for 32-bit offsets")]
    BatchTooLarge,
    #[error("cannot start a thread")]
    Thread(#[source] std::io::Error),

    #[error("no usable GPU: {reason}")]
    NoGpu { reason: String },
    #[error("the GPU has too little free memory")]
    OutOfGpuMemory,
    #[error("the GPU failed to {action}")]
    Cuda { action: &'static str, source: cudarc::driver::DriverError },
}

impl Error {
    /// The error for a `name` that is not among those `known`.
    pub fn unknown(
        kind: &'static str,
        name: &str,
        known: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        Self::Unknown {
            kind,
            name: name.into(),
            known: known.into_iter().map(Into::into).collect(),
        }
    }
}

fn list(folders: &[PathBuf]) -> String {
    if folders.is_empty() {
        return "memory".into();
    }
    folders.iter().map(|folder| folder.display().to_string()).collect::<Vec<_>>().join(", ")
}
