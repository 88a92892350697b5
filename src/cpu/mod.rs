//! The wasm back end. `plan` turns an `Op` into stages, each a kernel over a grid of tiles. `schedule` sorts those into
//! phases, and [`queue`] binds them to memory and runs their tasks. Start reading at `plan`, then `product`.

mod angles;
mod append;
mod attention;
mod depthwise;
mod embedding;
mod fold;
mod functions;
mod gather;
mod grid;
mod halves;
mod inputs;
mod loops;
mod map;
mod math;
mod matrix;
mod normalize;
mod plan;
mod product;
pub mod queue;
mod ranges;
mod reader;
mod reduce;
mod resample;
mod rope;
mod scan;
mod scatter;
mod schedule;
mod scratch;
pub mod simd;
mod stage;
mod store;
#[cfg(all(test, not(feature = "loom")))]
mod tests;
mod tile;
mod top_k;
mod tuning;
mod weights;
mod workload;

use std::sync::Arc;

use queue::{Queue, submission};
use schedule::Schedule;
use stage::Stage;
use tile::Buffer;
use tuning::memory::{COST_PER_NEW_BYTE, IDLE_ALLOWANCE, MAX_DRAIN_COST, MAX_LAST_RESORT_COST};
use tuning::tasks::{INLINE_COST, MAX_BACKLOG_COST, SHORT_COST};

use crate::backend::{Backend, Insertion, Plan};
use crate::backlog::Backlog;
use crate::error::Result;
use crate::heap;
use crate::op::{Bindings, BufferId, Op, Output};
use crate::pool::{Pool, Purpose, capacity};
use crate::tuning::{Choices, Class};

const MAX_BUFFER_BYTES: usize = 1 << 30;

pub struct Cpu {
    pub queue: Queue,
    pool: Pool<Buffer>,
    backlog: Backlog,
    threads: usize,
    pub choices: Choices,
    pub machine: product::Machine,
}

/// A plan whose stages the queue shares, rather than copies, each time that it runs them.
pub struct Replay {
    schedule: Arc<Schedule>,
    cost: u64,
    operations: usize,
}

impl Replay {
    /// A plan of its stages and those of `insertions`.
    fn with(&self, insertions: Vec<Insertion<Stage>>) -> Plan<Stage> {
        let (own, mut cost, mut done) = (&self.schedule.stages, self.cost, 0);
        let mut work = Vec::with_capacity(own.len() + insertions.iter().map(|one| one.plan.work.len()).sum::<usize>());
        for Insertion { place, mut plan } in insertions {
            work.extend_from_slice(&own[done..place]);
            work.append(&mut plan.work);
            (cost, done) = (cost.saturating_add(plan.cost), place);
        }
        work.extend_from_slice(&own[done..]);
        Plan { work, temporaries: Vec::new(), variant: "", cost, operations: self.operations }
    }
}

impl Default for Cpu {
    fn default() -> Self {
        let (queue, choices) = Default::default();
        let (pool, backlog) = (Pool::new(IDLE_ALLOWANCE), Backlog::new(MAX_BACKLOG_COST));
        Self { queue, pool, backlog, threads: 1, choices, machine: product::Machine::probe() }
    }
}

impl Drop for Cpu {
    fn drop(&mut self) {
        // A worker that has not stopped may be in the middle of a task, so its buffers must outlive it.
        if self.queue.has_workers() && !self.queue.is_idle() {
            std::mem::forget(std::mem::replace(&mut self.pool, Pool::new(0)));
        }
    }
}

impl Cpu {
    #[cfg(feature = "threads")]
    pub fn hire_workers(&mut self, count: usize) -> Vec<queue::Worker> {
        self.threads = count;
        self.queue.hire(count)
    }

    /// For reading. It panics unless the work that writes the buffer has finished.
    pub fn contents(&self, buffer: BufferId) -> &[u8] {
        self.pool.get(buffer).bytes(self.queue.finished())
    }

    /// For uploads. It panics unless all the work that uses the buffer has finished.
    pub fn contents_mut(&mut self, buffer: BufferId) -> &mut [u8] {
        self.pool.get_mut(buffer).bytes_mut(self.queue.finished())
    }

    pub fn reserved_bytes(&self) -> u64 {
        self.pool.reserved_bytes()
    }

