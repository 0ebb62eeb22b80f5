//! Builds the run-time archive that `atlas` embeds.
//!
//! It is one object, optimized together with what it uses of `core`. Cargo's own static library would
//! bring Rust's versions of some libm functions along, and those could change a program's results.

use std::path::PathBuf;

fn main() -> std::io::Result<()> {
    let variable = |name: &str| std::env::var_os(name).expect("cargo sets it");
    let out = PathBuf::from(variable("OUT_DIR"));
    let source = "../atlas-rt/src";
    let object = out.join("atlas_rt.o");
    let archive = out.join("libatlas.a");
    println!("cargo::rerun-if-changed={source}");
    let options = "--edition 2024 --crate-name atlas_rt --crate-type staticlib --cfg embedded \
        --emit obj,link \
        -C opt-level=3 -C panic=abort -C lto=fat -C codegen-units=1 -C relocation-model=pic";
    let mut arguments: Vec<std::ffi::OsString> = options.split_whitespace().map(Into::into).collect();
    arguments.extend(["--target".into(), variable("TARGET"), "--out-dir".into(), out.clone().into()]);
    arguments.push(format!("{source}/lib.rs").into());
    duct::cmd(variable("RUSTC"), arguments).run()?;
    // rustc optimizes across crates only when it also links. What it has linked is not needed.
    std::fs::remove_file(out.join("libatlas_rt.a"))?;
    let archiver = std::env::var_os("AR").unwrap_or_else(|| "ar".into());
    duct::cmd!(archiver, "rcsD", archive, object).run().map(drop)
}
