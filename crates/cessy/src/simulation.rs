//! Making input.

use crate::{Backend, BatchSize, DETECTORS, Error, Format, Output, Parameters, RawEvent};
use crate::{Request, Result, SimdLevel, Totals};
use cessy_core::{ConditionsSource, Graph, Pipeline, RawEvents, TCDS_FED, batches};
use cessy_io::{
    EVENTS_TABLE, OutputFolder, RAW_FILE, RawFormat, TableWriter, is_own_table, write_frd_event,
    write_raw_event,
};
use cessy_sim::{Generator, Simulated};
use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const FRD_FILE: &str = "simulated.raw";

pub(crate) type Detector = &'static dyn Simulated;

/// Synthetic events on an ideal detector. Equal settings give equal events.
#[derive(Clone, Debug)]
pub struct Simulation {
    /// How many.
    pub events: u32,
    /// Collisions in each, at most [`MAX_COLLISIONS`](Self::MAX_COLLISIONS).
    pub collisions: u32,
    /// Another seed gives other events.
    pub seed: u64,
    /// The run that they belong to.
    pub run: u32,
    /// How [`write`](Self::write) stores their raw data.
    pub format: RawFormat,
    /// The detectors to simulate, by name; all of them if there is none.
    pub systems: Vec<String>,
    /// The parameters of their simulations.
    pub parameters: Parameters,
    /// Threads in all.
    pub threads: NonZeroUsize,
    /// Once this is set, it ends with [`Error::Interrupted`] and writes nothing.
    pub interrupt: Arc<AtomicBool>,
}

impl Default for Simulation {
    fn default() -> Self {
        Self {
            events: 100,
            collisions: 50,
            seed: 1,
            run: 1,
            format: RawFormat::Bin,
            systems: Vec::new(),
            parameters: Parameters::default(),
            threads: crate::all_cores(),
            interrupt: Arc::default(),
        }
    }
}

impl Simulation {
    /// Fifty times what the High-Luminosity LHC expects.
    pub const MAX_COLLISIONS: u32 = 10_000;

    /// The reconstruction's graph with the simulation's stages and truth tables added, and the
    /// request for them.
    pub fn graph(&self) -> Result<(Graph, Request)> {
        if self.collisions > Self::MAX_COLLISIONS {
            let cause =
                format!("{} is above the limit of {}", self.collisions, Self::MAX_COLLISIONS);
            return Err(
                cessy_core::Error::BadParameter { origin: "collisions".into(), cause }.into()
            );
        }
        let mut graph = crate::graph(&Parameters::default())?;
        let generator = Generator { collisions: self.collisions, seed: self.seed };
        let mut request = generator.register(&mut graph, Request::default());
        self.parameters.check_sections(&crate::systems())?;
        for detector in self.detectors()? {
            request =
                detector.register_simulation(&mut graph, request, self.seed, &self.parameters)?;
        }
        Ok((graph, request))
    }

