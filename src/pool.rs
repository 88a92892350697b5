//! Reuse of buffers, for both back ends.

use std::collections::VecDeque;

use slab::Slab;

use crate::op::BufferId;

/// Who fills a new buffer.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Queued work, which runs after all earlier users of the buffer, so any idle one will do.
    Result,
    /// The host, at once, which would overtake earlier users that are still queued.
    Upload,
    /// As `Upload`, but kept for long, so its size is not rounded up.
    Weights,
}

/// Idle buffers may add up to this, or to the bytes in use if those are more.
const IDLE_ALLOWANCE: u64 = 256 << 20;

struct Entry<T> {
    buffer: T,
    capacity: usize,
}

struct Idle {
    id: BufferId,
    /// The last ticket of the queue that may have used it.
    ticket: u64,
}

pub struct Pool<T> {
    entries: Slab<Entry<T>>,
    /// Idle buffers by capacity, each list oldest first.
    idle: Vec<(usize, VecDeque<Idle>)>,
    idle_bytes: u64,
    reserved_bytes: u64,
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self { entries: Slab::new(), idle: Vec::new(), idle_bytes: 0, reserved_bytes: 0 }
    }
}

/// Rounds a size up to one of eight steps an octave, so that changing shapes share buffers.
pub fn capacity(bytes: usize, purpose: Purpose) -> usize {
    let step = if purpose == Purpose::Weights { 0 } else { bytes.next_power_of_two() / 16 };
    bytes.max(1).next_multiple_of(step.max(256))
}

impl<T> Pool<T> {
    pub fn reserved_bytes(&self) -> u64 {
        self.reserved_bytes
    }

    pub fn get(&self, id: BufferId) -> &T {
        &self.entries[id.0].buffer
    }

    pub fn get_mut(&mut self, id: BufferId) -> &mut T {
        &mut self.entries[id.0].buffer
    }

    pub fn add(&mut self, buffer: T, capacity: usize) -> BufferId {
        self.reserved_bytes += capacity as u64;
        BufferId(self.entries.insert(Entry { buffer, capacity }))
    }

    /// An idle buffer, if one fits. Work up to the ticket `passed` can no longer be overtaken.
    pub fn reuse(&mut self, capacity: usize, purpose: Purpose, passed: u64) -> Option<BufferId> {
        let class = self.idle.binary_search_by_key(&capacity, |class| class.0).ok()?;
        let list = &mut self.idle[class].1;
        // The newest is the likeliest to be in a cache.
        let idle =
            if purpose == Purpose::Result { list.pop_back() } else { list.pop_front_if(|x| x.ticket <= passed) }?;
        self.idle_bytes -= capacity as u64;
        Some(idle.id)
    }

    pub fn release(&mut self, id: BufferId, ticket: u64) {
        let capacity = self.entries[id.0].capacity;
        let class = self.idle.binary_search_by_key(&capacity, |class| class.0).unwrap_or_else(|place| {
            self.idle.insert(place, (capacity, VecDeque::new()));
            place
        });
        self.idle[class].1.push_back(Idle { id, ticket });
        self.idle_bytes += capacity as u64;
    }

    /// Drops idle buffers, oldest first, while they exceed their allowance.
    pub fn trim(&mut self, passed: u64) {
        let allowance = IDLE_ALLOWANCE.max(self.reserved_bytes - self.idle_bytes);
        while self.idle_bytes > allowance {
            let tickets = self.idle.iter().filter_map(|class| Some((class.1.front()?.ticket, class.0)));
            let Some(id) = tickets.min().and_then(|oldest| self.reuse(oldest.1, Purpose::Upload, passed)) else {
                return;
            };
            self.remove(id);
        }
    }

    /// Drops the idle buffers that no queued work needs, if `unwanted` says so.
    pub fn purge(&mut self, passed: u64, unwanted: &dyn Fn(&T) -> bool) {
        for (capacity, list) in std::mem::take(&mut self.idle) {
            for Idle { id, ticket } in list {
                self.idle_bytes -= capacity as u64;
                if ticket <= passed && unwanted(self.get(id)) {
                    self.remove(id);
                } else {
                    self.release(id, ticket);
                }
            }
        }
    }

    /// Drops a buffer that is not idle.
    pub fn remove(&mut self, id: BufferId) {
        self.reserved_bytes -= self.entries.remove(id.0).capacity as u64;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_upload_never_takes_a_buffer_that_queued_work_reads() {
        let mut pool = Pool::default();
        let id = pool.add((), 256);
        pool.release(id, 5);
        assert_eq!(pool.reuse(256, Purpose::Upload, 4), None);
        assert_eq!(pool.reuse(256, Purpose::Result, 4), Some(id));
        pool.release(id, 6);
        assert_eq!(pool.reuse(256, Purpose::Upload, 6), Some(id));
    }

    #[test]
    fn trimming_spares_buffers_that_queued_work_needs() {
        let mut pool = Pool::default();
        for ticket in 1..=4 {
            let id = pool.add((), 200 << 20);
            pool.release(id, ticket);
        }
        pool.trim(2);
        assert_eq!(pool.reserved_bytes(), 400 << 20);
        pool.trim(4);
        assert_eq!(pool.reserved_bytes(), 200 << 20);
        pool.purge(4, &|()| true);
        assert_eq!(pool.reserved_bytes(), 0);
    }

    #[test]
    fn rounding_wastes_at_most_an_eighth() {
        for bytes in [2049, 4097, 1_000_001, (1 << 29) + 1] {
            assert!((bytes..=bytes + bytes / 8).contains(&capacity(bytes, Purpose::Result)));
        }
    }
}
