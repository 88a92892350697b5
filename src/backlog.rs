//! The limit on queued work, which stops a loop that never waits.

use std::collections::VecDeque;

use crate::ensure;
use crate::error::{OUT_OF_MEMORY, Result};

const MAX_OPERATIONS: usize = 65_536;
/// Uploads may grow the memory by this much, or by the bytes in use, while freed buffers wait for queued work.
const MAX_UPLOAD_BYTES: u64 = 256 << 20;

struct Unfinished {
    ticket: u64,
    cost: u64,
    upload_bytes: u64,
}

pub struct Backlog {
    waiting: VecDeque<Unfinished>,
    cost: u64,
    max_cost: u64,
    upload_bytes: u64,
}

impl Backlog {
    pub fn new(max_cost: u64) -> Self {
        Self { waiting: VecDeque::new(), cost: 0, max_cost, upload_bytes: 0 }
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

    /// Counts an upload that needs new memory only because the queue is behind, or refuses it past the limit.
    pub fn add_upload(&mut self, bytes: u64, used_bytes: u64) -> Result<()> {
        ensure!(
            self.upload_bytes <= MAX_UPLOAD_BYTES.max(used_bytes),
            OUT_OF_MEMORY,
            "the backlog is full, with {} bytes of uploads queued; await sync() or a read before uploading more",
            self.upload_bytes
        );
        if let Some(last) = self.waiting.back_mut() {
            last.upload_bytes += bytes;
            self.upload_bytes += bytes;
        }
        Ok(())
    }

    pub fn cost(&self) -> u64 {
        self.cost
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn add(&mut self, ticket: u64, cost: u64) {
        self.waiting.push_back(Unfinished { ticket, cost, upload_bytes: 0 });
        self.cost += cost;
    }

    /// Forgets the operations up to `ticket`.
    pub fn finish(&mut self, ticket: u64) {
        while let Some(done) = self.waiting.pop_front_if(|entry| entry.ticket <= ticket) {
            self.cost -= done.cost;
            self.upload_bytes -= done.upload_bytes;
        }
    }
}
