//! Gathering and scattering with an index for each element, as ONNX's GatherElements and ScatterElements do.

use super::arguments::axis_of;
use super::indexing::{Indices, concat};
use super::reduce::top_k;
use super::rows::Rows;
use crate::backend::Backend;
use crate::codes::{DType, Function, SCAN_SPAN};
use crate::engine::{Device, Engine};
use crate::ensure;
use crate::error::{INVALID, List, MISMATCH, Result};
use crate::layout::fold_all;
use crate::op::{Argument, Gather, Map, Op, Scan, ScanOutput, Scatter};
use crate::tensor::Tensor;

/// The axis, if `indices` fit `x` along it.
fn check_indices(engine: &mut Engine, x: &Tensor, indices: &Tensor, axis: i64) -> Result<usize> {
    let axis = axis_of(axis, &x.shape)?;
    let is_within = |other: usize| other == axis || indices.shape[other] <= x.shape[other];
    ensure!(
        indices.rank() == x.rank() && (0..x.rank()).all(is_within),
        MISMATCH,
        "indices has shape {} and x has {}, but it needs the same rank, and may be longer only on axis {axis}",
        List(&indices.shape),
        List(&x.shape)
    );
    Indices::Tensor(indices).resolve(engine, "indices", x.shape[axis])?;
    Ok(axis)
}

pub fn gather_elements(engine: &mut Engine, x: &Tensor, indices: &Tensor, axis: i64) -> Result<Tensor> {
    let axis = check_indices(engine, x, indices, axis)?;
    engine.check_size(&indices.shape, x.dtype)?;
    let mut operands = [x.operand(), indices.operand()];
    let (extent, stride) = (x.shape[axis], std::mem::take(&mut operands[0].strides[axis]));
    let shape = fold_all(&indices.shape, &mut operands);
    let gather = Gather { shape, x: operands[0], indices: operands[1], extent, stride };
    engine.run(Op::Gather(gather), &indices.shape, x.dtype)
}

pub fn scatter_elements(
    engine: &mut Engine,
    [x, indices, updates]: [&Tensor; 3],
    axis: i64,
    adds: bool,
) -> Result<Tensor> {
    let axis = check_indices(engine, x, indices, axis)?;
    let [needed, given] = [indices, updates].map(|tensor| List(&tensor.shape));
    ensure!(updates.shape == indices.shape, MISMATCH, "updates has shape {given}, but needs that of indices, {needed}");
    let is_mixable = updates.dtype == x.dtype || updates.dtype.is_float() && x.dtype.is_float();
    ensure!(is_mixable, INVALID, "updates is {} and x is {}; use cast to give them one dtype", updates.dtype, x.dtype);
    engine.check_size(&x.shape, x.dtype)?;
    if indices.count() == 0 {
        return Ok(x.clone());
    }
    if !Device::sorts_updates(indices.shape[axis], x.count()) {
        return scatter(engine, x, &Updates { indices, values: updates, axis, adds, are_sorted: false });
    }
    // The sort keeps equal indices in their order.
    let resolved = resolve(engine, indices, x.shape[axis])?;
    let [sorted, order] = top_k(engine, &resolved, indices.shape[axis] as i64, axis as i64, false)?;
    let values = gather_elements(engine, updates, &order, axis as i64)?;
    scatter(engine, x, &Updates { indices: &sorted, values: &values, axis, adds, are_sorted: true })
}

/// The indices, wrapped if they are negative and clamped to `extent`.
fn resolve(engine: &mut Engine, indices: &Tensor, extent: usize) -> Result<Tensor> {
    let number = |value: usize| Argument::Number(value as u32);
    let mut map = Map::empty(indices.shape, indices.dtype);
    let given = map.read(&indices.operand());
    let (is_negative, wrapped) =
        (map.apply(Function::Less, &[given, number(0)]), map.apply(Function::Add, &[given, number(extent)]));
    let index = map.apply(Function::Where, &[is_negative, wrapped, given]);
    let index = map.apply(Function::Maximum, &[index, number(0)]);
    map.apply(Function::Minimum, &[index, number(extent - 1)]);
    map.shape = fold_all(&indices.shape, &mut map.inputs);
    engine.run(Op::Map(map), &indices.shape, DType::I32)
}

struct Updates<'a> {
    indices: &'a Tensor,
    values: &'a Tensor,
    axis: usize,
    adds: bool,
    are_sorted: bool,
}

fn scatter(engine: &mut Engine, x: &Tensor, updates: &Updates) -> Result<Tensor> {
    let &Updates { indices, values, axis, adds, are_sorted } = updates;
    // Where the indices cover only some of another axis, the rest of `x` stays as it is.
    if let Some(short) = (0..x.rank()).find(|&other| other != axis && indices.shape[other] < x.shape[other]) {
        let edge = indices.shape[short];
        let covered = scatter(engine, &x.narrowed(short, 0, edge), updates)?;
        return concat(engine, &[&covered, &x.narrowed(short, edge, x.shape[short] - edge)], short as i64);
    }
    let rows = Rows::new(&x.shape, &[axis]);
    let mut operands = [x, indices, values].map(|tensor| rows.arrange(tensor).operand());
    let shape = rows.fold_kept(&mut operands);
    let [target, indices, values] = operands;
    let count = updates.indices.shape[axis];
    let mut op = Scatter { shape, x: target, indices, updates: values, count, adds, are_sorted, span_totals: None };
    // It must outlive the queueing of the scatter.
    let totals = (are_sorted && adds && count >= SCAN_SPAN).then(|| span_totals(engine, &op)).transpose()?;
    op.span_totals = totals.as_ref().map(Tensor::operand);
    Ok(rows.restore(&engine.run(Op::Scatter(op), &rows.shape, x.dtype)?))
}

/// With these, an element that very many updates go to need not add them one by one.
fn span_totals(engine: &mut Engine, op: &Scatter) -> Result<Tensor> {
    let shape = op.shape[..op.shape.len() - 1].iter().copied().chain([op.count]).collect();
    let scan = Scan { shape, x: op.updates, output: ScanOutput::Totals, reverse: false, carried: None };
    engine.run(Op::Scan(scan), &[scan.rows() * scan.spans()], op.updates.dtype.wide())
}
