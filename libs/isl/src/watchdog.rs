//! Ends a question that takes too long.
//!
//! isl counts a pivot as one operation, however many rows its table has grown and however long its numbers
//! are, so a count alone bounds no time.

use crate::ffi;
use std::ptr::NonNull;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

pub struct Watchdog {
    watched: Arc<Mutex<Watched>>,
    /// `None` if the system had no thread to spare. Then only operations are counted.
    thread: Option<(Sender<()>, JoinHandle<()>)>,
}

struct Watched {
    context: NonNull<ffi::Ctx>,
    question: u64,
}

// SAFETY: the other thread only sets the context's abort flag. That is one aligned word, which isl polls
// before each operation so that it can be interrupted, and which is written only under the lock.
unsafe impl Send for Watched {}

impl Watchdog {
    /// `limit` is in processor time of the calling thread, so that a busy machine changes no answer.
    ///
    /// # Safety
    /// `context` outlives the watchdog.
    pub unsafe fn start(context: NonNull<ffi::Ctx>, limit: Duration) -> Watchdog {
        let watched = Arc::new(Mutex::new(Watched { context, question: 0 }));
        let shared = Arc::clone(&watched);
        let (stop, stopped) = channel();
        let thread = Clock::of_this_thread()
            .and_then(|clock| Builder::new().spawn(move || watch(&shared, &stopped, &clock, limit)).ok());
        Watchdog { watched, thread: thread.map(|thread| (stop, thread)) }
    }

    pub fn start_question(&self) {
        let mut watched = self.watched.lock().unwrap_or_else(PoisonError::into_inner);
        watched.question += 1;
        // SAFETY: the context outlives the watchdog.
        unsafe { ffi::isl_ctx_resume(watched.context.as_ptr()) }
    }

    pub fn stop(&mut self) {
        if let Some((stop, thread)) = self.thread.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.stop();
    }
}

fn watch(shared: &Mutex<Watched>, stopped: &Receiver<()>, clock: &Clock, limit: Duration) {
    let mut question = None;
    let mut first_seen = Duration::ZERO;
    while stopped.recv_timeout(BETWEEN_LOOKS) == Err(RecvTimeoutError::Timeout) {
        let watched = shared.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(now) = clock.now() else { return };
        if question != Some(watched.question) {
            question = Some(watched.question);
            first_seen = now;
        } else if now.saturating_sub(first_seen) >= limit {
            // SAFETY: the context outlives the watchdog, which waits for this thread.
            unsafe { ffi::isl_ctx_abort(watched.context.as_ptr()) }
        }
    }
}

/// The processor time of one thread, which another can read.
struct Clock(libc::clockid_t);

impl Clock {
    fn of_this_thread() -> Option<Clock> {
        let mut id = 0;
        // SAFETY: the calling thread is live, and `id` may be written.
        (unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut id) } == 0).then_some(Clock(id))
    }

    fn now(&self) -> Option<Duration> {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `time` may be written, and the clock of a thread that has ended is only an error.
        if unsafe { libc::clock_gettime(self.0, &mut time) } != 0 {
            return None;
        }
        Some(Duration::new(time.tv_sec.try_into().ok()?, time.tv_nsec.try_into().ok()?))
    }
}
