//! Elementwise operations, with broadcasting.

use super::arguments::{TensorOrNumber, require_float};
use crate::codes::{DType, Function};
use crate::convert::ROUND_BY_CAST;
use crate::engine::Engine;
use crate::ensure;
use crate::error::{Error, INVALID, List, MISMATCH, Number, Result};
use crate::layout::{common_shape, fold_all};
use crate::op::{Map, Op, Operand, Source};
use crate::tensor::Tensor;

/// The work of applying `function` to `operands`, which all have `shape`.
pub(super) fn map<const N: usize>(
    function: Function,
    domain: DType,
    shape: &[usize],
    mut operands: [Operand; N],
) -> Map {
    let shape = fold_all(shape, &mut operands);
    Map::new(shape, function, domain, &operands)
}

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
pub fn copy(engine: &mut Engine, x: &Tensor, dtype: DType) -> Result<Tensor> {
    engine.run(copying(x, dtype), &x.shape, dtype)
}

pub fn contiguous(engine: &mut Engine, x: &Tensor) -> Result<Tensor> {
    if x.is_contiguous() { Ok(x.clone()) } else { copy(engine, x, x.dtype) }
}

pub fn cast(engine: &mut Engine, x: &Tensor, dtype: DType) -> Result<Tensor> {
    if dtype == x.dtype { Ok(x.clone()) } else { copy(engine, x, dtype) }
}

pub fn unary(engine: &mut Engine, function: Function, x: &Tensor) -> Result<Tensor> {
    if !function.takes_integers() {
        require_float("x", x)?;
    }
    engine.run(Op::Map(map(function, x.dtype.wide(), &x.shape, [x.operand()])), &x.shape, x.dtype)
}

pub fn binary(engine: &mut Engine, function: Function, a: &TensorOrNumber, b: &TensorOrNumber) -> Result<Tensor> {
    let (shape, dtype) = match (a, b) {
        (TensorOrNumber::Tensor(a), TensorOrNumber::Tensor(b)) => {
            let mixable = a.dtype == b.dtype || a.dtype.is_float() && b.dtype.is_float();
            ensure!(mixable, INVALID, "a is {} and b is {}; use cast to give them one dtype", a.dtype, b.dtype);
            let shape = common_shape(&a.shape, &b.shape).ok_or_else(|| {
                Error::new(MISMATCH, format_args!("shapes {} and {} do not broadcast", List(&a.shape), List(&b.shape)))
            })?;
            (shape, if a.dtype == b.dtype { a.dtype } else { DType::F32 })
        }
        (TensorOrNumber::Tensor(x), _) | (_, TensorOrNumber::Tensor(x)) => (x.shape, x.dtype),
        (TensorOrNumber::Number(a), TensorOrNumber::Number(b)) => {
            let (a, b) = (Number(*a), Number(*b));
            return Err(Error::new(INVALID, format_args!("a is {a} and b is {b}, but one must be a tensor")));
        }
    };
    ensure!(
        function.takes_integers() || dtype.is_float(),
        INVALID,
        "the operands are {dtype}, but must be f32 or f16; use cast"
    );
    engine.check_size(&shape, dtype)?;
    // f16 is only storage, so a number beside it is not rounded to it.
    let number_dtype = if dtype.is_float() { DType::F32 } else { dtype };
    let operand = |name, x: &TensorOrNumber| {
        x.operand(name, &shape, number_dtype).map_err(|error| error.advise("use cast to change the tensor's dtype"))
    };
    let inputs = [operand("a", a)?, operand("b", b)?];
    let map = match (function, b) {
        (Function::Pow, TensorOrNumber::Number(2.0)) => map(Function::Mul, DType::F32, &shape, [inputs[0]; 2]),
        _ => map(function, dtype.wide(), &shape, inputs),
    };
    engine.run(Op::Map(map), &shape, dtype)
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
