//! All tests, Rust's and Python's.

use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::process::Command;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace")
}

/// Runs `command` at the top of the repository.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.current_dir(root()).status().with_context(|| format!("{command:?}"))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}

/// The interpreter of an environment in `target`, with the package freshly built in this Cargo profile.
pub fn python(profile: &str) -> Result<PathBuf> {
    let environment = root().join("target/python");
    run(Command::new("python3").args(["-m", "venv"]).arg(&environment))?;
    let python = environment.join("bin/python");
    let mut install = Command::new(&python);
    install.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check", ".[test]"]);
    run(install.env("MATURIN_PEP517_ARGS", format!("--profile {profile}")))?;
    Ok(python)
}

pub fn all() -> Result<()> {
    run(Command::new(env!("CARGO")).arg("test"))?;
    run(Command::new(python("dev")?).args(["-m", "pytest"]))
}
