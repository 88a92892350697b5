//! Plans in which each unit has outputs of its own.

use super::product::bind_weights;
use super::{Binding, Dispatch, Planner};
use crate::codes::DType;
use crate::gpu::abi::flag;
use crate::gpu::abi::word::gather::{EXTENT, STRIDE};
use crate::gpu::abi::word::{COLUMNS, DEPTH, FIRST_COLUMN, ROW_LENGTH};
use crate::op::{Embedding, Gather, Map, Operand, Output, Part, Slide};
use crate::tensor::dims;

pub(super) fn map(planner: &mut Planner, op: &Map, out: Output) {
    let (mut dispatch, last) = (Dispatch::new("map"), op.shape.len() - 1);
    let whole_quads = last == 0 || op.shape[last].is_multiple_of(4);
    op.inputs.iter().for_each(|input| dispatch.read(input, whole_quads.then_some(last)));
    dispatch.table(0, &op.shape, &op.inputs);
    dispatch.flags[flag::map::FUNCTION] = op.function as u32;
    dispatch.flags[flag::map::DOMAIN] = op.domain as u32;
    dispatch.flags[flag::map::RESULT] = out.dtype as u32;
    dispatch.flags[flag::map::WHOLE_QUADS] = whole_quads.into();
    planner.launch_units(dispatch, Binding::Buffer(out.buffer), (out.len * out.dtype.size()).div_ceil(16));
}

fn gathering(shape: &[usize], operands: [Operand; 2]) -> Dispatch {
    let mut dispatch = Dispatch::new("gather");
    operands.iter().for_each(|x| dispatch.read_singly(x));
    dispatch.table(0, shape, &operands);
    dispatch
}

pub(super) fn gather(planner: &mut Planner, op: &Gather, out: Output) {
    let mut dispatch = gathering(&op.shape, [op.x, op.indices]);
    dispatch.set(&[(EXTENT, op.extent), (STRIDE, op.stride), (COLUMNS, out.len)]);
    planner.launch_units(dispatch, Binding::Buffer(out.buffer), out.len);
}

pub(super) fn insert(planner: &mut Planner, part: &Part, out: Binding) {
    let mut dispatch = gathering(&part.shape, [part.x, Operand::constant(0, DType::U32, part.shape.len())]);
    dispatch.set(&[(COLUMNS, part.columns), (FIRST_COLUMN, part.first_column), (ROW_LENGTH, part.row_length)]);
    planner.launch_units(dispatch, out, part.shape.iter().product());
}

pub(super) fn embedding(planner: &mut Planner, op: &Embedding, out: Output) {
    for piece in &op.pieces {
        let (mut dispatch, ids) = (Dispatch::new("embedding"), Operand { strides: dims(&[0, 1]), ..op.ids });
        dispatch.read_singly(&ids);
        let weights = bind_weights(&mut dispatch, piece, 2);
        dispatch.table(0, &[1, out.len / piece.k], &[ids, weights]);
        dispatch.set(&[
            (EXTENT, op.columns),
            (DEPTH, piece.k),
            (COLUMNS, piece.columns),
            (FIRST_COLUMN, piece.first_column),
        ]);
        planner.launch_units(dispatch, Binding::Buffer(out.buffer), out.len);
    }
}

pub(super) fn slide(planner: &mut Planner, op: &Slide, out: Binding) {
    let (mut dispatch, filter) = (Dispatch::new("slide"), op.filter.unwrap_or(Operand::float(0.0, 4)));
    dispatch.read(&op.x, None);
    dispatch.read_singly(&filter);
    dispatch.read_singly(&op.bias);
    dispatch.table(0, &op.planes, &[op.x, filter, op.bias]);
    dispatch.set_window(&op.window);
    dispatch.flags[flag::slide::ACTIVATION] = op.activation as u32;
    let [height, width] = op.window.output;
    planner.launch_units(dispatch, out, op.planes.iter().product::<usize>() * height.div_ceil(4) * width);
}
