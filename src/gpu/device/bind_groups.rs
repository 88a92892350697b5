//! Bind groups and their layouts. Every kernel binds its parameters, then its inputs, then its output.

use rustc_hash::FxHashMap;
use tinyvec::ArrayVec;
use webgemm_abi::kernels::MAX_INPUTS;

use super::buffer::{Buffer, create_buffer};
use super::health::ScopeId;
use super::parameters::Block;
use crate::gpu::plan::Dispatch;
use crate::op::{Bindings, BufferId};
use crate::pool::Pool;

const MAX_BUFFERS: usize = MAX_INPUTS + 1;
const MAX_CACHED: usize = 2048;

/// What one dispatch binds.
#[derive(Clone)]
pub struct Resources {
    pub parameters: Block,
    /// The inputs, of which a constant has no buffer, then the output.
    pub buffers: ArrayVec<[Option<BufferId>; MAX_BUFFERS]>,
    updates_last_input: bool,
}

impl Resources {
    pub fn of(dispatch: &Dispatch, parameters: Block, bindings: Bindings) -> Self {
        let values = dispatch.inputs.iter().copied().chain([Some(dispatch.output)]);
        let buffers = values.map(|value| value.map(|value| bindings.buffer(value))).collect();
        Self { parameters, buffers, updates_last_input: dispatch.updates_last_input }
    }
}

/// Buffers are named by the scopes that made them, since their ids are reused.
type Key = (ScopeId, [usize; 2], bool, ArrayVec<[ScopeId; MAX_BUFFERS]>);

pub struct BindGroups {
    device: wgpu::Device,
    /// Bound in the place of a constant.
    placeholder: wgpu::Buffer,
    /// By the number of inputs, and whether the last is written.
    layouts: [[Option<wgpu::BindGroupLayout>; 2]; MAX_BUFFERS],
    cache: FxHashMap<Key, wgpu::BindGroup>,
}

impl BindGroups {
    pub fn new(device: &wgpu::Device) -> Self {
        let placeholder = create_buffer(device, 16, wgpu::BufferUsages::STORAGE);
        Self { device: device.clone(), placeholder, layouts: Default::default(), cache: FxHashMap::default() }
    }

    pub fn forget(&mut self) {
        self.cache.clear();
    }

    pub fn get(&mut self, resources: &Resources, pool: &Pool<Buffer>) -> wgpu::BindGroup {
        let name = |buffer: &Option<BufferId>| buffer.map_or(ScopeId::default(), |id| pool.get(id).creation.scope);
        let names = resources.buffers.iter().map(name).collect();
        let Block { buffer, offset, bytes } = &resources.parameters;
        let key = (buffer.creation.scope, [*offset, *bytes], resources.updates_last_input, names);
        if let Some(group) = self.cache.get(&key) {
            return group.clone();
        }
        if self.cache.len() >= MAX_CACHED {
            self.forget();
        }
        let group = self.create(resources, pool);
        self.cache.insert(key, group.clone());
        group
    }

    fn create(&mut self, resources: &Resources, pool: &Pool<Buffer>) -> wgpu::BindGroup {
        let layout = &self.layout(resources.buffers.len() - 1, resources.updates_last_input);
        let Block { buffer, offset, bytes } = &resources.parameters;
        let (offset, size) = (*offset as u64, wgpu::BufferSize::new(*bytes as u64));
        let parameters = wgpu::BufferBinding { buffer: &buffer.inner, offset, size };
        let storage = resources.buffers.iter().map(|buffer| buffer.map_or(&self.placeholder, |id| &pool.get(id).inner));
        let all =
            [wgpu::BindingResource::Buffer(parameters)].into_iter().chain(storage.map(wgpu::Buffer::as_entire_binding));
        let entries: Vec<_> =
            all.zip(0..).map(|(resource, binding)| wgpu::BindGroupEntry { binding, resource }).collect();
        self.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
    }

    pub fn layout(&mut self, inputs: usize, updates_last_input: bool) -> wgpu::BindGroupLayout {
        let entry = |binding: usize| {
            let storage =
                wgpu::BufferBindingType::Storage { read_only: binding + usize::from(updates_last_input) <= inputs };
            let ty = if binding == 0 { wgpu::BufferBindingType::Uniform } else { storage };
            let ty = wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
            wgpu::BindGroupLayoutEntry {
                binding: binding as u32,
                visibility: wgpu::ShaderStages::COMPUTE,
                ty,
                count: None,
            }
        };
        let create = || {
            let entries: Vec<_> = (0..inputs + 2).map(entry).collect();
            self.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries })
        };
        self.layouts[inputs][usize::from(updates_last_input)].get_or_insert_with(create).clone()
    }
}
