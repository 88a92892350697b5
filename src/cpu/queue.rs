//! The in-order queue. Work is a list of stages, each made of short independent tasks.
//!
//! The page's thread only appends, and never takes a lock. Each worker walks the list by itself, taking tasks from a
//! shared counter, so no thread hands out work. With no workers, the page runs the tasks a few at a time.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize, fence};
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
    workers: OnceLock<Box<[OnceLock<Thread>]>>,
}

impl Progress {
    fn wake_workers(&self) {
        self.workers.get().into_iter().flatten().filter_map(OnceLock::get).for_each(Thread::unpark);
    }
}

impl Node {
    fn new(stage: Stage, ticket: u64) -> Arc<Self> {
        Arc::new(Self { stage, ticket, taken: 0.into(), done: 0.into(), next: OnceLock::new() })
    }

    /// Runs a task if one is left, and says whether it was the last to finish.
    fn work(&self, scratch: &mut [V], progress: &Progress) -> Option<bool> {
        let task = self.taken.fetch_add(1, Relaxed);
        (task < self.stage.tasks).then(|| {
            (self.stage.run)(task, scratch);
            let last = self.done.fetch_add(1, SeqCst) + 1 == self.stage.tasks;
            if last {
                progress.finished.store(self.ticket, SeqCst);
            }
            last
        })
    }
}

pub struct Queue {
    progress: Arc<Progress>,
    tail: Arc<Node>,
    /// Without workers: the stage that the page is at.
    cursor: Option<Arc<Node>>,
    scratch: Vec<V>,
}

impl Default for Queue {
    fn default() -> Self {
        let progress = Arc::new(Progress { finished: 0.into(), awaited: u64::MAX.into(), workers: OnceLock::new() });
        let tail = Node::new(Stage { tasks: 0, run: Box::new(|_, _| {}) }, 0);
        Self { progress, cursor: Some(tail.clone()), tail, scratch: vec![V::ZERO; SCRATCH_VECTORS] }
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

    pub fn push(&mut self, stage: Stage) {
        let node = Node::new(stage, self.tail.ticket + 1);
        self.tail.next.get_or_init(|| node.clone());
        self.tail = node;
        fence(SeqCst);
        self.progress.wake_workers();
    }

    /// Runs a stage here and now. The queue must be idle.
    pub fn run_now(&mut self, stage: &Stage) {
        (0..stage.tasks).for_each(|task| (stage.run)(task, &mut self.scratch));
    }

    /// Without workers: runs the next task, if there is one.
    pub fn step(&mut self) -> bool {
        let Some(cursor) = &mut self.cursor else { return false };
        while cursor.work(&mut self.scratch, &self.progress).is_none() {
            let Some(next) = cursor.next.get().cloned() else { return false };
            *cursor = next;
        }
        true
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
        self.cursor = None;
    }
}

#[cfg(feature = "threads")]
fn serve(mut node: Arc<Node>, progress: &Progress, index: usize, mut scratch: Vec<V>, notify: fn()) -> ! {
    /// Waking a sleeper takes as long as a small stage does, so poll for about 100 µs first.
    const POLLS: u32 = 200_000;
    progress.workers.get().expect("set before the workers start")[index].get_or_init(std::thread::current);
    loop {
        let mut polls = POLLS;
        while let Some(last) = node.work(&mut scratch, progress) {
            if last {
                // Pairs with the fence in `push`: either this sees the new stage, or its wake-up sees this one finished.
                fence(SeqCst);
                if node.next.get().is_some() {
                    progress.wake_workers();
                }
                if progress.awaited.load(SeqCst) <= node.ticket {
                    progress.awaited.store(u64::MAX, SeqCst);
                    notify();
                    // The page needs a core to answer on.
                    polls = 0;
                }
            }
        }
        node = loop {
            match node.next.get() {
                Some(next) if progress.finished.load(SeqCst) >= node.ticket => break next.clone(),
                _ if polls > 0 => polls -= 1,
                _ => std::thread::park(),
            }
        };
    }
}
