//! `cessy simulate`

use super::options::{one_of, thread_count};
use super::report;
use crate::{RawFormat, Simulation};
use indicatif::HumanCount;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

/// What the events are like.
#[derive(clap::Args)]
pub struct Beam {
    /// Collisions per event
    #[arg(long, visible_alias = "pileup", value_name = "N", default_value_t = Simulation::default().collisions)]
    collisions: u32,
    /// Another seed gives other events
    #[arg(long, default_value_t = Simulation::default().seed)]
    seed: u64,
    /// The detectors to simulate: pixel, strip, ecal, hgcal [default: all]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    systems: Vec<String>,
    /// A parameter of the simulation, such as strip.mode=0xa; repeatable
    #[arg(long, value_name = "SYSTEM.KEY=VALUE")]
    set: Vec<String>,
}

impl Beam {
    pub fn simulation(&self, events: u32) -> anyhow::Result<Simulation> {
        let (collisions, seed, systems) = (self.collisions, self.seed, self.systems.clone());
        let mut simulation =
            Simulation { events, collisions, seed, systems, ..Simulation::default() };
        self.set.iter().try_for_each(|assignment| simulation.parameters.set(assignment))?;
        Ok(simulation)
    }
}

#[derive(clap::Args)]
pub struct Simulate {
    /// The folder for the raw data, the conditions and the truth
    #[arg(long, short, value_name = "DIR")]
    output: PathBuf,
    /// Replace those files if they exist
    #[arg(long)]
    overwrite: bool,
    /// How many events
    #[arg(long, value_name = "N", default_value_t = Simulation::default().events)]
    events: u32,
    /// The raw data's format: raw.bin, or simulated.raw as from CMS's data acquisition
    #[arg(long, default_value = RawFormat::default().name(), value_parser = one_of(RawFormat::ALL, RawFormat::name))]
    format: RawFormat,
    /// The events' run
    #[arg(long, value_name = "N", default_value_t = Simulation::default().run)]
    run: u32,
    #[command(flatten)]
    beam: Beam,
    /// Threads in all [default: one per core]
    #[arg(long, value_name = "N", value_parser = thread_count())]
    threads: Option<NonZeroUsize>,
}

impl Simulate {
    pub fn execute(self, out: &mut impl Write) -> anyhow::Result<()> {
        let mut simulation = self.beam.simulation(self.events)?;
        (simulation.format, simulation.run) = (self.format, self.run);
        simulation.threads = self.threads.unwrap_or(simulation.threads);
        let progress = report::progress(self.events.into(), |totals| totals.events);
        let totals = simulation.write(&self.output, self.overwrite, progress)?;
        writeln!(
            out,
            "Wrote {} synthetic events to {}",
            HumanCount(totals.events),
            self.output.display()
        )?;
        Ok(report::rows(out, &totals)?)
    }
}
