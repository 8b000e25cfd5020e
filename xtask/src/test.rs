//! All tests, Rust's and Python's.

use crate::{root, run};
use anyhow::Result;
use std::path::PathBuf;
use std::process::Command;

/// The interpreter of an environment in `target`, with the package freshly built in this Cargo profile.
pub fn python(profile: &str) -> Result<PathBuf> {
    let environment = root().join("target/python");
    run(Command::new("python3").args(["-m", "venv"]).arg(&environment))?;
    let python = environment.join("bin/python");
    let mut install = Command::new(&python);
    install.current_dir(root()).args([
        "-m",
        "pip",
        "install",
        "--quiet",
        "--disable-pip-version-check",
        ".[test]",
    ]);
    run(install.env("MATURIN_PEP517_ARGS", format!("--profile {profile}")))?;
    Ok(python)
}

pub fn all() -> Result<()> {
    run(Command::new(env!("CARGO")).current_dir(root()).arg("test"))?;
    run(Command::new(python("dev")?).current_dir(root()).args(["-m", "pytest"]))
}
