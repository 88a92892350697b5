//! Elementwise operations, with broadcasting.

use super::arguments::{TensorOrNumber, require_float};
use crate::codes::{DType, Function};
use crate::convert::ROUND_BY_CAST;
use crate::engine::Engine;
use crate::ensure;
use crate::error::{Error, INVALID, List, MISMATCH, Result};
use crate::layout::{common_shape, fold_all};
use crate::op::{Dims, Map, Op, Operand, Source};
use crate::tensor::Tensor;

/// The work of applying `function` to `operands`, which all have `shape`.
#[inline(never)]
pub(super) fn map<const N: usize>(
    function: Function,
    domain: DType,
    shape: &[usize],
    mut operands: [Operand; N],
) -> Map {
    let shape = fold_all(shape, &mut operands);
    Map::new(shape, function, domain, &operands)
}

#[inline(never)]
pub fn full(engine: &mut Engine, shape: &[usize], value: f64, dtype: DType) -> Result<Tensor> {
    engine.check_size(shape, dtype)?;
    let value =
        TensorOrNumber::Number(value).operand("value", shape, dtype).map_err(|error| error.advise(ROUND_BY_CAST))?;
    engine.run(Op::Map(map(Function::Identity, dtype.wide(), shape, [value])), shape, dtype)
}

/// The work of [`copy`].
pub fn copying(x: &Tensor, dtype: DType) -> Op {
    let domain = if dtype.is_float() { DType::F32 } else { x.dtype.wide() };
    Op::Map(map(Function::Identity, domain, &x.shape, [x.operand()]))
}

/// A new contiguous tensor with the values of `x`.
#[inline(never)]
pub fn copy(engine: &mut Engine, x: &Tensor, dtype: DType) -> Result<Tensor> {
    engine.run(copying(x, dtype), &x.shape, dtype)
}

pub fn contiguous(engine: &mut Engine, x: &Tensor) -> Result<Tensor> {
    if x.is_contiguous() { Ok(x.clone()) } else { copy(engine, x, x.dtype) }
}

#[inline(never)]
pub fn cast(engine: &mut Engine, x: &Tensor, dtype: DType) -> Result<Tensor> {
    if dtype == x.dtype { Ok(x.clone()) } else { copy(engine, x, dtype) }
}

/// `parameters` are the function's other arguments, such as the slope of a leaky ReLU.
pub fn unary(engine: &mut Engine, function: Function, x: &Tensor, parameters: [f32; 2]) -> Result<Tensor> {
    if !function.takes_integers() {
        require_float("x", x)?;
    }
    let mut operands = [x.operand(), Operand::float(parameters[0], x.rank()), Operand::float(parameters[1], x.rank())];
    let operands = &mut operands[..function.arity()];
    let map = Map::new(fold_all(&x.shape, operands), function, x.dtype.wide(), operands);
    engine.run(Op::Map(map), &x.shape, x.dtype)
}

/// Where the bounds cross, the greatest wins.
pub fn clamp(engine: &mut Engine, x: &Tensor, least: &TensorOrNumber, greatest: &TensorOrNumber) -> Result<Tensor> {
    // A product can take in these two, as activations.
    match (least, greatest) {
        (TensorOrNumber::Number(0.0), TensorOrNumber::Number(6.0)) => {
            return unary(engine, Function::Relu6, x, [0.0; 2]);
        }
        (TensorOrNumber::Number(0.0), TensorOrNumber::Number(f64::INFINITY)) => {
            return unary(engine, Function::Relu, x, [0.0; 2]);
        }
        _ => {}
    }
    let operands = [x.operand(), bound("min", least, x)?, bound("max", greatest, x)?];
    engine.run(Op::Map(map(Function::Clamp, x.dtype.wide(), &x.shape, operands)), &x.shape, x.dtype)
}

fn bound(name: &str, bound: &TensorOrNumber, x: &Tensor) -> Result<Operand> {
    let (dtype, (least, greatest)) = (if x.dtype.is_float() { DType::F32 } else { x.dtype }, x.dtype.range());
    match *bound {
        TensorOrNumber::Number(value) if value.is_infinite() => {
            TensorOrNumber::Number(if value < 0.0 { least } else { greatest }).operand(name, &x.shape, dtype)
        }
        TensorOrNumber::Tensor(ref own) if own.dtype != dtype && !(own.dtype.is_float() && dtype.is_float()) => {
            Err(Error::new(INVALID, format_args!("{name} is {} and x is {}; use cast", own.dtype, x.dtype)))
        }
        _ => bound.operand(name, &x.shape, dtype),
    }
}

/// The shape that both broadcast to.
#[inline(never)]
fn broadcast_shape(a: &[usize], b: &[usize]) -> Result<Dims> {
    common_shape(a, b)
        .ok_or_else(|| Error::new(MISMATCH, format_args!("shapes {} and {} do not broadcast", List(a), List(b))))
}

