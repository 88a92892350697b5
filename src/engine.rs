//! The meeting point of `ops` and a back end: it allocates results, enforces the limits and queues work.

use std::rc::Rc;

use crate::codes::DType;
use crate::ensure;
use crate::error::{List, Result, TOO_LARGE};
use crate::heap;
use crate::op::{BufferId, MAX_RANK, Op, Output};
use crate::ops::elementwise::cast;
use crate::pool::Purpose;
use crate::tensor::{Ledger, Storage, Tensor, dims, row_major};

/// The most elements that a shape may span, so that every index fits an i32.
pub const MAX_ELEMENTS: usize = i32::MAX as usize;

/// An in-order queue of work. A buffer may be freed as soon as the last work that uses it is queued.
pub trait Backend {
    fn max_buffer_bytes(&self) -> usize;
    fn allocate(&mut self, bytes: usize, purpose: Purpose) -> Result<BufferId>;
    /// Drops the buffers that nothing uses.
    fn release_idle(&mut self);
    /// Fills part of a buffer that was allocated for the host. `offset` is a multiple of 4.
    fn write(&mut self, buffer: BufferId, offset: usize, bytes: &[u8]);
    /// Whether `op` can itself store elements that are narrower than 32 bits.
    fn stores_narrow(&self, op: &Op) -> bool;
    /// More than the heap that it takes to plan and queue one part of a concat.
    fn bytes_per_part(&self) -> usize;
    fn run(&mut self, op: Op, out: Output) -> Result<()>;
    fn free(&mut self, buffer: BufferId);
}

pub struct Engine<B: ?Sized = dyn Backend> {
    ledger: Rc<Ledger>,
    allocations: u64,
    pub backend: B,
}

impl<B: Backend> Engine<B> {
    pub fn new(backend: B) -> Self {
        Self { ledger: Rc::default(), allocations: 0, backend }
    }
}

impl<B: Backend + ?Sized> Engine<B> {
    pub fn live_bytes(&self) -> u64 {
        self.ledger.live_bytes.get()
    }

    /// Makes sure that the heap has `bytes` free, for allocations that would trap if they failed.
    pub fn require_room(&mut self, bytes: usize) -> Result<()> {
        if heap::has_room(bytes) {
            return Ok(());
        }
        self.backend.release_idle();
        if heap::has_room(bytes) { Ok(()) } else { Err(heap::full(bytes)) }
    }

    /// As [`Self::require_room`], for a list of items. What the next calls need must remain beside it.
    pub fn require_list(&mut self, count: usize, item_bytes: usize) -> Result<()> {
        self.require_room(count.saturating_mul(item_bytes).saturating_add(heap::CALL_BYTES))
    }

    /// Frees the storage that has lost its last tensor. It runs between calls, so that an `Op` under construction
    /// may name the buffer of a temporary that is already dropped.
    pub fn collect(&mut self) {
        for buffer in self.ledger.released.borrow_mut().drain(..) {
            self.backend.free(buffer);
        }
    }
}

impl Engine {
    /// The bytes of a tensor, if it is within the limits.
    pub fn check_size(&self, shape: &[usize], dtype: DType) -> Result<usize> {
        ensure!(shape.len() <= MAX_RANK, TOO_LARGE, "shape {} has rank {}, over {MAX_RANK}", List(shape), shape.len());
        let span = shape.iter().fold(1u64, |span, &extent| span.saturating_mul(extent.max(1) as u64));
        let bytes = if shape.contains(&0) { 0 } else { span.saturating_mul(dtype.size() as u64) };
        let limit = self.backend.max_buffer_bytes();
        ensure!(
            span <= MAX_ELEMENTS as u64 && bytes <= limit as u64,
            TOO_LARGE,
            "{dtype} of shape {} is over the limit of {limit} bytes (info.maxTensorBytes)",
            List(shape)
        );
        Ok(bytes as usize)
    }

    pub fn allocate(&mut self, bytes: usize, purpose: Purpose) -> Result<Rc<Storage>> {
        if self.allocations.is_multiple_of(heap::CALLS_PER_CHECK) {
            self.require_room(heap::CALL_BYTES)?;
        }
        self.allocations += 1;
        Ok(Storage::new(self.backend.allocate(bytes, purpose)?, bytes, &self.ledger))
    }

    /// A contiguous tensor that is yet to be filled.
    pub fn empty(&mut self, shape: &[usize], dtype: DType, purpose: Purpose) -> Result<Tensor> {
        let storage = self.allocate(self.check_size(shape, dtype)?, purpose)?;
        Ok(Tensor { storage, dtype, offset: 0, shape: dims(shape), strides: row_major(shape) })
    }

    /// Queues `op`, and returns its result.
    pub fn run(&mut self, op: Op, shape: &[usize], dtype: DType) -> Result<Tensor> {
        if dtype.size() < 4 && !self.backend.stores_narrow(&op) {
            let limit = self.backend.max_buffer_bytes();
            ensure!(
                self.check_size(shape, dtype)? / dtype.size() <= limit / 4,
                TOO_LARGE,
                "{dtype} of shape {} is computed in 32 bits, which is over the limit of {limit} bytes (info.maxTensorBytes)",
                List(shape)
            );
            let wide = self.run(op, shape, dtype.wide())?;
            return cast(self, &wide, dtype);
        }
        let result = self.empty(shape, dtype, Purpose::Result)?;
        let len = result.count();
        if let Op::Concat(parts) = &op {
            self.require_list(parts.len(), self.backend.bytes_per_part())?;
        }
        if len > 0 {
            self.backend.run(op, Output { buffer: result.storage.buffer, dtype, len })?;
        }
        Ok(result)
    }
}
