//! Elementwise operations.

use super::access::{RUN, Reader, copy_words, emit, pieces, zip_blocks};
use super::queue::carve;
use super::simd::{SIGN, V, constant, four_times, words, words_mut};
use super::tile::{Grid, Target};
use super::{Planner, math};
use crate::codes::{DType, Function};
use crate::op::Map;
use crate::tensor::dims;

/// Rows at least this long are read in place, one at a time. Shorter ones are gathered, many at once.
const LONG_ROW: usize = 64;

pub(super) fn plan(planner: &mut Planner, op: Map, target: Target) {
    let Map { shape, function, domain, inputs } = op;
    let (count, last) = (shape.iter().product::<usize>(), shape[shape.len() - 1]);
    let (long, outer) = (last >= LONG_ROW, dims(&shape[..shape.len() - 1]));
    let columns = if long { last } else { count };
    let share = planner.share(count).next_multiple_of(16);
    let grid = Grid::new([1, count / columns, columns], [1, share.div_ceil(columns), share]);
    let arity = 1
        + usize::from(function as u32 >= Function::Add as u32)
        + usize::from(function as u32 >= Function::Quantize as u32);
    let readers = inputs.map(|input| planner.reader(&input, domain));
    // With no buffer in the way, a row need not be cut into runs.
    let in_place = readers.iter().take(arity).all(Reader::is_in_place) && target.dtype == domain && last % 4 == 0;

    planner.stages.push(grid.stage(target, move |tile, mut scratch| {
        let mut buffers = [(); 3].map(|()| carve(&mut scratch, RUN));
        let used = || readers.iter().take(arity);
        for (reader, buffer) in used().zip(&mut buffers).filter(|input| input.0.operand.is_constant()) {
            reader.run(0, 0, RUN.min(tile.columns().len()), buffer);
        }
        for row in tile.rows() {
            let starts = readers.each_ref().map(|x| if long { x.operand.locate(&outer, row) } else { 0 });
            for piece in pieces(tile.columns(), if long && in_place { usize::MAX / 2 } else { RUN }) {
                let mut runs: [&[V]; 3] = [&[]; 3];
                for (((run, x), buffer), start) in runs.iter_mut().zip(used()).zip(&mut buffers).zip(starts) {
                    *run = match (x.operand.is_constant(), x.operand.step()) {
                        (true, _) => buffer,
                        (_, step) if long => x.run(start + piece.start * step, step, piece.len(), buffer),
                        _ => x.read(&shape, piece.clone(), 0, buffer),
                    };
                }
                emit(tile.run(0, row, piece), target.dtype, domain, scratch, |out| match domain {
                    DType::F32 => apply_float(function, runs, out),
                    _ => apply_integer(function, domain == DType::U32, runs, out),
                });
            }
        }
    }));
}

// Each loop is a function of its own, which V8 optimises and allocates registers for by itself.
#[inline(never)]
fn unary(x: &[V], out: &mut [V], function: impl Fn(V) -> V) {
    out.iter_mut().zip(x).for_each(|(out, &x)| *out = function(x));
}

#[inline(never)]
fn binary(a: &[V], b: &[V], out: &mut [V], function: impl Fn(V, V) -> V) {
    out.iter_mut().zip(a.iter().zip(b)).for_each(|(out, (&a, &b))| *out = function(a, b));
}

#[inline(never)]
fn cheap_unary(x: &[V], out: &mut [V], function: impl Fn(V) -> V) {
    zip_blocks::<4, _>(out, x, |_, &x| function(x));
}

#[inline(never)]
fn cheap_binary(a: &[V], b: &[V], out: &mut [V], function: impl Fn(V, V) -> V) {
    let whole = out.len() / 4 * 4;
    let inputs = a[..whole].as_chunks::<4>().0.iter().zip(b[..whole].as_chunks::<4>().0);
    for (out, (a, b)) in out.as_chunks_mut::<4>().0.iter_mut().zip(inputs) {
        four_times!(i => { out[i] = function(a[i], b[i]) });
    }
    (whole..out.len()).for_each(|i| out[i] = function(a[i], b[i]));
}

fn ternary([a, b, c]: [&[V]; 3], out: &mut [V], function: impl Fn(V, V, V) -> V) {
    out.iter_mut().zip(a.iter().zip(b).zip(c)).for_each(|(out, ((&a, &b), &c))| *out = function(a, b, c));
}

/// Also the activation of products and convolutions.
pub(super) fn apply_float(function: Function, inputs: [&[V]; 3], out: &mut [V]) {
    let [a, b, _] = inputs;
    match function {
        Function::Identity => copy_words(&words(a)[..4 * out.len()], 1, words_mut(out)),
        Function::Relu => cheap_unary(a, out, |x| x.at_least(V::ZERO)),
        Function::Relu6 => unary(a, out, |x| x.at_least(V::ZERO).at_most(constant!(6f32))),
        Function::Gelu => unary(a, out, math::gelu),
        Function::GeluTanh => unary(a, out, math::gelu_tanh),
        Function::Silu => unary(a, out, |x| x.fmul(math::sigmoid(x))),
        Function::Sigmoid => unary(a, out, math::sigmoid),
        Function::Tanh => unary(a, out, math::tanh),
        Function::Neg => unary(a, out, |x| x.xor(constant!(SIGN))),
        Function::Abs => unary(a, out, math::abs),
        Function::Exp => unary(a, out, math::exp),
        Function::Log => unary(a, out, math::log),
        Function::Sqrt => unary(a, out, V::sqrt),
        Function::Add => cheap_binary(a, b, out, V::fadd),
        Function::Sub => cheap_binary(a, b, out, V::fsub),
        Function::Mul => cheap_binary(a, b, out, V::fmul),
        Function::Div => binary(a, b, out, V::fdiv),
        Function::Maximum => binary(a, b, out, V::fmax),
        Function::Minimum => binary(a, b, out, V::fmin),
        Function::Pow => binary(a, b, out, math::pow),
        Function::Quantize => ternary(inputs, out, |x, scale, zero| x.fdiv(scale).nearest().fadd(zero)),
        Function::Dequantize => ternary(inputs, out, |x, scale, zero| x.fsub(zero).fmul(scale)),
    }
}

fn apply_integer(function: Function, unsigned: bool, inputs: [&[V]; 3], out: &mut [V]) {
    let [a, b, _] = inputs;
    // Flipping the top bit makes unsigned values compare as signed ones.
    let flip = V::splat(if unsigned { SIGN } else { 0 });
    let max = |a: V, b: V| a.xor(flip).imax(b.xor(flip)).xor(flip);
    let min = |a: V, b: V| a.xor(flip).imin(b.xor(flip)).xor(flip);
    match function {
        Function::Relu => unary(a, out, |x| max(x, V::ZERO)),
        Function::Relu6 => unary(a, out, |x| min(max(x, V::ZERO), constant!(6))),
        Function::Neg => unary(a, out, |x| V::ZERO.isub(x)),
        Function::Abs if !unsigned => unary(a, out, V::iabs),
        Function::Add => binary(a, b, out, V::iadd),
        Function::Sub => binary(a, b, out, V::isub),
        Function::Mul => binary(a, b, out, V::imul),
        Function::Maximum => binary(a, b, out, max),
        Function::Minimum => binary(a, b, out, min),
        _ => apply_float(Function::Identity, inputs, out),
    }
}
