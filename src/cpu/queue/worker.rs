//! A worker's side of the queue.
//!
//! In V8, each thread has its own idea of a shared memory's size, which lags after another thread has grown it. An
//! atomic or a bulk copy beyond that size traps. Two rules keep a worker inside what it knows of:
//!
//! 1. Only the page grows the memory. It publishes the size before it links a stage, and a worker brings its own idea
//!    up to that before it touches the stage.
//! 2. A worker calls the allocator only as it starts and as it stops. The page leaves the memory alone at those times,
//!    and has made room beforehand.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};

use super::{Node, Progress, Queue, Scratch};
use crate::heap;

/// Waking a sleeper takes as long as a small stage does, so a worker polls for about 100 µs first.
const POLLS: u32 = 50_000;

impl Queue {
    /// Prepares the queue, which must be idle, for `count` workers. Each is to be run on a thread of its own.
    pub fn hire(&mut self, count: usize) -> Vec<Worker> {
        self.progress.workers.get_or_init(|| (0..count).map(|_| OnceLock::new()).collect());
        let worker = |index| Worker { index, node: self.tail.clone(), progress: self.progress.clone(), known_pages: 0 };
        (0..count).map(worker).collect()
    }

    /// Makes each worker return once it has finished its present task.
    pub fn dismiss(&self) {
        self.progress.stopping.store(true, SeqCst);
        self.progress.workers.get().into_iter().flatten().filter_map(OnceLock::get).for_each(Thread::unpark);
    }
}

pub struct Worker {
    index: usize,
    /// The stage that it is at.
    node: Arc<Node>,
    progress: Arc<Progress>,
    known_pages: usize,
}

impl Worker {
    /// What [`Self::serve`] allocates.
    pub const BYTES: usize = Scratch::BYTES;

    /// Runs tasks until it is dismissed. It calls `ready` once it needs the allocator no more, and `notify` whenever
    /// the ticket that the page awaits has finished.
    pub fn serve(mut self, ready: fn(), notify: fn()) {
        let (progress, mut scratch) = (self.progress.clone(), Scratch::new());
        let workers = progress.workers.get().expect("set when it was hired");
        workers[self.index].get_or_init(thread::current);
        ready();

        let mut polls = POLLS;
        while !progress.stopping.load(SeqCst) {
            let node = &self.node;
            let on_duty = self.index + 1 < workers.len() || node.ticket <= progress.all_hands.load(SeqCst);
            let leave = if on_duty { progress.page_helps.load(SeqCst).into() } else { node.stage.tasks };
            if let Some(last) = node.work(leave, scratch.vectors(), &progress) {
                polls = POLLS;
                if last && progress.awaited.load(SeqCst) <= node.ticket {
                    progress.awaited.store(u64::MAX, SeqCst);
                    notify();
                    // If every worker was at work, the page needs this one's core to answer on.
                    if node.ticket <= progress.all_hands.load(SeqCst) {
                        polls = 0;
                    }
                }
            } else if self.advance() {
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

    /// Moves to the next stage, if that may start.
    fn advance(&mut self) -> bool {
        let Some(next) = self.node.successor(&self.progress) else { return false };
        if self.progress.heap_pages.load(SeqCst) > self.known_pages {
            self.known_pages = heap::refresh_pages();
        }
        self.node = next.clone();
        true
    }
}