/// The shape and the dtype that `a` and `b` have together, unless both are numbers.
fn common_type(a: &TensorOrNumber, b: &TensorOrNumber) -> Result<Option<(Dims, DType)>> {
    Ok(match (a, b) {
        (TensorOrNumber::Tensor(a), TensorOrNumber::Tensor(b)) => {
            let mixable = a.dtype == b.dtype || a.dtype.is_float() && b.dtype.is_float();
            ensure!(mixable, INVALID, "a is {} and b is {}; use cast to give them one dtype", a.dtype, b.dtype);
            Some((broadcast_shape(&a.shape, &b.shape)?, if a.dtype == b.dtype { a.dtype } else { DType::F32 }))
        }
        (TensorOrNumber::Tensor(x), _) | (_, TensorOrNumber::Tensor(x)) => Some((x.shape, x.dtype)),
        (TensorOrNumber::Number(_), TensorOrNumber::Number(_)) => None,
    })
}

/// `a` and `b` as operands of `shape`, whose numbers must suit `dtype`.
fn operands_of(a: &TensorOrNumber, b: &TensorOrNumber, shape: &[usize], dtype: DType) -> Result<[Operand; 2]> {
    // f16 is only storage, so a number beside it is not rounded to it.
    let number_dtype = if dtype.is_float() { DType::F32 } else { dtype };
    let operand = |name, x: &TensorOrNumber| {
        x.operand(name, shape, number_dtype).map_err(|error| error.advise("use cast to change the tensor's dtype"))
    };
    Ok([operand("a", a)?, operand("b", b)?])
}

pub fn binary(engine: &mut Engine, function: Function, a: &TensorOrNumber, b: &TensorOrNumber) -> Result<Tensor> {
    let (shape, dtype) = common_type(a, b)?.expect("JavaScript has refused two numbers");
    ensure!(
        function.takes_integers() || dtype.is_float(),
        INVALID,
        "the operands are {dtype}, but must be f32 or f16; use cast"
    );
    let result_dtype = if function.truth_table().is_some() { DType::U8 } else { dtype };
    engine.check_size(&shape, result_dtype)?;
    let inputs = operands_of(a, b, &shape, dtype)?;
    let map = match (function, b) {
        (Function::Pow, TensorOrNumber::Number(2.0)) => map(Function::Mul, DType::F32, &shape, [inputs[0]; 2]),
        _ => map(function, dtype.wide(), &shape, inputs),
    };
    engine.run(Op::Map(map), &shape, result_dtype)
}

/// `a` where `condition` is not zero, and else `b`.
pub fn select(engine: &mut Engine, condition: &Tensor, a: &TensorOrNumber, b: &TensorOrNumber) -> Result<Tensor> {
    let advice = "use a comparison or cast";
    ensure!(
        !condition.dtype.is_float(),
        INVALID,
        "condition is {}, but must have an integer dtype; {advice}",
        condition.dtype
    );
    let (shape, dtype) = common_type(a, b)?.unwrap_or((Dims::new(), DType::F32));
    let shape = broadcast_shape(&condition.shape, &shape)?;
    engine.check_size(&shape, dtype)?;
    let [a, b] = operands_of(a, b, &shape, dtype)?;
    let operands = [condition.broadcast("condition", &shape)?.operand(), a, b];
    engine.run(Op::Map(map(Function::Where, dtype.wide(), &shape, operands)), &shape, dtype)
}

pub fn quantize(
    engine: &mut Engine,
    x: &Tensor,
    scale: &TensorOrNumber,
    zero: &TensorOrNumber,
    dtype: DType,
) -> Result<Tensor> {
    require_float("x", x)?;
    ensure!(dtype.size() == 1, INVALID, "dtype is '{dtype}', but must be 'i8' or 'u8'");
    engine.run(affine(Function::Quantize, x, scale, zero)?, &x.shape, dtype)
}

pub fn dequantize(engine: &mut Engine, x: &Tensor, scale: &TensorOrNumber, zero: &TensorOrNumber) -> Result<Tensor> {
    ensure!(!x.dtype.is_float(), INVALID, "x is {}, but must have an integer dtype; use cast", x.dtype);
    engine.run(affine(Function::Dequantize, x, scale, zero)?, &x.shape, DType::F32)
}

fn affine(function: Function, x: &Tensor, scale: &TensorOrNumber, zero: &TensorOrNumber) -> Result<Op> {
    let scale = scale.typed_operand("scale", &x.shape, DType::F32)?;
    let mut zero = zero.typed_operand("zeroPoint", &x.shape, DType::I32)?;
    if let Source::Constant(bits) = zero.source {
        zero = Operand::float(bits.cast_signed() as f32, x.rank());
    }
    Ok(Op::Map(map(function, DType::F32, &x.shape, [x.operand(), scale, zero])))
}
