//! A line on the terminal that says which long step is running, and how long the command should still take.

use indicatif::{HumanDuration, ProgressBar, ProgressState, ProgressStyle};
use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

pub struct Progress {
    /// Hidden unless standard error is a terminal.
    bar: ProgressBar,
    said: Mutex<BTreeSet<String>>,
    is_silent: bool,
}

fn style(end: Option<Instant>) -> ProgressStyle {
    let left = move |_: &ProgressState, out: &mut dyn Write| {
        if let Some(left) = end.and_then(|it| it.checked_duration_since(Instant::now())) {
            let _ = write!(out, ", about {} left", HumanDuration(left));
        }
    };
    let style = ProgressStyle::with_template("{spinner} {wide_msg} {elapsed}{left}");
    style.expect("the template is valid").with_key("left", left)
}

impl Progress {
    pub fn new() -> Progress {
        let bar = ProgressBar::new_spinner().with_style(style(None));
        // Seldom enough not to disturb a measurement.
        bar.enable_steady_tick(Duration::from_millis(250));
        Progress { bar, said: Mutex::default(), is_silent: false }
    }

    pub fn hidden() -> Progress {
        Progress { bar: ProgressBar::hidden(), said: Mutex::default(), is_silent: false }
    }

    /// One that only collects its messages.
    pub fn silent() -> Progress {
        Progress { bar: ProgressBar::hidden(), said: Mutex::default(), is_silent: true }
    }

    pub fn step(&self, what: &str) {
        self.bar.reset_elapsed();
        self.bar.set_message(what.to_owned());
    }

    pub fn expect_end(&self, end: Instant) {
        self.bar.set_style(style(Some(end)));
    }

    /// Prints a message above the line. A stage that runs again does not repeat itself.
    pub fn say(&self, message: &str) {
        let message = message.trim_end();
        let mut said = self.said.lock().unwrap_or_else(PoisonError::into_inner);
        if !message.is_empty() && said.insert(message.to_owned()) && !self.is_silent {
            self.bar.suspend(|| stage::say(message));
        }
    }

    /// The messages so far, sorted.
    pub fn said(&self) -> Vec<String> {
        self.said.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }

    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.finish();
    }
}
