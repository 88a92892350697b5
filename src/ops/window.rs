//! Operations that slide a window over NCHW images: convolution and max pooling.

use super::arguments::{count_of, require_float};
use super::matmul::float_epilogue;
use super::reduce::reduce;
use super::views::reshaped;
use crate::codes::{Function, Reduction, Semiring};
use crate::engine::{Engine, MAX_ELEMENTS};
use crate::ensure;
use crate::error::{INVALID, List, MISMATCH, Result, TOO_LARGE};
use crate::layout::dims;
use crate::lowering::is_depthwise;
use crate::op::{Depthwise, DepthwiseKind, Op, Operand, Product, Rhs, Window};
use crate::tensor::Tensor;

/// How a window moves.
pub struct Motion {
    /// Top, bottom, left and right.
    pub padding: [i64; 4],
    pub strides: [i64; 2],
    pub dilations: [i64; 2],
}

fn four_axes(name: &str, x: &Tensor, layout: &str) -> Result<[usize; 4]> {
    require_float(name, x)?;
    ensure!(x.rank() == 4, MISMATCH, "{name} has shape {}, but must have 4 axes ({layout})", List(&x.shape));
    Ok([0, 1, 2, 3].map(|axis| x.shape[axis]))
}

fn window(name: &str, x: &Tensor, size: [usize; 2], motion: &Motion) -> Result<Window> {
    let image = [x.shape[2], x.shape[3]];
    let mut window = Window { image, size, strides: [0; 2], dilations: [0; 2], before: [0; 2], output: [0; 2] };
    ensure!(!size.contains(&0), INVALID, "{name} is {} in height and width, which is empty", List(&size));
    for axis in 0..2 {
        window.strides[axis] = count_of("strides", motion.strides[axis], 1)?;
        window.dilations[axis] = count_of("dilations", motion.dilations[axis], 1)?;
        window.before[axis] = count_of("padding", motion.padding[2 * axis], 0)?;
        let after = count_of("padding", motion.padding[2 * axis + 1], 0)?;
        let padded = image[axis] as u64 + window.before[axis] as u64 + after as u64;
        let span = (size[axis] as u64 - 1) * window.dilations[axis] as u64 + 1;
        let padding = List(&motion.padding);
        ensure!(padded <= MAX_ELEMENTS as u64, TOO_LARGE, "padding {padding} makes an extent of {padded}");
        ensure!(
            span <= padded,
            MISMATCH,
            "{name} of {} with dilations {} does not fit x of shape {} with padding {padding}",
            List(&size),
            List(&motion.dilations),
            List(&x.shape)
        );
        window.output[axis] = (padded - span) as usize / window.strides[axis] + 1;
    }
    ensure!(size[0] <= MAX_ELEMENTS / size[1], TOO_LARGE, "{name} of {} has too many elements", List(&size));
    Ok(window)
}

fn with_strides(x: &Tensor, strides: &[usize]) -> Operand {
    Operand { strides: dims(strides), ..x.operand() }
}

pub struct ConvOptions<'a> {
    pub motion: Motion,
    pub groups: i64,
    pub c: Option<&'a Tensor>,
    pub bias: Option<&'a Tensor>,
    pub activation: Function,
}

pub fn conv2d(engine: &mut Engine, x: &Tensor, filter: &Tensor, options: &ConvOptions) -> Result<Tensor> {
    let [images, channels, ..] = four_axes("x", x, "NCHW")?;
    let [outputs, inputs, height, width] = four_axes("filter", filter, "OIHW")?;
    let (groups, activation) = (count_of("groups", options.groups, 1)?, options.activation);
    ensure!(
        inputs.checked_mul(groups) == Some(channels) && outputs % groups == 0,
        MISMATCH,
        "filter of shape {} does not match the channels of x of shape {} with groups {groups}",
        List(&filter.shape),
        List(&x.shape)
    );
    let window = window("filter", x, [height, width], &options.motion)?;
    let result = [images, outputs, window.output[0], window.output[1]];
    engine.check_size(&result, x.dtype)?;
    options.c.map_or(Ok(()), |c| require_float("c", c))?;
    if let Some(bias) = options.bias {
        require_float("bias", bias)?;
        ensure!(
            bias.shape[..] == [outputs],
            MISMATCH,
            "bias has shape {}, but must have [{outputs}]",
            List(&bias.shape)
        );
    }

    // Each group of each image is a product of its filters, as rows, with its patches, as columns.
    let (m, k) = (outputs / groups, inputs * window.taps());
    let filter = reshaped(engine, filter, dims(&[groups, m, k]))?;
    let filter = with_strides(&filter, &[0, filter.strides[0], filter.strides[1], filter.strides[2]]);
    let bias =
        options.bias.map_or(Operand::float(0.0, 4), |b| with_strides(b, &[0, m * b.strides[0], b.strides[0], 0]));
    let [image_step, channel_step, y_step, x_step] = [0, 1, 2, 3].map(|axis| x.strides[axis]);
    if is_depthwise(inputs, m, k) && options.c.is_none() {
        let planes = with_strides(x, &[image_step, channel_step, 0, y_step, x_step]);
        let kind = DepthwiseKind::Convolution { filter, bias, activation };
        let depthwise = Depthwise { planes: [images, groups, m], x: planes, window, kind };
        return engine.run(Op::Depthwise(depthwise), &result, x.dtype);
    }
    let image = with_strides(x, &[image_step, inputs * channel_step, channel_step, y_step, x_step]);
    let pointwise = window.taps() == 1 && window.strides == [1, 1] && window.output == window.image;
    let b = if pointwise && y_step == x_step * window.image[1] {
        Rhs::Matrix(with_strides(x, &[image_step, inputs * channel_step, channel_step, x_step]))
    } else {
        Rhs::Image(image, window)
    };
    let shape = dims(&[images, groups, m, result[2] * result[3]]);
    let c = match options.c {
        Some(c) => reshaped(engine, &c.broadcast("c", &result)?, shape)?.operand(),
        None => Operand::float(0.0, 4),
    };
    let epilogue = float_epilogue(1.0, [(1.0, c), (1.0, bias)], activation);
    let product = Product { shape, k, a: filter, prologue: None, b, semiring: Semiring::SumProduct, epilogue };
    engine.run(Op::Product(product), &result, x.dtype)
}

pub fn max_pool2d(engine: &mut Engine, x: &Tensor, size: [i64; 2], motion: &Motion) -> Result<Tensor> {
    let [images, channels, ..] = four_axes("x", x, "NCHW")?;
    let window = window("window", x, [count_of("window", size[0], 1)?, count_of("window", size[1], 1)?], motion)?;
    if window.size == window.image && window.output == [1, 1] && window.before == [0, 0] && window.dilations == [1, 1] {
        return reduce(engine, Reduction::Max, x, Some(&[2, 3]), true);
    }
    let (planes, kind) = ([images, channels, 1], DepthwiseKind::MaxPool);
    let pool = Depthwise { planes, x: x.unsqueezed(2).operand(), window, kind };
    engine.run(Op::Depthwise(pool), &[images, channels, window.output[0], window.output[1]], x.dtype)
}
