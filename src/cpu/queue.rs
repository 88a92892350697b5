//! The in-order queue. Work is a list of stages, each made of short independent tasks.
//!
//! The page's thread only appends, and never takes a lock. Each worker walks the list by itself, taking tasks from a
//! shared counter, so no thread hands out work. With no workers, the page runs the tasks a few at a time.
//!
//! Hearing back from a worker takes as long as a short operation does. So while the queue is short the last worker
//! stands by, and a page that waits takes its place for as long as it finds tasks.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, fence};
use std::sync::{Arc, OnceLock};
use std::thread::Thread;

use super::simd::V;

/// The scratch of one thread: 3 MiB.
pub const SCRATCH_VECTORS: usize = 3 << 16;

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
struct Progress {
    finished: AtomicU64,
    /// The ticket at which the page wants to be told.
    awaited: AtomicU64,
    /// The last ticket on which the worker that stands by is to work.
    all_hands: AtomicU64,
    /// While this is set, workers leave the last task of a stage to the page, which so is seldom left waiting.
    page_helps: AtomicBool,
    workers: OnceLock<Box<[OnceLock<Thread>]>>,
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
    fn successor(&self, progress: &Progress) -> Option<Arc<Self>> {
        self.next.get().filter(|_| progress.finished.load(SeqCst) >= self.ticket).cloned()
    }
}

pub struct Queue {
    progress: Arc<Progress>,
    tail: Arc<Node>,
    /// The stage that the page is at.
    cursor: Arc<Node>,
    scratch: Vec<V>,
}

impl Default for Queue {
    fn default() -> Self {
        let (finished, all_hands, page_helps, workers) = Default::default();
        let progress = Arc::new(Progress { finished, awaited: u64::MAX.into(), all_hands, page_helps, workers });
        let tail = Node::new(Stage { tasks: 0, run: Box::new(|_, _| {}) }, 0);
        Self { progress, cursor: tail.clone(), tail, scratch: vec![V::ZERO; SCRATCH_VECTORS] }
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
        self.tail.next.get_or_init(|| node.clone());
        self.tail = node;
        fence(SeqCst);
        self.progress.wake_workers(self.tail.ticket);
        self.catch_up();
    }

    /// Lets go of the finished stages.
    pub fn catch_up(&mut self) {
        while let Some(next) = self.cursor.successor(&self.progress) {
            self.cursor = next;
        }
    }

    /// Runs a stage here and now. The queue must be idle.
    pub fn run_now(&mut self, stage: &Stage) {
        (0..stage.tasks).for_each(|task| (stage.run)(task, &mut self.scratch));
    }

    /// Runs the next task, if one may start.
    pub fn step(&mut self) -> bool {
        self.catch_up();
        self.cursor.work(0, &mut self.scratch, &self.progress).is_some()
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

    /// Hands the queue, which must be idle, to the threads of rayon's pool.
    #[cfg(feature = "threads")]
    pub fn start_workers(&mut self, threads: usize, notify: fn()) {
        self.progress.workers.get_or_init(|| (0..threads).map(|_| OnceLock::new()).collect());
        // Each worker takes its own start, so that nothing holds on to the head of the list.
        for index in 0..threads {
            let (node, progress) = (self.tail.clone(), self.progress.clone());
            let scratch = vec![V::ZERO; SCRATCH_VECTORS];
            rayon::spawn(move || serve(node, &progress, index, scratch, notify));
        }
    }
}

#[cfg(feature = "threads")]
fn serve(mut node: Arc<Node>, progress: &Progress, index: usize, mut scratch: Vec<V>, notify: fn()) -> ! {
    /// Waking a sleeper takes as long as a small stage does, so poll for about 100 µs first.
    const POLLS: u32 = 50_000;
    let workers = progress.workers.get().expect("set before the workers start");
    workers[index].get_or_init(std::thread::current);
    let mut polls = POLLS;
    loop {
        let on_duty = index + 1 < workers.len() || node.ticket <= progress.all_hands.load(SeqCst);
        let leave = if on_duty { progress.page_helps.load(SeqCst).into() } else { node.stage.tasks };
        if let Some(last) = node.work(leave, &mut scratch, progress) {
            polls = POLLS;
            if last && progress.awaited.load(SeqCst) <= node.ticket {
                progress.awaited.store(u64::MAX, SeqCst);
                notify();
                // The page needs a core to answer on.
                polls *= u32::from(node.ticket > progress.all_hands.load(SeqCst));
            }
        } else if let Some(next) = node.successor(progress) {
            (node, polls) = (next, POLLS);
        } else if polls > 0 && on_duty {
            polls -= 1;
        } else {
            std::thread::park();
        }
    }
}
