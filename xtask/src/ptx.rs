//! Compiling the kernels to PTX.
//!
//! This needs the compiler pinned in `kernels/rust-toolchain.toml` and its sources: rustup's
//! `rust-src` component, or their `library` folder in `RUST_LIBRARY`.

use crate::{root, run};
use anyhow::{Context, Result, ensure};
use regex_lite::{Captures, Regex};
use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, time::SystemTime};

/// Each is a feature of the kernels crate, and the crate that embeds the result.
const MODULES: [&str; 6] = ["core", "pixel", "strip", "ecal", "hgcal", "tracking"];
const ARCHITECTURES: [&str; 3] = ["sm_75", "sm_90", "sm_120"];
/// Jump threading can duplicate barriers (rust-lang/rust#137086).
const FLAGS: &str = "-Ctarget-cpu=sm_75 -Zunstable-options -Cpanic=immediate-abort \
                     -Zmir-enable-passes=-JumpThreading";

fn committed(module: &str) -> PathBuf {
    root().join("crates").join(module).join("kernels.ptx")
}

pub fn write() -> Result<()> {
    for module in MODULES {
        let ptx = compile(module)?;
        if fs::read_to_string(committed(module)).ok().as_ref() != Some(&ptx) {
            fs::write(committed(module), ptx)?;
        }
    }
    Ok(())
}

pub fn check() -> Result<()> {
    run(cargo("clippy")?.args(["--locked", "--all-features", "--", "-D", "warnings"]))?;
    for module in MODULES {
        let path = committed(module);
        let current = fs::read_to_string(&path)? == compile(module)?;
        ensure!(current, "{} is stale; run `cargo xtask ptx`", path.display());
        for architecture in ARCHITECTURES {
            let mut ptxas = Command::new("ptxas");
            ptxas.args(["--warn-on-local-memory-usage", "--warn-on-spills", "--warning-as-error"]);
            let cubin = root().join("kernels/target/check.cubin");
            run(ptxas.args(["-arch", architecture, "-o"]).args([&cubin, &path]))?;
        }
    }
    println!("the PTX is current and assembles for {}", ARCHITECTURES.join(", "));
    Ok(())
}

fn compile(module: &str) -> Result<String> {
    // Cargo does not track the emitted file, so force the last step to run.
    let source = fs::File::options().append(true).open(root().join("kernels/src/lib.rs"))?;
    source.set_modified(SystemTime::now())?;
    let emitted = root().join(format!("kernels/target/{module}.ptx"));
    let mut build = cargo("rustc")?;
    build.args(["--features", module, "--crate-type", "staticlib", "--"]);
    run(build.arg(format!("--emit=asm={}", emitted.display())))?;

    let ptx = fs::read_to_string(emitted)?;
    // Nothing links the module, so a missing symbol would only fail on the GPU.
    ensure!(!ptx.contains(".extern .func"), "the {module} kernels call a function that is missing");
    // The names of constant tables hold a hash of the build folder.
    let mut numbers = HashMap::new();
    let renumber = |found: &Captures| {
        let next = numbers.len();
        format!("table{}_", numbers.entry(found[0].to_owned()).or_insert(next))
    };
    Ok(Regex::new(r"anon_\$_[0-9a-f]+_")?.replace_all(&ptx, renumber).into_owned())
}

/// Cargo for the GPU target, with the pinned compiler.
fn cargo(subcommand: &str) -> Result<Command> {
    let pin = fs::read_to_string(root().join("kernels/rust-toolchain.toml"))?;
    let version = Command::new("rustc").arg("--version").output().context("cannot run rustc")?;
    let version = String::from_utf8(version.stdout)?;
    let mut cargo = Command::new("cargo");
    cargo.current_dir(root().join("kernels"));
    if !version.split(' ').nth(1).is_some_and(|number| pin.contains(&format!("\"{number}\""))) {
        // Let rustup choose by the folder's toolchain file instead.
        cargo.env_remove("RUSTUP_TOOLCHAIN");
    }
    cargo.env("RUSTC_BOOTSTRAP", "1").env("RUSTFLAGS", FLAGS).env("CARGO_TARGET_DIR", "target");
    if let Some(library) = env::var_os("RUST_LIBRARY") {
        cargo.env("__CARGO_TESTS_ONLY_SRC_ROOT", library);
    }
    cargo.args([subcommand, "--quiet", "--release", "-Zbuild-std=core"]);
    cargo.args(["--target", "nvptx64-nvidia-cuda"]);
    Ok(cargo)
}
