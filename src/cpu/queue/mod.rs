//! The in-order queue. Work is a list of stages, each made of short independent tasks.
//!
//! The page's thread only appends, and never takes a lock. Each worker walks the list by itself, taking tasks from a
//! shared counter, so no thread hands out work. With no workers, the page runs the tasks a few at a time.
//!
//! Hearing back from a worker takes as long as a short operation does. So while the queue is short the last worker
//! stands by, and a page that waits takes its place for as long as it finds tasks.

#[cfg(feature = "threads")]
mod worker;

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, fence};
use std::sync::{Arc, OnceLock};
use std::thread::Thread;

#[cfg(feature = "threads")]
pub use worker::Worker;

use super::simd::V;
use crate::heap;

/// The working memory of one thread.
struct Scratch(Vec<CacheLine>);

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

impl Scratch {
    const BYTES: usize = 3 << 20;

    fn new() -> Self {
        Self(vec![CacheLine([0; 64]); Self::BYTES / size_of::<CacheLine>()])
    }

    fn vectors(&mut self) -> &mut [V] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

pub struct Stage {
    /// At least one.
    pub tasks: usize,
    /// Runs one task, given the thread's scratch.
    pub run: Box<Task>,
}

type Task = dyn Fn(usize, &mut [V]) + Send + Sync;

/// Takes room for `words` from the front of `scratch`.
#[inline]
pub fn carve<'a>(scratch: &mut &'a mut [V], words: usize) -> &'a mut [V] {
    scratch.split_off_mut(..words.div_ceil(4)).expect("the plan fits the scratch")
}

struct Node {
    stage: Stage,
    ticket: u64,
    taken: AtomicUsize,
    done: AtomicUsize,
    next: OnceLock<Arc<Node>>,
}

/// All orderings here are `SeqCst`: finishing publishes a stage's writes, and the waiter and the finisher each store
/// one of these and then load the other.
#[derive(Default)]
struct Progress {
    finished: AtomicU64,
    /// The ticket at which the page wants to be told.
    awaited: AtomicU64,
    /// The last ticket on which the worker that stands by is to work.
    all_hands: AtomicU64,
    /// While this is set, workers leave the last task of a stage to the page, which so is seldom left waiting.
    page_helps: AtomicBool,
    /// A size of the memory that covers every stage in the list, and the buffers that they use.
    heap_pages: AtomicUsize,
    workers: OnceLock<Box<[OnceLock<Thread>]>>,
    #[cfg(feature = "threads")]
    stopping: AtomicBool,
}

impl Progress {
    /// Wakes the workers that have a part in the stage `ticket`.
    fn wake_workers(&self, ticket: u64) {
        let Some(workers) = self.workers.get() else { return };
        // Now and then the last one must move on, or it would keep all the stages that it missed.
        let standing_by = usize::from(ticket > self.all_hands.load(SeqCst) && !ticket.is_multiple_of(64));
        workers[..workers.len() - standing_by].iter().filter_map(OnceLock::get).for_each(Thread::unpark);
    }
}

impl Node {
    fn new(stage: Stage, ticket: u64) -> Arc<Self> {
        Arc::new(Self { stage, ticket, taken: 0.into(), done: 0.into(), next: OnceLock::new() })
    }

    /// Runs a task if more than `leave` are left, and says whether it was the last to finish.
    fn work(&self, leave: usize, scratch: &mut [V], progress: &Progress) -> Option<bool> {
        let tasks = self.stage.tasks;
        let taken = self.taken.fetch_update(Relaxed, Relaxed, |taken| (taken + leave < tasks).then_some(taken + 1));
        // The first task is never a sliver, so it goes last and outlasts those that began before it.
        (self.stage.run)((taken.ok()? + 1) % tasks, scratch);
        let last = self.done.fetch_add(1, SeqCst) + 1 == tasks;
        if last {
            progress.finished.store(self.ticket, SeqCst);
            // Pairs with the fence in `push`: either this sees the new stage, or its wake-up sees this one finished.
            fence(SeqCst);
            if self.next.get().is_some() {
                progress.wake_workers(self.ticket + 1);
            }
        }
        Some(last)
    }

