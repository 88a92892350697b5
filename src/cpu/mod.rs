//! The wasm back end. Each `Op` is planned into stages of tasks, which [`queue`] runs.

mod access;
mod fold;
mod map;
mod math;
mod moves;
mod normalize;
mod product;
pub mod queue;
mod reduce;
pub mod simd;
mod slide;
mod tile;
mod top_k;

use access::Reader;
use queue::{Queue, Stage};
use tile::{Buffer, Region, Target};

use crate::backlog::Backlog;
use crate::codes::DType;
use crate::engine::Backend;
use crate::error::Result;
use crate::heap;
use crate::op::{BufferId, Op, Operand, Output, Source};
use crate::pool::{Pool, Purpose, capacity};
use crate::tuning::{Choices, Class};

const MAX_BUFFER_BYTES: usize = 1 << 30;
/// Costs count multiply-adds, of which one core does about 20,000 a microsecond.
const MAX_BACKLOG: u64 = 1 << 42;
/// It is small, since a buffer that is dropped stays in the heap, and costs little to take again.
const IDLE_ALLOWANCE: u64 = 32 << 20;
/// Work of this cost takes about as long as filling a byte of new memory does.
const COST_PER_NEW_BYTE: u64 = 32;
/// The most work that a call does to spare the memory from growing, and to spare an upload from being refused.
const MAX_DRAIN_COST: u64 = 1 << 31;
const MAX_LAST_RESORT_COST: u64 = 1 << 35;
/// Work below this takes less time than sharing it out.
const INLINE_COST: u64 = 1 << 20;
/// A queue with less work than this is short: a page that waits for it takes part.
const SHORT_COST: u64 = 1 << 26;
/// A task is at least worth handing to another thread, and at most a few milliseconds long.
const TASK_COST: std::ops::Range<u64> = 1 << 17..1 << 26;

pub struct Cpu {
    pub queue: Queue,
    pool: Pool<Buffer>,
    backlog: Backlog,
    threads: usize,
    pub choices: Choices,
    pub traits: product::Traits,
}

impl Default for Cpu {
    fn default() -> Self {
        let (queue, choices) = Default::default();
        let (pool, backlog) = (Pool::new(IDLE_ALLOWANCE), Backlog::new(MAX_BACKLOG));
        Self { queue, pool, backlog, threads: 1, choices, traits: product::Traits::probe() }
    }
}

impl Cpu {
    #[cfg(feature = "threads")]
    pub fn hire_workers(&mut self, count: usize) -> Vec<queue::Worker> {
        self.threads = count;
        self.queue.hire(count)
    }

    pub fn bytes(&mut self, buffer: BufferId) -> &mut [u8] {
        self.pool.get_mut(buffer).bytes_mut()
    }

    pub fn reserved_bytes(&self) -> u64 {
        self.pool.reserved_bytes()
    }

    pub fn variants(&self, class: Class) -> Vec<&'static str> {
        product::variants(class)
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

/// What planning one `Op` needs, and the stages that come of it.
struct Planner<'a> {
    cpu: &'a mut Cpu,
    cost: u64,
    /// How many threads will share the work.
    threads: usize,
    stages: Vec<Stage>,
    temporaries: Vec<BufferId>,
}

