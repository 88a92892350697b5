//! The limit on queued work, which stops a loop that never waits.

use std::collections::VecDeque;

use crate::ensure;
use crate::error::{OUT_OF_MEMORY, Result};

const MAX_OPERATIONS: usize = 65_536;

pub struct Backlog {
    /// The ticket and cost of each unfinished operation.
    waiting: VecDeque<(u64, u64)>,
    cost: u64,
    max_cost: u64,
}

impl Backlog {
    pub fn new(max_cost: u64) -> Self {
        Self { waiting: VecDeque::new(), cost: 0, max_cost }
    }

    /// Refuses more work once the limit is passed.
    pub fn check(&self) -> Result<()> {
        ensure!(
            self.waiting.len() < MAX_OPERATIONS && self.cost < self.max_cost,
            OUT_OF_MEMORY,
            "the backlog is full, with {} operations queued; await sync() or a read before queueing more",
            self.waiting.len()
        );
        Ok(())
    }

    pub fn cost(&self) -> u64 {
        self.cost
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn add(&mut self, ticket: u64, cost: u64) {
        self.waiting.push_back((ticket, cost));
        self.cost += cost;
    }

    /// Forgets the operations up to `ticket`.
    pub fn finish(&mut self, ticket: u64) {
        while let Some((_, cost)) = self.waiting.pop_front_if(|entry| entry.0 <= ticket) {
            self.cost -= cost;
        }
    }
}
