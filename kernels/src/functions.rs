//! The elementwise functions. Maps and fused activations both use these.

use cubecl::prelude::*;
use webgemm_abi::codes::{DType, Function};

use crate::angles::{atan, sine};
use crate::choice::{Choice, tabulate, those};
use crate::division::{divide_integers, float_remainder};
use crate::lanes::{F4, U4, below, bits, equals, floats, ints};
use crate::math::{
    DECAYING_FUNCTIONS, INFINITY, NEGATIVE_INFINITY, SIGN, SMOOTH_ACTIVATIONS, decaying_function, exp, exp_below,
    float_sort_key, hard_sigmoid, is_masked, is_nan, log, magnitude, pow, relu, smooth_activation,
};

/// The bits of a function's arguments. Those beyond its arity are ignored.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Operands {
    pub x: U4,
    pub y: U4,
    pub z: U4,
}

/// `function` in `domain`, which is f32, i32 or u32. With `only_arithmetic`, it must be one that `is_arithmetic`.
#[cube]
pub fn apply(
    function: Choice<Function>,
    domain: Choice<DType>,
    operands: Operands,
    #[comptime] only_arithmetic: bool,
) -> U4 {
    if domain.is(DType::F32) {
        choose(function, operands, false, true, comptime!(offered(only_arithmetic, true)))
    } else {
        choose(function, operands, domain.is(DType::U32), false, comptime!(offered(only_arithmetic, false)))
    }
}

fn offered(only_arithmetic: bool, in_floats: bool) -> Vec<Function> {
    those(|function: Function| {
        (!only_arithmetic || function.is_arithmetic()) && (in_floats || function.takes_integers())
    })
}

/// `function` is an activation, or `Identity`.
#[cube]
pub fn activate(x: F4, function: Choice<Function>) -> U4 {
    let x = bits::<f32>(x);
    choose(function, Operands { x, y: x, z: x }, false, true, comptime!(those(Function::is_activation)))
}

/// The functions that each branch of a shader serves. `Identity` needs none, and nor does rounding an integer.
fn branches(mut functions: Vec<Function>, in_floats: bool) -> Vec<Vec<Function>> {
    let divisions = [Function::Mod, Function::Fmod].into_iter().chain((!in_floats).then_some(Function::Div));
    let divisions: Vec<_> = divisions.collect();
    functions.retain(|function| in_floats || !matches!(function, Function::Floor | Function::Ceil | Function::Round));
    let mut take =
        |test: &dyn Fn(Function) -> bool| functions.extract_if(.., |function| test(*function)).collect::<Vec<_>>();
    let shared = [
        take(&|function| SMOOTH_ACTIVATIONS.contains(&function)),
        take(&|function| DECAYING_FUNCTIONS.contains(&function)),
        take(&|function| matches!(function, Function::Sin | Function::Cos)),
        take(&|function| divisions.contains(&function)),
        take(&Function::is_logic),
        take(&|function| function.truth_table().is_some()),
    ];
    let others = functions.into_iter().filter(|&function| function != Function::Identity);
    others.map(|function| vec![function]).chain(shared).filter(|branch| !branch.is_empty()).collect()
}

/// Emits a branch for each of `candidates`.
#[cube]
fn choose(
    function: Choice<Function>,
    operands: Operands,
    unsigned: bool,
    #[comptime] in_floats: bool,
    #[comptime] candidates: Vec<Function>,
) -> U4 {
    let mut result = operands.x;
    for branch in comptime!(branches(candidates, in_floats)) {
        if function.is_any(comptime!(branch.clone())) {
            result = compute(function, operands, unsigned, in_floats, comptime!(branch[0]));
        }
    }
    result
}

