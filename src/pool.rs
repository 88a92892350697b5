//! Reuse of buffers, for both back ends.

use std::collections::VecDeque;

use slab::Slab;

use crate::heap;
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

struct Entry<T> {
    buffer: T,
    capacity: usize,
}

struct Idle {
    id: BufferId,
    /// The last ticket of the queue that may have used it.
    ticket: u64,
}

/// The buffers of one capacity.
struct SizeClass {
    capacity: usize,
    members: usize,
    /// Oldest first. It has room for every member, so that a release cannot fail.
    idle: VecDeque<Idle>,
}

pub struct Pool<T> {
    entries: Slab<Entry<T>>,
    /// In order of capacity.
    classes: Vec<SizeClass>,
    /// Idle buffers may add up to this, or to the bytes in use if those are more.
    idle_allowance: u64,
    idle_bytes: u64,
    reserved_bytes: u64,
}

/// Rounds a size up to one of eight steps an octave, so that changing shapes share buffers.
pub fn capacity(bytes: usize, purpose: Purpose) -> usize {
    let step = if purpose == Purpose::Weights { 0 } else { bytes.next_power_of_two() / 16 };
    bytes.max(1).next_multiple_of(step.max(256))
}

impl<T> Pool<T> {
    pub fn new(idle_allowance: u64) -> Self {
        Self { entries: Slab::new(), classes: Vec::new(), idle_allowance, idle_bytes: 0, reserved_bytes: 0 }
    }

    pub fn reserved_bytes(&self) -> u64 {
        self.reserved_bytes
    }

    pub fn used_bytes(&self) -> u64 {
        self.reserved_bytes - self.idle_bytes
    }

    pub fn is_over_allowance(&self) -> bool {
        self.idle_bytes > self.idle_allowance.max(self.used_bytes())
    }

    pub fn get(&self, id: BufferId) -> &T {
        &self.entries[id.0].buffer
    }

    pub fn get_mut(&mut self, id: BufferId) -> &mut T {
        &mut self.entries[id.0].buffer
    }

    /// Where the class of `capacity` is, or would go.
    fn find_class(&self, capacity: usize) -> Result<usize, usize> {
        self.classes.binary_search_by_key(&capacity, |class| class.capacity)
    }

    fn class_of(&self, id: BufferId) -> usize {
        self.find_class(self.entries[id.0].capacity).expect("made with its first member")
    }

    /// Takes in a new buffer, unless the heap has no room to keep track of it.
    pub fn add(&mut self, buffer: T, capacity: usize) -> Option<BufferId> {
        let found = self.find_class(capacity);
        let class_growth = match found.map(|at| &self.classes[at]) {
            Ok(class) => heap::table_growth::<Idle>(class.members + 1, class.idle.capacity()),
            Err(_) => heap::table_growth::<SizeClass>(self.classes.len() + 1, self.classes.capacity()),
        };
        if !heap::has_room(class_growth + heap::slab_growth(&self.entries, 1)) {
            return None;
        }
        let at = found.unwrap_or_else(|place| {
            self.classes.insert(place, SizeClass { capacity, members: 0, idle: VecDeque::new() });
            place
        });
        let class = &mut self.classes[at];
        class.members += 1;
        class.idle.reserve(class.members - class.idle.len());
        self.reserved_bytes += capacity as u64;
        Some(BufferId(self.entries.insert(Entry { buffer, capacity })))
    }

    /// An idle buffer, if one fits. Work up to the ticket `passed` can no longer be overtaken.
    pub fn reuse(&mut self, capacity: usize, purpose: Purpose, passed: u64) -> Option<BufferId> {
        let at = self.find_class(capacity).ok()?;
        let list = &mut self.classes[at].idle;
        // The newest is the likeliest to be in a cache.
        let idle =
            if purpose == Purpose::Result { list.pop_back() } else { list.pop_front_if(|x| x.ticket <= passed) }?;
        self.idle_bytes -= capacity as u64;
        Some(idle.id)
    }

    pub fn release(&mut self, id: BufferId, ticket: u64) {
        let at = self.class_of(id);
        self.classes[at].idle.push_back(Idle { id, ticket });
        self.idle_bytes += self.classes[at].capacity as u64;
    }

    /// Drops idle buffers, oldest first, while they exceed their allowance.
    pub fn trim(&mut self, passed: u64) {
        while self.is_over_allowance() {
            let tickets = self.classes.iter().filter_map(|class| Some((class.idle.front()?.ticket, class.capacity)));
            let Some(id) = tickets.min().and_then(|oldest| self.reuse(oldest.1, Purpose::Upload, passed)) else {
                return;
            };
            self.remove(id);
        }
    }

    /// Drops the idle buffers that no queued work needs, if `unwanted` says so.
    pub fn purge(&mut self, passed: u64, unwanted: &dyn Fn(&T) -> bool) {
        // Backwards, since a class goes with its last member.
        for at in (0..self.classes.len()).rev() {
            for _ in 0..self.classes[at].idle.len() {
                let Idle { id, ticket } = self.classes[at].idle.pop_front().expect("counted");
                self.idle_bytes -= self.classes[at].capacity as u64;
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
        let at = self.class_of(id);
        self.classes[at].members -= 1;
        if self.classes[at].members == 0 {
            self.classes.remove(at);
        }
        self.reserved_bytes -= self.entries.remove(id.0).capacity as u64;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_upload_never_takes_a_buffer_that_queued_work_reads() {
        let mut pool = Pool::new(256 << 20);
        let id = pool.add((), 256).unwrap();
        pool.release(id, 5);
        assert_eq!(pool.reuse(256, Purpose::Upload, 4), None);
        assert_eq!(pool.reuse(256, Purpose::Result, 4), Some(id));
        pool.release(id, 6);
        assert_eq!(pool.reuse(256, Purpose::Upload, 6), Some(id));
    }

    #[test]
    fn trimming_spares_buffers_that_queued_work_needs() {
        let mut pool = Pool::new(256 << 20);
        for ticket in 1..=4 {
            let id = pool.add((), 200 << 20).unwrap();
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
    fn purging_spares_what_is_in_use_or_awaited_in_every_class() {
        let mut pool = Pool::new(0);
        let ids = [256, 512, 512, 768, 1024].map(|capacity| pool.add((), capacity).unwrap());
        [(0, 1), (1, 1), (2, 3), (4, 2)].into_iter().for_each(|(at, ticket)| pool.release(ids[at], ticket));
        pool.purge(2, &|()| true);
        assert_eq!([pool.idle_bytes, pool.used_bytes()], [512, 768]);
        assert_eq!(pool.reuse(512, Purpose::Result, 2), Some(ids[2]));
    }

    #[test]
    fn rounding_wastes_at_most_an_eighth() {
        for bytes in [2049, 4097, 1_000_001, (1 << 29) + 1] {
            assert!((bytes..=bytes + bytes / 8).contains(&capacity(bytes, Purpose::Result)));
        }
    }
}
