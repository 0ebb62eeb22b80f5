//! A scratch copy of the working folder, in which a project's own commands build and run it.
//!
//! Build files often hold absolute paths, and would lead a build back into the user's tree or past our
//! stand-ins for the compilers. So those paths are changed in every text file of the copy.

use crate::relocation::Relocation;
use crate::{Compiler, Flags, run_tool, scratch_folder};
use anyhow::{Context, Result, bail};
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const STAND_IN: &str = include_str!("../sh/stand-in.sh");
const COMPILERS: [&str; 10] =
    ["cc", "gcc", "clang", "c99", "c++", "g++", "clang++", "gfortran", "mpicc", "mpicxx"];
const LEFT_OUT: [&str; 4] = [".git", ".hg", ".svn", "bfca-out"];
const MOST_BYTES: u64 = 8 << 30;
/// A larger file is data, and no build file.
const LARGEST_BUILD_FILE: u64 = 64 << 20;
const MOST_LINKED_BYTES: u64 = 512 << 20;
const LAST_LINES: usize = 25;

/// What a build gets beyond its own flags and files.
#[derive(Default)]
pub struct Additions {
    pub compile: Flags,
    pub link: Flags,
    /// C files, each with the object that is to stand for it.
    pub objects: Vec<(PathBuf, PathBuf)>,
}

#[derive(Debug)]
pub struct ProjectCopy {
    _scratch: tempfile::TempDir,
    top: PathBuf,
    original: PathBuf,
    root: PathBuf,
    into_copy: Relocation,
}

impl ProjectCopy {
    pub fn new(compiler: &Compiler) -> Result<ProjectCopy> {
        let scratch = scratch_folder()?;
        let original = std::env::current_dir()?;
        let top = scratch.path().canonicalize()?;
        let root = top.join("project");
        let through_links = std::env::var_os("PWD").map(PathBuf::from);
        let spellings = through_links.filter(|it| it.canonicalize().is_ok_and(|it| it == original));
        let mut moves =
            Vec::from_iter(spellings.into_iter().chain([original.clone()]).map(|it| (it, root.clone())));
        moves.extend(install_stand_ins(&top, compiler)?);
        let copy = ProjectCopy { _scratch: scratch, top, original, root, into_copy: Relocation::new(&moves) };
        copy.add(&Additions::default())?;
        copy.copy_folder(&copy.original, &copy.root, &mut 0)?;
        Ok(copy)
    }

    /// Copies a folder of the project, and adds the size of what it copies to `bytes`.
    fn copy_folder(&self, from: &Path, to: &Path, bytes: &mut u64) -> Result<()> {
        fs::create_dir(to)?;
        for entry in fs::read_dir(from).with_context(|| format!("cannot read {}", from.display()))? {
            crate::process::check_for_interruption()?;
            let entry = entry?;
            let name = entry.file_name();
            let source = entry.path();
            let about = entry.metadata()?;
            let is_scratch = name.to_string_lossy().starts_with(".bfca-") || source == self.top;
            if is_scratch || LEFT_OUT.iter().any(|it| name == *it) {
                continue;
            }
            *bytes += about.len();
            if *bytes > MOST_BYTES {
                bail!(
                    "this folder is too large to copy ({} GiB); run bfca in the project's own",
                    MOST_BYTES >> 30
                );
            }
            let target = to.join(name);
            // A build would write through such a link. One in a folder that was reached so stays a link.
            let aim = if about.is_symlink() && from.starts_with(&self.original) {
                source.canonicalize().ok()
            } else {
                None
            };
            let (source, about) = match aim.filter(|it| !it.starts_with(&self.original)) {
                Some(aim) if !self.original.starts_with(&aim) && is_small(&aim, &mut 0) => {
                    (aim.clone(), aim.metadata()?)
                }
                Some(_) => {
                    stage::say(&format!(
                        "{}: warning: this link leads to too much to copy, so a build can write through it",
                        source.display()
                    ));
                    (source, about)
                }
                None => (source, about),
            };
            if about.is_dir() {
                self.copy_folder(&source, &target, bytes)?;
            } else {
                self.copy_file(&source, &target, &about)
                    .with_context(|| format!("cannot copy {}", source.display()))?;
            }
        }
        Ok(())
    }

    fn copy_file(&self, source: &Path, target: &Path, about: &fs::Metadata) -> std::io::Result<()> {
        if about.is_symlink() {
            let aim = source.canonicalize().or_else(|_| fs::read_link(source))?;
            let inside = aim.strip_prefix(&self.original).map(|rest| self.root.join(rest));
            return symlink(inside.unwrap_or(aim), target);
        }
        if !about.is_file() {
            return Ok(());
        }
        let mut file = File::create(target)?;
        if about.len() > LARGEST_BUILD_FILE {
            std::io::copy(&mut File::open(source)?, &mut file)?;
        } else {
            let bytes = fs::read(source)?;
            std::io::Write::write_all(
                &mut file,
                &if bytes.contains(&0) { bytes } else { self.into_copy.apply(&bytes) },
            )?;
        }
        file.set_permissions(fs::Permissions::from_mode(about.permissions().mode() | 0o200))?;
        file.set_modified(about.modified()?)
    }

    /// Where the copy of a file is. One outside the working folder has none, and stays itself.
    pub fn path_of(&self, path: &Path) -> PathBuf {
        self.inside(path).unwrap_or_else(|| path.to_owned())
    }

    /// The path in the working folder that one in the copy stands for.
    pub fn original_of(&self, path: &Path) -> Option<PathBuf> {
        Some(self.original.join(path.strip_prefix(&self.root).ok()?))
    }

