//! The engine's and the host's view of the GPU.

use slab::Slab;
use wasm_bindgen::JsCast;

use super::buffer::{Buffer, raw};
use super::health::{Dependency, Health, ScopeId};
use super::queue::{BatchId, Queue};
use super::replay::Replay;
use super::timestamps::Timestamps;
use crate::backend::{Backend, Insertion, Plan};
use crate::backlog::Backlog;
use crate::error::{INVALID, OUT_OF_MEMORY, Result, TOO_LARGE};
use crate::gpu::plan::{self, Abilities, Dispatch};
use crate::op::{Bindings, BufferId, Op, Output};
use crate::pool::{Purpose, capacity};
use crate::tuning::{Choices, Class};
use crate::{ensure, heap};

/// In multiply-adds: about a second of the fastest GPUs, and minutes of a phone's.
const MAX_BACKLOG: u64 = 1 << 46;

pub struct Gpu {
    queue: Queue,
    abilities: Abilities,
    backlog: Backlog,
    /// Absent if the device has no timestamp queries.
    timestamps: Option<Timestamps>,
    /// A dispatch for each pipeline that the host is compiling.
    requests: Slab<Dispatch>,
    pub choices: Choices,
}

/// Why the host copies to or from a buffer of the pool.
#[derive(Clone, Copy)]
pub enum Transfer {
    /// If it fails, so does the mapping that follows.
    Read,
    /// If it fails, the next `sync()` says so.
    Export,
    /// If it fails, so do the buffer's contents.
    Import,
}

impl Gpu {
    pub(super) fn new(device: wgpu::Device, queue: wgpu::Queue, abilities: Abilities, has_timestamps: bool) -> Self {
        let (requests, choices) = Default::default();
        Self {
            queue: Queue::new(device, queue),
            abilities,
            backlog: Backlog::new(MAX_BACKLOG),
            timestamps: has_timestamps.then(Timestamps::default),
            requests,
            choices,
        }
    }

    pub fn raw_device(&self) -> &web_sys::GpuDevice {
        self.queue.device.as_webgpu().expect("the WebGPU backend").unchecked_ref()
    }

    pub fn reserved_bytes(&self) -> u64 {
        self.queue.pool.reserved_bytes()
    }

