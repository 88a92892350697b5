//! Gathers dispatches into batches, and submits those.

use std::rc::Rc;

use super::batch::{Batch, Binding, Command};
use super::bind_groups::{BindGroups, Resources, append_parameters};
use super::buffer::Buffer;
use super::health::{Dependency, ErrorLog};
use super::pipelines::{Pipeline, Pipelines};
use super::timestamps::Timestamps;
use crate::gpu::plan::Dispatch;
use crate::op::Bindings;
use crate::pool::Pool;

/// A submission costs the host as much as several dispatches, and the GPU idles until the first.
const MAX_EAGER_DISPATCHES: usize = 32;
/// A batch with this much work, in multiply-adds, is submitted at once, so that the GPU does not wait for the host.
const BATCH_COST: u64 = 1 << 32;
const PARAMETER_BYTES: usize = 64 << 10;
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
    /// The queue orders each upload after the batches before it, so they all use this one buffer.
    parameters: Rc<Buffer>,
}

impl Queue {
    pub fn new(device: wgpu::Device, inner: wgpu::Queue) -> Self {
        let (pipelines, bind_groups) = (Pipelines::new(&device), BindGroups::new(&device));
        let (pool, errors, batch) = (Pool::new(IDLE_ALLOWANCE), ErrorLog::default(), Batch::default());
        let usage = wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST;
        let parameters = Rc::new(Buffer::unchecked(&device, PARAMETER_BYTES, usage));
        Self { device, inner, pool, errors, pipelines, bind_groups, batch, submitted: BatchId(0), parameters }
    }

    /// The batch that holds the last work queued.
    pub fn last_batch(&self) -> BatchId {
        BatchId(self.submitted.0 + u64::from(!self.batch.commands.is_empty()))
    }

    pub fn pipeline(&mut self, dispatch: &Dispatch) -> Pipeline {
        self.pipelines.get(dispatch, &mut self.bind_groups, &mut self.errors)
    }

    /// Queues the dispatches of one operation.
    pub fn push(&mut self, dispatches: &[Dispatch], bindings: Bindings, cost: u64) {
        let mut is_isolated = false;
        for dispatch in dispatches {
            let (pipeline, resources) = (self.pipeline(dispatch), Resources::of(dispatch, &self.parameters, bindings));
            // One invalid object spoils a whole submission, so an operation with one that may prove so goes alone.
            let isolates = !is_isolated && !self.are_proven(&pipeline, &resources);
            if isolates || !self.has_room_for(dispatch) {
                self.flush();
            }
            is_isolated |= isolates;
            self.append(dispatch, pipeline, resources);
        }
        self.end_operation(cost, is_isolated);
    }

    /// Submits the dispatches of one operation in a pass of their own, between two timestamps.
    pub fn push_timed(&mut self, dispatches: &[Dispatch], bindings: Bindings, timestamps: Option<&mut Timestamps>) {
        for dispatch in dispatches {
            let (pipeline, resources) = (self.pipeline(dispatch), Resources::of(dispatch, &self.parameters, bindings));
            self.append(dispatch, pipeline, resources);
        }
        self.submit(timestamps);
    }

    pub fn end_operation(&mut self, cost: u64, is_isolated: bool) {
        self.batch.cost += cost;
        if is_isolated || self.batch.cost >= BATCH_COST {
            self.flush();
        }
    }

    fn are_proven(&self, pipeline: &Pipeline, resources: &Resources) -> bool {
        let buffers = resources.buffers.iter().flatten().map(|&id| &self.pool.get(id).creation);
        buffers.chain([&pipeline.creation]).all(|creation| self.errors.is_proven(creation))
    }

    fn has_room_for(&self, dispatch: &Dispatch) -> bool {
        let Batch { commands, parameters, .. } = &self.batch;
        commands.len() < MAX_EAGER_DISPATCHES && 4 * (parameters.len() + dispatch.parameters.len()) <= PARAMETER_BYTES
    }

    fn append(&mut self, dispatch: &Dispatch, pipeline: Pipeline, resources: Resources) {
        let mut sources = Vec::with_capacity(2 * resources.buffers.len());
        for &id in resources.buffers.iter().flatten() {
            sources.extend(self.pool.get(id).healths());
        }
        let result = sources.pop().expect("the output's contents");
        sources.push(pipeline.creation.health);
        self.batch.dependencies.push(Dependency { sources, result });
        let parameters_at = append_parameters(&mut self.batch.parameters, dispatch);
        let (binding, workgroups) = (Binding::Wanted(resources), dispatch.workgroups);
        self.batch.commands.push(Command { pipeline: pipeline.inner, binding, parameters_at, workgroups });
    }

    /// Submits the open batch, and returns the last that was submitted.
    pub fn flush(&mut self) -> BatchId {
        if !self.batch.commands.is_empty() {
            self.submit(None);
        }
        self.submitted
    }

    fn submit(&mut self, timestamps: Option<&mut Timestamps>) {
        self.errors.scoped("unavailable", std::mem::take(&mut self.batch.dependencies), || {
            if !self.batch.parameters.is_empty() {
                self.inner.write_buffer(&self.parameters.inner, 0, bytemuck::cast_slice(&self.batch.parameters));
            }
            let mut encoder = self.device.create_command_encoder(&Default::default());
            let timestamp_writes = timestamps.map(|timestamps| timestamps.next_pair(&self.device));
            let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
            self.batch.encode(&mut pass, &mut self.bind_groups, &self.pool);
            drop(pass);
            self.inner.submit([encoder.finish()]);
        });
        self.batch.clear();
        self.submitted.0 += 1;
    }
}
