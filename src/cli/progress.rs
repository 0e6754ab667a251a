//! A progress bar on stderr, hidden unless that is a terminal.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::base::progress::Progress;
use indicatif::{ProgressBar, ProgressStyle};

use super::ui::{DIM, WARN, eprint, paint};

#[derive(Clone)]
pub(crate) struct Bar {
    bar: ProgressBar,
    /// A command that measures many times estimates only the first.
    has_estimated: Arc<AtomicBool>,
}

impl Bar {
    pub(crate) fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} runs, {elapsed}")
            .expect("a valid template");
        Self { bar: ProgressBar::new(0).with_style(style), has_estimated: Arc::default() }
    }

    /// Leaves estimates out of anything but a terminal.
    pub(crate) fn keep_logs_short(&self) {
        self.has_estimated.store(self.bar.is_hidden(), Ordering::Relaxed);
    }

    /// Takes the bar off the screen, before a result is printed.
    pub(crate) fn clear(&self) {
        self.bar.finish_and_clear();
    }

    fn say(&self, line: &str) {
        if self.bar.length() > Some(0) { self.bar.suspend(|| eprint(line)) } else { eprint(line) }
    }
}

impl Progress for Bar {
    fn notice(&self, message: &str) {
        self.say(&paint(DIM, message));
    }

    fn estimate(&self, message: &str) {
        if !self.has_estimated.swap(true, Ordering::Relaxed) {
            self.notice(message);
        }
    }

    fn begin_next_stage(&self) {
        self.has_estimated.store(false, Ordering::Relaxed);
    }

    fn warn(&self, message: &str) {
        self.say(&format!("{} {}", paint(WARN, "warning:"), super::ui::plain(message)));
    }

    fn working(&self, message: &str) {
        if !self.bar.is_hidden() {
            self.notice(message);
        }
    }

    fn extend(&self, runs: usize) {
        self.bar.inc_length(runs as u64);
    }

    fn advance(&self) {
        self.bar.inc(1);
    }
}