    pub fn variants(&self, class: Class) -> Vec<&'static str> {
        plan::variants(&self.abilities, class)
    }

    pub fn widen_f16_in_software(&mut self) {
        self.abilities.unpacks_f16 = false;
    }

    pub fn flush(&mut self) -> BatchId {
        self.queue.flush()
    }

    /// Takes the verdict on some error scopes.
    pub fn settle(&mut self, scope: ScopeId, error: Option<String>, out_of_memory: bool) {
        if self.queue.errors.settle(scope, error, out_of_memory) {
            // What failed may have been the upload of some.
            self.queue.forget_parameters();
            self.queue.pool.purge(self.queue.submitted.0, &|buffer| buffer.creation.health.failed());
        }
    }

    /// Notes that the GPU has finished a batch. Returns whether more are unfinished.
    pub fn finish(&mut self, batch: BatchId) -> bool {
        self.backlog.finish(batch.0);
        !self.backlog.is_empty()
    }

    /// Whether the contents of a buffer are sound, as far as is known.
    pub fn check(&self, buffer: BufferId) -> Result<()> {
        self.queue.pool.get(buffer).healths().iter().try_for_each(Health::check)
    }

    pub fn take_failure(&mut self) -> Result<()> {
        self.queue.errors.take_failure()
    }

    /// Lets `write` fill a buffer. It can only fail for one that has failed already; the scope keeps the console quiet.
    fn writing(&mut self, buffer: BufferId, write: &dyn Fn(&wgpu::Queue, &wgpu::Buffer)) {
        let Queue { pool, errors, inner, .. } = &mut self.queue;
        let run = || write(inner, &pool.get(buffer).inner);
        if errors.is_proven(&pool.get(buffer).creation) { run() } else { errors.scoped(OUT_OF_MEMORY, Vec::new(), run) }
    }

    /// Fills part of a buffer from the caller's memory, which so never passes through wasm's.
    pub fn upload(&mut self, buffer: BufferId, offset: u32, bytes: &js_sys::Uint8Array) {
        let whole = bytes.length() / 4 * 4;
        self.writing(buffer, &|queue, buffer| {
            let queue: &web_sys::GpuQueue = queue.as_webgpu().expect("the WebGPU backend").unchecked_ref();
            let written =
                queue.write_buffer_with_u32_and_u8_array_and_u32_and_u32(raw(buffer), offset, bytes, 0, whole);
            written.expect("an aligned range");
        });
        if whole < bytes.length() {
            let mut tail = bytes.subarray(whole, bytes.length()).to_vec();
            tail.resize(4, 0);
            self.write(buffer, (offset + whole) as usize, &tail);
        }
    }

    /// Submits all work, and then lends a buffer to `copy`, within error scopes.
    pub fn transfer(
        &mut self,
        id: BufferId,
        transfer: Transfer,
        copy: &dyn Fn(&web_sys::GpuBuffer),
    ) -> Result<BatchId> {
        let submitted = self.flush();
        self.check(id)?;
        let buffer = self.queue.pool.get(id);
        let (code, dependency) = match transfer {
            Transfer::Read => (OUT_OF_MEMORY, None),
            Transfer::Export => (OUT_OF_MEMORY, Some(Dependency { sources: Vec::new(), result: Health::default() })),
            Transfer::Import => {
                let sources = vec![buffer.creation.health.clone()];
                (INVALID, Some(Dependency { sources, result: buffer.contents.clone() }))
            }
        };
        self.queue.errors.scoped(code, dependency.into_iter().collect(), || copy(raw(&buffer.inner)));
        Ok(submitted)
    }

    /// Asks the device for each pipeline that `dispatches` lack, so that the host can see the requests and compile them
    /// in the background. Gives their ids.
    pub fn request_pipelines(&mut self, dispatches: &mut dyn Iterator<Item = &Dispatch>) -> Vec<usize> {
        let Queue { pipelines, bind_groups, errors, .. } = &mut self.queue;
        let missing = pipelines.missing(dispatches);
        errors.scoped("unavailable", Vec::new(), || {
            for dispatch in &missing {
                pipelines.request(dispatch, bind_groups);
            }
        });
        missing.into_iter().map(|dispatch| self.requests.insert(dispatch.clone())).collect()
    }

    pub fn end_pipeline_request(&mut self, id: usize, compiled: bool) {
        let dispatch = self.requests.remove(id);
        if compiled {
            self.queue.pipeline(&dispatch);
        }
    }

    pub fn encode(&mut self, replay: &mut Replay, temporaries: &[BufferId]) {
        replay.encode(&mut self.queue, Bindings { slots: &[], temporaries });
    }

    /// As `enqueue`, in a submission of its own, which has timestamps if the device has them.
    pub fn enqueue_timed(&mut self, plan: Plan<Dispatch>, bindings: Bindings) {
        self.flush();
        self.queue.push_timed(&plan.work, bindings, self.timestamps.as_mut());
        self.add_to_backlog(&plan);
    }

    /// A buffer of the timestamps since the last call, which the host must destroy.
    pub fn take_timestamps(&mut self) -> web_sys::GpuBuffer {
        let timestamps = self.timestamps.as_mut().map(std::mem::take).expect("the device has timestamps");
        let Queue { device, inner, errors, .. } = &mut self.queue;
        raw(&errors.create(OUT_OF_MEMORY, Vec::new(), || timestamps.resolve(device, inner)).0).clone()
    }

    fn add_to_backlog(&mut self, plan: &Plan<Dispatch>) {
        self.backlog.add(self.queue.last_batch().0, plan.operations, plan.cost);
    }
}

