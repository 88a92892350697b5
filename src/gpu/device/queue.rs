//! Gathers dispatches into batches, and submits those.

use super::batch::{Batch, Binding};
use super::bind_groups::{BindGroups, Resources};
use super::buffer::Buffer;
use super::health::{Dependency, ErrorLog, Health};
use super::parameters::ParameterCache;
use super::pipelines::{Pipeline, Pipelines};
use super::timestamps::Timestamps;
use crate::gpu::plan::Dispatch;
use crate::op::Bindings;
use crate::pool::Pool;

/// A submission costs the host as much as several dispatches, and the GPU idles until the first.
const MAX_EAGER_DISPATCHES: usize = 32;
const IDLE_ALLOWANCE: u64 = 256 << 20;

/// Batches are numbered from 1, as they are submitted. The pool and the backlog use these as their tickets.
#[derive(Clone, Copy)]
pub struct BatchId(pub u64);

pub struct Queue {
    pub device: wgpu::Device,
    pub inner: wgpu::Queue,
    pub pool: Pool<Buffer>,
    pub errors: ErrorLog,
    pub pipelines: Pipelines,
    pub bind_groups: BindGroups,
    pub batch: Batch,
    pub submitted: BatchId,
    parameters: ParameterCache,
}

impl Queue {
    pub fn new(device: wgpu::Device, inner: wgpu::Queue) -> Self {
        let (pipelines, bind_groups) = (Pipelines::new(&device), BindGroups::new(&device));
        let (pool, errors, batch) = (Pool::new(IDLE_ALLOWANCE), ErrorLog::default(), Batch::default());
        let parameters = ParameterCache::new(&device);
        Self { device, inner, pool, errors, pipelines, bind_groups, batch, submitted: BatchId(0), parameters }
    }

    /// The batch that holds the last work queued.
    pub fn last_batch(&self) -> BatchId {
        BatchId(self.submitted.0 + u64::from(!self.batch.is_empty()))
    }

    pub fn pipeline(&mut self, dispatch: &Dispatch) -> Pipeline {
        self.pipelines.get(dispatch, &mut self.bind_groups, &mut self.errors)
    }

    /// Queues the dispatches of one operation.
    pub fn push(&mut self, dispatches: &[Dispatch], bindings: Bindings) {
        let mut is_isolated = false;
        for dispatch in dispatches {
            let pipeline = self.pipeline(dispatch);
            // One invalid object spoils a whole submission, so an operation with one that may prove so goes alone.
            let isolates = !is_isolated && !self.are_proven(dispatch, &pipeline, bindings);
            if isolates || self.batch.is_full(MAX_EAGER_DISPATCHES) {
                self.flush();
            }
            is_isolated |= isolates;
            self.append(dispatch, pipeline, bindings);
        }
        self.end_operation(is_isolated);
    }

    /// Submits the dispatches of one operation by themselves, between two timestamps.
    pub fn push_timed(&mut self, dispatches: &[Dispatch], bindings: Bindings, mut timestamps: Option<&mut Timestamps>) {
        let (device, mut is_first) = (self.device.clone(), true);
        for (index, dispatch) in dispatches.iter().enumerate() {
            let pipeline = self.pipeline(dispatch);
            self.append(dispatch, pipeline, bindings);
            let is_last = index + 1 == dispatches.len();
            if is_last || self.batch.has_ample_work() {
                self.submit(timestamps.as_mut().and_then(|timestamps| timestamps.writes(&device, is_first, is_last)));
                is_first = false;
            }
        }
    }

    /// Submits all work, and has later dispatches upload their parameters anew.
    pub fn forget_parameters(&mut self) {
        self.flush();
        self.parameters.clear();
    }

    pub fn end_operation(&mut self, is_isolated: bool) {
        if is_isolated || self.batch.has_ample_work() {
            self.flush();
        }
    }

    fn are_proven(&self, dispatch: &Dispatch, pipeline: &Pipeline, bindings: Bindings) -> bool {
        let buffers = dispatch.values().map(|value| &self.pool.get(bindings.buffer(value)).creation);
        buffers.chain([&pipeline.creation]).all(|creation| self.errors.is_proven(creation))
    }

    /// The dispatch must go in the batch that is open afterwards.
    pub fn resources(&mut self, dispatch: &Dispatch, bindings: Bindings) -> Resources {
        let parameters = self.parameters.block_of(dispatch).unwrap_or_else(|| {
            if dispatch.is_transient {
                _ = self.flush()
            } else {
                self.forget_parameters()
            }
            self.parameters.block_of(dispatch).expect("room in an empty cache")
        });
        Resources::of(dispatch, parameters, bindings)
    }

    fn append(&mut self, dispatch: &Dispatch, pipeline: Pipeline, bindings: Bindings) {
        let resources = self.resources(dispatch, bindings);
        let mut sources = Vec::with_capacity(2 * resources.buffers.len());
        for &id in resources.buffers.iter().flatten() {
            sources.extend(self.pool.get(id).healths());
        }
        let result = sources.pop().expect("the output's contents");
        sources.push(pipeline.creation.health);
        if let Some(cache) = dispatch.updated() {
            // What was read from the cache before must not fail along with this.
            let result = Health::default();
            self.pool.get_mut(bindings.buffer(cache)).contents = result.clone();
            self.batch.dependencies.push(Dependency { sources: sources.clone(), result });
        }
        self.batch.dependencies.push(Dependency { sources, result });
        self.batch.push(dispatch, pipeline.inner, Binding::Wanted(resources));
    }

    /// Submits the open batch, and returns the last that was submitted.
    pub fn flush(&mut self) -> BatchId {
        if !self.batch.is_empty() {
            self.submit(None);
        }
        self.submitted
    }

    fn submit(&mut self, timestamp_writes: Option<wgpu::ComputePassTimestampWrites>) {
        self.errors.scoped("unavailable", std::mem::take(&mut self.batch.dependencies), || {
            self.parameters.upload(&self.inner);
            let mut encoder = self.device.create_command_encoder(&Default::default());
            let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
            self.batch.encode(&mut pass, &mut self.bind_groups, &self.pool);
            drop(pass);
            self.inner.submit([encoder.finish()]);
        });
        self.batch.clear();
        self.submitted.0 += 1;
    }
}
