//! The meeting point of `ops` and the back end: it allocates results, enforces the limits, and queues or records work.

use std::rc::Rc;

use crate::backend::{Backend, Plan};
use crate::codes::DType;
use crate::error::{List, Result, TOO_LARGE};
use crate::layout::{dims, row_major};
use crate::op::{Bindings, BufferId, MAX_RANK, Map, Op, Output, Part};
use crate::pool::Purpose;
use crate::profile::{Label, Profile};
use crate::recording::{Recorder, Workspace};
use crate::tensor::{Ledger, Storage, Tensor};
use crate::{ensure, heap};

/// A module has one back end.
#[cfg(not(feature = "gpu"))]
pub type Device = crate::cpu::Cpu;
#[cfg(feature = "gpu")]
pub type Device = crate::gpu::device::Gpu;

pub type DevicePlan = Plan<<Device as Backend>::Work>;

/// The most elements that a shape may span, so that every index fits an i32.
pub const MAX_ELEMENTS: usize = i32::MAX as usize;

pub struct Engine {
    pub backend: Device,
    /// While it is recording, work goes to it and nothing is queued.
    pub recorder: Recorder,
    pub workspace: Workspace,
    pub profile: Option<Profile<Device>>,
    ledger: Rc<Ledger>,
    allocations: u64,
}

impl Engine {
    pub fn new(backend: Device) -> Self {
        let (recorder, workspace, ledger) = Default::default();
        Self { backend, recorder, workspace, profile: None, ledger, allocations: 0 }
    }

    pub fn live_bytes(&self) -> u64 {
        self.ledger.live_bytes.get()
    }

    /// Makes sure that the heap has `bytes` free, for allocations that would trap if they failed.
    #[inline(never)]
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

    /// Refuses more work while too much is queued, or the heap has no room to keep track of it.
    pub fn check_backlog(&mut self) -> Result<()> {
        let backlog = self.backend.backlog();
        backlog.check()?;
        let growth = backlog.table_growth();
        self.require_room(growth)
    }

    /// Now and then, makes sure of room for the small allocations of the next calls.
    #[inline(never)]
    fn count_allocation(&mut self) -> Result<()> {
        if self.allocations.is_multiple_of(heap::CALLS_PER_CHECK) {
            self.require_room(heap::CALL_BYTES)?;
        }
        self.allocations += 1;
        Ok(())
    }

    /// Frees the storage that has lost its last tensor. It runs between calls, so that an `Op` under construction
    /// may name the buffer of a temporary that is already dropped.
    #[inline(never)]
    pub fn collect(&mut self) {
        for buffer in self.ledger.released.borrow_mut().drain(..) {
            self.backend.free(buffer);
        }
    }

    /// The bytes of a tensor, if it is within the limits.
    pub fn check_size(&self, shape: &[usize], dtype: DType) -> Result<usize> {
        ensure!(shape.len() <= MAX_RANK, TOO_LARGE, "shape {} has rank {}, over {MAX_RANK}", List(shape), shape.len());
        let span = shape.iter().fold(1u64, |span, &extent| span.saturating_mul(extent.max(1) as u64));
        let bytes = if shape.contains(&0) { 0 } else { span.saturating_mul(dtype.size() as u64) };
        let limit = self.backend.max_buffer_bytes();
        ensure!(
            bytes <= limit as u64,
            TOO_LARGE,
            "{dtype} of shape {} is over the limit of {limit} bytes (info.maxTensorBytes)",
            List(shape)
        );
        // An empty tensor has no bytes, but its strides must fit too.
        ensure!(
            span <= MAX_ELEMENTS as u64,
            TOO_LARGE,
            "the extents of shape {} other than 0 have a product over the limit of {MAX_ELEMENTS}",
            List(shape)
        );
        Ok(bytes as usize)
    }

