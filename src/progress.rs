//! A line on the terminal that says which long step is running.

use indicatif::{ProgressBar, ProgressStyle};
use std::cell::RefCell;
use std::collections::HashSet;
use std::time::Duration;

pub struct Progress {
    /// Hidden unless standard error is a terminal.
    bar: ProgressBar,
    said: RefCell<HashSet<String>>,
}

impl Progress {
    pub fn new() -> Progress {
        let style =
            ProgressStyle::with_template("{spinner} {wide_msg} {elapsed}").expect("the template is valid");
        let bar = ProgressBar::new_spinner().with_style(style);
        // Seldom enough not to disturb a measurement.
        bar.enable_steady_tick(Duration::from_millis(250));
        Progress { bar, said: RefCell::default() }
    }

    pub fn hidden() -> Progress {
        Progress { bar: ProgressBar::hidden(), said: RefCell::default() }
    }

    pub fn step(&self, what: &str) {
        if std::env::var_os("STEPS").is_some() {
            eprintln!("STEP {:.2} {what}", std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64() % 10000.0);
        }
        self.bar.reset_elapsed();
        self.bar.set_message(what.to_owned());
    }

    /// Prints a message above the line. A stage that runs again does not repeat itself.
    pub fn say(&self, message: &str) {
        let message = message.trim_end();
        if !message.is_empty() && self.said.borrow_mut().insert(message.to_owned()) {
            self.bar.suspend(|| stage::say(message));
        }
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
