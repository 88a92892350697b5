//! The elementwise functions, each as a loop over a run of vectors. Maps and activations both use these.

use super::loops::{copy_words, update, zip_blocks};
use super::simd::{SIGN, V, constant, four_times, words, words_mut};
use super::{angles, math};
use crate::codes::Function;

/// A function reads as many of these as its arity, and each of those is at least as long as the result.
pub type Arguments<'a> = [&'a [V]; Function::MAX_ARITY];

// Each loop is a function of its own, which V8 optimises and allocates registers for by itself.
#[inline(never)]
fn unary(x: &[V], out: &mut [V], function: impl Fn(V) -> V) {
    out.iter_mut().zip(x).for_each(|(out, &x)| *out = function(x));
}

#[inline(never)]
fn binary(a: &[V], b: &[V], out: &mut [V], function: impl Fn(V, V) -> V) {
    out.iter_mut().zip(a.iter().zip(b)).for_each(|(out, (&a, &b))| *out = function(a, b));
}

// A cheap function does four vectors a turn, since V8 spends more on the turn than on it.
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

/// Four vectors at a time, which hides the latency of each one's polynomial.
#[inline(never)]
fn exp_below(x: &[V], top: &[V], out: &mut [V]) {
    let (blocks, rest) = out.as_chunks_mut::<4>();
    for (out, (x, top)) in blocks.iter_mut().zip(x.as_chunks::<4>().0.iter().zip(top.as_chunks::<4>().0)) {
        *out = math::exp_differences([0, 1, 2, 3].map(|i| x[i].fsub(top[i])));
    }
    let done = 4 * blocks.len();
    binary(&x[done..], &top[done..], rest, |x, top| math::exp_differences([x.fsub(top)])[0]);
}

/// For what has no vector instruction, and is seldom the most of a program's work.
#[inline(never)]
fn by_lanes(a: &[V], b: &[V], out: &mut [V], function: &dyn Fn(u32, u32) -> u32) {
    words_mut(out).iter_mut().zip(words(a).iter().zip(words(b))).for_each(|(out, (&a, &b))| *out = function(a, b));
}

/// The sines of `x` plus some quarters of a turn.
#[inline(never)]
fn sines(x: &[V], quarters: u32, out: &mut [V]) {
    let (quarters, mut largest) = (V::splat(quarters), V::ZERO);
    for (out, &x) in out.iter_mut().zip(x) {
        (*out, largest) = (angles::sine(x, quarters), largest.at_least(math::abs(x)));
    }
    // Far angles are rare, so they are put right afterwards.
    if constant!(angles::NEAR).flt(largest).any() {
        by_lanes(x, x, out, &|x, _| angles::bring_near(f32::from_bits(x)).to_bits());
        update(out, |x| angles::sine(x, quarters));
    }
}

fn float_remainder(function: Function, a: f32, b: f32) -> f32 {
    let rest = a % b;
    match function {
        Function::Mod if rest == 0.0 => rest.copysign(b),
        Function::Mod if (rest < 0.0) != (b < 0.0) => rest + b,
        _ => rest,
    }
}

/// The quotient or a remainder. All are 0 if `b` is.
fn divide_integers(function: Function, a: i64, b: i64) -> i64 {
    let Some(quotient) = a.checked_div(b) else { return 0 };
    let rest = a - quotient * b;
    match function {
        Function::Div => quotient,
        Function::Mod if rest != 0 && (rest < 0) != (b < 0) => rest + b,
        _ => rest,
    }
}

/// For four lanes, whether each of the first three cases of a truth table holds, given that no earlier one does.
type Cases = [V; 3];

/// A comparison or logic, whose results are 0 and `one`.
fn truth(function: Function, [a, b, _]: Arguments, out: &mut [V], one: V, cases: impl Fn(V, V) -> Cases) {
    let results =
        function.truth_table().expect("a comparison or logic").map(|bit| if bit == 1 { one } else { V::ZERO });
    binary(a, b, out, |a, b| {
        let [first, second, third] = cases(a, b);
        first.select(results[0], second.select(results[1], third.select(results[2], results[3])))
    });
}

/// The cases of logic. `significant` has the bits of a value that make it true.
fn logic(significant: V) -> impl Fn(V, V) -> Cases {
    move |a, b| {
        let [a_is_false, b_is_false] = [a, b].map(|x| x.and(significant).ieq(V::ZERO));
        [a_is_false.and(b_is_false), b_is_false, a_is_false]
    }
}

