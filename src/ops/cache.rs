//! Key-value caches. A cache is held as a tensor of [batch, heads, capacity, headSize], whose storage counts the
//! positions that it holds, and whose elements lie as [`CacheLayout`] says.

use super::arguments::{check_limit, count_of, require_float};
use super::elementwise::copy;
use crate::backend::Backend;
use crate::codes::{DType, MAX_HEAD_SIZE, PANEL};
use crate::engine::{Device, Engine};
use crate::ensure;
use crate::error::{Error, INVALID, List, MISMATCH, Result, TOO_LARGE};
use crate::layout::{dims, row_major};
use crate::op::{Append, CACHE_BLOCK, CacheLayout, Op, Rotation, Side};
use crate::pool::Purpose;
use crate::tensor::Tensor;

/// The most keys, and the most queries, of one sequence.
pub const MAX_POSITIONS: usize = 1 << 24;

fn layout_of(shape: &[usize]) -> CacheLayout {
    let &[batch, heads, capacity, head_size] = shape.first_chunk().expect("a cache has four axes");
    CacheLayout { batch, heads, capacity, head_size, is_in_panels: Device::KEEPS_CACHES_IN_PANELS }
}

/// `extents` are the batch, the heads, the capacity and the size of a head.
pub fn new_cache(engine: &mut Engine, extents: [i64; 4], dtype: DType) -> Result<Tensor> {
    let mut shape = [0; 4];
    for (axis, name) in ["batch", "heads", "capacity", "headSize"].into_iter().enumerate() {
        shape[axis] = count_of(name, extents[axis], 1)?;
    }
    let layout = layout_of(&shape);
    check_limit("capacity", layout.capacity, MAX_POSITIONS)?;
    check_limit("headSize", layout.head_size, MAX_HEAD_SIZE)?;
    let padded = [2, layout.batch, layout.heads, layout.capacity.next_multiple_of(CACHE_BLOCK), layout.pitch()];
    let bytes = engine.check_size(&padded, dtype).map_err(|_| {
        let (shape, limit) = (List(&shape), engine.backend.max_buffer_bytes());
        let what = format_args!("[batch, heads, capacity, headSize] is {shape}, whose {dtype} keys and values");
        Error::new(TOO_LARGE, format_args!("{what} are over the limit of {limit} bytes (info.maxTensorBytes)"))
    })?;
    let storage = engine.allocate(bytes, Purpose::Weights)?;
    Ok(Tensor { storage, dtype, offset: 0, shape: dims(&shape), strides: row_major(&shape) })
}

/// The work of appending `k` and `v`, if they fit the cache's shape.
pub(super) fn appending(
    cache: &Tensor,
    names: [&str; 2],
    [k, v]: [&Tensor; 2],
    rotation: Option<Rotation>,
) -> Result<Append> {
    let layout @ CacheLayout { batch, heads, head_size, .. } = layout_of(&cache.shape);
    let tokens = k.shape.get(2).copied().unwrap_or(1);
    for (name, x) in names.into_iter().zip([k, v]) {
        require_float(name, x)?;
        let (given, needed) = (List(&x.shape), [batch, heads, tokens, head_size]);
        ensure!(x.shape[..] == needed, MISMATCH, "{name} has shape {given}, but the cache needs {}", List(&needed));
    }
    check_limit("the number of tokens to append", tokens, layout.capacity)
        .map_err(|error| error.advise("that is the cache's capacity"))?;
    Ok(Append { cache: cache.operand(), layout, past: 0, tokens, k: k.operand(), v: v.operand(), rotation })
}

/// Runs `op`, which appends to `cache`. In a body, it is each replay that checks and counts the positions.
pub(super) fn run_appending(
    engine: &mut Engine,
    cache: &Tensor,
    mut op: Op,
    shape: &[usize],
    dtype: DType,
) -> Result<Tensor> {
    if engine.recorder.is_active() {
        return engine.run(op, shape, dtype);
    }
    let length = op.place_after(cache.storage.positions.get())?;
    let result = engine.run(op, shape, dtype)?;
    cache.storage.positions.set(length);
    Ok(result)
}

pub fn append(engine: &mut Engine, cache: &Tensor, k: &Tensor, v: &Tensor) -> Result<()> {
    run_append(engine, cache, appending(cache, ["keys", "values"], [k, v], None)?)
}

pub(super) fn run_append(engine: &mut Engine, cache: &Tensor, append: Append) -> Result<()> {
    if append.tokens > 0 {
        run_appending(engine, cache, Op::Append(append), &[0], DType::F32)?;
    }
    Ok(())
}

/// A copy of all that one side holds.
pub fn read(engine: &mut Engine, cache: &Tensor, side: Side) -> Result<Tensor> {
    let (layout, length) = (layout_of(&cache.shape), cache.storage.positions.get());
    let (blocks, (offset, strides)) = (length.div_ceil(CACHE_BLOCK), layout.strides(side));
    let in_blocks = Tensor {
        offset,
        shape: dims(&[layout.planes(), blocks, PANEL, PANEL, layout.pitch() / PANEL, PANEL]),
        strides: [layout.plane_len()].into_iter().chain(strides).collect(),
        ..cache.clone()
    };
    let padded_shape = dims(&[layout.batch, layout.heads, blocks * CACHE_BLOCK, layout.pitch()]);
    let padded = copy(engine, &in_blocks, cache.dtype)?.with_shape(padded_shape);
    let held = Tensor { shape: dims(&[layout.batch, layout.heads, length, layout.head_size]), ..padded };
    copy(engine, &held, cache.dtype)
}

pub fn truncate(engine: &mut Engine, cache: &Tensor, length: i64) -> Result<()> {
    let held = cache.storage.positions.get();
    ensure!((0..=held as i64).contains(&length), INVALID, "length is {length}, but must be from 0 to {held}");
    cache.storage.positions.set(length as usize);
    if length == 0 {
        engine.backend.forget_contents(cache.storage.buffer());
    }
    Ok(())
}
