//! `cessy inspect`

use super::Systems;
use std::io::Write;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Inspect {
    /// Raw files, tables, or folders of raw files, conditions or tables
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl Inspect {
    pub fn execute(self, systems: Systems, out: &mut impl Write) -> anyhow::Result<()> {
        let mut written = Ok(());
        let mut say = |line| {
            if written.is_ok() {
                written = writeln!(out, "{line}");
            }
        };
        self.paths.iter().try_for_each(|path| crate::inspect(path, systems, &mut say))?;
        Ok(written?)
    }
}
