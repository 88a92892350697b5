//! Exact convolution of 8-bit images: a product of the filters with the patches, which are copied out.

use super::arguments::TensorOrNumber;
use super::convolution::Convolution;
use super::elementwise::{cast, dequantize, full, map};
use super::integer::{IntegerOptions, matmul_integer, require_bytes};
use super::matmul::TensorOrWeights;
use super::pad::{Filling, padded};
use super::views::reshaped;
use super::window::Motion;
use crate::codes::{DType, Function};
use crate::convert::number_bits;
use crate::engine::Engine;
use crate::ensure;
use crate::error::{INVALID, List, MISMATCH, Result};
use crate::layout::{dims, fold_all};
use crate::lowering::is_depthwise;
use crate::op::{Argument, Map, Op, Requantize, Window};
use crate::tensor::Tensor;

/// This many products of two differences of bytes stay within the 24 bits of an f32.
const EXACT_TAPS: usize = (1 << 24) / (255 * 255);

pub struct IntegerConvOptions {
    pub motion: Motion,
    pub groups: i64,
    pub x_zero: TensorOrNumber,
    pub filter_zero: TensorOrNumber,
    pub bias: TensorOrNumber,
    /// The scale and the zero point of the result, if it is requantized.
    pub requantize: Option<(TensorOrNumber, f64)>,
    pub dtype: DType,
}

pub fn convolve_integers(
    engine: &mut Engine,
    x: &Tensor,
    filter: &Tensor,
    options: &IntegerConvOptions,
) -> Result<Tensor> {
    require_bytes("x", x)?;
    require_bytes("filter", filter)?;
    let convolution = Convolution::new(x, filter, &options.motion, options.groups)?;
    engine.check_size(&convolution.shape, options.dtype)?;
    let (groups, [m, k]) = (convolution.groups, convolution.m_and_k());
    let per_channel = |name, value: &TensorOrNumber| of_channels(name, value, [groups, m]);
    let product = IntegerOptions {
        a_zero: per_channel("filterZeroPoint", &check_zero_point("filterZeroPoint", &options.filter_zero, filter)?)?,
        b_zero: Some(of_channels("xZeroPoint", &check_zero_point("xZeroPoint", &options.x_zero, x)?, [1, 1])?),
        bias: per_channel("bias", &options.bias)?,
        requantize: match &options.requantize {
            Some((scale, zero)) => {
                Requantize::Float { scale: per_channel("requantize.scale", scale)?, zero_point: *zero }
            }
            None => Requantize::None,
        },
        tanh: None,
        clamp: [f64::NEG_INFINITY, f64::INFINITY],
        dtype: options.dtype,
    };

    if is_depthwise(filter.shape[1], m, k) && k <= EXACT_TAPS {
        return in_floats(engine, convolution, &product);
    }

    let mut image = convolution.x.clone();
    if options.motion.padding != [0; 4] {
        let zero = match &options.x_zero {
            TensorOrNumber::Number(zero) => full(engine, &[], *zero, x.dtype)?,
            TensorOrNumber::Tensor(zero) => zero.viewed(&[], &[]),
        };
        image = padded(engine, &image, &options.motion.margins(), &Filling::Value(zero))?;
    }
    let patches = patches(&image, &convolution.window);
    engine.check_size(&patches.shape, x.dtype)?;
    let patches = reshaped(engine, &patches, dims(&[x.shape[0], groups, k, patches.shape[4] * patches.shape[5]]))?;
    let filter = reshaped(engine, filter, dims(&[groups, m, k]))?;
    let result = matmul_integer(engine, &filter, TensorOrWeights::Tensor(&patches), &product)?;
    Ok(result.with_shape(convolution.shape))
}

