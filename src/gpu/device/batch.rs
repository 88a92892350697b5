//! Dispatches that wait to be encoded together, in one pass.

use std::rc::Rc;

use super::bind_groups::{BindGroups, Resources};
use super::buffer::Buffer;
use super::health::Dependency;
use crate::pool::Pool;

pub enum Binding {
    /// Its buffer of parameters comes too, since that must not be destroyed before it is submitted.
    Ready { group: wgpu::BindGroup, _parameters: Rc<Buffer> },
    /// It is found or made during encoding, where error scopes are open.
    Wanted(Resources),
}

pub struct Command {
    pub pipeline: wgpu::ComputePipeline,
    pub binding: Binding,
    /// In bytes.
    pub parameters_at: u32,
    pub workgroups: [u32; 2],
}

#[derive(Default)]
pub struct Batch {
    pub commands: Vec<Command>,
    /// Those of the eager dispatches, which are uploaded together. A replay's are on the GPU already.
    pub parameters: Vec<u32>,
    pub dependencies: Vec<Dependency>,
    pub cost: u64,
}

impl Batch {
    pub fn encode(&self, pass: &mut wgpu::ComputePass, bind_groups: &mut BindGroups, pool: &Pool<Buffer>) {
        let mut current = None;
        for Command { pipeline, binding, parameters_at, workgroups: [x, y] } in &self.commands {
            if current.replace(pipeline) != Some(pipeline) {
                pass.set_pipeline(pipeline);
            }
            match binding {
                Binding::Ready { group, .. } => pass.set_bind_group(0, group, &[*parameters_at]),
                Binding::Wanted(resources) => {
                    pass.set_bind_group(0, &bind_groups.get(resources, pool), &[*parameters_at])
                }
            }
            pass.dispatch_workgroups(*x, *y, 1);
        }
    }

    pub fn clear(&mut self) {
        self.commands.clear();
        self.parameters.clear();
        self.cost = 0;
    }
}
