//! Elementwise operations, with broadcasting.

use super::{Value, require_float};
use crate::codes::{DType, Function};
use crate::convert::ROUND_BY_CAST;
use crate::engine::Engine;
use crate::ensure;
use crate::error::{Error, INVALID, List, MISMATCH, Number, Result};
use crate::op::{Map, Op, Operand};
use crate::tensor::{Tensor, common_shape, fold_all};

/// The work of applying `function` to `operands`, which all have `shape`.
fn map(function: Function, domain: DType, shape: &[usize], operands: &[Operand]) -> Op {
    let mut inputs = [Operand::constant(0, domain, shape.len()); 3];
    inputs[..operands.len()].copy_from_slice(operands);
    let shape = fold_all(shape, &mut inputs[..operands.len()]);
    inputs[operands.len()..].fill(Operand::constant(0, domain, shape.len()));
    Op::Map(Map { shape, function, domain, inputs })
}

pub fn full(engine: &mut Engine, shape: &[usize], value: f64, dtype: DType) -> Result<Tensor> {
    engine.check_size(shape, dtype)?;
    let value = Value::Number(value).operand("value", shape, dtype).map_err(|error| error.advise(ROUND_BY_CAST))?;
    engine.run(map(Function::Identity, dtype.wide(), shape, &[value]), shape, dtype)
}

/// A new contiguous tensor with the values of `x`.
pub fn copy(engine: &mut Engine, x: &Tensor, dtype: DType) -> Result<Tensor> {
    let domain = if dtype.is_float() { DType::F32 } else { x.dtype.wide() };
    engine.run(map(Function::Identity, domain, &x.shape, &[x.operand()]), &x.shape, dtype)
}

pub fn contiguous(engine: &mut Engine, x: &Tensor) -> Result<Tensor> {
    if x.is_contiguous() { Ok(x.clone()) } else { copy(engine, x, x.dtype) }
}

pub fn cast(engine: &mut Engine, x: &Tensor, dtype: DType) -> Result<Tensor> {
    if dtype == x.dtype { Ok(x.clone()) } else { copy(engine, x, dtype) }
}

pub fn unary(engine: &mut Engine, function: Function, x: &Tensor) -> Result<Tensor> {
    if !matches!(function, Function::Neg | Function::Abs | Function::Relu | Function::Relu6) {
        require_float("x", x)?;
    }
    engine.run(map(function, x.dtype.wide(), &x.shape, &[x.operand()]), &x.shape, x.dtype)
}

pub fn binary(engine: &mut Engine, function: Function, a: &Value, b: &Value) -> Result<Tensor> {
    let (shape, dtype) = match (a, b) {
        (Value::Tensor(a), Value::Tensor(b)) => {
            let mixable = a.dtype == b.dtype || a.dtype.is_float() && b.dtype.is_float();
            ensure!(mixable, INVALID, "a is {} and b is {}; use cast to give them one dtype", a.dtype, b.dtype);
            let shape = common_shape(&a.shape, &b.shape).ok_or_else(|| {
                Error::new(MISMATCH, format_args!("shapes {} and {} do not broadcast", List(&a.shape), List(&b.shape)))
            })?;
            (shape, if a.dtype == b.dtype { a.dtype } else { DType::F32 })
        }
        (Value::Tensor(x), _) | (_, Value::Tensor(x)) => (x.shape, x.dtype),
        (Value::Number(a), Value::Number(b)) => {
            let (a, b) = (Number(*a), Number(*b));
            return Err(Error::new(INVALID, format_args!("a is {a} and b is {b}, but one must be a tensor")));
        }
    };
    let takes_integers = !matches!(function, Function::Div | Function::Pow);
    ensure!(takes_integers || dtype.is_float(), INVALID, "the operands are {dtype}, but must be f32 or f16; use cast");
    engine.check_size(&shape, dtype)?;
    // f16 is only storage, so a number beside it is not rounded to it.
    let number_dtype = if dtype.is_float() { DType::F32 } else { dtype };
    let operand = |name, x: &Value| {
        x.operand(name, &shape, number_dtype).map_err(|error| error.advise("use cast to change the tensor's dtype"))
    };
    let inputs = [operand("a", a)?, operand("b", b)?];
    let op = match (function, b) {
        (Function::Pow, Value::Number(2.0)) => map(Function::Mul, DType::F32, &shape, &[inputs[0], inputs[0]]),
        _ => map(function, dtype.wide(), &shape, &inputs),
    };
    engine.run(op, &shape, dtype)
}

pub fn quantize(engine: &mut Engine, x: &Tensor, scale: &Value, zero: &Value, dtype: DType) -> Result<Tensor> {
    require_float("x", x)?;
    ensure!(dtype.size() == 1, INVALID, "dtype is '{dtype}', but must be 'i8' or 'u8'");
    engine.run(affine(Function::Quantize, x, scale, zero)?, &x.shape, dtype)
}

pub fn dequantize(engine: &mut Engine, x: &Tensor, scale: &Value, zero: &Value) -> Result<Tensor> {
    ensure!(!x.dtype.is_float(), INVALID, "x is {}, but must have an integer dtype; use cast", x.dtype);
    engine.run(affine(Function::Dequantize, x, scale, zero)?, &x.shape, DType::F32)
}

fn affine(function: Function, x: &Tensor, scale: &Value, zero: &Value) -> Result<Op> {
    let scale = scale.typed_operand("scale", &x.shape, DType::F32)?;
    let zero = zero.typed_operand("zeroPoint", &x.shape, DType::I32)?;
    Ok(map(function, DType::F32, &x.shape, &[x.operand(), scale, zero]))
}