/// A product would waste most of its tiles on a depthwise convolution, whose few terms f32 adds up exactly.
fn in_floats(engine: &mut Engine, mut convolution: Convolution, options: &IntegerOptions) -> Result<Tensor> {
    let (shape, [m, k], one) = (convolution.shape, convolution.m_and_k(), TensorOrNumber::Number(1.0));
    let rows = reshaped(engine, &convolution.filter, dims(&[convolution.groups, m, k]))?;
    convolution.filter = dequantize(engine, &rows, &one, &options.a_zero)?.with_shape(convolution.filter.shape);
    convolution.x = dequantize(engine, &convolution.x, &one, options.b_zero.as_ref().expect("that of x"))?;
    convolution.group_step = convolution.x.strides[1];
    convolution.shape = dims(&[shape[0], convolution.groups, m, shape[2] * shape[3]]);
    let sums = convolution.run(engine, None, None, Function::Identity)?;

    let mut sums = cast(engine, &sums, DType::I32)?;
    if let TensorOrNumber::Tensor(_) = options.bias {
        let operands = [sums.operand(), options.bias.typed_operand("bias", &sums.shape, DType::I32)?];
        sums = engine.run(Op::Map(map(Function::Add, DType::I32, &sums.shape, operands)), &sums.shape, DType::I32)?;
    }
    let mut scaling = Map::empty(sums.shape, DType::F32);
    let mut value = scaling.read(&sums.operand());
    if let Requantize::Float { ref scale, zero_point } = options.requantize {
        let zero_point = number_bits("requantize.zeroPoint", zero_point, DType::I32)?.cast_signed() as f32;
        let scale = scaling.read(&scale.typed_operand("requantize.scale", &sums.shape, DType::F32)?);
        value = scaling.apply(Function::Mul, &[value, scale]);
        if !options.dtype.is_float() {
            value = scaling.apply(Function::Round, &[value]);
        }
        scaling.apply(Function::Add, &[value, Argument::Number(zero_point.to_bits())]);
    } else if options.dtype == DType::I32 {
        return Ok(sums.with_shape(shape));
    } else {
        // Storing a float saturates.
        scaling.apply(Function::Identity, &[value]);
    }
    scaling.shape = fold_all(&sums.shape, &mut scaling.inputs);
    engine.run(Op::Map(scaling), &shape, options.dtype)
}

/// A view of an image that has its padding, with axes for the images, the channels, the taps and the outputs.
fn patches(image: &Tensor, window: &Window) -> Tensor {
    let (mut shape, mut strides) = (dims(&image.shape[..2]), dims(&image.strides[..2]));
    for (counts, steps) in [(window.size, window.dilations), (window.output, window.strides)] {
        for axis in 0..2 {
            shape.push(counts[axis]);
            strides.push(if counts[axis] > 1 { steps[axis] * image.strides[2 + axis] } else { 0 });
        }
    }
    image.viewed(&shape, &strides)
}

/// A zero point must be a value of the tensor that it is for, since it pads that.
#[inline(never)]
fn check_zero_point(name: &str, zero: &TensorOrNumber, of: &Tensor) -> Result<TensorOrNumber> {
    match zero {
        TensorOrNumber::Number(value) => _ = number_bits(name, *value, of.dtype)?,
        TensorOrNumber::Tensor(zero) => {
            ensure!(zero.dtype == of.dtype, INVALID, "{name} is {}, but must be {}; use cast", zero.dtype, of.dtype);
        }
    }
    Ok(zero.clone())
}

/// One value, or one for each output channel, in a shape that broadcasts over the product of each group.
#[inline(never)]
fn of_channels(name: &str, value: &TensorOrNumber, [groups, m]: [usize; 2]) -> Result<TensorOrNumber> {
    let TensorOrNumber::Tensor(values) = value else { return Ok(value.clone()) };
    let (outputs, shape) = (groups * m, List(&values.shape));
    Ok(TensorOrNumber::Tensor(if values.count() == 1 {
        values.viewed(&[], &[])
    } else {
        ensure!(values.shape[..] == [outputs], MISMATCH, "{name} has shape {shape}, but must have [{outputs}] or []");
        values.viewed(&[groups, m, 1], &[m * values.strides[0], values.strides[0], 0])
    }))
}
