//! The WebGPU back end. [`plan`] turns each `Op` into dispatches, which wait in a batch until it is submitted.
//!
//! Whatever the GPU reports later (errors, finished work) comes back from JavaScript under the ticket of its batch.

pub mod abi;
mod batch;
mod device;
mod health;
mod plan;

use batch::{Batch, Pipeline, Pipelines};
pub use device::{Request, open};
use health::{Health, Log};
use plan::{Abilities, Binding, Dispatch, Planner};
use wasm_bindgen::JsCast;
use wasm_bindgen::prelude::*;

use crate::backlog::Backlog;
use crate::engine::Backend;
use crate::ensure;
use crate::error::{INVALID, OUT_OF_MEMORY, Result, TOO_LARGE};
use crate::heap;
use crate::op::{BufferId, Op, Output};
use crate::pool::{Pool, Purpose, capacity};
use crate::tuning::{Choices, Class};

/// In multiply-adds: about a second of the fastest GPUs, and minutes of a phone's.
const MAX_BACKLOG: u64 = 1 << 46;
/// A batch with this much work is submitted at once, so that the GPU does not wait for the host.
const BATCH_COST: u64 = 1 << 32;
const IDLE_ALLOWANCE: u64 = 256 << 20;

#[wasm_bindgen]
extern "C" {
    /// Opens error scopes.
    #[wasm_bindgen(js_namespace = host, js_name = beginScope)]
    fn begin_scope();
    /// Closes them. The host later calls [`Gpu::settle`], in the order of the tickets.
    #[wasm_bindgen(js_namespace = host, js_name = endScope)]
    fn end_scope(ticket: f64);
}

struct Buffer {
    inner: wgpu::Buffer,
    /// The ticket under which it was made, which also names it, since ids are reused.
    born: u64,
    allocation: Health,
    /// Replaced each time that the buffer is handed out.
    contents: Health,
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // In a browser, dropping alone frees nothing until the next garbage collection.
        self.inner.destroy();
    }
}

impl Buffer {
    fn raw(&self) -> &web_sys::GpuBuffer {
        self.inner.as_webgpu().expect("the WebGPU backend").unchecked_ref()
    }
}

pub struct Gpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
    abilities: Abilities,
    pipelines: Pipelines,
    pool: Pool<Buffer>,
    batch: Batch,
    /// The number of batches submitted. The pool and the backlog count in these.
    submitted: u64,
    log: Log,
    backlog: Backlog,
    pub choices: Choices,
}

impl Gpu {
    fn new(device: wgpu::Device, queue: wgpu::Queue, abilities: Abilities) -> Self {
        let (batch, log, choices) = Default::default();
        let (pipelines, pool, backlog) =
            (Pipelines::new(&device), Pool::new(IDLE_ALLOWANCE), Backlog::new(MAX_BACKLOG));
        Self { device, queue, abilities, pipelines, pool, batch, submitted: 0, log, backlog, choices }
    }

    pub fn raw_device(&self) -> &web_sys::GpuDevice {
        self.device.as_webgpu().expect("the WebGPU backend").unchecked_ref()
    }

    pub fn reserved_bytes(&self) -> u64 {
        self.pool.reserved_bytes()
    }

