//! `cessy demo`

use super::options::ProcessorOptions;
use super::report;
use super::simulate::Beam;
use cessy::{Backend, Job};
use std::io::Write;
use std::path::PathBuf;

const EVENTS: u32 = 20;
/// The events are reconstructed over and over, until this much raw data has gone by per thread.
const TIMED_BYTES: usize = 100 << 20;

#[derive(clap::Args)]
pub struct Demo {
    #[command(flatten)]
    beam: Beam,
    #[command(flatten)]
    processor: ProcessorOptions,
}

impl Demo {
    pub fn execute(self, out: &mut impl Write) -> anyhow::Result<()> {
        let mut job = Job::new(Vec::<PathBuf>::new());
        self.processor.apply(&mut job)?;
        let simulation = self.beam.simulation(EVENTS)?;
        let sample = simulation.sample()?;
        let bytes: usize = sample.events.iter().map(|event| event.bytes()).sum();
        let (collisions, kilobytes) = (simulation.collisions, bytes / EVENTS as usize / 1000);
        writeln!(
            out,
            "Simulated {EVENTS} events of {collisions} collisions on an ideal detector, {kilobytes} kB of raw data each"
        )?;

        let emulated = matches!(&job.backend, Backend::Gpu(device) if device.card().is_none());
        let rounds =
            if emulated { 1 } else { (TIMED_BYTES / bytes).clamp(1, 100) * job.threads.get() };
        report::throughput(out, &sample.bench(&job, rounds * EVENTS as usize)?)?;
        for (detector, verdict) in sample.check_against_truth(&job)? {
            writeln!(out, "{detector}: {verdict}")?;
        }
        writeln!(
            out,
            "\nTo get files: cessy simulate --output data && cessy run data --output hits"
        )?;
        Ok(())
    }
}
