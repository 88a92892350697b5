//! Plans for elementwise work.

use webgemm_abi::kernels::layout::table::MAX_VIEWS;
use webgemm_abi::kernels::{Access, STRIPE_UNITS, register, shader};

use super::arguments::{self, Axes, CopyToPart, MapArgument, MapChain, MapInputs, MapPass, Override, Stripes, View};
use super::planner::Planner;
use super::view::is_whole_quads;
use crate::codes::Function;
use crate::layout::{dims, row_major};
use crate::op::{Argument, Map, MapStep, Operand, Output, Part, Source};

pub fn plan(planner: &mut Planner, op: &Map, out: &Output) {
    // The elementwise kernels store whole quads, so another kernel fills a part whose edges cut through some.
    let Some(part) = out.part.filter(|part| !is_whole_quads(part)) else { return compute(planner, op, out) };
    if let Some(x) = copied_operand(op, out) {
        return copy_to_part(planner, &op.shape, &x, &part, out);
    }
    let value = planner.temporary(out.len.next_multiple_of(4));
    compute(planner, op, &Output { value, part: None, ..*out });
    let computed = Operand { source: Source::Value(value), dtype: out.dtype, offset: 0, strides: dims(&[1]) };
    copy_to_part(planner, &[out.len], &computed, &part, out);
}

/// The operand of a map that does no more than widen it.
fn copied_operand(op: &Map, out: &Output) -> Option<Operand> {
    let [MapStep { function: Function::Identity, arguments }] = &op.steps[..] else { return None };
    Some(operand_of(op, arguments[0])).filter(|x| x.dtype.wide() == op.domain && op.domain == out.dtype)
}

fn copy_to_part(planner: &mut Planner, shape: &[usize], x: &Operand, part: &Part, out: &Output) {
    let part = arguments::Part::of(part, 1);
    let args = CopyToPart { shape: Axes::of(shape), x: View::singly(x), part, units: out.len };
    planner.dispatch_units(shader::COPY_TO_PART, &args, out.value, out.len);
}

/// One pass over the whole output, or over a part that is whole quads.
fn compute(planner: &mut Planner, op: &Map, out: &Output) {
    let (stripes, units) = order_of_work(op, out);
    let part = out.part.unwrap_or(Part { first_column: 0, columns: 0, row_length: 0 });
    let pass = MapPass {
        domain: op.domain,
        result: out.dtype,
        whole_quads: has_whole_quads(op),
        has_part: out.part.is_some(),
        part: arguments::Part::of(&part, 4),
        stripes,
        units,
    };
    // A lone function and a chain of arithmetic have shaders of their own, which are far shorter and so compile sooner.
    if let [step] = &op.steps[..] {
        let inputs = table_of(op, step.arguments.iter().map(|&argument| operand_of(op, argument)));
        let args = arguments::Map { pass, inputs, function: step.function };
        planner.dispatch_units(shader::MAP, &args, out.value, units);
    } else {
        let inputs = std::array::from_fn(|table| table_of(op, op.inputs.iter().copied().skip(table * MAX_VIEWS)));
        let args = MapChain { pass, inputs, steps: std::array::from_fn(|index| chain_step(op, index)) };
        let is_arithmetic = op.steps.iter().all(|step| step.function.is_arithmetic());
        let shader = if is_arithmetic { shader::ARITHMETIC_CHAIN } else { shader::MAP_CHAIN };
        planner.dispatch_units(shader, &args, out.value, units);
    }
}

/// The stripes, if they are of use, and the units. Where an input is transposed, going along the result's rows would
/// use a single element of each line of memory that it reads.
fn order_of_work(op: &Map, out: &Output) -> (Stripes, usize) {
    let elements_per_unit = 16 / out.dtype.size();
    let stripe_length = STRIPE_UNITS * elements_per_unit;
    let row_length = |axis: usize| op.shape[axis + 1..].iter().product::<usize>();
    let Some(axis) =
        op.inputs.iter().filter_map(axis_faster_than_last).find(|&axis| row_length(axis) > 2 * stripe_length)
    else {
        return (Stripes { are_used: false, count: 0, rows: 0, row_length: 0 }, out.len.div_ceil(elements_per_unit));
    };
    let (rows, row_length) = (op.shape[axis], row_length(axis));
    let count = row_length.div_ceil(stripe_length);
    (Stripes { are_used: true, count, rows, row_length }, out.len / row_length * count * STRIPE_UNITS)
}

/// The axis along which the elements of `x` lie closest, unless they lie as close along the last.
fn axis_faster_than_last(x: &Operand) -> Option<usize> {
    (0..x.strides.len()).filter(|&axis| (1..x.step()).contains(&x.strides[axis])).min_by_key(|&axis| x.strides[axis])
}

/// Whether each four elements of the result lie in one row.
fn has_whole_quads(op: &Map) -> bool {
    matches!(op.shape[..], [_]) || op.shape[op.shape.len() - 1].is_multiple_of(4)
}

/// Whether `x` lies as the result does, so that its quads are whole even where they cross from row to row.
fn is_flat(x: &Operand, op: &Map) -> bool {
    x.offset.is_multiple_of(4) && x.strides == row_major(&op.shape)
}

/// An argument of a map's first step.
fn operand_of(op: &Map, argument: Argument) -> Operand {
    match argument {
        Argument::Input(input) => op.inputs[input],
        Argument::Number(bits) => Operand::constant(bits, op.domain, op.shape.len()),
        Argument::Step(_) => unreachable!("no step precedes the first"),
    }
}

/// A table of the first of `operands`.
fn table_of(op: &Map, mut operands: impl Iterator<Item = Operand>) -> MapInputs {
    let views = std::array::from_fn(|_| match operands.next() {
        Some(x) if has_whole_quads(op) => View::along_rows(&x),
        Some(x) if is_flat(&x, op) => View::with_access(&x, Access::Aligned),
        Some(x) => View::scattered(&x),
        None => View::unused(),
    });
    MapInputs { shape: Axes(op.shape), views }
}

/// Beyond the map's own steps, each copies the result of the one before.
fn chain_step(op: &Map, index: usize) -> arguments::MapStep {
    let copy =
        || MapStep { function: Function::Identity, arguments: [Argument::Step(index - 1)].into_iter().collect() };
    let step = op.steps.get(index).copied().unwrap_or_else(copy);
    let arguments = std::array::from_fn(|position| {
        let (register, number) = match step.arguments.get(position).copied().unwrap_or_default() {
            Argument::Input(input) => (register::of_input(input), 0),
            Argument::Step(step) => (register::of_step(step), 0),
            Argument::Number(bits) => (register::NUMBER, bits),
        };
        MapArgument { register: Override(register), number }
    });
    arguments::MapStep { function: step.function, arguments }
}