    /// Writes `raw.bin` or `simulated.raw`, matching conditions and the truth tables into `folder`.
    pub fn write(
        &self,
        folder: &Path,
        overwrite: bool,
        mut progress: impl FnMut(&Totals) + Send,
    ) -> Result<Totals> {
        let detectors = self.detectors()?;
        let conditions = ideal_conditions(&detectors);
        let pipeline = self.pipeline(&ConditionsSource::Memory(conditions.clone()))?;
        let tables = pipeline.schemas().map(|table| Format::Parquet.file_name(table.name()));
        let mut names = vec![RAW_FILE.to_owned(), FRD_FILE.to_owned()];
        names.extend(conditions.keys().cloned().chain(tables));
        // Tables left from an earlier simulation would pass as the input or truth of this one.
        let (all, _) = Self::default().graph()?;
        let truth =
            all.tables().iter().map(|table| table.name).filter(|name| name.starts_with("truth_"));
        let stale = truth.chain(all.inputs().iter().map(|table| table.name)).chain([EVENTS_TABLE]);
        for name in stale.flat_map(|table| Format::ALL.map(|format| format.file_name(table))) {
            if !names.contains(&name) && is_own_table(&folder.join(&name)) {
                names.push(name);
            }
        }
        let folder = OutputFolder::create(folder, names, overwrite)?;
        let failed = |path: &Path, error: io::Error| Error::Write {
            path: path.into(),
            source: error.into(),
        };
        for (name, bytes) in &conditions {
            let (mut file, path) = folder.create_file(name)?;
            file.write_all(bytes).map_err(|error| failed(&path, error))?;
        }

        let (raw, path) =
            folder.create_file(if self.format == RawFormat::Bin { RAW_FILE } else { FRD_FILE })?;
        let (mut raw, mut totals) = (BufWriter::new(raw), Totals::new(&pipeline));
        let writer = TableWriter::create(&pipeline, &folder, Format::Parquet, Default::default())?;
        writer.run(self.empty_batches(NonZeroUsize::MIN), |output| {
            if self.interrupt.load(Relaxed) {
                return Err(Error::Interrupted { kept_in: None });
            }
            totals.add(output);
            progress(&totals);
            self.write_readout(&mut raw, &detectors, output).map_err(|error| failed(&path, error))
        })?;
        raw.flush().map_err(|error| failed(&path, error))?;
        folder.commit()?;
        Ok(totals)
    }

    pub(crate) fn detectors(&self) -> Result<Vec<Detector>> {
        let mut known = DETECTORS.map(|detector| detector.simulated_as()).to_vec();
        known.dedup();
        if let Some(name) = self.systems.iter().find(|name| !known.contains(&name.as_str())) {
            return Err(cessy_core::Error::unknown("system", name, known).into());
        }
        let chosen =
            |detector: &Detector| self.systems.iter().any(|name| name == detector.simulated_as());
        Ok(DETECTORS
            .into_iter()
            .filter(|detector| self.systems.is_empty() || chosen(detector))
            .collect())
    }

    pub(crate) fn pipeline(&self, conditions: &ConditionsSource) -> Result<Pipeline> {
        let ((graph, request), cpu) = (self.graph()?, Backend::Cpu(SimdLevel::best()));
        Ok(Pipeline::new(&graph, request, conditions, cpu, self.threads)?)
    }

    pub(crate) fn write_readout(
        &self,
        out: &mut impl Write,
        detectors: &[Detector],
        simulated: &Output,
    ) -> io::Result<()> {
        simulated.events().enumerate().try_for_each(|(event, number)| {
            let (stamp, mut timing) = (cessy_sim::stamp(self.run, number), RawEvent::default());
            let _ = timing.insert(TCDS_FED, &stamp.to_tcds(number + 1));
            let readouts =
                detectors.iter().filter_map(|detector| detector.readout(simulated).get(event));
            let parts = Vec::from_iter(readouts.chain([&timing]));
            let fragments = parts.iter().flat_map(|part| part.fragments().map(|(_, bytes)| bytes));
            match self.format {
                RawFormat::Bin => write_raw_event(out, &parts),
                RawFormat::Frd => write_frd_event(out, stamp, true, &Vec::from_iter(fragments)),
            }
        })
    }

    pub(crate) fn empty_batches(
        &self,
        size: NonZeroUsize,
    ) -> impl Iterator<Item = Result<RawEvents>> + Send {
        batches(
            std::iter::repeat_n(Arc::default(), self.events as usize).map(Ok),
            BatchSize::events(size),
        )
    }
}

pub(crate) fn ideal_conditions(detectors: &[Detector]) -> BTreeMap<String, Vec<u8>> {
    let files = detectors.iter().flat_map(|detector| detector.ideal_conditions());
    files.map(|(name, bytes)| (name.into(), bytes)).collect()
}