    pub fn variants(&self, class: Class) -> Vec<&'static str> {
        plan::variants(&self.abilities, class)
    }

    /// Runs `body` in error scopes. If it fails, what was logged since the last scope fails with `code`.
    fn scoped<T>(&mut self, code: &'static str, body: impl FnOnce(&mut Self) -> T) -> T {
        begin_scope();
        let result = body(self);
        end_scope(self.log.close(code) as f64);
        result
    }

    /// A dispatch's pipeline, which a driver may yet refuse.
    fn pipeline(&mut self, &Dispatch { shader, flags, .. }: &Dispatch) -> Pipeline {
        if let Some(pipeline) = self.pipelines.made.get(&(shader, flags)) {
            return pipeline.clone();
        }
        let health = Health::default();
        self.log.record(Vec::new(), health.clone());
        let inner = self.scoped("unavailable", |gpu| gpu.pipelines.make(&gpu.device, shader, flags));
        let pipeline = Pipeline { inner, born: self.log.last_ticket(), health };
        self.pipelines.made.insert((shader, flags), pipeline.clone());
        pipeline
    }

    /// Submits the open batch, and returns the number of batches submitted.
    pub fn flush(&mut self) -> u64 {
        if !self.batch.is_empty() {
            self.scoped("unavailable", |gpu| {
                gpu.batch.submit(&gpu.device, &gpu.queue, &mut gpu.pipelines, &gpu.pool, &mut gpu.log);
            });
            self.submitted += 1;
        }
        self.submitted
    }

    /// The verdict on a ticket's error scopes.
    pub fn settle(&mut self, ticket: u64, error: Option<String>, out_of_memory: bool) {
        if self.log.settle(ticket, error, out_of_memory) {
            self.flush();
            self.pool.purge(self.submitted, &|buffer| buffer.allocation.failed());
        }
    }

    /// Notes that the GPU has finished this many batches. Returns whether more are unfinished.
    pub fn finish(&mut self, batches: u64) -> bool {
        self.backlog.finish(batches);
        !self.backlog.is_empty()
    }

    /// Whether the contents of a buffer are sound, as far as is known.
    pub fn check(&self, buffer: BufferId) -> Result<()> {
        let buffer = self.pool.get(buffer);
        buffer.allocation.check().and(buffer.contents.check())
    }

    /// The first failure since the last call.
    pub fn take_failure(&mut self) -> Result<()> {
        self.log.take_failure()
    }

    /// Fills part of a buffer from the caller's memory, which so never passes through wasm's.
    pub fn upload(&mut self, buffer: BufferId, offset: u32, bytes: &js_sys::Uint8Array) {
        let whole = bytes.length() / 4 * 4;
        self.writing(buffer, &|gpu, raw| {
            let written = gpu.raw_device().queue().write_buffer_with_u32_and_u8_array_and_u32_and_u32(
                raw.raw(),
                offset,
                bytes,
                0,
                whole,
            );
            written.expect("an aligned range");
        });
        if whole < bytes.length() {
            let mut tail = bytes.subarray(whole, bytes.length()).to_vec();
            tail.resize(4, 0);
            self.write(buffer, (offset + whole) as usize, &tail);
        }
    }

    /// A write can only fail for a buffer that failed, which is recorded already. The scope keeps the console quiet.
    fn writing(&mut self, buffer: BufferId, write: &dyn Fn(&Self, &Buffer)) {
        let run = |gpu: &mut Self| write(gpu, gpu.pool.get(buffer));
        if self.log.is_settled(self.pool.get(buffer).born) { run(self) } else { self.scoped(OUT_OF_MEMORY, run) }
    }

    /// Copies between two buffers, at once. wgpu cannot adopt a buffer that JavaScript made.
    fn copy(
        &mut self,
        code: &'static str,
        from: &web_sys::GpuBuffer,
        offset: usize,
        to: &web_sys::GpuBuffer,
        bytes: usize,
    ) {
        self.scoped(code, |gpu| {
            let encoder = gpu.raw_device().create_command_encoder();
            let size = bytes.next_multiple_of(4) as u32;
            encoder
                .copy_buffer_to_buffer_with_u32_and_u32_and_u32(from, offset as u32, to, 0, size)
                .expect("two buffers");
            gpu.raw_device().queue().submit(&[encoder.finish()]);
        });
    }

    /// If `to` could not be allocated, mapping it fails. The next `sync()` says so for one that is `exported` instead.
    pub fn copy_out(
        &mut self,
        from: BufferId,
        offset: usize,
        to: &web_sys::GpuBuffer,
        bytes: usize,
        exported: bool,
    ) -> u64 {
        self.flush();
        if exported {
            self.log.record(Vec::new(), Health::default());
        }
        self.copy(OUT_OF_MEMORY, &self.pool.get(from).raw().clone(), offset, to, bytes);
        self.submitted
    }

    pub fn copy_in(&mut self, from: &web_sys::GpuBuffer, to: BufferId, bytes: usize) {
        self.flush();
        let buffer = self.pool.get(to);
        self.log.record(vec![buffer.allocation.clone()], buffer.contents.clone());
        self.copy(INVALID, from, 0, &buffer.raw().clone(), bytes);
    }
}

