//! Runs numbered jobs in parallel and consumes their results in order, in bounded memory.
//!
//! Jobs are claimed in order, at most a window ahead of the consumer, so there is no barrier. The
//! calling thread consumes, and runs jobs itself while the next result is not ready. Pool threads
//! never block: when the window is full they go back to the pool, and the caller asks for them again.
//! The caller only ever waits for a job that is running. So a busy pool, or a call from inside the
//! pool, costs parallelism but cannot deadlock.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::{mem, thread};

/// How many results may be in flight for each thread.
const WINDOW_PER_THREAD: usize = 4;

/// No more buffers than this are given to the jobs of one run.
pub(crate) fn max_buffers(count: usize) -> usize {
    let threads = if count > 1 { rayon::current_num_threads() } else { 1 };
    count.min(threads * WINDOW_PER_THREAD + 1)
}

/// Calls `produce(scratch, index, buffer)` for every index below `count`, while `consume` runs.
///
/// Each call of the function that `consume` is given returns the next result, and trades a buffer for
/// that result's. Scratch values and buffers are reused, with whatever they last held.
pub(crate) fn with_results<S: Default + Send, B: Default + Send, T: Send, R>(
    count: usize,
    produce: impl Fn(&mut S, usize, &mut B) -> T + Sync,
    consume: impl FnOnce(&mut dyn FnMut(&mut B) -> T) -> R,
) -> R {
    let mut indices = 0..count;
    let mut next_index = || indices.next().expect("a job is left");
    let threads = if count > 1 { rayon::current_num_threads() } else { 1 };
    if threads == 1 {
        let mut scratch = S::default();
        return consume(&mut |buffer| produce(&mut scratch, next_index(), buffer));
    }
    let window = threads * WINDOW_PER_THREAD;
    let queue = Queue {
        state: Mutex::new(State {
            next: 0,
            limit: 0,
            helpers: 0,
            done: BTreeMap::new(),
            scratches: Vec::new(),
            buffers: Vec::new(),
        }),
        progress: Condvar::new(),
        produce,
    };
    rayon::in_place_scope(|scope| {
        let move_window = |index| {
            let mut state = queue.lock();
            state.limit = count.min(index + window);
            while state.helpers < (threads - 1).min(state.limit - state.next) {
                state.helpers += 1;
                scope.spawn(|_| queue.help());
            }
            state
        };
        drop(move_window(0));
        consume(&mut |buffer| {
            let index = next_index();
            let mut state = move_window(index);
            state.buffers.push(mem::take(buffer));
            let result;
            (result, *buffer) = queue.take(state, index);
            result.unwrap_or_else(|panic| resume_unwind(panic))
        })
    })
}

struct Queue<S, B, T, P> {
    state: Mutex<State<S, B, T>>,
    progress: Condvar,
    produce: P,
}

struct State<S, B, T> {
    /// Jobs in `next..limit` are free to claim.
    next: usize,
    limit: usize,
    helpers: usize,
    done: BTreeMap<usize, (thread::Result<T>, B)>,
    scratches: Vec<S>,
    buffers: Vec<B>,
}

type Locked<'a, S, B, T> = MutexGuard<'a, State<S, B, T>>;

impl<S: Default, B: Default, T, P: Fn(&mut S, usize, &mut B) -> T> Queue<S, B, T, P> {
    fn lock(&self) -> Locked<'_, S, B, T> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn help(&self) {
        let mut state = self.lock();
        while state.next < state.limit {
            state = self.run_next(state);
            self.progress.notify_one();
        }
        state.helpers -= 1;
    }

    fn take<'a>(&'a self, mut state: Locked<'a, S, B, T>, index: usize) -> (thread::Result<T>, B) {
        loop {
            if let Some(done) = state.done.remove(&index) {
                return done;
            }
            state = if state.next < state.limit {
                self.run_next(state)
            } else {
                self.progress.wait(state).unwrap_or_else(PoisonError::into_inner)
            };
        }
    }

    fn run_next<'a>(&'a self, mut state: Locked<'a, S, B, T>) -> Locked<'a, S, B, T> {
        let index = state.next;
        state.next += 1;
        let mut scratch = state.scratches.pop().unwrap_or_default();
        let mut buffer = state.buffers.pop().unwrap_or_default();
        drop(state);
        // A panic must reach the consumer, which would otherwise wait for this job forever.
        let result =
            catch_unwind(AssertUnwindSafe(|| (self.produce)(&mut scratch, index, &mut buffer)));
        let mut state = self.lock();
        state.scratches.push(scratch);
        state.done.insert(index, (result, buffer));
        state
    }
}