/// The branch for `function`. `chosen` tells apart the functions that share one.
#[cube]
fn compute(
    chosen: Choice<Function>,
    operands: Operands,
    unsigned: bool,
    #[comptime] in_floats: bool,
    #[comptime] function: Function,
) -> U4 {
    let (x, y) = (operands.x, operands.y);
    let (a, b, c) = (floats(x), floats(y), floats(operands.z));
    // Flipping the top bit makes signed values compare as unsigned ones.
    let flip = U4::new(select(unsigned, 0u32, SIGN));
    match function {
        Function::Identity => x,
        Function::Relu => either(in_floats, relu(a), (x ^ flip).max(flip) ^ flip),
        Function::Relu6 => {
            let capped = select_many(a.greater_than(&F4::new(6.0f32)), F4::new(6.0f32), relu(a));
            either(in_floats, capped, (x ^ flip).max(flip).min(flip + U4::new(6)) ^ flip)
        }
        Function::Gelu | Function::GeluTanh | Function::Silu | Function::Sigmoid | Function::Tanh => {
            assert!(SMOOTH_ACTIVATIONS.contains(&function));
            float_only(in_floats, smooth_activation(a, chosen))
        }
        Function::HardSwish => {
            float_only(in_floats, a * hard_sigmoid(a, F4::new(comptime!(1f32 / 6.0)), F4::new(0.5f32)))
        }
        Function::HardSigmoid => float_only(in_floats, hard_sigmoid(a, b, c)),
        Function::LeakyRelu => float_only(in_floats, select_many(a.less_than(&F4::new(0.0f32)), a * b, a)),
        Function::Erf | Function::Elu | Function::Softplus => {
            assert!(DECAYING_FUNCTIONS.contains(&function));
            float_only(in_floats, decaying_function(a, b, chosen))
        }
        Function::Sin | Function::Cos => {
            assert!(in_floats);
            sine(x, chosen.is(Function::Cos))
        }
        Function::Atan => float_only(in_floats, atan(a)),
        Function::Reciprocal => float_only(in_floats, F4::new(1.0f32) / a),
        Function::Floor => float_only(in_floats, a.floor()),
        Function::Ceil => float_only(in_floats, a.ceil()),
        Function::Round => float_only(in_floats, a.round()),
        Function::Sign => {
            // Less one, a zero wraps round, and so lies beyond Infinity as a NaN does.
            let has_sign = below(magnitude(x) - U4::new(1), INFINITY);
            let unit = (x & U4::new(SIGN)) | U4::new(comptime!(1f32.to_bits()));
            let integer = select_many(equals(x & flip, 0), x.min(U4::new(1)), U4::new(u32::MAX));
            either_bits(in_floats, select_many(has_sign, unit, x), integer)
        }
        Function::Clamp => {
            let raised = select_many(equals(order_of(x, y, flip, in_floats), 0), y, x);
            select_many(equals(order_of(raised, operands.z, flip, in_floats), 2), operands.z, raised)
        }
        Function::Neg => either_bits(in_floats, x ^ U4::new(SIGN), U4::new(0) - x),
        Function::Abs => either_bits(in_floats, magnitude(x), select(unsigned, x, bits::<i32>(ints(x).abs()))),
        Function::Exp => float_only(in_floats, exp(a)),
        Function::Log => float_only(in_floats, log(a)),
        Function::Sqrt => float_only(in_floats, a.sqrt()),
        Function::Add => either(in_floats, a + b, x + y),
        Function::Sub => either(in_floats, a - b, x - y),
        Function::Mul => either(in_floats, a * b, x * y),
        Function::Div | Function::Mod | Function::Fmod => {
            if comptime!(!in_floats) {
                divide_integers(chosen, x, y, unsigned)
            } else if comptime!(function == Function::Div) {
                bits::<f32>(a / b)
            } else {
                float_remainder(chosen, x, y)
            }
        }
        Function::Maximum => either(in_floats, unless_nan(x, y, a.max(b)), (x ^ flip).max(y ^ flip) ^ flip),
        Function::Minimum => either(in_floats, unless_nan(x, y, a.min(b)), (x ^ flip).min(y ^ flip) ^ flip),
        Function::Pow => float_only(in_floats, pow(a, b)),
        Function::Equal
        | Function::NotEqual
        | Function::Less
        | Function::LessEqual
        | Function::Greater
        | Function::GreaterEqual => truth(chosen, order_of(x, y, flip, in_floats), in_floats),
        Function::And | Function::Or | Function::Xor => {
            let (first, second) = (either_bits(in_floats, magnitude(x), x), either_bits(in_floats, magnitude(y), y));
            truth(chosen, first.min(U4::new(1)) + second.min(U4::new(1)) * U4::new(2), in_floats)
        }
        // Its condition was an integer, so it is never -0.
        Function::Where => select_many(equals(x, 0), operands.z, y),
        Function::ScaleAndShift => {
            assert!(in_floats);
            let is_masked = is_masked(x, y, operands.z);
            select_many(is_masked, U4::new(NEGATIVE_INFINITY), bits::<f32>(fma(a, b, c)))
        }
        Function::ExpBelow => float_only(in_floats, exp_below(a, b, equals(x, NEGATIVE_INFINITY))),
        Function::Quantize => float_only(in_floats, (a / b).round() + c),
        Function::Dequantize => float_only(in_floats, (a - c) * b),
    }
}

/// Which case of a comparison's truth table holds. Floats are compared as bits, which no GPU can take liberties with.
#[cube]
fn order_of(x: U4, y: U4, flip: U4, #[comptime] in_floats: bool) -> U4 {
    let first = either_bits(in_floats, float_sort_key(x, U4::new(0)), x ^ flip);
    let second = either_bits(in_floats, float_sort_key(y, U4::new(0)), y ^ flip);
    let order = U4::cast_from(first.greater_equal(&second)) + U4::cast_from(first.greater_than(&second));
    either_bits(in_floats, select_many(is_nan(magnitude(x).max(magnitude(y))), U4::new(3), order), order)
}

fn truth_bits(function: Function) -> u32 {
    function.truth_table().map_or(0, |table| (0..4).map(|case| table[case] << case).sum())
}

/// 0 or 1, as the function's truth table has it for each of `cases`.
#[cube]
fn truth(function: Choice<Function>, cases: U4, #[comptime] in_floats: bool) -> U4 {
    let results = (U4::new(function.look_up(comptime!(tabulate(truth_bits)))) >> cases) & U4::new(1);
    either(in_floats, F4::cast_from(results), results)
}

/// A function with no integer form. The build stops if the table of functions says that it has one.
#[cube]
fn float_only(#[comptime] in_floats: bool, float: F4) -> U4 {
    assert!(in_floats);
    bits::<f32>(float)
}

/// The float or the integer form of a function. The other is dropped from the shader.
#[cube]
fn either(#[comptime] in_floats: bool, float: F4, integer: U4) -> U4 {
    either_bits(in_floats, bits::<f32>(float), integer)
}

#[cube]
fn either_bits(#[comptime] in_floats: bool, float: U4, integer: U4) -> U4 {
    if in_floats { float } else { integer }
}

/// `value`, or whichever of `x` and `y` is NaN.
#[cube]
fn unless_nan(x: U4, y: U4, value: F4) -> F4 {
    select_many(is_nan(x), floats(x), select_many(is_nan(y), floats(y), value))
}