    fn inside(&self, path: &Path) -> Option<PathBuf> {
        let full = self.original.join(path);
        let by_name =
            full.strip_prefix(&self.original).ok().and_then(|rest| self.root.join(rest).canonicalize().ok());
        if let Some(copy) = by_name.filter(|it| it.starts_with(&self.root)) {
            return Some(copy);
        }
        let real = full.canonicalize().or_else(|_| {
            Ok::<_, std::io::Error>(
                full.with_file_name("").canonicalize()?.join(full.file_name().unwrap_or_default()),
            )
        });
        let rest = real.unwrap_or(full).strip_prefix(&self.original).ok()?.to_owned();
        (!rest.components().any(|part| part == std::path::Component::ParentDir)).then(|| self.root.join(rest))
    }

    /// The place for a file that we make or change.
    pub fn target(&self, path: &Path) -> Result<PathBuf> {
        self.inside(path).with_context(|| {
            format!(
                "{} lies outside this folder; with --build or --run, run bfca in one that holds the project",
                path.display()
            )
        })
    }

    pub fn write(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let target = self.target(path)?;
        fs::create_dir_all(target.with_file_name(""))?;
        Ok(fs::write(target, self.into_copy.apply(bytes))?)
    }

    /// Output as the project would print it in its own folder.
    pub fn as_in_original(&self, output: &[u8]) -> Vec<u8> {
        Relocation::new(&[(self.root.clone(), self.original.clone())]).apply(output)
    }

    fn add(&self, additions: &Additions) -> Result<()> {
        for (name, flags) in [("compile-flags", &additions.compile), ("link-flags", &additions.link)] {
            fs::write(self.top.join(name), String::from_iter(flags.arguments().flat_map(|it| [it, "\n"])))?;
        }
        for (source, object) in &additions.objects {
            let mut name = self.top.join("objects").into_os_string();
            name.extend([self.path_of(source).into_os_string(), ".o".into()]);
            fs::create_dir_all(Path::new(&name).with_file_name(""))?;
            fs::copy(object, name)?;
        }
        Ok(())
    }

    /// Runs the project's build, for which `sources` are out of date.
    pub fn build(&self, command: &str, sources: &[PathBuf], additions: &Additions) -> Result<()> {
        self.add(additions)?;
        let copies = Vec::from_iter(sources.iter().filter_map(|it| self.inside(it)));
        for copy in copies.iter().filter(|it| it.exists()) {
            File::options().append(true).open(copy)?.set_modified(SystemTime::now())?;
        }
        let done = run_tool(
            "sh",
            &self.shell(&[command.to_owned()]).stdin_null().stderr_to_stdout().stdout_capture(),
        )?;
        if !done.status.success() {
            let said = String::from_utf8_lossy(&self.as_in_original(&done.stdout)).into_owned();
            let lines = Vec::from_iter(said.lines());
            bail!(
                "`{command}` failed ({}):\n{}",
                done.status,
                lines[lines.len().saturating_sub(LAST_LINES)..].join("\n")
            );
        }
        let compiled = fs::read_to_string(self.top.join("compiled")).unwrap_or_default();
        if !compiled.lines().any(|line| copies.iter().any(|it| it == Path::new(line))) {
            bail!(
                "`{command}` compiled none of the program's C files in a copy of this folder. It must build the \
                files below the folder where it starts, with the compiler that --cc names"
            );
        }
        Ok(())
    }

    /// Runs the commands in turn, until one fails.
    pub(crate) fn shell(&self, commands: &[String]) -> duct::Expression {
        let moved = |text: &str| String::from_utf8_lossy(&self.into_copy.apply(text.as_bytes())).into_owned();
        let script = ["-c", r#"for command; do sh -c "$command" || exit; done"#, "sh"].map(str::to_owned);
        let mut path = OsString::from(self.top.join("bin"));
        path.extend([":".into(), std::env::var_os("PATH").unwrap_or_default()]);
        let shell = duct::cmd("sh", script.into_iter().chain(commands.iter().map(|it| moved(it))));
        let shell = shell.dir(&self.root).env("PWD", &self.root).env("PATH", path);
        std::env::var("CC").iter().fold(shell, |shell, compiler| shell.env("CC", moved(compiler)))
    }
}

fn is_small(path: &Path, bytes: &mut u64) -> bool {
    let Ok(about) = path.symlink_metadata() else { return false };
    *bytes += about.len().max(8 << 10);
    *bytes <= MOST_LINKED_BYTES
        && (!about.is_dir()
            || fs::read_dir(path).is_ok_and(|all| all.flatten().all(|it| is_small(&it.path(), bytes))))
}

/// Returns each compiler's path, with that of its stand-in.
fn install_stand_ins(top: &Path, own: &Compiler) -> Result<Vec<(PathBuf, PathBuf)>> {
    let bin = top.join("bin");
    let compilers = top.join("compilers");
    [&bin, &compilers].into_iter().try_for_each(fs::create_dir)?;
    let mut moves = Vec::new();
    for real in [own.program()].into_iter().chain(COMPILERS).filter_map(find_program) {
        let name = real.file_name().unwrap_or_default();
        if symlink(&real, compilers.join(name)).is_ok() {
            fs::write(bin.join(name), STAND_IN)?;
            fs::set_permissions(bin.join(name), fs::Permissions::from_mode(0o700))?;
            moves.push((real.clone(), bin.join(name)));
        }
    }
    Ok(moves)
}

pub fn find_program(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders =
        if name.contains('/') { vec![PathBuf::new()] } else { std::env::split_paths(&path).collect() };
    folders.iter().filter_map(|it| std::path::absolute(it.join(name)).ok()).find(|it| it.is_file())
}
