//! Operations that move elements: concat, gather and embedding.

use super::arguments::axis_of;
use super::elementwise::{cast, contiguous, map};
use crate::backend::Backend;
use crate::codes::{DType, Function};
use crate::convert::{self, Array};
use crate::engine::{Device, Engine};
use crate::ensure;
use crate::error::{INVALID, List, MISMATCH, Number, Result, TOO_LARGE};
use crate::layout::{fold_all, inverse, pick};
use crate::lowering::is_joined_transposed;
use crate::op::{Dims, Embedding, Gather, MAX_RANK, Op, Operand, Part};
use crate::quant::Weights;
use crate::tensor::Tensor;

pub fn concat(engine: &mut Engine, xs: &[&Tensor], axis: i64) -> Result<Tensor> {
    ensure!(!xs.is_empty(), INVALID, "xs is [], but must hold at least one tensor");
    let first = &xs[0];
    let axis = axis_of(axis, &first.shape)?;
    let mut shape = first.shape;
    shape[axis] = 0;
    for (i, x) in xs.iter().enumerate() {
        ensure!(x.dtype == first.dtype, INVALID, "xs[{i}] is {} and xs[0] is {}; use cast", x.dtype, first.dtype);
        ensure!(
            x.rank() == first.rank() && (0..x.rank()).all(|other| other == axis || x.shape[other] == shape[other]),
            MISMATCH,
            "xs[{i}] has shape {} and xs[0] has {}, but they may differ only on axis {axis}",
            List(&x.shape),
            List(&first.shape)
        );
        shape[axis] = shape[axis].saturating_add(x.shape[axis]);
    }
    engine.check_size(&shape, first.dtype)?;
    let parts = xs.iter().filter(|x| x.count() > 0).count();
    if is_joined_transposed(parts, shape[..axis].iter().product(), shape[axis..].iter().product()) {
        return join_transposed(engine, xs, &shape, axis);
    }
    join(engine, xs, &shape, axis)
}

/// Joins along a leading axis, where each input fills adjacent memory, and then moves that axis back.
fn join_transposed(engine: &mut Engine, xs: &[&Tensor], shape: &[usize], axis: usize) -> Result<Tensor> {
    let order: Dims = (axis..shape.len()).chain(0..axis).collect();
    engine.require_list(xs.len(), size_of::<Tensor>() + size_of::<&Tensor>())?;
    let transposed: Vec<_> = xs.iter().map(|x| x.permuted(&order)).collect();
    let joined = join(engine, &transposed.iter().collect::<Vec<_>>(), &pick(shape, &order), 0)?;
    contiguous(engine, &joined.permuted(&inverse(&order)))
}

/// Copies each input to its part of the result.
fn join(engine: &mut Engine, xs: &[&Tensor], shape: &[usize], axis: usize) -> Result<Tensor> {
    let first = xs[0];
    let mut dtype = first.dtype;
    if dtype.size() < 4 && !Device::STORES_NARROW_PARTS {
        engine.check_wide_size(shape, dtype)?;
        dtype = dtype.wide();
    }
    let result = engine.new_result(shape, dtype)?;
    let filled = xs.iter().filter(|x| x.count() > 0);
    engine.require_list(filled.clone().count(), Device::BYTES_PER_OPERATION)?;
    let mut part = Part { first_column: 0, columns: 0, row_length: shape[axis..].iter().product() };
    for x in filled {
        part.columns = x.shape[axis..].iter().product();
        engine.run_into(map(Function::Identity, dtype.wide(), &x.shape, [x.operand()]), &result, part)?;
        part.first_column += part.columns;
    }
    cast(engine, &result, first.dtype)
}

pub enum Indices<'a> {
    Tensor(&'a Tensor),
    Numbers(&'a Array),
}

impl Indices<'_> {
    /// The indices as a tensor, for an axis of `extent`.
    pub(super) fn resolve(self, engine: &mut Engine, name: &str, extent: usize) -> Result<Tensor> {
        let tensor = match self {
            Self::Tensor(tensor) => tensor.clone(),
            Self::Numbers(numbers) => {
                let tensor = convert::destination(engine, numbers, &[numbers.count()], DType::I32)?;
                convert::upload_with(engine, numbers, &tensor, |i, index| {
                    let fits = (-(extent as f64)..extent as f64).contains(&index);
                    ensure!(fits, INVALID, "{name}[{i}] is {}, out of range for extent {extent}", Number(index));
                    Ok(index as i32 as u32)
                })?;
                tensor
            }
        };
        let (dtype, shape) = (tensor.dtype, List(&tensor.shape));
        ensure!(
            matches!(dtype, DType::I32 | DType::U32),
            INVALID,
            "{name} is {dtype}, but must be i32 or u32; use cast"
        );
        ensure!(extent > 0 || tensor.count() == 0, INVALID, "{name} has shape {shape}, but the axis has extent 0");
        Ok(tensor)
    }
}

pub fn gather(engine: &mut Engine, x: &Tensor, indices: Indices, axis: i64) -> Result<Tensor> {
    let axis = axis_of(axis, &x.shape)?;
    let (extent, stride) = (x.shape[axis], x.strides[axis]);
    let indices = indices.resolve(engine, "indices", extent)?;
    let rank = x.rank() - 1 + indices.rank();
    ensure!(rank <= MAX_RANK, TOO_LARGE, "the result would have rank {rank}, over the limit of {MAX_RANK}");

    let splice = |outer: &[usize], inner: &[usize]| -> Dims {
        outer[..axis].iter().chain(inner).chain(&outer[axis + 1..x.rank()]).copied().collect()
    };
    let (shape, still) = (splice(&x.shape, &indices.shape), [0; MAX_RANK]);
    engine.check_size(&shape, x.dtype)?;
    let mut operands = [
        Operand { strides: splice(&x.strides, &still[..indices.rank()]), ..x.operand() },
        Operand { strides: splice(&still, &indices.strides), ..indices.operand() },
    ];
    let folded = fold_all(&shape, &mut operands);
    let gather = Gather { shape: folded, x: operands[0], indices: operands[1], extent, stride };
    engine.run(Op::Gather(gather), &shape, x.dtype)
}

pub fn embedding(engine: &mut Engine, weights: &Weights, ids: Indices) -> Result<Tensor> {
    let ids = ids.resolve(engine, "ids", weights.n)?;
    let mut shape = ids.shape;
    shape.push(weights.k);
    engine.check_size(&shape, DType::F32)?;
    let ids = contiguous(engine, &ids)?.operand();
    engine.run(Op::Embedding(Embedding { pieces: weights.pieces.clone(), columns: weights.n, ids }), &shape, DType::F32)
}
