//! The memory of tensors. A buffer knows which queued work uses it, and lends itself to the host only after that.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use crate::cpu::tuning::memory::PAGE_ALIGNED_BYTES;
use crate::heap;

/// Vector loads may run this far past the last element.
const SLACK_BYTES: usize = 128;

pub struct Buffer {
    region: Region,
    /// The tickets of the last queued work that writes it, and of the last that reads or writes it.
    last_write: u64,
    last_use: u64,
}

/// The address of a [`Buffer`], for queued work. It keeps nothing alive, so every way to its contents is unsafe.
#[derive(Clone, Copy, PartialEq)]
pub struct Region {
    start: NonNull<u32>,
    words: usize,
}

// SAFETY: it is only an address. Whoever follows it answers for the other threads.
unsafe impl Send for Region {}
// SAFETY: as for `Send`.
unsafe impl Sync for Region {}

fn layout(words: usize) -> Option<Layout> {
    Layout::from_size_align(4 * words, if 4 * words < PAGE_ALIGNED_BYTES { 64 } else { 4096 }).ok()
}

/// Allocates memory in which every byte has some value.
///
/// # Safety
/// The size must not be zero.
unsafe fn allocate_initialised(layout: Layout) -> *mut u8 {
    cfg_select! {
        target_arch = "wasm32" => {
            // Every byte of a wasm memory has a value, so clearing it would only touch each page once more. The
            // compiler takes new memory for undefined until something may have written it. A call out to the host,
            // which is given the address and can reach the whole memory, is such a thing. Any function will do.
            // SAFETY: the caller's promise.
            let start = unsafe { alloc::alloc(layout) };
            js_sys::Math::abs(start.expose_provenance() as f64);
            start
        }
        // SAFETY: the caller's promise.
        _ => unsafe { alloc::alloc_zeroed(layout) },
    }
}

impl Buffer {
    pub fn new(bytes: usize) -> Option<Self> {
        let words = bytes.checked_add(SLACK_BYTES)?.div_ceil(8) * 2;
        // SAFETY: the slack makes the size more than zero.
        let start = NonNull::new(unsafe { allocate_initialised(layout(words)?) })?.cast();
        let buffer = Self { region: Region { start, words }, last_write: 0, last_use: 0 };
        heap::has_room(heap::HEADROOM).then_some(buffer)
    }

    /// Its address, for work that reads it until `ticket` has finished.
    pub fn read_until(&mut self, ticket: u64) -> Region {
        self.last_use = ticket;
        self.region
    }

    /// Its address, for work that writes it until `ticket` has finished.
    pub fn write_until(&mut self, ticket: u64) -> Region {
        self.last_write = ticket;
        self.read_until(ticket)
    }

    /// For the host to read, while workers may be reading too. `finished` is the queue's last finished ticket.
    pub fn bytes(&self, finished: u64) -> &[u8] {
        assert!(self.last_write <= finished, "queued work writes this buffer");
        // SAFETY: no queued work writes it, and none can be queued without borrowing it mutably.
        bytemuck::cast_slice(unsafe { self.region.words() })
    }

    /// For the host to fill. `finished` is the queue's last finished ticket.
    pub fn bytes_mut(&mut self, finished: u64) -> &mut [u8] {
        assert!(self.last_use <= finished, "queued work uses this buffer");
        // SAFETY: the allocation is this long and initialised, and no queued work uses it.
        unsafe { std::slice::from_raw_parts_mut(self.region.start(), self.region.len()) }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { alloc::dealloc(self.region.start(), layout(self.region.words).expect("checked in new")) }
    }
}

impl Region {
    pub const EMPTY: Self = Self { start: NonNull::dangling(), words: 0 };

    pub fn start(self) -> *mut u8 {
        self.start.as_ptr().cast()
    }

    /// In bytes.
    pub fn len(self) -> usize {
        4 * self.words
    }

    /// # Safety
    /// For as long as `self` is borrowed, the buffer must be alive and nothing may write it.
    #[inline(always)]
    pub unsafe fn words(&self) -> &[u32] {
        // SAFETY: the allocation is this long, aligned and initialised. The rest is the caller's promise.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.words) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_host_may_read_beside_queued_readers() {
        let mut buffer = Buffer::new(4).unwrap();
        buffer.bytes_mut(0)[0] = 7;
        buffer.write_until(1);
        buffer.read_until(2);
        assert_eq!(buffer.bytes(1)[0], 7);
    }

    #[test]
    #[should_panic = "queued work writes"]
    fn the_host_may_not_read_before_a_queued_writer() {
        let mut buffer = Buffer::new(4).unwrap();
        buffer.write_until(1);
        buffer.bytes(0);
    }

    #[test]
    #[should_panic = "queued work uses"]
    fn the_host_may_not_write_before_a_queued_reader() {
        let mut buffer = Buffer::new(4).unwrap();
        buffer.read_until(1);
        buffer.bytes_mut(0);
    }
}
