//! Parallel work whose results are consumed in order, as soon as they are ready.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;

use crate::error::Result;

/// Runs `produce` on every job in parallel, and `consume` on the results in the jobs' order.
///
/// Jobs start in order, so few results wait at any time. The error returned is that of the
/// earliest job that failed, whatever the number of threads.
pub fn stream<J: Send, T: Send>(
    jobs: impl Iterator<Item = J> + Send,
    produce: impl Fn(J) -> Result<T> + Sync,
    consume: impl FnMut(T) -> Result<()> + Send,
) -> Result<()> {
    let ready = Mutex::new(BTreeMap::new());
    let consumer = Mutex::new((0, consume, Ok(())));
    let failed = AtomicBool::new(false);
    let drain = |(next, consume, outcome): &mut (usize, _, Result<()>)| {
        while outcome.is_ok() {
            let result: Option<Result<T>> = ready.lock().expect("a job panicked").remove(next);
            let Some(result) = result else { return };
            *outcome = result.and_then(consume as &mut dyn FnMut(T) -> Result<()>);
            *next += 1;
        }
        failed.store(true, Ordering::Relaxed);
    };
    jobs.take_while(|_| !failed.load(Ordering::Relaxed)).enumerate().par_bridge().for_each(
        |(index, job)| {
            let result = produce(job);
            ready.lock().expect("a job panicked").insert(index, result);
            if let Ok(mut consumer) = consumer.try_lock() {
                drain(&mut consumer);
            }
        },
    );
    let mut consumer = consumer.into_inner().expect("a job panicked");
    drain(&mut consumer);
    consumer.2
}
