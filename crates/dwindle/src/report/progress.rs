//! One line of progress on a terminal.

use std::io::{self, IsTerminal};
use std::time::Duration;

use dwindle_shrink::{Observer, Step, Task};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::text;

/// Clears its line when dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn on_terminal(tasks: &[Task]) -> Option<Self> {
        if !io::stderr().is_terminal() {
            return None;
        }
        let template = match tasks {
            [_] => "{spinner} {elapsed} {wide_msg}",
            _ => "{spinner} {elapsed} [{bar:24}] {percent:>3}% {wide_msg}",
        };
        let style = ProgressStyle::with_template(template).ok()?.progress_chars("=> ");
        let bar = ProgressBar::new(tasks.iter().map(|task| task.size).sum());
        let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(Duration::from_millis(100));
        Some(Self(bar))
    }
}

impl Observer for Progress {
    fn started(&self, task: &Task, step: Step) {
        let verb = match step {
            Step::Read => "reading",
            Step::Deduplicate => "deduplicating",
            Step::Write => "writing",
            Step::Verify => "verifying",
        };
        self.0.set_message(format!("{verb} {}", text::path(&task.path)));
    }

    fn started_together(&self, count: usize) {
        self.0.set_message(format!("deduplicating {count} files together"));
    }

    fn finished(&self, task: &Task) {
        self.0.inc(task.size);
    }
}
