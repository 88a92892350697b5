//! Exact 8-bit products, with their output pipeline.

use super::Value;
use super::matmul::{Geometry, Right};
use crate::codes::{DType, Requantize};
use crate::convert::number_bits;
use crate::engine::Engine;
use crate::ensure;
use crate::error::{INVALID, Number, Result};
use crate::op::{Epilogue, IntegerEpilogue, Op, Product, Rhs};
use crate::tensor::Tensor;

pub struct IntegerOptions {
    pub a_zero: Value,
    pub b_zero: Option<Value>,
    pub bias: Value,
    pub mode: Requantize,
    /// As in [`IntegerEpilogue`].
    pub factor: Value,
    pub term: Value,
    pub last: f64,
    pub clamp: [f64; 2],
    pub dtype: DType,
}

fn require_bytes(name: &str, x: &Tensor) -> Result<()> {
    ensure!(x.dtype.size() == 1, INVALID, "{name} is {}, but must be u8 or i8; use cast or quantize", x.dtype);
    Ok(())
}

pub fn matmul_integer(engine: &mut Engine, a: &Tensor, b: Right, options: &IntegerOptions) -> Result<Tensor> {
    let IntegerOptions { mode, dtype, .. } = *options;
    require_bytes("a", a)?;
    match b {
        Right::Tensor(b) => require_bytes("b", b)?,
        Right::Weights(weights) => {
            ensure!(weights.is_int8(), INVALID, "b is weights of another format than 'int8'");
            ensure!(options.b_zero.is_none(), INVALID, "bZeroPoint is given, but 'int8' weights bring their own");
        }
    }
    let storable = !matches!(dtype, DType::F16 | DType::U32);
    ensure!(storable, INVALID, "dtype is '{dtype}', but must be one of [i32, i16, i8, u8, f32]");
    let geometry = Geometry::new(a, b, [false; 2])?;
    engine.check_size(&geometry.result, dtype)?;

    let (factor, term, last) = match mode {
        Requantize::Float => (("requantize.scale", DType::F32), "", "requantize.zeroPoint"),
        Requantize::Integer => (("requantize.multiplier", DType::I32), "requantize.offset", "requantize.shift"),
        _ => (("requantize.multiplier", DType::I32), "requantize.exponent", "requantize.zeroPoint"),
    };
    match (mode, &options.term) {
        (Requantize::Integer, _) => require_within(last, options.last, 0.0, 31.0)?,
        (Requantize::FixedPoint, Value::Number(exponent)) => require_within(term, *exponent, -31.0, 31.0)?,
        _ => {}
    }
    let operand =
        |name, value: &Value, dtype| value.typed_operand(name, &geometry.result, dtype).map(|x| geometry.expand(x));
    let mut operands = [
        geometry.a,
        geometry.b,
        operand("aZeroPoint", &options.a_zero, DType::I32)?,
        operand("bZeroPoint", options.b_zero.as_ref().unwrap_or(&Value::Number(0.0)), DType::I32)?,
        operand("bias", &options.bias, DType::I32)?,
        operand(factor.0, &options.factor, factor.1)?,
        operand(term, &options.term, DType::I32)?,
    ];
    let shape = geometry.fold(&mut operands);
    let [left, right, a_zero, b_zero, bias, factor, term] = operands;
    let (last, clamp) = (number_bits(last, options.last, DType::I32)? as i32, clamp_bits(options.clamp, dtype)?);
    let epilogue = Epilogue::Integer(IntegerEpilogue { a_zero, b_zero, bias, mode, factor, term, last, clamp });
    let b = match b {
        Right::Tensor(_) => Rhs::Matrix(right),
        Right::Weights(weights) => Rhs::Packed { pieces: weights.pieces.clone(), round_a: false },
    };
    engine.run(Op::Product(Product { shape, k: geometry.k, a: left, b, epilogue }), &geometry.result, dtype)
}

fn require_within(name: &str, value: f64, least: f64, most: f64) -> Result<()> {
    let [given, from, to] = [value, least, most].map(Number);
    ensure!((least..=most).contains(&value), INVALID, "{name} is {given}, but must be from {from} to {to}");
    Ok(())
}

/// The clamp and the saturating cast after it, as one clamp.
fn clamp_bits(clamp: [f64; 2], dtype: DType) -> Result<[u32; 2]> {
    let [low, high] = clamp.map(Number);
    ensure!(clamp[0] <= clamp[1], INVALID, "clamp is [{low}, {high}], but its min must not be above its max");
    let (least, greatest) = dtype.range();
    let bits = |bound: f64| number_bits("a bound of clamp", bound.max(least).min(greatest), dtype);
    Ok([bits(clamp[0])?, bits(clamp[1])?])
}
