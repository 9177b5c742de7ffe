//! Runs many files at once.
//!
//! A small file spends most of its time waiting for the disk, and a large one keeps every core busy
//! on its own. So files are driven by plain threads, more than there are cores. They wait for memory
//! and for the disk themselves, and hand all computing to the rayon pool.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::budget::Budget;
use crate::pipeline::Pipeline;
use crate::{Observer, Options, Report, Task};

const DRIVERS_PER_THREAD: usize = 4;
/// Each driver holds a few files open, and the usual limit is 1024.
const MAX_DRIVERS: usize = 128;
/// The uncompressed debug info in flight for each thread of the pool. A file may be larger than
/// the whole budget, and then runs alone.
const BUDGET_PER_THREAD: u64 = 32 << 20;

/// Processes the tasks on the global rayon pool, and reports on them in order. One that fails does
/// not stop the others.
pub fn run(tasks: &[Task], options: &Options, observer: &dyn Observer) -> Vec<Report> {
    let threads = rayon::current_num_threads();
    let budget = Budget::new(BUDGET_PER_THREAD * threads as u64);
    let pipeline = Pipeline { options, observer, budget: &budget };
    let mut largest_first: Vec<_> = tasks.iter().enumerate().collect();
    largest_first.sort_by_key(|(_, task)| Reverse(task.size));
    let next = AtomicUsize::new(0);
    let drive = || {
        let claimed =
            std::iter::from_fn(|| largest_first.get(next.fetch_add(1, Ordering::Relaxed)));
        claimed.map(|&(index, task)| (index, pipeline.process(task))).collect::<Vec<_>>()
    };
    let drivers = tasks.len().min(threads * DRIVERS_PER_THREAD).min(MAX_DRIVERS);
    let mut reports = thread::scope(|scope| {
        // If the system refuses more threads, the ones we have do the work.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, drive).ok();
        let others: Vec<_> = (1..drivers).map_while(spawn).collect();
        let mut reports = drive();
        for other in others {
            reports.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        reports
    });
    reports.sort_by_key(|(index, _)| *index);
    reports.into_iter().filter_map(|(_, report)| report).collect()
}
