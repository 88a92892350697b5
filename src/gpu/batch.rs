//! Dispatches that wait to be submitted together, in one pass with one upload of parameters, and the caches of
//! pipelines and bind groups that encoding them needs.

use std::collections::HashMap;

use tinyvec::ArrayVec;

use super::abi::{GRID_WIDTH, MAX_FLAGS, PARAMETER_QUADS};
use super::health::{Health, Log};
use super::plan::{Dispatch, MAX_BINDINGS};
use super::{Buffer, device};
use crate::op::BufferId;
use crate::pool::Pool;

/// Made by the `kernels` crate.
const SHADERS: &str = include_str!("../../target/wgsl/shaders.txt");
const MAX_DISPATCHES: usize = 32;
/// Each dispatch's parameters start on a multiple of WebGPU's default alignment of uniform offsets.
const ALIGNMENT_WORDS: usize = 256 / 4;
const SLOT_WORDS: usize = (PARAMETER_QUADS * 4).next_multiple_of(ALIGNMENT_WORDS);
const MAX_BIND_GROUPS: usize = 2048;

/// A dispatch's inputs, then its output. An operand that is a constant has none.
pub type Buffers = ArrayVec<[Option<BufferId>; MAX_BINDINGS]>;

struct Pending {
    pipeline: wgpu::ComputePipeline,
    buffers: Buffers,
    parameters_at: usize,
    workgroups: u32,
    sources: Vec<Health>,
    result: Health,
}

#[derive(Default)]
pub struct Batch {
    pending: Vec<Pending>,
    parameters: Vec<u32>,
    pub cost: u64,
}

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.pending.len() == MAX_DISPATCHES
    }

    pub(super) fn push(&mut self, dispatch: &Dispatch, pipeline: Pipeline, buffers: Buffers, pool: &Pool<Buffer>) {
        let parameters_at = self.parameters.len().next_multiple_of(ALIGNMENT_WORDS);
        self.parameters.resize(parameters_at, 0);
        self.parameters.extend(dispatch.parameters());
        let mut sources: Vec<_> = buffers
            .iter()
            .flatten()
            .map(|&id| pool.get(id))
            .flat_map(|b| [b.allocation.clone(), b.contents.clone()])
            .collect();
        let result = sources.pop().expect("an output");
        sources.push(pipeline.health);
        let (pipeline, workgroups) = (pipeline.inner, dispatch.workgroups as u32);
        self.pending.push(Pending { pipeline, buffers, parameters_at, workgroups, sources, result });
    }

    pub(super) fn submit(
        &mut self,
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        caches: &mut Pipelines,
        pool: &Pool<Buffer>,
        log: &mut Log,
    ) {
        // The queue orders this after the batches before, so they can all use the one buffer.
        queue.write_buffer(&caches.parameters, 0, bytemuck::cast_slice(&self.parameters));
        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        let mut current = None;
        for work in self.pending.drain(..) {
            if current.as_ref() != Some(&work.pipeline) {
                pass.set_pipeline(current.insert(work.pipeline));
            }
            pass.set_bind_group(0, caches.bind_group(device, &work.buffers, pool), &[4 * work.parameters_at as u32]);
            pass.dispatch_workgroups(work.workgroups.min(GRID_WIDTH), work.workgroups.div_ceil(GRID_WIDTH), 1);
            log.record(work.sources, work.result);
        }
        drop(pass);
        queue.submit([encoder.finish()]);
        self.parameters.clear();
        self.cost = 0;
    }
}

struct Shader {
    module: wgpu::ShaderModule,
    inputs: usize,
    /// A bit for each flag that it declares.
    flags: u32,
}

#[derive(Clone)]
pub struct Pipeline {
    pub inner: wgpu::ComputePipeline,
    /// The ticket under which it was made.
    pub born: u64,
    pub health: Health,
}

