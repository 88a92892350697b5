//! Convolution of floats, and the packing of its filters.

use super::arguments::{count_of, require_float};
use super::elementwise::copy;
use super::matmul::float_epilogue;
use super::transposed_convolution;
use super::views::reshaped;
use super::window::Motion;
use super::winograd::Winograd;
use crate::backend::Backend;
use crate::codes::{DType, Function, Semiring};
use crate::engine::{Device, Engine};
use crate::ensure;
use crate::error::{List, MISMATCH, Result};
use crate::layout::dims;
use crate::lowering::is_depthwise;
use crate::op::{Depthwise, DepthwiseKind, Dims, Op, Operand, Product, Rhs, Window};
use crate::tensor::Tensor;

pub struct ConvOptions<'a> {
    pub motion: Motion,
    pub groups: i64,
    pub c: Option<&'a Tensor>,
    pub bias: Option<&'a Tensor>,
    pub activation: Function,
    /// The shape that the filter had, if it is packed.
    pub packed_from: Option<&'a [usize]>,
}

impl ConvOptions<'_> {
    /// `filter`, under the shape that it had before any packing.
    pub fn own_filter(&self, filter: &Tensor) -> Tensor {
        self.packed_from.map_or_else(|| filter.clone(), |shape| filter.clone().with_shape(dims(shape)))
    }
}

/// A convolution whose shapes agree. Both tensors have four axes.
pub struct Convolution {
    pub x: Tensor,
    pub filter: Tensor,
    pub groups: usize,
    /// From the first channel of one group of `x` to that of the next.
    pub group_step: usize,
    pub window: Window,
    /// That of the result, which for a signal has three axes.
    pub shape: Dims,
}

impl Convolution {
    pub fn new(x: &Tensor, filter: &Tensor, motion: &Motion, groups: i64) -> Result<Self> {
        let (images, filters) = (motion.planes("x", x, "NC")?, motion.planes("filter", filter, "OI")?);
        let (outputs, groups) = (filter.shape[0], count_of("groups", groups, 1)?);
        let fits = filter.shape[1].checked_mul(groups) == Some(x.shape[1]) && outputs % groups == 0;
        require_channels(fits, &filter.shape, x, groups)?;
        let window = motion.window("filter", &images, [filters.shape[2], filters.shape[3]], false)?;
        let shape = motion.as_given(&[x.shape[0], outputs, window.output[0], window.output[1]]);
        let group_step = filter.shape[1] * x.strides[1];
        Ok(Self { x: images, filter: filters, groups, group_step, window, shape })
    }

    /// Each group of each image is a product of `m` filters, as rows of `k`, with its patches, as columns.
    pub fn m_and_k(&self) -> [usize; 2] {
        [self.filter.shape[0] / self.groups, self.filter.shape[1] * self.window.taps()]
    }

    /// `c` broadcasts to the result, and `bias` has been checked.
    pub fn run(
        &self,
        engine: &mut Engine,
        c: Option<&Tensor>,
        bias: Option<&Tensor>,
        activation: Function,
    ) -> Result<Tensor> {
        let Self { ref x, groups, group_step, window, .. } = *self;
        let ([m, k], images, inputs) = (self.m_and_k(), x.shape[0], self.filter.shape[1]);
        let filter = reshaped(engine, &self.filter, dims(&[groups, m, k]))?;
        let filter = with_strides(&filter, &[0, filter.strides[0], filter.strides[1], filter.strides[2]]);
        let bias = bias.map_or(Operand::float(0.0, 4), |b| with_strides(b, &[0, m * b.strides[0], b.strides[0], 0]));
        let [image_step, channel_step, y_step, x_step] = [0, 1, 2, 3].map(|axis| x.strides[axis]);
        if is_depthwise(inputs, m, k) && c.is_none() {
            let planes = with_strides(x, &[image_step, group_step, 0, y_step, x_step]);
            let kind = DepthwiseKind::Convolution { filter, bias, activation };
            let depthwise = Depthwise { planes: [images, groups, m], x: planes, window, kind };
            return engine.run(Op::Depthwise(depthwise), &self.shape, x.dtype);
        }
        let pointwise = window.taps() == 1 && window.strides == [1, 1] && window.output == window.image;
        let b = if pointwise && (window.image[0] == 1 || y_step == x_step * window.image[1]) {
            Rhs::Matrix(with_strides(x, &[image_step, group_step, channel_step, x_step]))
        } else {
            Rhs::Image(with_strides(x, &[image_step, group_step, channel_step, y_step, x_step]), window)
        };
        let shape = dims(&[images, groups, m, window.output[0] * window.output[1]]);
        let c = match c {
            Some(c) => reshaped(engine, &c.broadcast("c", &self.shape)?, shape)?.operand(),
            None => Operand::float(0.0, 4),
        };
        let epilogue = float_epilogue(1.0, [(1.0, c), (1.0, bias)], activation);
        let product = Product { shape, k, a: filter, prologue: None, b, semiring: Semiring::SumProduct, epilogue };
        engine.run(Op::Product(product), &self.shape, x.dtype)
    }
}

