//! Max and average pooling.

use super::arguments::{count_of, require_float};
use super::elementwise::full;
use super::reduce::reduce;
use super::resample::Taps;
use super::window::Motion;
use crate::codes::{DType, Reduction};
use crate::engine::Engine;
use crate::error::Result;
use crate::op::{Depthwise, DepthwiseKind, Op, Window};
use crate::tensor::Tensor;

#[derive(Clone, Copy, PartialEq)]
pub enum Pooling {
    Max,
    Average { counts_padding: bool },
}

pub struct PoolOptions {
    pub kind: Pooling,
    pub size: [i64; 2],
    pub motion: Motion,
    pub rounds_up: bool,
}

pub fn pool(engine: &mut Engine, x: &Tensor, options: &PoolOptions) -> Result<Tensor> {
    let PoolOptions { kind, size, ref motion, rounds_up } = *options;
    require_float("x", x)?;
    let planes = motion.planes("x", x, "NC")?;
    let size = [count_of("window", size[0], 1)?, count_of("window", size[1], 1)?];
    let window = motion.window("window", &planes, size, rounds_up)?;
    if window.size == window.image && window.output == [1, 1] && window.before == [0, 0] && window.dilations == [1, 1] {
        let reduction = if kind == Pooling::Max { Reduction::Max } else { Reduction::Mean };
        return reduce(engine, reduction, x, Some(&[2, 3][..x.rank() - 2]), true);
    }
    let (images, channels) = (x.shape[0], x.shape[1]);
    let shape = motion.as_given(&[images, channels, window.output[0], window.output[1]]);
    let Pooling::Average { counts_padding } = kind else {
        let (x, dtype) = (planes.unsqueezed(2).operand(), x.dtype);
        let pool = Depthwise { planes: [images, channels, 1], x, window, kind: DepthwiseKind::MaxPool };
        return engine.run(Op::Depthwise(pool), &shape, dtype);
    };
    if engine.check_size(&shape, x.dtype)? == 0 || x.count() == 0 {
        return full(engine, &shape, 0.0, x.dtype);
    }
    // The mean of a rectangle is the mean of the means of its columns.
    let mut means = planes;
    for axis in usize::from(motion.is_1d)..2 {
        let counted = if counts_padding { motion.margins()[axis] } else { [0, 0] };
        let dtype = if axis == 0 { DType::F32 } else { x.dtype };
        means = averaging_taps(engine, &window, axis, counted)?.apply(engine, &means, 2 + axis, dtype)?;
    }
    Ok(means.with_shape(shape))
}

/// The taps that lie in the image, or in the `counted` margins before and after it, share the weight.
fn averaging_taps(engine: &mut Engine, window: &Window, axis: usize, counted: [usize; 2]) -> Result<Taps> {
    let (size, extent) = (window.size[axis], window.image[axis] as i64);
    let counted = -(counted[0] as i64)..extent + counted[1] as i64;
    let mut taps = Taps::new(engine, window.output[axis], size)?;
    for output in 0..window.output[axis] as i64 {
        let first = output * window.strides[axis] as i64 - window.before[axis] as i64;
        let pixels = (0..size as i64).map(|tap| first + tap * window.dilations[axis] as i64);
        let weight = 1.0 / pixels.clone().filter(|pixel| counted.contains(pixel)).count() as f64;
        pixels.filter(|pixel| (0..extent).contains(pixel)).for_each(|pixel| taps.add(pixel as usize, weight));
        taps.close();
    }
    Ok(taps)
}