pub struct Pipelines {
    parameters: wgpu::Buffer,
    /// Bound in the place of a constant.
    placeholder: wgpu::Buffer,
    /// By the number of inputs.
    layouts: [Option<wgpu::BindGroupLayout>; MAX_BINDINGS],
    shaders: HashMap<&'static str, Shader>,
    pub made: HashMap<(&'static str, [u32; MAX_FLAGS]), Pipeline>,
    bind_groups: HashMap<ArrayVec<[u64; MAX_BINDINGS]>, wgpu::BindGroup>,
}

impl Pipelines {
    pub fn new(device: &wgpu::Device) -> Self {
        let usage = wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST;
        let (layouts, shaders, made, bind_groups) = Default::default();
        let parameters = device::buffer(device, MAX_DISPATCHES * SLOT_WORDS * 4, usage);
        Self {
            parameters,
            placeholder: device::buffer(device, 16, wgpu::BufferUsages::STORAGE),
            layouts,
            shaders,
            made,
            bind_groups,
        }
    }

    pub fn forget_bind_groups(&mut self) {
        self.bind_groups.clear();
    }

    pub fn make(
        &mut self,
        device: &wgpu::Device,
        name: &'static str,
        flags: [u32; MAX_FLAGS],
    ) -> wgpu::ComputePipeline {
        let shader = self.shaders.entry(name).or_insert_with(|| compile(device, name));
        let names = ["O0", "O1", "O2", "O3", "O4", "O5", "O6", "O7", "O8", "O9"];
        let declared = (0..MAX_FLAGS).filter(|flag| shader.flags >> flag & 1 == 1);
        let constants: Vec<_> = declared.map(|flag| (names[flag], f64::from(flags[flag]))).collect();
        let bind_group_layouts = &[Some(layout(device, &mut self.layouts, shader.inputs))];
        device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(name),
            layout: Some(
                &device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                    bind_group_layouts,
                    ..Default::default()
                }),
            ),
            module: &shader.module,
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions { constants: &constants, ..Default::default() },
            cache: None,
        })
    }

    fn bind_group(&mut self, device: &wgpu::Device, buffers: &Buffers, pool: &Pool<Buffer>) -> &wgpu::BindGroup {
        if self.bind_groups.len() >= MAX_BIND_GROUPS {
            self.forget_bind_groups();
        }
        let key = buffers.iter().map(|buffer| buffer.map_or(0, |id| pool.get(id).born)).collect();
        self.bind_groups.entry(key).or_insert_with(|| {
            let size = wgpu::BufferSize::new(PARAMETER_QUADS as u64 * 16);
            let parameters =
                wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer: &self.parameters, offset: 0, size });
            let storage = buffers
                .iter()
                .map(|buffer| buffer.map_or(&self.placeholder, |id| &pool.get(id).inner).as_entire_binding());
            let resources = [parameters].into_iter().chain(storage).zip(0..);
            let entries: Vec<_> =
                resources.map(|(resource, binding)| wgpu::BindGroupEntry { binding, resource }).collect();
            let layout = layout(device, &mut self.layouts, buffers.len() - 1);
            device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
        })
    }
}

fn compile(device: &wgpu::Device, name: &str) -> Shader {
    let line =
        SHADERS.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')).expect("a shader of that name");
    let mut fields = line.splitn(3, ' ');
    let [inputs, flags] =
        [(); 2].map(|()| fields.next().and_then(|field| field.parse::<u32>().ok()).expect("a number"));
    let source = wgpu::ShaderSource::Wgsl(fields.next().expect("a text").into());
    let module = device.create_shader_module(wgpu::ShaderModuleDescriptor { label: Some(name), source });
    Shader { module, inputs: inputs as usize, flags }
}

/// Parameters at a dynamic offset, `inputs` buffers to read and one to write.
fn layout<'a>(
    device: &wgpu::Device,
    layouts: &'a mut [Option<wgpu::BindGroupLayout>],
    inputs: usize,
) -> &'a wgpu::BindGroupLayout {
    layouts[inputs].get_or_insert_with(|| {
        let entry = |binding: usize| {
            let storage = wgpu::BufferBindingType::Storage { read_only: binding <= inputs };
            let ty = if binding == 0 { wgpu::BufferBindingType::Uniform } else { storage };
            let ty = wgpu::BindingType::Buffer { ty, has_dynamic_offset: binding == 0, min_binding_size: None };
            wgpu::BindGroupLayoutEntry {
                binding: binding as u32,
                visibility: wgpu::ShaderStages::COMPUTE,
                ty,
                count: None,
            }
        };
        let entries: Vec<_> = (0..inputs + 2).map(entry).collect();
        device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries })
    })
}
