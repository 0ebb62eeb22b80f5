//! Child processes that end when we do.
//!
//! Once there is something to clean up, Ctrl-C and SIGTERM only raise a flag. Every wait polls it,
//! stops its child and returns [`Interrupted`], so that destructors remove the temporary files. A deadline that has
//! passed has the same effect.

use crate::orphans::Orphans;
use anyhow::{Context, Result, anyhow};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, PoisonError, RwLock, mpsc};
use std::time::{Duration, Instant};
use tempfile::TempDir;

pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How long a tool gets to clean up after itself before it is killed.
const GRACE: Duration = Duration::from_secs(3);

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let flag = Arc::default();
    for signal in [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&signal| !is_ignored(signal)) {
        // If this fails, the signal keeps its usual effect.
        let _ = signal_hook::flag::register(signal, Arc::clone(&flag));
    }
    flag
});

static SCRATCH_FOLDERS: RwLock<Vec<PathBuf>> = RwLock::new(Vec::new());
static DEADLINE: RwLock<Option<Instant>> = RwLock::new(None);

#[derive(Debug)]
pub struct Interrupted;

impl std::fmt::Display for Interrupted {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

/// A temporary folder that only this user can read. It is removed on an interruption too.
pub fn scratch_folder() -> Result<TempDir> {
    check_for_interruption()?;
    let private = std::fs::Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix("bfca-").permissions(private).tempdir();
    let folder = folder.context("cannot make a temporary folder (TMPDIR says where)")?;
    let mut known = SCRATCH_FOLDERS.write().unwrap_or_else(PoisonError::into_inner);
    known.retain(|it| it.exists());
    known.push(folder.path().to_owned());
    Ok(folder)
}

/// Does long work that never waits for anything, and so would not notice an interruption. One then ends the process
/// at once, with its scratch folders. The user's files must need no putting back meanwhile.
pub fn computing<T>(tool: &str, work: impl FnOnce() -> T) -> T {
    let (done, is_done) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let watch = move || {
            while is_done.recv_timeout(POLL_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
                if INTERRUPTED.load(Ordering::Relaxed) {
                    for folder in SCRATCH_FOLDERS.read().unwrap_or_else(PoisonError::into_inner).iter() {
                        let _ = std::fs::remove_dir_all(folder);
                    }
                    stage::say(&format!("{tool}: error: {Interrupted}"));
                    // SAFETY: it ends the process without running handlers, which other threads could race with.
                    unsafe { libc::_exit(1) }
                }
            }
        };
        // Without a thread to spare, the work only ends later.
        let _ = std::thread::Builder::new().spawn_scoped(scope, watch);
        let _done = done;
        work()
    })
}

/// A hidden temporary folder in `parent`, from which results can be renamed into place.
pub fn scratch_folder_in(parent: &Path) -> Result<TempDir> {
    check_for_interruption()?;
    let private = std::fs::Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix(".bfca-").permissions(private).tempdir_in(parent);
    folder.map_err(|error| anyhow!("{}", error.kind()))
}

/// Keeps other runs waiting for as long as the result lives, if the file system has locks.
pub fn lock_folder(folder: &Path) -> std::io::Result<File> {
    let file = File::open(folder)?;
    // SAFETY: the descriptor is open, and closing it gives up the lock.
    unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX) };
    Ok(file)
}

/// As [`run_tool`]. If the stage is killed, its temporary files and its processes go too.
pub fn run_stage(name: &str, stage: &duct::Expression) -> Result<Output> {
    let scratch = scratch_folder()?;
    let orphans = Orphans::adopt();
    let mut stage = stage.env("TMPDIR", std::path::absolute(scratch.path())?);
    if let Some(objects) = crate::objects::folder() {
        stage = stage.env(crate::objects::VARIABLE, objects);
    }
    let done = run_to_end(name, &stage, || crate::files::is_in_use(scratch.path()));
    if done.as_ref().is_ok_and(|it| it.status.code().is_none()) {
        orphans.kill();
        if crate::files::is_in_use(scratch.path()) {
            let folder = scratch.keep();
            stage::say(&format!(
                "warning: the program's files were not put back; what was saved is in {}",
                folder.display()
            ));
        }
    }
    done
}

/// Runs a compiler or a stage to its end, whatever its exit status.
pub fn run_tool(name: &str, tool: &duct::Expression) -> Result<Output> {
    run_to_end(name, tool, || false)
}

/// A tool that is putting the user's files back gets as long as that takes.
fn run_to_end(name: &str, tool: &duct::Expression, is_restoring: impl Fn() -> bool) -> Result<Output> {
    let child = start(tool, SIGTERM)?.map_err(|error| anyhow!("cannot run `{name}`: {}", error.kind()))?;
    while child.wait_timeout(POLL_INTERVAL)?.is_none() {
        if let Err(interrupted) = check_for_interruption() {
            signal_group(&child, SIGTERM);
            while child.wait_timeout(GRACE)?.is_none() && is_restoring() {}
            signal_group(&child, libc::SIGKILL);
            return Err(interrupted);
        }
    }
    check_for_interruption()?;
    Ok(child.into_output()?)
}

/// Long work between two waits has to call this.
pub fn check_for_interruption() -> Result<()> {
    let deadline = *DEADLINE.read().unwrap_or_else(PoisonError::into_inner);
    if INTERRUPTED.load(Ordering::Relaxed) || deadline.is_some_and(|it| it <= Instant::now()) {
        return Err(Interrupted.into());
    }
    Ok(())
}

pub fn set_deadline(deadline: Option<Instant>) {
    *DEADLINE.write().unwrap_or_else(PoisonError::into_inner) = deadline;
}

/// Whether the deadline has caused this error, and not a signal.
pub fn is_out_of_time(error: &anyhow::Error) -> bool {
    error.is::<Interrupted>() && !INTERRUPTED.load(Ordering::Relaxed)
}

/// Starts the leader of a new process group. It gets `last_signal` if we are killed outright.
pub(crate) fn start(command: &duct::Expression, last_signal: i32) -> Result<std::io::Result<duct::Handle>> {
    check_for_interruption()?;
    let prepare = move || {
        // SAFETY: neither call touches memory, and both are allowed between `fork` and `exec`.
        unsafe {
            libc::prctl(libc::PR_SET_PDEATHSIG, last_signal as libc::c_ulong);
            // Outside the terminal's own group, a message would otherwise stop it under `stty tostop`.
            libc::signal(libc::SIGTTOU, libc::SIG_IGN);
        }
        Ok(())
    };
    let command = command.unchecked().before_spawn(move |child| {
        // SAFETY: `prepare` neither allocates nor takes a lock.
        unsafe { child.process_group(0).pre_exec(prepare) };
        Ok(())
    });
    Ok(command.start())
}

/// Signals a child and whatever it has started.
pub(crate) fn signal_group(child: &duct::Handle, signal: i32) {
    for leader in child.pids() {
        // SAFETY: `killpg` touches no memory, and `start` made the child the leader of its own group.
        unsafe { libc::killpg(leader as libc::pid_t, signal) };
    }
}

/// As under `nohup`.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: zero is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}
