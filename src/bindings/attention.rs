//! The exports of attention, rope and caches.
#![expect(clippy::too_many_arguments, reason = "exports take flat arguments")]

use wasm_bindgen::prelude::*;

use super::state::{Handles, State, make, with};
use crate::codes::DType;
use crate::error::{Result, choose};
use crate::op::Side;
use crate::ops::attention::AttentionOptions;
use crate::ops::rope::RopeOptions;
use crate::ops::{self, cache};

#[wasm_bindgen]
extern "C" {
    /// The options of a rotation, checked. `angles` is the pair for a tensor of frequencies, or for the base.
    #[wasm_bindgen(typescript_type = "{ angles: Float64Array; size: number | undefined; interleaved: boolean }")]
    pub type HostRope;
    #[wasm_bindgen(method, getter)]
    fn angles(this: &HostRope) -> Vec<f64>;
    #[wasm_bindgen(method, getter)]
    fn size(this: &HostRope) -> Option<f64>;
    #[wasm_bindgen(method, getter)]
    fn interleaved(this: &HostRope) -> bool;
}

impl Handles {
    fn rope(&self, given: &HostRope) -> Result<RopeOptions> {
        Ok(RopeOptions {
            angles: self.tensor_or_number(&given.angles())?,
            size: given.size(),
            interleaved: given.interleaved(),
        })
    }
}

#[wasm_bindgen]
pub fn rope(x: u32, offset: &[f64], options: &HostRope) -> Result<u32> {
    make(&|engine, h| ops::rope::rope(engine, h.tensor(x)?, &h.tensor_or_number(offset)?, &h.rope(options)?))
}

#[wasm_bindgen]
pub fn attention(
    q: u32,
    k: u32,
    v: u32,
    scale: Option<f32>,
    causal: bool,
    window: Option<f64>,
    mask: Option<u32>,
    softcap: Option<f32>,
    cache: Option<u32>,
    rope: Option<HostRope>,
) -> Result<u32> {
    make(&|engine, h| {
        let (window, rope) = (window.map(|window| window as i64), rope.as_ref().map(|rope| h.rope(rope)).transpose()?);
        let options = AttentionOptions {
            scale,
            causal,
            window,
            mask: h.optional(mask)?,
            softcap,
            cache: h.optional(cache)?,
            rope,
        };
        ops::attention::attention(engine, [h.tensor(q)?, h.tensor(k)?, h.tensor(v)?], &options)
    })
}

#[wasm_bindgen(js_name = newCache)]
pub fn new_cache(batch: f64, heads: f64, capacity: f64, head_size: f64, dtype: &str) -> Result<u32> {
    let extents = [batch, heads, capacity, head_size].map(|extent| extent as i64);
    make(&|engine, _| cache::new_cache(engine, extents, choose("dtype", dtype, DType::NAMES)?))
}

#[wasm_bindgen(js_name = cacheLength)]
pub fn cache_length(cache: u32) -> Result<usize> {
    with(|state| Ok(state.handles.tensor(cache)?.storage.positions.get()))
}

#[wasm_bindgen(js_name = appendToCache)]
pub fn append_to_cache(cache: u32, keys: u32, values: u32) -> Result<()> {
    with(|State { engine, handles, .. }| {
        cache::append(engine, handles.tensor(cache)?, handles.tensor(keys)?, handles.tensor(values)?)
    })
}

#[wasm_bindgen(js_name = readCache)]
pub fn read_cache(cache: u32, values: bool) -> Result<u32> {
    make(&|engine, h| cache::read(engine, h.tensor(cache)?, if values { Side::Values } else { Side::Keys }))
}

#[wasm_bindgen(js_name = truncateCache)]
pub fn truncate_cache(cache: u32, length: f64) -> Result<()> {
    with(|state| cache::truncate(&mut state.engine, state.handles.tensor(cache)?, length as i64))
}