impl Backend for Gpu {
    fn max_buffer_bytes(&self) -> usize {
        self.abilities.max_buffer_bytes
    }

    fn allocate(&mut self, bytes: usize, purpose: Purpose) -> Result<BufferId> {
        let limit = self.max_buffer_bytes();
        ensure!(
            bytes <= limit,
            TOO_LARGE,
            "the work needs a buffer of {bytes} bytes, over this GPU's limit of {limit}"
        );
        let size = capacity(bytes, purpose).min(limit);
        while let Some(id) = self.pool.reuse(size, purpose, self.submitted) {
            let buffer = self.pool.get_mut(id);
            if !buffer.allocation.failed() {
                buffer.contents = Health::default();
                return Ok(id);
            }
            self.flush();
            self.pool.remove(id);
        }
        self.pool.trim(self.submitted);
        let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC | wgpu::BufferUsages::COPY_DST;
        let allocation = Health::default();
        self.log.record(Vec::new(), allocation.clone());
        let inner = self.scoped(OUT_OF_MEMORY, |gpu| device::buffer(&gpu.device, size, usage));
        let buffer = Buffer { inner, born: self.log.last_ticket(), allocation, contents: Health::default() };
        self.pool.add(buffer, size).ok_or_else(|| heap::full(bytes))
    }

    fn release_idle(&mut self) {
        self.pool.purge(self.submitted, &|_| true);
        self.pipelines.forget_bind_groups();
    }

    fn write(&mut self, buffer: BufferId, offset: usize, bytes: &[u8]) {
        self.writing(buffer, &|gpu, buffer| gpu.queue.write_buffer(&buffer.inner, offset as u64, bytes));
    }

    fn stores_narrow(&self, op: &Op) -> bool {
        // WGSL stores whole words, and only the elementwise kernel gives each word one owner.
        matches!(op, Op::Map(_))
    }

    fn bytes_per_part(&self) -> usize {
        // The list of dispatches doubles as it grows, and the log keeps a record of each.
        4 * size_of::<Dispatch>()
    }

    fn run(&mut self, op: Op, out: Output) -> Result<()> {
        self.backlog.check()?;
        let mut planner = Planner::new(&self.abilities, &self.choices);
        planner.plan(&op, out);
        let (dispatches, sizes) = planner.finish();
        let temporaries: Vec<_> = sizes.iter().map(|&bytes| self.allocate(bytes, Purpose::Result)).collect();
        let complete = temporaries.iter().all(Result::is_ok);

        for dispatch in dispatches.iter().filter(|_| complete) {
            let buffers = dispatch.bindings.iter().map(|binding| match *binding {
                Binding::None => None,
                Binding::Buffer(buffer) => Some(buffer),
                Binding::Temporary(index) => temporaries[index].as_ref().ok().copied(),
            });
            let buffers: batch::Buffers = buffers.collect();
            // One invalid buffer or pipeline spoils a whole submission, so work with one that may prove so goes alone.
            let pipeline = self.pipeline(dispatch);
            let doubtful = |born, health: &Health| !self.log.is_settled(born) || health.failed();
            let risky = doubtful(pipeline.born, &pipeline.health)
                || buffers.iter().flatten().map(|&id| self.pool.get(id)).any(|b| doubtful(b.born, &b.allocation));
            if risky || self.batch.is_full() {
                self.flush();
            }
            self.batch.push(dispatch, pipeline, buffers, &self.pool);
            if risky {
                self.flush();
            }
        }
        self.backlog.add(self.submitted + u64::from(!self.batch.is_empty()), op.cost(out));
        self.batch.cost += op.cost(out);
        if self.batch.cost >= BATCH_COST {
            self.flush();
        }
        temporaries.iter().flatten().for_each(|&buffer| self.free(buffer));
        temporaries.into_iter().try_for_each(|buffer| buffer.map(drop))
    }

    fn free(&mut self, buffer: BufferId) {
        self.pool.release(buffer, self.submitted + u64::from(!self.batch.is_empty()));
    }
}
