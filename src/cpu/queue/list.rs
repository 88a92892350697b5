//! What the page and the workers share: the list of work, and the progress through it.

use std::ops::Range;
use std::sync::Arc;

use super::sync::OnceLock;
use super::sync::atomic::Ordering::{Relaxed, SeqCst};
use super::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, fence};
use super::sync::thread::Thread;
use crate::cpu::simd::V;
use crate::cpu::tuning::waiting::RESERVE_WAKE_PERIOD;

/// Phases that run in order, each made of short tasks that may run at once.
pub trait Work: Send + Sync {
    /// At least one.
    fn phases(&self) -> usize;
    /// The tasks of a phase, numbered on from those of the phase before. There is at least one.
    fn tasks(&self, phase: usize) -> Range<u64>;
    fn run(&self, claim: Claim, scratch: &mut [V]);
}

/// The right to run one task. The queue makes one for each, once all the earlier phases have finished.
pub struct Claim {
    phase: usize,
    task: usize,
}

impl Claim {
    pub fn phase(&self) -> usize {
        self.phase
    }

    /// It counts from 0 in each phase.
    pub fn task(&self) -> usize {
        self.task
    }
}

/// What the list starts with: a phase that has already finished.
pub struct NoWork;

impl Work for NoWork {
    fn phases(&self) -> usize {
        1
    }

    fn tasks(&self, _: usize) -> Range<u64> {
        0..0
    }

    fn run(&self, _: Claim, _: &mut [V]) {}
}

/// All orderings here are `SeqCst`. Finishing a phase publishes its writes. And where one thread stores A and loads B
/// while another stores B and loads A, at least one must see the other's store.
#[derive(Default)]
pub struct Progress {
    /// The ticket of the last phase that has finished.
    pub finished: AtomicU64,
    /// The ticket at which the page wants to be told.
    pub awaited: AtomicU64,
    /// The reserve worker takes part in the phases up to this ticket.
    pub reserve_until: AtomicU64,
    /// While this is set, workers leave the last task of a phase to the page, so that it is seldom left waiting.
    pub page_helps: AtomicBool,
    /// A size of the memory that covers everything in the list, and the buffers that it uses.
    pub heap_pages: AtomicUsize,
    /// Each worker's thread, once it has started. The last is the reserve.
    pub workers: OnceLock<Box<[OnceLock<Thread>]>>,
    #[cfg(feature = "threads")]
    pub stopping: AtomicBool,
}

impl Progress {
    /// Wakes the workers that have a part in the phase `ticket`.
    pub fn wake_workers(&self, ticket: u64) {
        let Some(workers) = self.workers.get() else { return };
        let wakes_reserve = ticket <= self.reserve_until.load(SeqCst) || ticket.is_multiple_of(RESERVE_WAKE_PERIOD);
        let woken = &workers[..workers.len() - usize::from(!wakes_reserve)];
        woken.iter().filter_map(OnceLock::get).for_each(Thread::unpark);
    }
}

/// One item of the list. Its phases have consecutive tickets.
pub struct Node<W: ?Sized = dyn Work> {
    first_ticket: u64,
    pub last_ticket: u64,
    /// How many tasks have been claimed, and how many have ended, over all its phases.
    claimed: AtomicU64,
    ended: AtomicU64,
    pub next: OnceLock<Arc<Node<dyn Work>>>,
    work: W,
}

impl Node {
    pub fn new(work: impl Work + 'static, first_ticket: u64) -> Arc<Self> {
        let last_ticket = first_ticket + work.phases() as u64 - 1;
        Arc::new(Node {
            first_ticket,
            last_ticket,
            claimed: 0.into(),
            ended: 0.into(),
            next: OnceLock::default(),
            work,
        })
    }
}

/// What came of trying to run a task.
#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    NoTask,
    RanTask,
    /// The task was the last of its phase to end.
    FinishedPhase,
}

/// The phase that one thread is at. All the phases before it have finished.
pub struct Cursor {
    node: Arc<Node>,
    ticket: u64,
    tasks: Range<u64>,
}

impl Cursor {
    /// At the last phase of a node that has finished, or that is to be skipped.
    pub fn after(node: Arc<Node>) -> Self {
        Self { ticket: node.last_ticket, tasks: 0..0, node }
    }

    pub fn ticket(&self) -> u64 {
        self.ticket
    }

    fn phase(&self) -> usize {
        (self.ticket - self.node.first_ticket) as usize
    }

    /// Moves on, if this phase has finished and there is another. It calls `before_new_node` before it touches one.
    pub fn advance(&mut self, progress: &Progress, before_new_node: impl FnOnce()) -> bool {
        let finished = progress.finished.load(SeqCst);
        if finished < self.ticket {
            return false;
        }
        if self.ticket == self.node.last_ticket {
            let Some(next) = self.node.next.get() else { return false };
            before_new_node();
            self.node = next.clone();
        }
        self.ticket = self.node.last_ticket.min(finished + 1);
        self.tasks = self.node.work.tasks(self.phase());
        true
    }

    /// Runs a task of this phase, if more than `leave` are unclaimed.
    pub fn run_task(&self, leave: u64, scratch: &mut [V], progress: &Progress) -> Outcome {
        let (node, Range { start, end }) = (&self.node, self.tasks.clone());
        // The counter only shares out numbers. `finished` has already ordered the memory.
        let claim =
            node.claimed.fetch_update(Relaxed, Relaxed, |claimed| (claimed + leave < end).then_some(claimed + 1));
        let Ok(claimed) = claim else { return Outcome::NoTask };
        // Task 0 is never a sliver at the edge of a grid. It goes last, so that it outlasts those that began before it.
        let task = if claimed + 1 == end { 0 } else { (claimed + 1 - start) as usize };
        node.work.run(Claim { phase: self.phase(), task }, scratch);
        if node.ended.fetch_add(1, SeqCst) + 1 < end {
            return Outcome::RanTask;
        }
        progress.finished.store(self.ticket, SeqCst);
        // Pairs with the fences in `push` and `notify_at`: either this thread sees the new node or the awaited ticket,
        // or the page sees that this phase has finished.
        fence(SeqCst);
        if self.ticket < node.last_ticket || node.next.get().is_some() {
            progress.wake_workers(self.ticket + 1);
        }
        Outcome::FinishedPhase
    }
}
