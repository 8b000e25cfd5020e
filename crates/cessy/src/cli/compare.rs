//! `cessy compare`

use crate::io::{Comparison, Tolerance};
use std::io::Write;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Compare {
    /// A folder of Parquet or Arrow tables
    #[arg(value_name = "A")]
    folder: PathBuf,
    /// The reference; by default A must have the same tables, columns and bits
    #[arg(value_name = "B")]
    reference: PathBuf,
    /// Only these tables
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    tables: Vec<String>,
    /// Ignore tables and columns that B lacks
    #[arg(long)]
    subset: bool,
    /// Sort the rows of both first, in memory
    #[arg(long)]
    any_order: bool,
    /// Allow a difference: absolute as in x=2e-5, or relative as in pixel_rechits.r=0.01%
    #[arg(long, value_name = "COLUMN=LIMIT", value_delimiter = ',')]
    tolerance: Vec<Tolerance>,
}

impl Compare {
    pub fn execute(self, out: &mut impl Write) -> anyhow::Result<u8> {
        let Self { folder, reference, tables, subset, any_order, tolerance: tolerances } = self;
        let reports =
            Comparison { tables, subset, any_order, tolerances }.folders(&folder, &reference)?;
        // The verdict is in the exit code, even if nobody reads the rest.
        let _ = reports.iter().try_for_each(|report| writeln!(out, "{report}"));
        let same = reports.iter().all(|report| report.differences.is_empty());
        Ok(if same { super::DONE } else { super::CHECK_FAILED })
    }
}
