//! How many tasks an operation is cut into.

use super::tuning::tasks::{INLINE_COST, MAX_COST, MAX_ROUGH_COST, MIN_COST, PER_THREAD};

#[derive(Clone, Copy)]
pub struct Workload {
    cost: u64,
    /// How many threads will share the work.
    pub threads: usize,
}

impl Workload {
    /// It ignores whether the queue is busy, since the plan decides the rounding.
    pub fn new(cost: u64, threads: usize) -> Self {
        Self { cost, threads: if cost < INLINE_COST { 1 } else { threads } }
    }

    /// How many tasks to aim for.
    #[inline(never)]
    pub fn tasks(self) -> usize {
        let shared = if self.threads == 1 { 1 } else { (self.cost / MIN_COST).min(self.threads as u64 * PER_THREAD) };
        shared.max(self.cost.div_ceil(MAX_COST)).clamp(1, 1 << 30) as usize
    }

    /// How many of `count` equal items each task should take.
    #[inline(never)]
    pub fn share(self, count: usize) -> usize {
        count.div_ceil(self.tasks().max((self.cost / MAX_ROUGH_COST) as usize))
    }
}
