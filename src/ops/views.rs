//! Operations that only change how storage is viewed.

use super::arguments::{axes_of, axis_of, shape_of};
use super::elementwise::contiguous;
use crate::engine::Engine;
use crate::ensure;
use crate::error::{INVALID, List, MISMATCH, Result};
use crate::layout::restride;
use crate::op::Dims;
use crate::tensor::Tensor;

pub fn reshape(engine: &mut Engine, x: &Tensor, extents: &[i64]) -> Result<Tensor> {
    let unknown = extents.iter().position(|&extent| extent == -1);
    let mut known = extents.to_vec();
    if let Some(axis) = unknown {
        known[axis] = 1;
    }
    ensure!(
        known.iter().all(|&n| n >= 0),
        INVALID,
        "shape {} may have one -1, and nothing else negative",
        List(extents)
    );
    let mut shape = shape_of(&known)?;
    let count = |shape: &Dims| shape.iter().fold(1usize, |count, &extent| count.saturating_mul(extent));
    if let Some(axis) = unknown {
        ensure!(count(&shape) > 0, INVALID, "the -1 in shape {} could stand for any extent", List(extents));
        shape[axis] = x.count() / count(&shape);
    }
    ensure!(count(&shape) == x.count(), MISMATCH, "cannot reshape {} to {}", List(&x.shape), List(extents));
    engine.check_size(&shape, x.dtype)?;
    reshaped(engine, x, shape)
}

/// `x` under a shape with as many elements, copied only if its strides cannot express that.
pub fn reshaped(engine: &mut Engine, x: &Tensor, shape: Dims) -> Result<Tensor> {
    let strides = match x.count() {
        0 => Some(shape.iter().map(|_| 0).collect()),
        _ => restride(&x.shape, &x.strides, &shape),
    };
    match strides {
        Some(strides) => Ok(Tensor { shape, strides, ..x.clone() }),
        None => Ok(contiguous(engine, x)?.with_shape(shape)),
    }
}

pub fn transpose(x: &Tensor, permutation: Option<&[i64]>) -> Result<Tensor> {
    let Some(permutation) = permutation else { return Ok(x.permuted(&(0..x.rank()).rev().collect::<Dims>())) };
    let shape = List(&x.shape);
    ensure!(permutation.len() == x.rank(), INVALID, "permutation {} must name each axis of {shape}", List(permutation));
    Ok(x.permuted(&axes_of("permutation", permutation, &x.shape)?))
}

pub fn slice(x: &Tensor, axis: i64, start: i64, end: i64) -> Result<Tensor> {
    let axis = axis_of(axis, &x.shape)?;
    let extent = x.shape[axis] as i64;
    let [start, end] = [start, end].map(|at| (if at < 0 { at + extent } else { at }).clamp(0, extent) as usize);
    let mut view = x.clone();
    view.shape[axis] = end.saturating_sub(start);
    // An empty view reads nothing, so keep its offset inside the buffer.
    view.offset = if view.count() == 0 { 0 } else { x.offset + start * x.strides[axis] };
    Ok(view)
}

pub fn broadcast_to(engine: &Engine, x: &Tensor, extents: &[i64]) -> Result<Tensor> {
    let view = x.broadcast("x", &shape_of(extents)?)?;
    engine.check_size(&view.shape, x.dtype)?;
    Ok(view)
}
