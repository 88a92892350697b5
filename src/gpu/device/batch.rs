//! Dispatches that wait to be encoded together, in one pass.

use std::rc::Rc;

use super::bind_groups::{BindGroups, Resources};
use super::buffer::Buffer;
use super::health::Dependency;
use crate::gpu::plan::Dispatch;
use crate::pool::Pool;

/// A batch with this much work, in multiply-adds, is submitted at once, so that the GPU does not wait for the host.
const AMPLE_COST: u64 = 1 << 32;

pub enum Binding {
    /// Its buffer of parameters comes too, since that must not be destroyed before it is submitted.
    Ready { group: wgpu::BindGroup, _parameters: Rc<Buffer> },
    /// It is found or made during encoding, where error scopes are open.
    Wanted(Resources),
}

struct Command {
    pipeline: wgpu::ComputePipeline,
    binding: Binding,
    workgroups: [u32; 2],
}

#[derive(Default)]
pub struct Batch {
    pub dependencies: Vec<Dependency>,
    commands: Vec<Command>,
    cost: u64,
}

impl Batch {
    pub fn push(&mut self, dispatch: &Dispatch, pipeline: wgpu::ComputePipeline, binding: Binding) {
        self.commands.push(Command { pipeline, binding, workgroups: dispatch.workgroups });
        self.cost += dispatch.cost;
    }

    /// Whether it should be submitted before it takes another dispatch.
    pub fn is_full(&self, most_dispatches: usize) -> bool {
        self.commands.len() >= most_dispatches || self.has_ample_work()
    }

    pub fn is_empty(&self) -> bool {
        self.commands.is_empty()
    }

    pub fn has_ample_work(&self) -> bool {
        self.cost >= AMPLE_COST
    }

    pub fn encode(&self, pass: &mut wgpu::ComputePass, bind_groups: &mut BindGroups, pool: &Pool<Buffer>) {
        let mut current = None;
        for Command { pipeline, binding, workgroups: [x, y] } in &self.commands {
            if current.replace(pipeline) != Some(pipeline) {
                pass.set_pipeline(pipeline);
            }
            match binding {
                Binding::Ready { group, .. } => pass.set_bind_group(0, group, &[]),
                Binding::Wanted(resources) => pass.set_bind_group(0, &bind_groups.get(resources, pool), &[]),
            }
            pass.dispatch_workgroups(*x, *y, 1);
        }
    }

    pub fn clear(&mut self) {
        self.commands.clear();
        self.cost = 0;
    }
}
