//! Exact 8-bit products, with their output pipeline.

use super::arguments::TensorOrNumber;
use super::matmul::{Geometry, TensorOrWeights};
use crate::codes::{DType, Semiring};
use crate::convert::number_bits;
use crate::engine::Engine;
use crate::ensure;
use crate::error::{INVALID, Number, Result};
use crate::op::{Epilogue, IntegerEpilogue, Op, Operand, Product, Requantize, Rhs, Tanh};
use crate::tensor::Tensor;

pub struct IntegerOptions {
    pub a_zero: TensorOrNumber,
    pub b_zero: Option<TensorOrNumber>,
    pub bias: TensorOrNumber,
    pub requantize: Requantize<TensorOrNumber, f64>,
    /// Its zero point and its amplitude.
    pub tanh: Option<[f64; 2]>,
    pub clamp: [f64; 2],
    pub dtype: DType,
}

pub(super) fn require_bytes(name: &str, x: &Tensor) -> Result<()> {
    ensure!(x.dtype.size() == 1, INVALID, "{name} is {}, but must be u8 or i8; use cast or quantize", x.dtype);
    Ok(())
}

pub fn matmul_integer(engine: &mut Engine, a: &Tensor, b: TensorOrWeights, options: &IntegerOptions) -> Result<Tensor> {
    let dtype = options.dtype;
    require_bytes("a", a)?;
    match b {
        TensorOrWeights::Tensor(b) => require_bytes("b", b)?,
        TensorOrWeights::Weights(weights) => {
            ensure!(weights.is_int8(), INVALID, "b is weights of another format than 'int8'");
            ensure!(options.b_zero.is_none(), INVALID, "bZeroPoint is given, but 'int8' weights bring their own");
        }
    }
    let storable = !matches!(dtype, DType::F16 | DType::U32);
    ensure!(storable, INVALID, "dtype is '{dtype}', but must be one of [i32, i16, i8, u8, f32]");
    let geometry = Geometry::new(a, b, [false; 2])?;
    engine.check_size(&geometry.result, dtype)?;

    let per_channel = |name: &str, value: &TensorOrNumber, dtype| {
        value.typed_operand(name, &geometry.result, dtype).map(|operand| geometry.expand(operand))
    };
    let mut epilogue = IntegerEpilogue {
        a_zero: per_channel("aZeroPoint", &options.a_zero, DType::I32)?,
        b_zero: per_channel("bZeroPoint", options.b_zero.as_ref().unwrap_or(&TensorOrNumber::Number(0.0)), DType::I32)?,
        bias: per_channel("bias", &options.bias, DType::I32)?,
        requantize: check_requantize(&options.requantize, &per_channel)?,
        tanh: options.tanh.map(check_tanh).transpose()?,
        clamp: clamp_bits(options.clamp, dtype)?,
    };
    let mut operands: Vec<_> =
        [geometry.a, geometry.b].into_iter().chain(epilogue.operands_mut().map(|x| *x)).collect();
    let shape = geometry.fold(&mut operands);
    let (&[left, right], folded) = operands.split_first_chunk().expect("a and b");
    epilogue.operands_mut().zip(folded).for_each(|(operand, folded)| *operand = *folded);
    let epilogue = Epilogue::Integer(epilogue);
    let b = match b {
        TensorOrWeights::Tensor(_) => Rhs::Matrix(right),
        TensorOrWeights::Weights(weights) => Rhs::Packed { pieces: weights.pieces.clone(), round_a: false },
    };
    let product =
        Product { shape, k: geometry.k, a: left, prologue: None, b, semiring: Semiring::SumProduct, epilogue };
    engine.run(Op::Product(product), &geometry.result, dtype)
}

fn check_requantize(
    given: &Requantize<TensorOrNumber, f64>,
    per_channel: &dyn Fn(&str, &TensorOrNumber, DType) -> Result<Operand>,
) -> Result<Requantize<Operand>> {
    let check_zero_point = |value| number_bits("requantize.zeroPoint", value, DType::I32).map(u32::cast_signed);
    Ok(match given {
        Requantize::None => Requantize::None,
        Requantize::FixedPoint { multiplier, exponent, zero_point } => {
            if let TensorOrNumber::Number(exponent) = exponent {
                require_within("requantize.exponent", *exponent, -31.0, 31.0)?;
            }
            Requantize::FixedPoint {
                multiplier: per_channel("requantize.multiplier", multiplier, DType::I32)?,
                exponent: per_channel("requantize.exponent", exponent, DType::I32)?,
                zero_point: check_zero_point(*zero_point)?,
            }
        }
        Requantize::Integer { offset, multiplier, shift } => {
            require_within("requantize.shift", *shift, 0.0, 31.0)?;
            Requantize::Integer {
                multiplier: per_channel("requantize.multiplier", multiplier, DType::I32)?,
                offset: per_channel("requantize.offset", offset, DType::I32)?,
                shift: *shift as i32,
            }
        }
        Requantize::Float { scale, zero_point } => Requantize::Float {
            scale: per_channel("requantize.scale", scale, DType::F32)?,
            zero_point: check_zero_point(*zero_point)?,
        },
    })
}

/// The inputs at which it saturates, eight amplitudes from the zero point, must be i32.
fn check_tanh([zero_point, amplitude]: [f64; 2]) -> Result<Tanh> {
    let greatest = f64::from(i32::MAX);
    require_within("tanh.amplitude", amplitude, 1.0, (greatest / 8.0).floor())?;
    require_within("tanh.zeroPoint", zero_point, 8.0 * amplitude - greatest, greatest - 8.0 * amplitude)?;
    Ok(Tanh::new(zero_point as i32, amplitude as i32))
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
