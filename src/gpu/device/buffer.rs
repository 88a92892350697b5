//! A GPU buffer, with what is known of its soundness.

use wasm_bindgen::JsCast;

use super::health::{Creation, ErrorLog, Health};
use crate::error::OUT_OF_MEMORY;

pub struct Buffer {
    pub inner: wgpu::Buffer,
    pub creation: Creation,
    /// Replaced each time that the buffer is handed out.
    pub contents: Health,
}

impl Buffer {
    pub fn new(device: &wgpu::Device, errors: &mut ErrorLog, size: usize, usage: wgpu::BufferUsages) -> Self {
        let (inner, creation) = errors.create(OUT_OF_MEMORY, Vec::new(), || create_buffer(device, size, usage));
        Self { inner, creation, contents: Health::default() }
    }

    /// For the one buffer that is made before the host can open error scopes.
    pub fn unchecked(device: &wgpu::Device, size: usize, usage: wgpu::BufferUsages) -> Self {
        Self { inner: create_buffer(device, size, usage), creation: Creation::default(), contents: Health::default() }
    }

    /// What a reader of this buffer depends on.
    pub fn healths(&self) -> [Health; 2] {
        [self.creation.health.clone(), self.contents.clone()]
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // In a browser, dropping alone frees nothing until the next garbage collection.
        self.inner.destroy();
    }
}

pub fn create_buffer(device: &wgpu::Device, size: usize, usage: wgpu::BufferUsages) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor { label: None, size: size as u64, usage, mapped_at_creation: false })
}

pub fn raw(buffer: &wgpu::Buffer) -> &web_sys::GpuBuffer {
    buffer.as_webgpu().expect("the WebGPU backend").unchecked_ref()
}