pub fn apply_float(function: Function, inputs: Arguments, out: &mut [V]) {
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
        Function::HardSwish => {
            unary(a, out, |x| x.fmul(math::hard_sigmoid(x, constant!(1f32 / 6.0), constant!(0.5f32))))
        }
        Function::Softplus => unary(a, out, math::softplus),
        Function::LeakyRelu => cheap_binary(a, b, out, |x, alpha| x.flt(V::ZERO).select(x.fmul(alpha), x)),
        Function::Elu => binary(a, b, out, math::elu),
        Function::HardSigmoid => ternary(inputs, out, math::hard_sigmoid),
        Function::Neg => unary(a, out, |x| x.xor(constant!(SIGN))),
        Function::Abs => unary(a, out, math::abs),
        Function::Exp => unary(a, out, math::exp),
        Function::Log => unary(a, out, math::log),
        Function::Sqrt => unary(a, out, V::sqrt),
        Function::Reciprocal => unary(a, out, |x| constant!(1f32).fdiv(x)),
        Function::Erf => unary(a, out, math::erf),
        Function::Sin | Function::Cos => sines(a, u32::from(function == Function::Cos), out),
        Function::Atan => unary(a, out, angles::atan),
        Function::Floor => unary(a, out, V::floor),
        Function::Ceil => unary(a, out, V::ceil),
        Function::Round => unary(a, out, V::nearest),
        Function::Sign => {
            unary(a, out, |x| V::ZERO.flt(math::abs(x)).select(x.and(constant!(SIGN)).or(constant!(1f32)), x))
        }
        Function::Clamp => ternary(inputs, out, |x, least, greatest| x.at_least(least).at_most(greatest)),
        Function::Add => cheap_binary(a, b, out, V::fadd),
        Function::Sub => cheap_binary(a, b, out, V::fsub),
        Function::Mul => cheap_binary(a, b, out, V::fmul),
        Function::Div => binary(a, b, out, V::fdiv),
        Function::Mod | Function::Fmod => {
            by_lanes(a, b, out, &|a, b| float_remainder(function, f32::from_bits(a), f32::from_bits(b)).to_bits())
        }
        Function::Maximum => cheap_binary(a, b, out, V::fmax),
        Function::Minimum => cheap_binary(a, b, out, V::fmin),
        Function::Pow => binary(a, b, out, math::pow),
        Function::Equal
        | Function::NotEqual
        | Function::Less
        | Function::LessEqual
        | Function::Greater
        | Function::GreaterEqual => {
            truth(function, inputs, out, constant!(1f32), |a, b| [a.flt(b), a.feq(b), b.flt(a)])
        }
        Function::And | Function::Or | Function::Xor => {
            truth(function, inputs, out, constant!(1f32), logic(constant!(!SIGN)))
        }
        // Its condition was an integer, so it is never -0.
        Function::Where => ternary(inputs, out, |condition, a, b| condition.ieq(V::ZERO).select(b, a)),
        Function::ScaleAndShift => ternary(inputs, out, V::madd),
        Function::ExpBelow => exp_below(a, b, out),
        Function::Quantize => ternary(inputs, out, |x, scale, zero| x.fdiv(scale).nearest().fadd(zero)),
        Function::Dequantize => ternary(inputs, out, |x, scale, zero| x.fsub(zero).fmul(scale)),
    }
}

pub fn apply_integer(function: Function, unsigned: bool, inputs: Arguments, out: &mut [V]) {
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
        Function::Abs | Function::Identity | Function::Floor | Function::Ceil | Function::Round => {
            apply_float(Function::Identity, inputs, out)
        }
        Function::Sign => unary(a, out, |x| min(x, constant!(1)).imax(constant!(-1))),
        Function::Clamp => ternary(inputs, out, |x, least, greatest| min(max(x, least), greatest)),
        Function::Div | Function::Mod | Function::Fmod => {
            let widen = |x: u32| if unsigned { i64::from(x) } else { i64::from(x.cast_signed()) };
            by_lanes(a, b, out, &|a, b| divide_integers(function, widen(a), widen(b)) as u32);
        }
        Function::Add => binary(a, b, out, V::iadd),
        Function::Sub => binary(a, b, out, V::isub),
        Function::Mul => binary(a, b, out, V::imul),
        Function::Maximum => binary(a, b, out, max),
        Function::Minimum => binary(a, b, out, min),
        Function::Equal
        | Function::NotEqual
        | Function::Less
        | Function::LessEqual
        | Function::Greater
        | Function::GreaterEqual => {
            let greater = |a: V, b: V| a.xor(flip).igt(b.xor(flip));
            truth(function, inputs, out, constant!(1), |a, b| [greater(b, a), a.ieq(b), greater(a, b)]);
        }
        Function::And | Function::Or | Function::Xor => {
            truth(function, inputs, out, constant!(1), logic(constant!(u32::MAX)))
        }
        Function::Where => apply_float(function, inputs, out),
        Function::Gelu
        | Function::GeluTanh
        | Function::Silu
        | Function::Sigmoid
        | Function::Tanh
        | Function::Exp
        | Function::Log
        | Function::Sqrt
        | Function::HardSwish
        | Function::Softplus
        | Function::LeakyRelu
        | Function::Elu
        | Function::HardSigmoid
        | Function::Reciprocal
        | Function::Erf
        | Function::Sin
        | Function::Cos
        | Function::Atan
        | Function::Pow
        | Function::ScaleAndShift
        | Function::ExpBelow
        | Function::Quantize
        | Function::Dequantize => unreachable!("it takes only floats"),
    }
}
