//! A progress bar on stderr, hidden unless that is a terminal.

use indicatif::{ProgressBar, ProgressStyle};
use wikiskill::eval::Progress;

pub struct Bar(ProgressBar);

impl Bar {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} runs, {elapsed}").expect("a valid template");
        Self(ProgressBar::new(0).with_style(style))
    }

    /// Takes the bar off the screen, before a result is printed.
    pub fn clear(&self) {
        self.0.finish_and_clear();
    }
}

impl Progress for Bar {
    fn notice(&self, message: &str) {
        self.0.suspend(|| super::ui::eprint(&super::ui::paint(super::ui::DIM, message)));
    }

    fn extend(&self, runs: usize) {
        self.0.inc_length(runs as u64);
    }

    fn advance(&self) {
        self.0.inc(1);
    }
}