    /// The stage after this one, once it may start.
    fn successor(&self, progress: &Progress) -> Option<&Arc<Self>> {
        self.next.get().filter(|_| progress.finished.load(SeqCst) >= self.ticket)
    }
}

pub struct Queue {
    progress: Arc<Progress>,
    tail: Arc<Node>,
    /// The stage that the page is at.
    cursor: Arc<Node>,
    /// The first stage that is not yet freed. Holding it leaves no worker with the last reference to a stage.
    head: Arc<Node>,
    scratch: Scratch,
}

impl Default for Queue {
    fn default() -> Self {
        let progress = Arc::new(Progress { awaited: u64::MAX.into(), ..Default::default() });
        let tail = Node::new(Stage { tasks: 0, run: Box::new(|_, _| {}) }, 0);
        Self { progress, cursor: tail.clone(), head: tail.clone(), tail, scratch: Scratch::new() }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // Left to itself, a long list would be dropped by recursion, and overflow the stack.
        self.cursor = self.tail.clone();
        self.free_passed_stages();
    }
}

impl Queue {
    /// The ticket of the last stage queued.
    pub fn queued(&self) -> u64 {
        self.tail.ticket
    }

    pub fn finished(&self) -> u64 {
        self.progress.finished.load(SeqCst)
    }

    /// `short` says that all the work queued, this included, is little enough for the page to take part in.
    pub fn push(&mut self, stage: Stage, short: bool) {
        let node = Node::new(stage, self.tail.ticket + 1);
        if !short {
            self.progress.all_hands.store(node.ticket, SeqCst);
        }
        self.progress.heap_pages.store(heap::pages(), SeqCst);
        self.tail.next.get_or_init(|| node.clone());
        self.tail = node;
        fence(SeqCst);
        self.progress.wake_workers(self.tail.ticket);
        self.catch_up();
    }

    /// Moves past the finished stages.
    pub fn catch_up(&mut self) {
        while let Some(next) = self.cursor.successor(&self.progress) {
            self.cursor = next.clone();
        }
        self.free_passed_stages();
    }

    /// Frees the stages that every thread has left behind.
    fn free_passed_stages(&mut self) {
        while let (1, Some(next)) = (Arc::strong_count(&self.head), self.head.next.get()) {
            self.head = next.clone();
        }
    }

    /// Runs a stage here and now. The queue must be idle.
    pub fn run_now(&mut self, stage: &Stage) {
        (0..stage.tasks).for_each(|task| (stage.run)(task, self.scratch.vectors()));
    }

    /// Runs the next task, if one may start.
    pub fn step(&mut self) -> bool {
        self.catch_up();
        self.cursor.work(0, self.scratch.vectors(), &self.progress).is_some()
    }

    /// Runs the queue to its end, beside any workers. It gives up on a task that one of them takes too long over.
    pub fn drain(&mut self) {
        /// The page may not sleep, and a worker that has died never finishes. This many outlast any usual task.
        const MAX_LOOKS: u32 = 1 << 26;
        let mut looks = 0;
        while self.finished() < self.queued() && looks < MAX_LOOKS {
            looks = if self.step() { 0 } else { looks + 1 };
        }
    }

    /// Runs a task in the place of the worker that stands by, if one does and the page is `willing`. If it runs none,
    /// it returns false and calls that worker in for what is left. The page must go on until then.
    pub fn help(&mut self, willing: bool) -> bool {
        let helps = willing && self.progress.all_hands.load(SeqCst) <= self.finished();
        self.progress.page_helps.store(helps, SeqCst);
        if helps && self.step() {
            return true;
        }
        self.progress.page_helps.store(false, SeqCst);
        if !willing || self.cursor.ticket < self.queued() {
            self.progress.all_hands.store(self.queued(), SeqCst);
            self.progress.wake_workers(self.queued());
        }
        false
    }

    /// Asks the workers to call their `notify` once `ticket` has finished. Check [`Self::finished`] afterwards.
    pub fn notify_at(&self, ticket: u64) {
        self.progress.awaited.store(ticket, SeqCst);
    }
}