fn with_strides(x: &Tensor, strides: &[usize]) -> Operand {
    Operand { strides: dims(strides), ..x.operand() }
}

pub fn require_channels(fits: bool, filter_shape: &[usize], x: &Tensor, groups: usize) -> Result<()> {
    ensure!(
        fits,
        MISMATCH,
        "filter of shape {} does not match the channels of x of shape {} with groups {groups}",
        List(filter_shape),
        List(&x.shape)
    );
    Ok(())
}

/// One float for each output channel, if it is given.
pub fn check_bias(bias: Option<&Tensor>, outputs: usize) -> Result<()> {
    let Some(bias) = bias else { return Ok(()) };
    require_float("bias", bias)?;
    ensure!(bias.shape[..] == [outputs], MISMATCH, "bias has shape {}, but must have [{outputs}]", List(&bias.shape));
    Ok(())
}

pub fn convolve(engine: &mut Engine, x: &Tensor, filter: &Tensor, options: &ConvOptions) -> Result<Tensor> {
    require_float("x", x)?;
    require_float("filter", filter)?;
    let own = options.own_filter(filter);
    let mut convolution = Convolution::new(x, &own, &options.motion, options.groups)?;
    engine.check_size(&convolution.shape, x.dtype)?;
    options.c.map_or(Ok(()), |c| require_float("c", c))?;
    check_bias(options.bias, own.shape[0])?;
    // With no pixels, the filter meets only padding, so its form does not matter.
    if options.packed_from.is_some()
        && x.count() > 0
        && let Some(form) =
            Winograd::of([own.shape[0], own.shape[1]], &convolution.window, convolution.groups, options.motion.is_1d)
    {
        convolution.filter = filter.clone();
        return form.run(engine, &convolution, options.c, options.bias, options.activation);
    }
    convolution.run(engine, options.c, options.bias, options.activation)
}

/// A copy of `filter` in the form that this back end reads the fastest.
pub fn pack_filter(
    engine: &mut Engine,
    filter: &Tensor,
    motion: &Motion,
    groups: i64,
    transposed: bool,
) -> Result<Tensor> {
    require_float("filter", filter)?;
    let planes = motion.planes("filter", filter, if transposed { "IO" } else { "OI" })?;
    let (window, groups) =
        (motion.check("filter", [planes.shape[2], planes.shape[3]])?, count_of("groups", groups, 1)?);
    let shape = List(&filter.shape);
    ensure!(
        filter.shape[0].is_multiple_of(groups),
        MISMATCH,
        "filter of shape {shape} does not divide into groups {groups}"
    );
    if !transposed && let Some(form) = Winograd::of([planes.shape[0], planes.shape[1]], &window, groups, motion.is_1d) {
        return form.transform_filter(engine, &planes);
    }
    let arranged =
        if transposed { transposed_convolution::rearrange(engine, &planes, &window, groups)? } else { filter.clone() };
    copy(engine, &arranged, if Device::WIDENS_F16_SLOWLY { DType::F32 } else { filter.dtype })
}