impl Planner<'_> {
    fn region(&self, buffer: BufferId) -> Region {
        self.cpu.pool.get(buffer).region()
    }

    /// Reads `operand` as `domain`.
    fn reader(&self, operand: &Operand, domain: DType) -> Reader {
        let region = if let Source::Buffer(buffer) = operand.source { self.region(buffer) } else { Region::EMPTY };
        Reader { region, operand: *operand, domain }
    }

    /// Room for 32-bit values that only this operation sees.
    fn temporary(&mut self, words: usize) -> Result<Target> {
        let buffer = self.cpu.allocate(words.saturating_mul(4), Purpose::Result)?;
        self.temporaries.push(buffer);
        Ok(Target { region: self.region(buffer), dtype: DType::U32 })
    }

    /// How many tasks to aim for: several a thread, to absorb slow cores and late starts.
    fn tasks(&self) -> usize {
        let shared = if self.threads == 1 { 1 } else { (self.cost / TASK_COST.start).min(self.threads as u64 * 4) };
        shared.max(self.cost.div_ceil(TASK_COST.end)).clamp(1, 1 << 30) as usize
    }

    /// How many of `count` equal items each task should take.
    fn share(&self, count: usize) -> usize {
        // Elementwise costs are rough, so leave a margin below the longest task.
        count.div_ceil(self.tasks().max((self.cost / (TASK_COST.end / 8)) as usize))
    }
}

/// What a core spends on each row, plane or place in a heap, beyond [`Op::cost`]. It is most of the time of small ones.
fn overhead(op: &Op, out: Output) -> u64 {
    let count = |shape: &[usize]| shape.iter().map(|&extent| extent as u64).product::<u64>();
    match op {
        Op::Product(op) => count(op.batch()) * (4000 + 200 * op.m() as u64),
        Op::Normalize(op) => count(&op.shape[..op.shape.len() - 1]) * 1500,
        Op::TopK(op) => out.len as u64 * u64::from(op.k.max(2).ilog2()) * 500,
        Op::Slide(op) => count(&op.planes).saturating_mul(4000 + 300 * op.window.taps() as u64),
        _ => 0,
    }
}

impl Backend for Cpu {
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
        self.bytes(buffer)[offset..][..bytes.len()].copy_from_slice(bytes);
    }

    fn stores_narrow(&self, op: &Op) -> bool {
        // A normalization keeps its row in the result between passes.
        !matches!(op, Op::Normalize(_))
    }

    fn bytes_per_part(&self) -> usize {
        // A stage, with its reader and its grid, and its node in the queue.
        512
    }

    fn run(&mut self, op: Op, out: Output) -> Result<()> {
        let finished = self.queue.finished();
        self.backlog.finish(finished);
        self.backlog.check()?;
        let cost = op.cost(out).saturating_add(overhead(&op, out));
        let inline = cost < INLINE_COST && finished == self.queue.queued();
        let short = self.backlog.cost() + cost < SHORT_COST;
        // The plan, and so the rounding, must not depend on whether the queue is busy.
        let threads = if cost < INLINE_COST { 1 } else { self.threads };
        let mut planner = Planner { cpu: self, cost, threads, stages: Vec::new(), temporaries: Vec::new() };
        let target = Target { region: planner.region(out.buffer), dtype: out.dtype };
        let mut planned = Ok(());
        match op {
            Op::Map(op) => map::plan(&mut planner, op, target),
            Op::Reduce(op) => planned = reduce::plan(&mut planner, &op, target),
            Op::Normalize(op) => normalize::plan(&mut planner, op, target),
            Op::TopK(op) => planned = top_k::plan(&mut planner, op, target),
            Op::Product(op) => product::plan(&mut planner, &op, target),
            Op::Slide(op) => slide::plan(&mut planner, op, target),
            Op::Gather(op) => moves::gather(&mut planner, op, target),
            Op::Concat(parts) => parts.into_iter().for_each(|part| moves::insert(&mut planner, part, target)),
            Op::Embedding(op) => moves::embedding(&mut planner, op, target, out.len),
        }
        let Planner { stages, temporaries, .. } = planner;
        for stage in stages.into_iter().filter(|_| planned.is_ok()) {
            if inline { self.queue.run_now(&stage) } else { self.queue.push(stage, short) }
        }
        self.backlog.add(self.queue.queued(), cost);
        temporaries.into_iter().for_each(|buffer| self.free(buffer));
        planned
    }

    fn free(&mut self, buffer: BufferId) {
        self.pool.release(buffer, self.queue.queued());
    }
}
