//! What a program does to files, learnt from its own system calls before they take effect.
//!
//! The kernel holds each call that can change a file until we have saved what it would destroy (seccomp's user
//! notification). That needs no privilege, and covers static executables and child processes. No folder is searched,
//! so neither files that are only read nor the changes of other programs are ever touched.

mod calls;
mod filter;
mod journal;
mod paths;
mod stash;
mod undo;

pub use journal::{Change, Journal, State};
pub(crate) use stash::is_in_use;

use anyhow::{Context, Result};
use filter::Listener;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, Once, PoisonError, mpsc};
use std::time::{Duration, Instant};

/// What the thread that runs the program hears of the one that saves its files.
#[derive(Default)]
pub(crate) struct Saving {
    /// The time of the saves that are done, and when the present one started.
    time: Mutex<(Duration, Option<Instant>)>,
    has_failed: AtomicBool,
}

impl Saving {
    /// How long the program has been kept waiting.
    pub fn time(&self) -> Duration {
        let (done, started) = *self.time.lock().unwrap_or_else(PoisonError::into_inner);
        done + started.map_or(Duration::ZERO, |it| it.elapsed())
    }

    fn set_busy(&self, is_busy: bool) {
        let so_far = self.time();
        *self.time.lock().unwrap_or_else(PoisonError::into_inner) = (so_far, is_busy.then(Instant::now));
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Ordering::Relaxed)
    }
}

/// Whether this machine lets us follow a program's calls.
pub(crate) fn can_follow() -> bool {
    filter::is_available()
}

/// Calls `run`, and notes in the journal what the processes that it starts do. They must end before it returns.
pub(crate) fn follow<T: Send>(
    journal: &mut Journal,
    run: impl FnOnce(&Saving) -> Result<T> + Send,
) -> Result<T> {
    let saving = &Saving::default();
    if !can_follow() {
        warn_once("that needs Linux 5.5, and a sandbox that allows seccomp");
        return run(saving);
    }
    let (ended, running) = std::io::pipe()?;
    let (sender, receiver) = mpsc::channel();
    std::thread::scope(|scope| {
        // A filter cannot be taken off, so it goes on a thread that ends with the run.
        let runner = scope.spawn(move || {
            let _running = running;
            sender.send(Listener::install().context("cannot follow the program's files")?)?;
            run(saving)
        });
        let served = receiver.recv().map_or(Ok(()), |listener| serve(&listener, &ended, journal, saving));
        let outcome = runner.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        served.and(outcome)
    })
}

/// Once something cannot be saved, the program is stopped, and every call fails until then.
fn serve(
    listener: &Listener,
    ended: &std::io::PipeReader,
    journal: &mut Journal,
    saving: &Saving,
) -> Result<()> {
    let mut saved = Ok(());
    while let Some(call) = listener.next(ended)? {
        saving.set_busy(true);
        match calls::effect_of(&call) {
            Ok(Some(effect)) if saved.is_ok() => saved = journal.prepare_for(effect, call.pid),
            Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
                warn_once("its memory may not be read");
            }
            // The call has a bad address, or its process has ended.
            _ => {}
        }
        saving.set_busy(false);
        saving.has_failed.store(saved.is_err(), Ordering::Relaxed);
        listener.answer(&call, saved.is_ok());
    }
    saved
}

fn warn_once(why: &str) {
    static WARNING: Once = Once::new();
    WARNING.call_once(|| {
        stage::say(&format!(
            "warning: the program's files cannot be followed here, so they may not be put back: {why}"
        ))
    });
}
