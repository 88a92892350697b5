//! The module's own memory. An ordinary allocation that fails is a trap, so whatever may be large asks here first, and
//! leaves room for the small ones.

use slab::Slab;

use crate::error::{Error, OUT_OF_MEMORY};

/// Asking costs a tenth of a small call, so it is done once for this many.
pub const CALLS_PER_CHECK: u64 = 32;
/// More than those calls allocate without asking.
pub const CALL_BYTES: usize = 2 << 20;
/// What large allocations must leave free, so that calls go on working once they are refused.
pub const HEADROOM: usize = 2 * CALL_BYTES;

/// Whether `bytes` can be allocated in one piece. If they can, the memory has now grown to hold them.
#[inline]
pub fn has_room(bytes: usize) -> bool {
    bytes == 0 || std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes).is_ok()
}

/// The room that a table must find to hold `needed` items. It grows by doubling.
pub fn table_growth<T>(needed: usize, capacity: usize) -> usize {
    if needed > capacity { needed.saturating_mul(2 * size_of::<T>()).saturating_add(HEADROOM) } else { 0 }
}

/// As [`table_growth`], for `more` entries in a slab, each of which has a tag.
pub fn slab_growth<T>(slab: &Slab<T>, more: usize) -> usize {
    table_growth::<(T, usize)>(slab.len() + more, slab.capacity())
}

pub fn full(bytes: usize) -> Error {
    let advice = "dispose of tensors, then await sync() so that queued work lets go of them";
    Error::new(OUT_OF_MEMORY, format_args!("wasm memory has no room for {bytes} more bytes; {advice}"))
}

/// The size of the memory in pages, as this thread knows it. Natively, it is 0.
pub fn pages() -> usize {
    cfg_select! {
        target_arch = "wasm32" => std::arch::wasm32::memory_size::<0>(),
        _ => 0,
    }
}

/// As [`pages`], once this thread has learnt of any growth. Growing by nothing is how wasm asks for that.
pub fn refresh_pages() -> usize {
    cfg_select! {
        target_arch = "wasm32" => std::arch::wasm32::memory_grow::<0>(0),
        _ => 0,
    }
}
