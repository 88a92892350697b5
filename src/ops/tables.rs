//! Tensors whose values follow from a call's numbers alone, and so are uploaded: ranges, and tables of indices.

use super::indexing::{Indices, gather};
use crate::backend::Backend;
use crate::codes::DType;
use crate::convert::number_bits;
use crate::engine::{Engine, MAX_ELEMENTS};
use crate::ensure;
use crate::error::{INVALID, Number, Result, TOO_LARGE};
use crate::ops::elementwise::{cast, full};
use crate::pool::Purpose;
use crate::tensor::Tensor;

/// A tensor of a 32-bit dtype, whose element `i` has the bits `bits_of(i)`.
pub fn tabulate(engine: &mut Engine, count: usize, dtype: DType, bits_of: &dyn Fn(usize) -> u32) -> Result<Tensor> {
    const PIECE: usize = 16_384;
    let table = engine.empty(&[count], dtype, Purpose::Upload)?;
    for start in (0..count).step_by(PIECE) {
        let words: Vec<_> = (start..count.min(start + PIECE)).map(bits_of).collect();
        engine.backend.write(table.storage.buffer(), 4 * start, bytemuck::cast_slice(&words));
    }
    Ok(table)
}

/// `x` with `count` positions along `axis`, where position `i` is its own position `index_of(i)`.
pub fn select_along(
    engine: &mut Engine,
    x: &Tensor,
    axis: usize,
    count: usize,
    index_of: &dyn Fn(usize) -> usize,
) -> Result<Tensor> {
    let mut shape = x.shape;
    shape[axis] = count;
    if shape.contains(&0) {
        return full(engine, &shape, 0.0, x.dtype);
    }
    let indices = tabulate(engine, count, DType::U32, &|i| index_of(i) as u32)?;
    gather(engine, x, Indices::Tensor(&indices), axis as i64)
}

/// Each value is computed in f64, so the errors of the steps do not add up.
pub fn arange(engine: &mut Engine, [start, end, step]: [f64; 3], dtype: DType) -> Result<Tensor> {
    ensure!(step != 0.0, INVALID, "step is 0, but must be above or below that");
    let count = ((end - start) / step).ceil().max(0.0);
    let values = Number(count);
    ensure!(count <= MAX_ELEMENTS as f64, TOO_LARGE, "the range has {values} values, over the limit of {MAX_ELEMENTS}");
    let value = |i: usize| start + i as f64 * step;
    if let Some(last) = (count as usize).checked_sub(1) {
        // The others lie between these, and are whole if the first two are.
        for (name, i) in [("start", 0), ("start + step", last.min(1)), ("the last value", last)] {
            number_bits(name, value(i), dtype)?;
        }
    }
    let bits_of = |i| if dtype.is_float() { (value(i) as f32).to_bits() } else { value(i) as i64 as u32 };
    let wide = tabulate(engine, count as usize, dtype.wide(), &bits_of)?;
    cast(engine, &wide, dtype)
}
