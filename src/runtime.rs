//! `bfca runtime`: what a patched project needs to build its speculative and offloaded loops without BFCA.

use crate::options::{Devices, RuntimeOptions};
use anyhow::{Context, Result, bail};
use loopripper::Target;
use std::fs;
use std::path::{Path, PathBuf};
use toolchain::{Compiler, Flags};

const FOR_BUILD_SYSTEMS: [(&str, &str); 2] = [
    ("pkgconfig/bfca.pc", include_str!("templates/bfca.pc")),
    ("cmake/bfca/bfca-config.cmake", include_str!("templates/bfca-config.cmake")),
];

pub fn run(options: &RuntimeOptions, flags: &Flags) -> Result<()> {
    let compiler = Compiler::choose(options.cc.as_deref(), "cc")?;
    let scratch = toolchain::scratch_folder()?;
    let flags = Flags::from_environment()?.then(flags);
    let object = build_runtime(&compiler, &flags, &options.devices, options.mpi, scratch.path())?;
    archive(&scratch.path().join("libloopripper.a"), &[object.display().to_string()])?;
    atlas::write_runtime(scratch.path())?;
    let write = |name: &str, bytes: &[u8]| {
        let path = options.folder.join(name);
        fs::create_dir_all(path.with_file_name(""))
            .with_context(|| format!("cannot write {}", path.display()))?;
        stage::write_whole(&path, bytes)
    };
    for (folder, name) in [("include", "atlas.h"), ("lib", "libatlas.a"), ("lib", "libloopripper.a")] {
        write(&format!("{folder}/{name}"), &fs::read(scratch.path().join(name))?)?;
    }
    for (name, text) in FOR_BUILD_SYSTEMS {
        write(&format!("lib/{name}"), text.replace("@VERSION@", env!("CARGO_PKG_VERSION")).as_bytes())?;
    }
    let folder =
        toolchain::quoted(&std::path::absolute(&options.folder)?.components().as_path().to_string_lossy());
    let advice = format!(include_str!("templates/runtime.txt"), folder = folder);
    stage::write_output(None, advice.as_bytes(), &[])
}

pub fn archive(path: &Path, objects: &[String]) -> Result<()> {
    let archiver = std::env::var_os("AR").unwrap_or_else(|| "ar".into());
    let arguments =
        ["qcsD".as_ref(), path.as_os_str()].into_iter().chain(objects.iter().map(|it| it.as_ref()));
    if !toolchain::run_tool("ar", &duct::cmd(archiver, arguments))?.status.success() {
        bail!("`ar` failed");
    }
    Ok(())
}

pub fn mpi_compiler() -> String {
    std::env::var("MPICC").unwrap_or("mpicc".to_owned())
}

pub fn linker(compiler: &Compiler, has_ranks: bool) -> Result<Compiler> {
    if has_ranks { Compiler::choose(Some(&mpi_compiler()), "") } else { Ok(compiler.clone()) }
}

/// That of offloaded loops. Returns the object file, which stays in `folder` with its C.
pub fn build_runtime(
    compiler: &Compiler,
    flags: &Flags,
    devices: &Devices,
    has_ranks: bool,
    folder: &Path,
) -> Result<PathBuf> {
    let source = loopripper::runtime::write(folder)?;
    let object = source.with_extension("o");
    // Its time goes into copies and drivers, so more would only take longer to build.
    let level = if flags.has("-O0") { "-O0" } else { "-O1" };
    let flags = flags
        .for_target()
        .with(["-c", level, "-std=gnu11", "-fPIC", "-fopenmp"])
        .with((devices.target == Target::Cuda).then_some("-DLR_CUDA"))
        .with(has_ranks.then_some("-DLR_MPI"))
        .with(devices.cpu_share.iter().map(|it| format!("-DLR_CPU_SHARE=\"{it}\"")));
    linker(compiler, has_ranks)?.build(&[source], &flags, &object)?;
    Ok(object)
}
