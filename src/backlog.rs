//! The limits on queued work, which stop a loop that never waits.

use std::collections::VecDeque;

use crate::error::{OUT_OF_MEMORY, Result};
use crate::pool::Purpose;
use crate::{ensure, heap};

const MAX_OPERATIONS: usize = 65_536;
/// Uploads may grow the memory by this much, or by the bytes in use, while freed buffers wait for queued work.
const MAX_UPLOAD_BYTES: u64 = 256 << 20;
/// An upload of up to this size, such as a list of tokens, is never refused for that.
const SMALL_UPLOAD_BYTES: usize = 4096;

/// What unfinished work amounts to.
#[derive(Default)]
struct Load {
    operations: usize,
    cost: u64,
    /// The new memory that was taken while freed buffers waited for it, and the part of that which uploads took.
    grown_bytes: u64,
    upload_bytes: u64,
}

pub struct Backlog {
    /// The ticket and load of each unfinished operation or replay.
    waiting: VecDeque<(u64, Load)>,
    total: Load,
    max_cost: u64,
}

impl Backlog {
    pub fn new(max_cost: u64) -> Self {
        // An empty table would ask for room on every call, until something was queued.
        Self { waiting: VecDeque::with_capacity(64), total: Load::default(), max_cost }
    }

    /// Refuses more work once the limit is passed.
    pub fn check(&self) -> Result<()> {
        let count = self.total.operations;
        ensure!(
            count < MAX_OPERATIONS && self.total.cost < self.max_cost,
            OUT_OF_MEMORY,
            "the backlog is full, with {count} operations queued; await sync() or a read before queueing more"
        );
        Ok(())
    }

    /// The room that the heap must have for one more entry.
    pub fn table_growth(&self) -> usize {
        heap::table_growth::<(u64, Load)>(self.waiting.len() + 1, self.waiting.capacity())
    }

    /// Refuses new memory for an upload once the limit is passed.
    pub fn check_growth(&self, bytes: usize, purpose: Purpose, used_bytes: u64) -> Result<()> {
        let uploaded = self.total.upload_bytes;
        ensure!(
            purpose == Purpose::Result || bytes <= SMALL_UPLOAD_BYTES || uploaded <= MAX_UPLOAD_BYTES.max(used_bytes),
            OUT_OF_MEMORY,
            "the backlog is full, with {uploaded} bytes of uploads queued; await sync() or a read before uploading more"
        );
        Ok(())
    }

    pub fn cost(&self) -> u64 {
        self.total.cost
    }

    pub fn grown_bytes(&self) -> u64 {
        self.total.grown_bytes
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn add(&mut self, ticket: u64, operations: usize, cost: u64) {
        self.waiting.push_back((ticket, Load { operations, cost, ..Load::default() }));
        self.total.operations += operations;
        self.total.cost += cost;
    }

    /// Counts new memory that is needed only because the queue is behind, until the work queued so far has finished.
    pub fn add_growth(&mut self, bytes: usize, purpose: Purpose) {
        let Some((_, last)) = self.waiting.back_mut() else { return };
        for load in [last, &mut self.total] {
            load.grown_bytes += bytes as u64;
            load.upload_bytes += if purpose == Purpose::Result { 0 } else { bytes as u64 };
        }
    }

    /// Forgets the operations up to `ticket`.
    pub fn finish(&mut self, ticket: u64) {
        while let Some((_, done)) = self.waiting.pop_front_if(|entry| entry.0 <= ticket) {
            self.total.operations -= done.operations;
            self.total.cost -= done.cost;
            self.total.grown_bytes -= done.grown_bytes;
            self.total.upload_bytes -= done.upload_bytes;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_large_uploads_are_refused_and_only_until_the_work_is_done() {
        let (mut backlog, size) = (Backlog::new(u64::MAX), 200 << 20);
        backlog.add(1, 1, 1);
        [Purpose::Result, Purpose::Result, Purpose::Upload].into_iter().for_each(|why| backlog.add_growth(size, why));
        assert!(backlog.check_growth(size, Purpose::Upload, 0).is_ok());
        backlog.add_growth(size, Purpose::Weights);
        assert!(backlog.check_growth(size, Purpose::Upload, 0).is_err());
        assert!(backlog.check_growth(size, Purpose::Upload, 400 << 20).is_ok());
        assert!(backlog.check_growth(size, Purpose::Result, 0).is_ok());
        assert!(backlog.check_growth(256, Purpose::Upload, 0).is_ok());
        backlog.finish(1);
        assert!(backlog.check_growth(size, Purpose::Upload, 0).is_ok() && backlog.grown_bytes() == 0);
    }
}
