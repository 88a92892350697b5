//! A worker's side of the queue.
//!
//! In V8, each thread has its own idea of a shared memory's size, which lags after another thread has grown it. An
//! atomic or a bulk copy beyond that size traps. Two rules keep a worker inside what it knows of:
//!
//! 1. Only the page grows the memory. It publishes the size before it links a node, and a worker brings its own idea
//!    up to that before it touches the node.
//! 2. A worker calls the allocator only as it starts and as it stops. The page leaves the memory alone at those times,
//!    and has made room beforehand.

use std::sync::Arc;

use super::list::{Cursor, Outcome, Progress};
use super::sync::atomic::Ordering::SeqCst;
use super::sync::thread;
use crate::cpu::scratch::Scratch;
use crate::cpu::tuning::waiting::WORKER_POLLS;
use crate::heap;

/// Under loom a worker sleeps at once, which is when a wake-up can be lost.
const POLLS: u32 = if cfg!(all(test, feature = "loom")) { 0 } else { WORKER_POLLS };

pub struct Worker {
    index: usize,
    cursor: Cursor,
    progress: Arc<Progress>,
    known_pages: usize,
}

impl Worker {
    /// What [`Self::serve`] allocates.
    pub const BYTES: usize = Scratch::BYTES;

    pub(super) fn new(index: usize, cursor: Cursor, progress: Arc<Progress>) -> Self {
        Self { index, cursor, progress, known_pages: 0 }
    }

    /// Runs tasks until it is dismissed. It calls `ready` once it needs the allocator no more, and `notify` whenever
    /// the ticket that the page awaits has finished.
    pub fn serve(mut self, ready: impl FnOnce(), notify: impl Fn()) {
        let (progress, mut scratch) = (self.progress.clone(), Scratch::new());
        let workers = progress.workers.get().expect("set when it was hired");
        workers[self.index].get_or_init(thread::current);
        let is_reserve = self.index + 1 == workers.len();
        ready();

        let mut polls = POLLS;
        while !progress.stopping.load(SeqCst) {
            let ticket = self.cursor.ticket();
            let needs_reserve = || ticket <= progress.reserve_until.load(SeqCst);
            let on_duty = !is_reserve || needs_reserve();
            let outcome = match on_duty {
                true => self.cursor.run_task(progress.page_helps.load(SeqCst).into(), scratch.vectors(), &progress),
                false => Outcome::NoTask,
            };
            if outcome == Outcome::FinishedPhase && progress.awaited.load(SeqCst) <= ticket {
                progress.awaited.store(u64::MAX, SeqCst);
                notify();
                // If every worker was at work, the page needs this one's core to answer on.
                polls = if needs_reserve() { 0 } else { POLLS };
            } else if outcome != Outcome::NoTask || self.advance() {
                polls = POLLS;
            } else if polls > 0 && on_duty {
                polls -= 1;
            } else {
                thread::park();
            }
        }
        // Freeing the scratch may touch any part of the heap.
        heap::refresh_pages();
    }

    /// Moves to the next phase, if that may start.
    fn advance(&mut self) -> bool {
        self.cursor.advance(&self.progress, || {
            if self.progress.heap_pages.load(SeqCst) > self.known_pages {
                self.known_pages = heap::refresh_pages();
            }
        })
    }
}