    /// As [`Self::check_size`], for a narrow result that is first computed in 32 bits.
    pub fn check_wide_size(&self, shape: &[usize], dtype: DType) -> Result<()> {
        let limit = self.backend.max_buffer_bytes();
        ensure!(
            self.check_size(shape, dtype)? / dtype.size() <= limit / 4,
            TOO_LARGE,
            "{dtype} of shape {} is computed in 32 bits, which is over the limit of {limit} bytes (info.maxTensorBytes)",
            List(shape)
        );
        Ok(())
    }

    pub fn allocate(&mut self, bytes: usize, purpose: Purpose) -> Result<Rc<Storage>> {
        self.count_allocation()?;
        let storage = Storage::new(self.backend.allocate(bytes, purpose)?, bytes, &self.ledger);
        if self.recorder.is_active() {
            self.require_room(self.recorder.growth(1))?;
            self.recorder.hold(&storage);
        }
        Ok(storage)
    }

    /// A contiguous tensor with a buffer that is yet to be filled.
    pub fn empty(&mut self, shape: &[usize], dtype: DType, purpose: Purpose) -> Result<Tensor> {
        let storage = self.allocate(self.check_size(shape, dtype)?, purpose)?;
        Ok(Tensor { storage, dtype, offset: 0, shape: dims(shape), strides: row_major(shape) })
    }

    /// A contiguous tensor for queued or recorded work to fill.
    pub fn new_result(&mut self, shape: &[usize], dtype: DType) -> Result<Tensor> {
        if !self.recorder.is_active() {
            self.check_backlog()?;
            return self.empty(shape, dtype, Purpose::Result);
        }
        self.count_allocation()?;
        self.require_room(self.recorder.growth(1))?;
        let storage = self.recorder.new_slot(self.check_size(shape, dtype)?);
        Ok(Tensor { storage, dtype, offset: 0, shape: dims(shape), strides: row_major(shape) })
    }

    /// Queues or records `op`, and returns its result.
    pub fn run(&mut self, op: Op, shape: &[usize], dtype: DType) -> Result<Tensor> {
        if dtype.size() < 4 && !Device::stores_narrow(&op) {
            self.check_wide_size(shape, dtype)?;
            // A recording makes these two steps only after it has fused what it can.
            if !self.recorder.is_active() {
                let wide = self.run(op, shape, dtype.wide())?;
                return self.run(Op::Map(Map::conversion(wide.storage.value, wide.dtype, wide.count())), shape, dtype);
            }
        }
        let result = self.new_result(shape, dtype)?;
        if result.count() > 0 || op.append().is_some() {
            self.submit(op, Output { value: result.storage.value, dtype, len: result.count(), part: None })?;
        }
        Ok(result)
    }

    /// Queues or records `map`, to fill a part of a tensor from [`Self::new_result`].
    pub fn run_into(&mut self, map: Map, result: &Tensor, part: Part) -> Result<()> {
        let len = map.shape.iter().product();
        self.submit(Op::Map(map), Output { value: result.storage.value, dtype: result.dtype, len, part: Some(part) })
    }

    fn submit(&mut self, op: Op, out: Output) -> Result<()> {
        if self.recorder.is_active() {
            self.require_room(self.recorder.growth(1))?;
            return self.recorder.push(op, out);
        }
        self.enqueue(&op, &out, &[])
    }

    /// Names the work since the last labels, in the body that is being recorded or else in the profile.
    pub fn label(&mut self, labels: &[Label]) {
        match &mut self.profile {
            Some(profile) if !self.recorder.is_active() => profile.label(labels),
            _ => self.recorder.label(labels),
        }
    }

    /// Plans one operation and queues it.
    pub fn enqueue(&mut self, op: &Op, out: &Output, slots: &[BufferId]) -> Result<()> {
        let plan: DevicePlan = self.backend.plan(op, out);
        let mut temporaries = Vec::new();
        for &bytes in &plan.temporaries {
            temporaries.push(self.allocate(bytes, Purpose::Result)?.buffer());
        }
        let bindings = Bindings { slots, temporaries: &temporaries };
        match &mut self.profile {
            Some(profile) => profile.enqueue(&mut self.backend, plan, bindings)?,
            None => self.backend.enqueue(plan, bindings),
        }
        Ok(())
    }
}
