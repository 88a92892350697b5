//! Where the parameters of dispatches lie on the GPU.
//!
//! A bind group names its block of parameters outright, since a dynamic offset costs the host a quarter of a dispatch.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::buffer::Buffer;
use crate::gpu::plan::Dispatch;

/// WebGPU's default alignment of uniform offsets, in words.
const ALIGNMENT: usize = 256 / 4;
/// Room for about a thousand different dispatches.
const CACHE_BYTES: usize = 512 << 10;

/// Room for about forty, after those.
const TRANSIENT_BYTES: usize = 32 << 10;

pub const USAGE: wgpu::BufferUsages = wgpu::BufferUsages::UNIFORM.union(wgpu::BufferUsages::COPY_DST);

/// One dispatch's part of a uniform buffer.
#[derive(Clone)]
pub struct Block {
    pub buffer: Rc<Buffer>,
    pub offset: usize,
    pub bytes: usize,
}

/// Adds a block to the words of a uniform buffer, and gives its offset in bytes.
pub fn append(words: &mut Vec<u32>, parameters: &[u32]) -> usize {
    let start = words.len();
    words.extend(parameters);
    words.resize(words.len().next_multiple_of(ALIGNMENT), 0);
    4 * start
}

/// The blocks of eager dispatches. One that is repeated finds its block in the same place, and so its bind group too.
pub struct ParameterCache {
    buffer: Rc<Buffer>,
    offsets: FxHashMap<Vec<u32>, usize>,
    uploaded_bytes: usize,
    /// The blocks that follow those, and go with the next batch.
    pending: Vec<u32>,
    /// The blocks that serve the next batch only. Each batch's start in the same place, so while their words change from
    /// token to token, their bind groups do not.
    transient: Vec<u32>,
    transient_offsets: Vec<usize>,
}

impl ParameterCache {
    pub fn new(device: &wgpu::Device) -> Self {
        let buffer = Rc::new(Buffer::unchecked(device, CACHE_BYTES + TRANSIENT_BYTES, USAGE));
        let (offsets, pending, transient, transient_offsets) = Default::default();
        Self { buffer, offsets, uploaded_bytes: 0, pending, transient, transient_offsets }
    }

    /// The block that holds a dispatch's parameters, or `None` if they are new and there is no room.
    pub fn block_of(&mut self, Dispatch { parameters, is_transient, .. }: &Dispatch) -> Option<Block> {
        let offset = match is_transient {
            true => CACHE_BYTES + self.add_transient(parameters)?,
            false => self.offsets.get(parameters).copied().or_else(|| self.add(parameters))?,
        };
        Some(Block { buffer: self.buffer.clone(), offset, bytes: 4 * parameters.len() })
    }

    /// The layers of a model mostly share one block.
    fn add_transient(&mut self, parameters: &[u32]) -> Option<usize> {
        let known = self.transient_offsets.iter().find(|&offset| self.transient[offset / 4..].starts_with(parameters));
        if known.is_some() || 4 * (self.transient.len() + parameters.len()) > TRANSIENT_BYTES {
            return known.copied();
        }
        Some(*self.transient_offsets.push_mut(append(&mut self.transient, parameters)))
    }

    fn add(&mut self, parameters: &[u32]) -> Option<usize> {
        if self.uploaded_bytes + 4 * (self.pending.len() + parameters.len()) > CACHE_BYTES {
            return None;
        }
        let offset = self.uploaded_bytes + append(&mut self.pending, parameters);
        self.offsets.insert(parameters.to_vec(), offset);
        Some(offset)
    }

    pub fn upload(&mut self, queue: &wgpu::Queue) {
        if !self.pending.is_empty() {
            queue.write_buffer(&self.buffer.inner, self.uploaded_bytes as u64, bytemuck::cast_slice(&self.pending));
            self.uploaded_bytes += 4 * self.pending.len();
            self.pending.clear();
        }
        if !self.transient.is_empty() {
            queue.write_buffer(&self.buffer.inner, CACHE_BYTES as u64, bytemuck::cast_slice(&self.transient));
            self.transient.clear();
            self.transient_offsets.clear();
        }
    }

    /// Every dispatch that has a block must be submitted first. The queue then orders later uploads after them.
    pub fn clear(&mut self) {
        self.offsets.clear();
        self.pending.clear();
        self.uploaded_bytes = 0;
    }
}
