//! The cache of pipelines: one for each shader and set of overrides.

use lzma_rust2::LzmaReader;
use rustc_hash::FxHashMap;

use super::bind_groups::BindGroups;
use super::health::{Creation, ErrorLog};
use crate::gpu::plan::Dispatch;

/// Made by the `kernels` crate: a line for each shader, with its name and its text.
const SHADERS: &[u8] = include_bytes!("../../../target/wgsl/shaders.lzma");

fn unpack_shaders() -> std::io::Result<String> {
    std::io::read_to_string(LzmaReader::new_mem_limit(SHADERS, u32::MAX, None)?)
}

#[derive(Clone)]
pub struct Pipeline {
    pub inner: wgpu::ComputePipeline,
    pub creation: Creation,
}

struct Shader {
    module: wgpu::ShaderModule,
    layout: wgpu::PipelineLayout,
    /// By their overrides.
    pipelines: FxHashMap<Vec<u32>, Pipeline>,
}

pub struct Pipelines {
    device: wgpu::Device,
    texts: String,
    shaders: FxHashMap<&'static str, Shader>,
}

impl Pipelines {
    pub fn new(device: &wgpu::Device) -> Self {
        let texts = unpack_shaders().expect("the build compressed them");
        Self { device: device.clone(), texts, shaders: FxHashMap::default() }
    }

    fn find(&self, dispatch: &Dispatch) -> Option<&Pipeline> {
        self.shaders.get(dispatch.shader)?.pipelines.get(&dispatch.overrides)
    }

    /// One of `dispatches` for each pipeline that is not yet made.
    pub fn missing<'a>(&self, dispatches: impl Iterator<Item = &'a Dispatch>) -> Vec<&'a Dispatch> {
        let mut missing: Vec<&Dispatch> = Vec::new();
        for dispatch in dispatches.filter(|dispatch| self.find(dispatch).is_none()) {
            if !missing.iter().any(|other| other.shader == dispatch.shader && other.overrides == dispatch.overrides) {
                missing.push(dispatch);
            }
        }
        missing
    }

    pub fn get(&mut self, dispatch: &Dispatch, bind_groups: &mut BindGroups, errors: &mut ErrorLog) -> Pipeline {
        if let Some(pipeline) = self.find(dispatch) {
            return pipeline.clone();
        }
        let (inner, creation) = errors.create("unavailable", Vec::new(), || self.request(dispatch, bind_groups));
        let pipeline = Pipeline { inner, creation };
        let shader = self.shaders.get_mut(dispatch.shader).expect("made by the request");
        shader.pipelines.insert(dispatch.overrides.clone(), pipeline.clone());
        pipeline
    }

    /// Asks the device for a dispatch's pipeline, and does not keep it.
    pub fn request(&mut self, dispatch: &Dispatch, bind_groups: &mut BindGroups) -> wgpu::ComputePipeline {
        let new_shader = || {
            Shader::new(
                &self.device,
                &self.texts,
                dispatch.shader,
                &bind_groups.layout(dispatch.inputs.len(), dispatch.updates_last_input),
            )
        };
        let shader = self.shaders.entry(dispatch.shader).or_insert_with(new_shader);
        let ids: Vec<_> = (0..dispatch.overrides.len()).map(|id| id.to_string()).collect();
        let constants: Vec<_> =
            ids.iter().zip(&dispatch.overrides).map(|(id, &value)| (&id[..], value.into())).collect();
        self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(dispatch.shader),
            layout: Some(&shader.layout),
            module: &shader.module,
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions { constants: &constants, ..Default::default() },
            cache: None,
        })
    }
}

impl Shader {
    fn new(device: &wgpu::Device, texts: &str, name: &str, bindings: &wgpu::BindGroupLayout) -> Self {
        let text = texts.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        let source = wgpu::ShaderSource::Wgsl(text.expect("a shader of that name").into());
        let layout = wgpu::PipelineLayoutDescriptor { bind_group_layouts: &[Some(bindings)], ..Default::default() };
        Self {
            module: device.create_shader_module(wgpu::ShaderModuleDescriptor { label: Some(name), source }),
            layout: device.create_pipeline_layout(&layout),
            pipelines: FxHashMap::default(),
        }
    }
}
