//! Reductions, and the operations built on one: normalizations and top-k.

use super::arguments::{axes_of, axis_of, float_or, require_float};
use super::elementwise::{copy, full};
use crate::codes::{DType, Normalization, Reduction};
use crate::engine::Engine;
use crate::ensure;
use crate::error::{INVALID, List, Number, Result};
use crate::layout::{fold, fold_all, pick};
use crate::op::{Dims, Gather, Normalize, Op, Operand, Reduce, TopK};
use crate::tensor::Tensor;

/// The axes of a tensor, reordered so that those being reduced come last.
struct Rows {
    order: Dims,
    kept: usize,
    shape: Dims,
}

impl Rows {
    fn new(shape: &[usize], axes: &[usize]) -> Self {
        let order: Dims = (0..shape.len()).filter(|axis| !axes.contains(axis)).chain(axes.iter().copied()).collect();
        Self { order, kept: shape.len() - axes.len(), shape: pick(shape, &order) }
    }

    /// `x` as an operand whose reduced axes merge into one, which may take a copy.
    fn operand(&self, engine: &mut Engine, x: &Tensor) -> Result<Operand> {
        let x = x.permuted(&self.order);
        if x.count() == 0 || fold(&mut x.shape.clone(), &mut [x.operand()], self.kept..x.rank()) == 1 {
            return Ok(x.operand());
        }
        Ok(copy(engine, &x, x.dtype)?.operand())
    }

    /// Merges the reduced axes into one, and the others as far as they go.
    fn fold(&self, operands: &mut [Operand]) -> Dims {
        let mut shape = self.shape;
        fold(&mut shape, operands, self.kept..self.shape.len());
        fold(&mut shape, operands, 0..self.kept);
        shape
    }

    /// Undoes the reordering, as a view.
    fn restore(&self, result: &Tensor) -> Tensor {
        let mut inverse = self.order;
        self.order.iter().enumerate().for_each(|(place, &axis)| inverse[axis] = place);
        result.permuted(&inverse)
    }
}

/// `axes` from the widest stride to the narrowest, the order in which they are likeliest to merge.
fn in_memory_order(x: &Tensor, axes: &[usize]) -> Dims {
    let mut sorted = Dims::new();
    for &axis in axes {
        sorted.insert(sorted.partition_point(|&other| x.strides[other] >= x.strides[axis]), axis);
    }
    sorted
}

pub fn reduce(engine: &mut Engine, kind: Reduction, x: &Tensor, axes: Option<&[i64]>, keep: bool) -> Result<Tensor> {
    use Reduction::*;
    let axes = axes.map_or(Ok((0..x.rank()).collect()), |axes| axes_of("axis", axes, &x.shape))?;
    if matches!(kind, Mean | L2 | LogSumExp) {
        require_float("x", x)?;
    }
    let finds_index = matches!(kind, ArgMax | ArgMin);
    let dtype = match kind {
        ArgMax | ArgMin => DType::I32,
        Max | Min => x.dtype,
        _ if x.dtype.is_float() => x.dtype,
        _ => x.dtype.wide(),
    };
    let extent = |axis| if axes.contains(&axis) { keep.then_some(1) } else { Some(x.shape[axis]) };
    let shape: Dims = (0..x.rank()).filter_map(extent).collect();

    if axes.iter().any(|&axis| x.shape[axis] == 0) {
        ensure!(!finds_index, INVALID, "axis {} of shape {} is empty, so it has no index", List(&axes), List(&x.shape));
        let identity = match kind {
            Prod => 1.0,
            Mean => f64::NAN,
            Max | LogSumExp => dtype.range().0,
            Min => dtype.range().1,
            _ => 0.0,
        };
        return full(engine, &shape, identity, dtype);
    }
    let rows = Rows::new(&x.shape, &if finds_index { axes } else { in_memory_order(x, &axes) });
    let mut input = [rows.operand(engine, x)?];
    let folded = rows.fold(&mut input);
    engine.run(Op::Reduce(Reduce { shape: folded, kind, x: input[0] }), &shape, dtype)
}

/// The arguments of softmax, whose `bias` is its mask, and of the norms.
pub struct NormalizeOptions<'a> {
    pub axes: &'a [i64],
    pub scale: Option<&'a Tensor>,
    /// Stands in for `scale` where there is no tensor.
    pub factor: f32,
    pub bias: Option<&'a Tensor>,
    pub epsilon: f64,
}

pub fn normalize(engine: &mut Engine, kind: Normalization, x: &Tensor, options: &NormalizeOptions) -> Result<Tensor> {
    require_float("x", x)?;
    let epsilon = options.epsilon as f32;
    ensure!(epsilon >= 0.0, INVALID, "epsilon is {}, but must not be negative", Number(options.epsilon));
    let rows = Rows::new(&x.shape, &in_memory_order(x, &axes_of("axis", options.axes, &x.shape)?));
    let mut operand = |name, tensor: Option<&Tensor>, default| {
        let checked = float_or(name, tensor, default, &x.shape)?;
        tensor.map_or(Ok(checked), |tensor| rows.operand(engine, &tensor.broadcast(name, &x.shape)?))
    };
    let mut inputs = [
        operand("x", Some(x), 0.0)?,
        operand("scale", options.scale, options.factor)?,
        operand(if kind == Normalization::Softmax { "mask" } else { "bias" }, options.bias, 0.0)?,
    ];
    let shape = rows.fold(&mut inputs);
    let [input, scale, bias] = inputs;
    let op = Op::Normalize(Normalize { shape, kind, x: input, scale, bias, epsilon });
    let result = engine.run(op, &rows.shape, x.dtype)?;
    Ok(rows.restore(&result))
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