    pub fn variants(&self, class: Class) -> Vec<&'static str> {
        product::variants(class)
    }

    /// Runs stages inside the call, if they are cheap and nothing is queued. Returns whether it did.
    fn try_inline(&mut self, stages: &[Stage], cost: u64, bindings: Bindings) -> bool {
        let is_inline = cost < INLINE_COST && self.queue.is_idle();
        if is_inline {
            submission::run_now(stages, bindings, &mut self.pool, &mut self.queue);
        }
        is_inline
    }

    fn submit(&mut self, replay: &Replay, bindings: Bindings) {
        self.backlog.finish(self.queue.finished());
        let is_short = self.backlog.cost().saturating_add(replay.cost) < SHORT_COST;
        submission::submit(replay.schedule.clone(), bindings, &mut self.pool, &mut self.queue, is_short);
        self.backlog.add(self.queue.queued(), replay.operations, replay.cost);
    }

    /// Whether to finish the queued work now, for the sake of the freed buffers that pile up behind it.
    ///
    /// That holds up the page. So it must be short beside the growth that the pile has caused so far, unless an upload
    /// would otherwise be refused.
    fn should_drain(&self, capacity: usize, purpose: Purpose) -> bool {
        let patience = match self.backlog.check_growth(capacity, purpose, self.pool.used_bytes()) {
            Ok(()) => MAX_DRAIN_COST.min(SHORT_COST + COST_PER_NEW_BYTE * self.backlog.grown_bytes()),
            Err(_) => MAX_LAST_RESORT_COST,
        };
        self.pool.is_over_allowance() && self.backlog.cost() <= patience
    }

    /// Lets go of finished work, and of the idle buffers beyond the pool's allowance.
    fn trim(&mut self) {
        let finished = self.queue.finished();
        self.backlog.finish(finished);
        self.pool.trim(finished);
    }

    fn new_buffer(&mut self, capacity: usize) -> Option<BufferId> {
        self.pool.add(Buffer::new(capacity)?, capacity)
    }
}

impl Backend for Cpu {
    type Work = Stage;
    type Replay = Replay;
    /// Two stages, with their addresses, their phases and a node of the queue.
    const BYTES_PER_OPERATION: usize = 2 * size_of::<Stage>() + 512;
    const STORES_NARROW_PARTS: bool = true;
    // The default number of threads is at most this.
    const ROWS_TO_FILL: usize = 8;
    const FEW_COLUMNS: usize = 4;
    const WIDENS_F16_SLOWLY: bool = true;
    const KEEPS_CACHES_IN_PANELS: bool = true;
    // Small stages share a phase, and so cost no more apart than together.
    const GAINS_BY_WINOGRAD: bool = true;
    const FUSES_DECODING: bool = false;

    fn max_buffer_bytes(&self) -> usize {
        MAX_BUFFER_BYTES
    }

    fn allocate(&mut self, bytes: usize, purpose: Purpose) -> Result<BufferId> {
        if bytes > MAX_BUFFER_BYTES {
            return Err(heap::full(bytes));
        }
        let capacity = capacity(bytes, purpose);
        if let Some(buffer) = self.pool.reuse(capacity, purpose, self.queue.finished()) {
            return Ok(buffer);
        }
        self.trim();
        if self.should_drain(capacity, purpose) {
            self.queue.drain();
            if let Some(buffer) = self.pool.reuse(capacity, purpose, self.queue.finished()) {
                return Ok(buffer);
            }
            self.trim();
        }
        if self.pool.is_over_allowance() {
            self.backlog.check_growth(capacity, purpose, self.pool.used_bytes())?;
            self.backlog.add_growth(capacity, purpose);
        }
        let buffer = self.new_buffer(capacity).or_else(|| {
            self.release_idle();
            self.new_buffer(capacity)
        });
        buffer.ok_or_else(|| heap::full(bytes))
    }

    fn release_idle(&mut self) {
        self.queue.catch_up();
        self.pool.purge(self.queue.finished(), &|_| true);
    }

    fn write(&mut self, buffer: BufferId, offset: usize, bytes: &[u8]) {
        self.contents_mut(buffer)[offset..][..bytes.len()].copy_from_slice(bytes);
    }

    fn free(&mut self, buffer: BufferId) {
        self.pool.release(buffer, self.queue.queued());
    }

    fn stores_narrow(op: &Op) -> bool {
        // A normalization keeps its row in the result between passes, and resampling copies its sums as they are.
        !matches!(op, Op::Normalize(_) | Op::Resample(_))
    }

    fn plan(&self, op: &Op, out: &Output) -> Plan<Stage> {
        plan::plan(op, out, self.threads, self.machine, &self.choices)
    }

    fn backlog(&mut self) -> &Backlog {
        self.backlog.finish(self.queue.finished());
        &self.backlog
    }

    fn enqueue(&mut self, plan: Plan<Stage>, bindings: Bindings) {
        if !plan.work.is_empty() && !self.try_inline(&plan.work, plan.cost, bindings) {
            let replay = self.retain(plan, Vec::new());
            self.submit(&replay, bindings);
        }
    }

    fn retain(&mut self, plan: Plan<Stage>, _: Vec<Stage>) -> Replay {
        // Many stages that each cost next to nothing still take time.
        let cost = plan.cost.saturating_add(plan.work.len() as u64 * tuning::overhead::STAGE);
        Replay { schedule: Arc::new(Schedule::new(plan.work)), cost, operations: plan.operations }
    }

    fn replay(&mut self, replay: &mut Replay, insertions: Vec<Insertion<Stage>>, bindings: Bindings) {
        if !insertions.is_empty() {
            return self.enqueue(replay.with(insertions), bindings);
        }
        let stages = &replay.schedule.stages;
        if !stages.is_empty() && !self.try_inline(stages, replay.cost, bindings) {
            self.submit(replay, bindings);
        }
    }
}
