//! The working memory of one thread, from which each task takes what it needs.

use super::simd::V;

pub struct Scratch(Vec<CacheLine>);

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

impl Scratch {
    /// Loom makes a new one for every interleaving that it tries.
    pub const BYTES: usize = if cfg!(all(test, feature = "loom")) { 0 } else { super::tuning::SCRATCH_BYTES };

    pub fn new() -> Self {
        Self(vec![CacheLine([0; 64]); Self::BYTES / size_of::<CacheLine>()])
    }

    pub fn vectors(&mut self) -> &mut [V] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

/// Takes room for `words` from the front of `scratch`.
#[inline]
pub fn carve<'a>(scratch: &mut &'a mut [V], words: usize) -> &'a mut [V] {
    scratch.split_off_mut(..words.div_ceil(4)).expect("the plan fits the scratch")
}
