//! `bfca doctor`: tries each thing that BFCA needs, and says how to get those that are missing.

use crate::pipeline::{OWN_STAGES, Pipeline, SIDE_STAGES};
use anyhow::{Context, Result, bail};
use std::path::Path;
use toolchain::{Compiler, Flags};

const PLAIN: &str = "#include <stdio.h>\nint main(void) { return 0; }\n";
const OPENMP: &str = "#include <omp.h>\nint main(void) { return omp_get_max_threads() < 1; }\n";
const MPI: &str = "#include <mpi.h>\nint main(void) { int is_up; return MPI_Initialized(&is_up); }\n";

struct Finding {
    name: &'static str,
    /// What was found, or what went wrong.
    result: Result<String>,
    /// The features that need it, if not all do.
    only_for: Option<&'static str>,
    fix: &'static str,
}

pub fn run() -> Result<()> {
    let findings = examine()?;
    stage::write_output(None, String::from_iter(findings.iter().map(describe)).as_bytes(), &[])?;
    let is_vital = |it: &&Finding| it.only_for.is_none() || it.name == "OpenMP";
    match findings.iter().filter(is_vital).find(|it| it.result.is_err()) {
        Some(finding) => bail!("`bfca auto` cannot work until this is fixed: {}", finding.name),
        None => Ok(()),
    }
}

/// Tries each thing, in the order in which they are reported.
fn examine() -> Result<Vec<Finding>> {
    let pipeline = Pipeline::load(None)?;
    let scratch = toolchain::scratch_folder()?;
    let compiler = Compiler::choose(None, &pipeline.compiler.command)?;
    let flags = Flags::from_environment()?;
    let works = |compiler: &Compiler, text, more: &[&str]| {
        try_out(compiler, text, &flags.with(more.iter().copied()), scratch.path())
    };
    Ok(vec![
        Finding {
            name: "tools",
            result: own_tools(&pipeline),
            only_for: None,
            fix: "install BFCA again; all its executables belong in one folder",
        },
        Finding {
            name: "libclang",
            result: libclang(scratch.path()),
            only_for: None,
            fix: "apt install libclang1-19 libclang-common-19-dev (17 or later will do), or dnf install clang-libs; \
                or set LIBCLANG_PATH to the folder that holds it",
        },
        Finding {
            name: "compiler",
            result: works(&compiler, PLAIN, &[]).and_then(|()| version(&compiler)),
            only_for: None,
            fix: "apt install gcc libc6-dev, or dnf install gcc; or set CC, and check CFLAGS",
        },
        Finding {
            name: "OpenMP",
            result: works(&compiler, OPENMP, &["-fopenmp"]).map(|()| format!("{} threads", stage::threads())),
            only_for: Some("building parallel programs"),
            fix: "use gcc, or for clang: apt install libomp-dev, or dnf install libomp-devel",
        },
        Finding {
            name: "OpenCL",
            result: loopripper::devices::listing()
                .map(|it| it.lines().filter(|it| !it.starts_with(' ')).collect::<Vec<_>>().join("; ")),
            only_for: Some("running offloaded loops on devices"),
            fix: "apt install ocl-icd-libopencl1 and your device's driver, or pocl-opencl-icd for the CPU",
        },
        Finding {
            name: "MPI",
            result: crate::runtime::linker(&compiler, true)
                .and_then(|it| works(&it, MPI, &[]).map(|()| it.command())),
            only_for: Some("--mpi"),
            fix: "apt install mpich libmpich-dev, or dnf install mpich-devel; or set MPICC",
        },
    ])
}

fn describe(finding: &Finding) -> String {
    let Finding { name, fix, .. } = finding;
    match &finding.result {
        Ok(found) => format!("ok       {name:9} {found}\n"),
        Err(error) => {
            let said = format!("{error:#}");
            let cause =
                said.lines().find(|it| it.contains("error")).or(said.lines().next()).unwrap_or_default();
            let needed =
                finding.only_for.map(|it| format!("{:19}needed only for {it}\n", "")).unwrap_or_default();
            format!("missing  {name:9} {cause}\n{needed}{:19}fix: {fix}\n", "")
        }
    }
}

fn own_tools(pipeline: &Pipeline) -> Result<String> {
    for name in OWN_STAGES.into_iter().chain(SIDE_STAGES) {
        let program = pipeline.command(name).0;
        toolchain::find_program(&program.to_string_lossy())
            .with_context(|| format!("there is no `{name}`"))?;
    }
    Ok(format!("version {}", env!("CARGO_PKG_VERSION")))
}

/// Its own headers come in a package of their own.
fn libclang(scratch: &Path) -> Result<String> {
    let version = xmlcetus::libclang_version()?;
    let source = scratch.join("headers.c");
    std::fs::write(&source, "#include <stddef.h>\nsize_t size;\n")?;
    xmlcetus::import_for("false", &[source], &[]).ok().context("it does not find its own headers")?;
    Ok(version)
}

fn version(compiler: &Compiler) -> Result<String> {
    Ok(compiler
        .with_arguments(["--version"])
        .stderr_null()
        .read()?
        .lines()
        .next()
        .unwrap_or_default()
        .to_owned())
}

fn try_out(compiler: &Compiler, text: &str, flags: &Flags, folder: &Path) -> Result<()> {
    let source = folder.join("test.c");
    let program = folder.join("test");
    std::fs::write(&source, text)?;
    compiler.build(&[source], flags, &program)?;
    let done =
        toolchain::run_tool("a test program", &duct::cmd!(&program).stderr_to_stdout().stdout_capture())?;
    if !done.status.success() {
        bail!("a test program failed ({}) {}", done.status, String::from_utf8_lossy(&done.stdout));
    }
    Ok(())
}
