//! What the engine asks of a back end: memory, pure planning, and an in-order queue.

use crate::backlog::Backlog;
use crate::error::Result;
use crate::op::{Bindings, BufferId, Op, Output};
use crate::pool::Purpose;

/// How a back end will do one operation, or all those of a recording.
pub struct Plan<Work> {
    /// The stages or dispatches, in order.
    pub work: Vec<Work>,
    /// The bytes of each `Value::Temporary`.
    pub temporaries: Vec<usize>,
    /// The kernel that was chosen, for profiles.
    pub variant: &'static str,
    /// In multiply-adds, as `Op::cost`.
    pub cost: u64,
    pub operations: usize,
}

/// Work that is planned anew for each replay, since it depends on the length of a cache.
pub struct Insertion<Work> {
    /// How much of the retained plan's work goes before it.
    pub place: usize,
    pub plan: Plan<Work>,
}

/// Work runs in the order that it is queued, so a buffer may be freed as soon as the last work that uses it is queued.
pub trait Backend {
    type Work;
    /// A plan in the form that is the cheapest to queue again and again.
    type Replay;
    /// More than the heap that it takes to plan and queue one operation.
    const BYTES_PER_OPERATION: usize;
    /// About how many long rows of a softmax or a norm keep all its cores busy.
    const ROWS_TO_FILL: usize;
    /// A product with up to this many columns is faster as its transpose.
    const FEW_COLUMNS: usize;
    /// Whether widening an f16 takes it many instructions. Such a back end reads weights that have scaled halves, and
    /// is given f32 copies of the operands that a product reads often.
    const WIDENS_F16_SLOWLY: bool;
    /// As `CacheLayout::is_in_panels`.
    const KEEPS_CACHES_IN_PANELS: bool;
    /// Whether multiplying takes so much of a convolution's time that passes over memory which spare some are worth it.
    const GAINS_BY_WINOGRAD: bool;
    /// Whether it takes a product's prologue, and norms within attention.
    const FUSES_DECODING: bool;
    /// Whether a scatter of `count` updates a row into `len` elements wants them sorted by index.
    fn sorts_updates(_count: usize, _len: usize) -> bool {
        false
    }

    fn max_buffer_bytes(&self) -> usize;
    fn allocate(&mut self, bytes: usize, purpose: Purpose) -> Result<BufferId>;
    /// Fills part of a buffer that was allocated for the host. `offset` is a multiple of 4.
    fn write(&mut self, buffer: BufferId, offset: usize, bytes: &[u8]);
    fn free(&mut self, buffer: BufferId);
    /// Whether a buffer or its contents are known to have failed, which a GPU reports late.
    fn has_failed(&self, _: BufferId) -> bool {
        false
    }
    /// Clears any failure of a buffer's contents, none of which will be read again.
    fn forget_contents(&mut self, _: BufferId) {}
    /// Drops the buffers that nothing uses.
    fn release_idle(&mut self);

    /// Whether `op` can itself store elements that are narrower than 32 bits.
    fn stores_narrow(op: &Op) -> bool;
    /// Whether it can store them in a part of a buffer.
    const STORES_NARROW_PARTS: bool;
    /// It depends on nothing but its arguments, the device and the tuning. `out` is not empty, unless `op`
    /// only appends. As a cache grows, a plan keeps all its kernels, and none of its temporaries shrinks.
    fn plan(&self, op: &Op, out: &Output) -> Plan<Self::Work>;

    /// The queued work that is not known to have finished.
    fn backlog(&mut self) -> &Backlog;
    fn enqueue(&mut self, plan: Plan<Self::Work>, bindings: Bindings);
    /// `foreseen` has every kernel that an insertion may use.
    fn retain(&mut self, plan: Plan<Self::Work>, foreseen: Vec<Self::Work>) -> Self::Replay;
    /// It is false once something that a replay relies on has failed, such as a GPU's allocation.
    fn can_replay(&self, _: &Self::Replay) -> bool {
        true
    }
    /// As `enqueue`. Only the insertions and the slots of `bindings` differ from one call to the next.
    fn replay(&mut self, replay: &mut Self::Replay, insertions: Vec<Insertion<Self::Work>>, bindings: Bindings);
}
