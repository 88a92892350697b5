//! Operations that only change how storage is viewed.

use super::arguments::{axes_of, axis_of, shape_of};
use super::elementwise::contiguous;
use super::tables::select_along;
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
#[inline(never)]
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

/// Python's slice. Strides are never negative, so going backward takes a copy.
pub fn slice(engine: &mut Engine, x: &Tensor, axis: i64, [start, end, step]: [i64; 3]) -> Result<Tensor> {
    let axis = axis_of(axis, &x.shape)?;
    ensure!(step != 0, INVALID, "step is 0, but must be above or below that");
    let (extent, backward) = (x.shape[axis] as i64, i64::from(step < 0));
    let resolve = |at: i64| (if at < 0 { at + extent } else { at }).clamp(-backward, extent - backward);
    let (start, distance) = (resolve(start), (resolve(end) - resolve(start)) * step.signum());
    let count = (distance.max(0) as u64).div_ceil(step.unsigned_abs()) as usize;
    if step < 0 && count > 1 {
        return select_along(engine, x, axis, count, &|i| (start + i as i64 * step) as usize);
    }
    let mut view = x.narrowed(axis, start as usize, count);
    if count > 1 {
        view.strides[axis] *= step as usize;
    }
    Ok(view)
}

pub fn broadcast_to(engine: &Engine, x: &Tensor, extents: &[i64]) -> Result<Tensor> {
    let view = x.broadcast("x", &shape_of(extents)?)?;
    engine.check_size(&view.shape, x.dtype)?;
    Ok(view)
}