impl Backend for Gpu {
    type Work = Dispatch;
    type Replay = Replay;
    /// A dispatch with its parameters, and what the log of errors keeps about it.
    const BYTES_PER_OPERATION: usize = 2048;
    // WGSL stores whole words, and only an elementwise kernel that fills a whole buffer gives each word one owner.
    const STORES_NARROW_PARTS: bool = false;
    // A few workgroups for each core of a large GPU.
    const ROWS_TO_FILL: usize = 512;
    const FEW_COLUMNS: usize = 8;
    const WIDENS_F16_SLOWLY: bool = false;
    const KEEPS_CACHES_IN_PANELS: bool = false;
    const GAINS_BY_WINOGRAD: bool = false;
    const FUSES_DECODING: bool = true;

    fn sorts_updates(count: usize, len: usize) -> bool {
        plan::sorts_updates(count, len)
    }

    fn stores_narrow(op: &Op) -> bool {
        plan::stores_narrow(op)
    }

    fn max_buffer_bytes(&self) -> usize {
        self.abilities.max_buffer_bytes
    }

    fn allocate(&mut self, bytes: usize, purpose: Purpose) -> Result<BufferId> {
        let (limit, queue) = (self.max_buffer_bytes(), &mut self.queue);
        ensure!(
            bytes <= limit,
            TOO_LARGE,
            "the work needs a buffer of {bytes} bytes, over this GPU's limit of {limit}"
        );
        let size = capacity(bytes, purpose).min(limit);
        while let Some(id) = queue.pool.reuse(size, purpose, queue.submitted.0) {
            let buffer = queue.pool.get_mut(id);
            if !buffer.creation.health.failed() {
                buffer.contents = Health::default();
                return Ok(id);
            }
            queue.flush();
            queue.pool.remove(id);
        }
        queue.pool.trim(queue.submitted.0);
        let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC | wgpu::BufferUsages::COPY_DST;
        let buffer = Buffer::new(&queue.device, &mut queue.errors, size, usage);
        queue.pool.add(buffer, size).ok_or_else(|| heap::full(bytes))
    }

    fn write(&mut self, buffer: BufferId, offset: usize, bytes: &[u8]) {
        self.writing(buffer, &|queue, buffer| queue.write_buffer(buffer, offset as u64, bytes));
    }

    fn free(&mut self, buffer: BufferId) {
        self.queue.pool.release(buffer, self.queue.last_batch().0);
    }

    fn has_failed(&self, buffer: BufferId) -> bool {
        self.check(buffer).is_err()
    }

    fn forget_contents(&mut self, buffer: BufferId) {
        self.queue.pool.get_mut(buffer).contents = Health::default();
    }

    fn release_idle(&mut self) {
        self.queue.pool.purge(self.queue.submitted.0, &|_| true);
        self.queue.bind_groups.forget();
    }

    fn plan(&self, op: &Op, out: &Output) -> Plan<Dispatch> {
        plan::plan(op, out, &self.abilities, &self.choices)
    }

    fn backlog(&mut self) -> &Backlog {
        &self.backlog
    }

    fn enqueue(&mut self, plan: Plan<Dispatch>, bindings: Bindings) {
        self.queue.push(&plan.work, bindings);
        self.add_to_backlog(&plan);
    }

    fn retain(&mut self, plan: Plan<Dispatch>, foreseen: Vec<Dispatch>) -> Replay {
        Replay::new(plan, foreseen)
    }

    fn can_replay(&self, replay: &Replay) -> bool {
        replay.check().is_ok()
    }

    fn replay(&mut self, replay: &mut Replay, insertions: Vec<Insertion<Dispatch>>, bindings: Bindings) {
        replay.push(&mut self.queue, &insertions, bindings);
        let cost = insertions.iter().fold(replay.plan.cost, |cost, insertion| cost.saturating_add(insertion.plan.cost));
        self.backlog.add(self.queue.last_batch().0, replay.plan.operations, cost);
    }
}
