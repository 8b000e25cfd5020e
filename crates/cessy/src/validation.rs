//! Checking a job against the count files of a pixeltrack-standalone data folder.

use crate::tracking::physics::vertex::Vertex;
use crate::{Error, Job, Request, Result, pixel, tracking};
use cessy_core::Table;
use std::fmt;
use std::path::{Path, PathBuf};

/// Each file, and the counts that it has for every event, as little-endian `u32`.
const FILES: [(&str, &[&str]); 3] = [
    ("digicluster.bin", &["modules", "words", "clusters"]),
    ("tracks.bin", &["candidates"]),
    ("vertices.bin", &["vertices"]),
];

fn is_tolerated(quantity: &str, found: u32, expected: u32) -> bool {
    let difference = found.abs_diff(expected);
    match quantity {
        "candidates" => difference == 0 || f64::from(difference) < 0.012 * f64::from(expected),
        "vertices" => difference <= 1,
        _ => difference == 0,
    }
}

/// A count that is out of tolerance.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mismatch {
    /// The file that gives it.
    pub file: PathBuf,
    /// The event's number in its input.
    pub event: usize,
    /// `modules`, `words`, `clusters`, `candidates` or `vertices`.
    pub quantity: &'static str,
    /// Ours.
    pub found: u32,
    /// The file's.
    pub expected: u32,
}

/// The result of [`Job::validate`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Validation {
    /// How many were checked.
    pub events: usize,
    /// None if they all passed.
    pub mismatches: Vec<Mismatch>,
}

impl fmt::Display for Validation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Mismatch { file, event, quantity, found, expected } in &self.mismatches {
            writeln!(
                f,
                "{}: event {event} has {found} {quantity}, expected {expected}",
                file.display()
            )?;
        }
        match self.mismatches.len() {
            0 => write!(f, "All {} events passed validation", self.events),
            counts => {
                write!(f, "Validation failed: {counts} counts differ in {} events", self.events)
            }
        }
    }
}

impl Job {
    /// Reconstructs each input up to vertices, and compares it with the `digicluster.bin`, `tracks.bin`
    /// and `vertices.bin` in its folder. Modules, words and clusters must be equal, candidates within
    /// 1.2%, and vertices within 1. The job's own request and selection are ignored.
    pub fn validate(&self) -> Result<Validation> {
        let mut validation = Validation::default();
        self.inputs.iter().try_for_each(|input| self.validate_input(input, &mut validation))?;
        if validation.events == 0 { Err(Error::NoEvents) } else { Ok(validation) }
    }

    fn validate_input(&self, input: &Path, validation: &mut Validation) -> Result<()> {
        let request = Request::default().product::<Table<pixel::Counts>>();
        let request = request.product::<Table<tracking::Counts>>().product::<Table<Vertex>>();
        let job = Self {
            inputs: vec![input.into()],
            request,
            selection: Default::default(),
            ..self.clone()
        }
        .prepare()?;
        let mut files = Vec::new();
        for (name, quantities) in FILES {
            let path = if input.is_dir() { input.join(name) } else { input.with_file_name(name) };
            let bytes = std::fs::read(&path)
                .map_err(|error| Error::Read { path: path.clone(), source: error.into() })?;
            files.push((path, bytes, quantities));
        }

        let mut events = Vec::new();
        job.for_each(|output| {
            let tables = output
                .product::<Table<pixel::Counts>>()
                .zip(output.product::<Table<tracking::Counts>>());
            let ((hits, tracks), vertices) =
                tables.zip(output.product::<Table<Vertex>>()).expect("they were requested");
            for event in 0..hits.events() {
                for (hits, tracks) in hits.rows(event).zip(tracks.rows(event)) {
                    let vertices = vertices.event_range(event).len() as u32;
                    events.push([
                        hits.modules,
                        hits.words,
                        hits.clusters,
                        tracks.candidates,
                        vertices,
                    ]);
                }
            }
            Ok(())
        })?;

        let mut first = 0;
        for (path, bytes, quantities) in files {
            let size = events.len() * quantities.len() * size_of::<u32>();
            if bytes.len() != size {
                let cause = format!(
                    "it has {} bytes, and {} events need {size}",
                    bytes.len(),
                    events.len()
                );
                return Err(Error::Read { path, source: cause.into() });
            }
            for (i, &expected) in bytes.as_chunks().0.iter().enumerate() {
                let (event, place) = (i / quantities.len(), i % quantities.len());
                let (quantity, found, expected) =
                    (quantities[place], events[event][first + place], u32::from_le_bytes(expected));
                if !is_tolerated(quantity, found, expected) {
                    validation.mismatches.push(Mismatch {
                        file: path.clone(),
                        event,
                        quantity,
                        found,
                        expected,
                    });
                }
            }
            first += quantities.len();
        }
        validation.events += events.len();
        Ok(())
    }
}
