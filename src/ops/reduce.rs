//! Reductions and top-k.

use super::arguments::{axes_of, axis_of, require_float};
use super::elementwise::full;
use super::rows::{Rows, in_memory_order};
use crate::codes::{DType, Reduction};
use crate::engine::Engine;
use crate::ensure;
use crate::error::{INVALID, List, Result};
use crate::layout::fold_all;
use crate::op::{Dims, Gather, Op, Reduce, TopK};
use crate::tensor::Tensor;

pub fn reduce(engine: &mut Engine, kind: Reduction, x: &Tensor, axes: Option<&[i64]>, keep: bool) -> Result<Tensor> {
    use Reduction::*;
    let axes = axes.map_or(Ok((0..x.rank()).collect()), |axes| axes_of("axis", axes, &x.shape))?;
    if matches!(kind, Mean | L2 | LogSumExp) {
        require_float("x", x)?;
    }
    let finds_index = matches!(kind, ArgMax | ArgMin);
    let dtype = match kind {
        ArgMax | ArgMin => DType::I32,
        Any | All => DType::U8,
        Max | Min => x.dtype,
        _ if x.dtype.is_float() => x.dtype,
        _ => x.dtype.wide(),
    };
    let extent = |axis| if axes.contains(&axis) { keep.then_some(1) } else { Some(x.shape[axis]) };
    let shape: Dims = (0..x.rank()).filter_map(extent).collect();

    if axes.iter().any(|&axis| x.shape[axis] == 0) {
        ensure!(!finds_index, INVALID, "axis {} of shape {} is empty, so it has no index", List(&axes), List(&x.shape));
        let identity = match kind {
            Prod | All => 1.0,
            Mean => f64::NAN,
            Max | LogSumExp => dtype.range().0,
            Min => dtype.range().1,
            _ => 0.0,
        };
        return full(engine, &shape, identity, dtype);
    }
    let op = reducing(engine, kind, x, &if finds_index { axes } else { in_memory_order(x, &axes) })?;
    engine.run(op, &shape, dtype)
}

/// The work of reducing `axes`, none of which is empty, in that order. It may queue a copy of `x` first.
pub(super) fn reducing(engine: &mut Engine, kind: Reduction, x: &Tensor, axes: &[usize]) -> Result<Op> {
    let rows = Rows::new(&x.shape, axes);
    let mut input = [rows.operand(engine, x)?];
    let shape = rows.fold(&mut input);
    Ok(Op::Reduce(Reduce { shape, kind, x: input[0] }))
}

/// The values and their indices.
pub fn top_k(engine: &mut Engine, x: &Tensor, k: i64, axis: i64, largest: bool) -> Result<[Tensor; 2]> {
    let axis = axis_of(axis, &x.shape)?;
    let (extent, stride) = (x.shape[axis], x.strides[axis]);
    ensure!((0..=extent as i64).contains(&k), INVALID, "k is {k}, but axis {axis} of {} has {extent}", List(&x.shape));
    let (k, rows) = (k as usize, Rows::new(&x.shape, &[axis]));
    let mut source = rows.operand(engine, x)?;
    let mut shape = rows.shape;
    shape[rows.kept] = k;

    let mut input = [source];
    let folded = rows.fold(&mut input);
    let indices = engine.run(Op::TopK(TopK { shape: folded, x: input[0], k, largest }), &shape, DType::I32)?;

    source.strides[rows.kept] = 0;
    let mut operands = [source, indices.operand()];
    let folded = fold_all(&shape, &mut operands);
    let gather = Gather { shape: folded, x: operands[0], indices: operands[1], extent, stride };
    let values = engine.run(Op::Gather(gather), &shape, x.dtype)?;
    Ok([rows.restore(&values), rows.restore(&indices)])
}
