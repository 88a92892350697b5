//! The in-order queue. Work is a list of phases, each made of short independent tasks.
//!
//! The page's thread only appends, and never takes a lock. Each worker walks the list by itself, claiming tasks from a
//! shared counter, so no thread hands out work. With no workers, the page runs the tasks a few at a time.
//!
//! Hearing back from a worker takes as long as a short operation does. So while the queue is short, one worker is held
//! in reserve, and a page that waits takes its place for as long as it finds tasks.

mod list;
pub(super) mod submission;
mod sync;
#[cfg(all(test, feature = "loom"))]
mod tests;
#[cfg(feature = "threads")]
mod worker;

use std::sync::Arc;

pub use list::{Claim, Work};
use list::{Cursor, NoWork, Node, Outcome, Progress};
use sync::atomic::Ordering::SeqCst;
use sync::atomic::fence;
#[cfg(feature = "threads")]
pub use worker::Worker;

use super::scratch::Scratch;
use super::simd::V;
use super::tuning::waiting::PAGE_POLLS;
use crate::heap;

/// The page's side of the queue.
pub struct Queue {
    progress: Arc<Progress>,
    /// The first node that is not yet freed. Holding it leaves no worker with the last reference to a node.
    head: Arc<Node>,
    tail: Arc<Node>,
    cursor: Cursor,
    scratch: Scratch,
}

impl Default for Queue {
    fn default() -> Self {
        let progress = Arc::new(Progress { awaited: u64::MAX.into(), ..Default::default() });
        let tail = Node::new(NoWork, 0);
        Self { progress, cursor: Cursor::after(tail.clone()), head: tail.clone(), tail, scratch: Scratch::new() }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // Left to itself, a long list would be dropped by recursion, and overflow the stack.
        self.cursor = Cursor::after(self.tail.clone());
        self.free_passed_nodes();
    }
}

impl Queue {
    /// The ticket of the last phase queued.
    pub fn queued(&self) -> u64 {
        self.tail.last_ticket
    }

    pub fn finished(&self) -> u64 {
        self.progress.finished.load(SeqCst)
    }

    pub fn is_idle(&self) -> bool {
        self.finished() == self.queued()
    }

    /// Whether any worker is yet to stop.
    pub fn has_workers(&self) -> bool {
        Arc::strong_count(&self.progress) > 1
    }

    /// `is_short` says that all the work queued, this included, is little enough for the page to take part in.
    pub fn push(&mut self, work: impl Work + 'static, is_short: bool) {
        let first_ticket = self.queued() + 1;
        let node = Node::new(work, first_ticket);
        if !is_short {
            self.progress.reserve_until.store(node.last_ticket, SeqCst);
        }
        self.progress.heap_pages.store(heap::pages(), SeqCst);
        self.tail.next.get_or_init(|| node.clone());
        self.tail = node;
        // Pairs with the fence that follows the end of a phase.
        fence(SeqCst);
        self.progress.wake_workers(first_ticket);
        self.catch_up();
    }

    /// Moves past the finished phases.
    pub fn catch_up(&mut self) {
        while self.cursor.advance(&self.progress, || {}) {}
        self.free_passed_nodes();
    }

    /// Frees the nodes that every thread has left behind.
    fn free_passed_nodes(&mut self) {
        while let (1, Some(next)) = (Arc::strong_count(&self.head), self.head.next.get()) {
            self.head = next.clone();
        }
    }

    /// The page's scratch, for work that bypasses the queue. It panics unless the queue is idle.
    pub fn idle_scratch(&mut self) -> &mut [V] {
        assert!(self.is_idle());
        self.scratch.vectors()
    }

    /// Runs the next task, if one may start.
    pub fn step(&mut self) -> bool {
        self.catch_up();
        self.cursor.run_task(0, self.scratch.vectors(), &self.progress) != Outcome::NoTask
    }

    /// Runs the queue to its end, beside any workers. It gives up on a task that one of them takes too long over.
    pub fn drain(&mut self) {
        let mut polls = 0;
        while !self.is_idle() && polls < PAGE_POLLS {
            polls = if self.step() { 0 } else { polls + 1 };
            sync::spin_loop();
        }
    }

    /// Runs a task in the place of the reserve worker, if that is not at work and the page is `willing`. If it runs
    /// none, it returns false and calls that worker in for what is left. The page must go on calling until then.
    pub fn help(&mut self, willing: bool) -> bool {
        let helps = willing && self.progress.reserve_until.load(SeqCst) <= self.finished();
        self.progress.page_helps.store(helps, SeqCst);
        if helps && self.step() {
            return true;
        }
        self.progress.page_helps.store(false, SeqCst);
        if !willing || self.cursor.ticket() < self.queued() {
            self.progress.reserve_until.store(self.queued(), SeqCst);
            self.progress.wake_workers(self.queued());
        }
        false
    }

    /// Asks the workers to call their `notify` once `ticket` has finished. Check [`Self::finished`] afterwards.
    pub fn notify_at(&self, ticket: u64) {
        self.progress.awaited.store(ticket, SeqCst);
        // Pairs with the fence that follows the end of a phase.
        fence(SeqCst);
    }
}

#[cfg(feature = "threads")]
impl Queue {
    /// Prepares the queue, which must be idle, for `count` workers. Each is to be run on a thread of its own.
    pub fn hire(&mut self, count: usize) -> Vec<Worker> {
        self.progress.workers.get_or_init(|| (0..count).map(|_| Default::default()).collect());
        (0..count).map(|index| Worker::new(index, Cursor::after(self.tail.clone()), self.progress.clone())).collect()
    }

    /// Makes each worker return once it has finished its present task.
    pub fn dismiss(&self) {
        self.progress.stopping.store(true, SeqCst);
        let threads = self.progress.workers.get().into_iter().flatten();
        threads.filter_map(|thread| thread.get()).for_each(|thread| thread.unpark());
    }
}
