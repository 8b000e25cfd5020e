//! The `cessy` command with one more table: the pixel hits above a charge that depends on the run.

use cessy::framework::{Cpu, Graph, HostInputs, Parameters, Result, Stage, System, Table};
use cessy::pixel::Hits;

const FILE: &str = "min_charge.txt";

/// The conditions.
#[derive(Clone)]
struct MinCharge(u32);
cessy::framework::host_product!(MinCharge);

cessy::lane::columns! {
    /// A row of the product.
    struct BrightHit in BrightHitColumns {
        /// The hit's row among the event's `pixel_rechits`.
        hit: u32,
        /// Its charge above the minimum.
        excess: u32 = "e",
    }
}

struct Select;

impl Stage for Select {
    type Inputs = (Hits, MinCharge);
    type Outputs = Table<BrightHit>;

    fn run_cpu(&self, cpu: &Cpu, (hits, min): HostInputs<'_, Self>) -> Result<Self::Outputs> {
        cpu.collect(hits.table.events(), |event, rows| {
            for (hit, row) in (0..).zip(hits.table.rows(event)) {
                rows.extend(row.charge.checked_sub(min.0).map(|excess| BrightHit { hit, excess }));
            }
        })
    }
}

struct Bright;

impl System for Bright {
    fn name(&self) -> &'static str {
        "bright"
    }

    fn conditions_files(&self) -> &'static [&'static str] {
        &[FILE]
    }

    fn default_tables(&self) -> &'static [&'static str] {
        &["bright_hits"]
    }

    fn register(&self, graph: &mut Graph, parameters: &Parameters) -> Result<()> {
        graph.conditions(|setup| {
            let file = setup.read(FILE)?;
            let charge = String::from_utf8_lossy(&file.bytes).trim().parse();
            charge.map(MinCharge).map_err(|_| file.error("it must hold one whole number"))
        });
        graph.host_stage(Select);
        graph.table::<Table<BrightHit>>("bright_hits", "One row for each bright hit.");
        parameters.check_none(self.name())
    }
}

fn main() -> std::process::ExitCode {
    cessy::cli::main(std::env::args_os(), &[&Bright]).into()
}
