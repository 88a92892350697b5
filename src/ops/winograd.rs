//! Winograd's minimal filtering along one axis, which about halves the multiplications of a convolution.
//!
//! The axis is cut into tiles of four outputs. The inputs of a tile and a short filter are taken as polynomials and
//! evaluated at a few points, where they need only be multiplied, and the outputs are interpolated from the products.
//! Each of those transforms is a resampling, and what lies between them is a convolution with a group for each point.
//!
//! An image is tiled down its height, and keeps its filter along the width. A signal's filter is cut into pieces as long
//! as a tile, which leaves a filter along the tiles. Each phase of its dilation makes a row.

use super::convolution::Convolution;
use super::elementwise::{cast, contiguous, full};
use super::pad::{Filling, padded};
use super::resample::Taps;
use super::views::reshaped;
use crate::backend::Backend;
use crate::codes::{DType, Function};
use crate::engine::{Device, Engine};
use crate::error::Result;
use crate::layout::{dims, fold_all};
use crate::lowering::is_worth_transforming;
use crate::op::{Map, Op, Window};
use crate::tensor::Tensor;

const TILE: usize = 4;
/// The first few are used, and then infinity. These keep the transforms well conditioned.
const POINTS: [f64; 6] = [1.0, 0.0, -1.0, 2.0, -0.5, 0.5];
/// A wider one could make many rows of a short signal, and leave most of each tile empty.
const MAX_DILATION: usize = 32;

#[derive(Clone, Copy)]
pub struct Winograd {
    is_1d: bool,
    /// The taps of the short filter.
    taps: usize,
}

impl Winograd {
    /// The form for a filter of `channels` outputs and inputs, if it gains by one.
    pub fn of(channels: [usize; 2], window: &Window, groups: usize, is_1d: bool) -> Option<Self> {
        let axis = usize::from(is_1d);
        let (size, dilation) = (window.size[axis], window.dilations[axis]);
        let fits = if is_1d { dilation <= MAX_DILATION } else { size == 3 && dilation == 1 };
        let form = Self { is_1d, taps: size.min(TILE) };
        let spared = (TILE as u64 * size as u64).saturating_sub(form.points() as u64 * size.div_ceil(TILE) as u64);
        let gains = is_worth_transforming(channels, (spared as usize).saturating_mul(window.size[1 - axis]));
        (Device::GAINS_BY_WINOGRAD && groups == 1 && window.strides[axis] == 1 && fits && gains).then_some(form)
    }

    fn points(self) -> usize {
        TILE + self.taps - 1
    }

    /// A power of a point. At infinity, only the highest of `terms` counts.
    #[inline(never)]
    fn power(self, point: usize, exponent: usize, terms: usize) -> f64 {
        if point + 1 == self.points() {
            return f64::from(exponent + 1 == terms);
        }
        (0..exponent).fold(1.0, |power, _| power * POINTS[point])
    }

    /// A coefficient of the polynomial that is 0 at each finite point but this one.
    #[inline(never)]
    fn coefficient(self, point: usize, exponent: usize) -> f64 {
        let mut coefficients = [0.0; POINTS.len() + 2];
        coefficients[1] = 1.0;
        for other in (0..self.points() - 1).filter(|&other| other != point) {
            (1..coefficients.len())
                .rev()
                .for_each(|i| coefficients[i] = coefficients[i - 1] - POINTS[other] * coefficients[i]);
        }
        coefficients[1 + exponent]
    }

    /// From a filter of [O, C, height, width], one of [points × O, C, 1, what is left along the width].
    pub fn transform_filter(self, engine: &mut Engine, filter: &Tensor) -> Result<Tensor> {
        let (outputs, inputs, points) = (filter.shape[0], filter.shape[1], self.points());
        let mut pieces = filter.unsqueezed(2);
        if self.is_1d {
            let count = filter.shape[3].div_ceil(TILE);
            let whole = with_zeros(engine, filter, [[0, 0], [0, count * self.taps - filter.shape[3]]])?;
            pieces =
                reshaped(engine, &whole, dims(&[outputs, inputs, 1, count, self.taps]))?.permuted(&[0, 1, 2, 4, 3]);
        }
        let value_at =
            |point| (0..points).map(|i| self.coefficient(point, i) * self.power(point, i, points)).sum::<f64>();
        let transformed =
            transform(engine, &pieces, points, 1, &|point, tap| self.power(point, tap, self.taps) / value_at(point))?;
        let shape = dims(&[points * outputs, inputs, 1, pieces.shape[4]]);
        Ok(contiguous(engine, &transformed.permuted(&[3, 0, 1, 2, 4]))?.with_shape(shape))
    }

    /// As [`Convolution::run`], where its filter is what [`Self::transform_filter`] gave.
    pub fn run(
        self,
        engine: &mut Engine,
        convolution: &Convolution,
        c: Option<&Tensor>,
        bias: Option<&Tensor>,
        activation: Function,
    ) -> Result<Tensor> {
        let Convolution { x, filter, window, shape, .. } = convolution;
        let c = c.map(|c| c.broadcast("c", shape)).transpose()?;
        let (images, outputs, points) = (shape[0], shape[1], self.points());
        let (inputs, window) = self.transform_input(engine, x, window, filter.shape[3])?;

        // Every output has a weight of 1 for the first point, so the bias joins the products there.
        let bias = bias.map(|bias| with_zeros(engine, bias, [[0, 0], [0, (points - 1) * outputs]])).transpose()?;
        let [rows, columns] = window.output;
        let plane = if self.is_1d { [1, rows * columns] } else { [rows, columns] };
        let by_points = Convolution {
            x: inputs.viewed(&inputs.shape[1..], &inputs.strides[1..]),
            filter: filter.clone(),
            groups: points,
            group_step: inputs.strides[0],
            window,
            shape: dims(&[images, points, outputs, plane[0], plane[1]]),
        };
        let products = by_points.run(engine, None, bias.as_ref(), Function::Identity)?.permuted(&[0, 2, 3, 1, 4]);
        let mut result = transform(engine, &products, TILE, 1, &|output, point| self.power(point, output, TILE))?;

        let mut whole = *shape;
        whole[2] = TILE * rows;
        if self.is_1d {
            whole[2] *= columns;
            result = result.with_shape(dims(&[images, outputs, TILE * rows, columns])).permuted(&[0, 1, 3, 2]);
        }
        let result = reshaped(engine, &result, whole)?.narrowed(2, 0, shape[2]);
        finish(engine, &result, c.as_ref(), activation, x.dtype)
    }

    /// The tiles' values at each point, as [points, N, C, rows, columns], and the window of `taps` that is left to go
    /// along those rows.
    fn transform_input(
        self,
        engine: &mut Engine,
        x: &Tensor,
        window: &Window,
        taps: usize,
    ) -> Result<(Tensor, Window)> {
        let (axis, points) = (usize::from(self.is_1d), self.points());
        let (gap, before) = (window.dilations[axis], window.before[axis]);
        let count = window.output[axis].div_ceil(TILE * gap);
        let read = if self.is_1d { count + taps - 1 } else { count };
        let mut margins = [[0, 0]; 2];
        margins[axis] = [before, ((read - 1) * TILE + points) * gap - before - window.image[axis]];
        let x = with_zeros(engine, x, margins)?;

        let (mut left, step) = (Window { size: [1, taps], ..*window }, x.strides[2 + axis]);
        // The tiles overlap. Those of a signal lie side by side, and those of an image one below the other.
        let (extents, strides) = if self.is_1d {
            left = Window { image: [gap, read], dilations: [1, 1], before: [0, 0], output: [gap, count], ..left };
            ([1, points * gap, read], [0, step, TILE * gap * step])
        } else {
            (left.image[0], left.before[0], left.output[0]) = (count, 0, count);
            ([count, points, x.shape[3]], [TILE * step, step, x.strides[3]])
        };
        let after_channels = |own: &[usize], rest: [usize; 3]| [own[0], own[1], rest[0], rest[1], rest[2]];
        let tiles = x.viewed(&after_channels(&x.shape, extents), &after_channels(&x.strides, strides));
        let values = transform(engine, &tiles, points, gap, &|point, i| self.coefficient(point, i))?;
        let by_points = match self.is_1d {
            true => values.with_shape(dims(&after_channels(&x.shape, [points, gap, read]))).permuted(&[2, 0, 1, 3, 4]),
            false => values.permuted(&[3, 0, 1, 2, 4]),
        };
        Ok((by_points, left))
    }
}

#[inline(never)]
fn with_zeros(engine: &mut Engine, x: &Tensor, margins: [[usize; 2]; 2]) -> Result<Tensor> {
    let zero = full(engine, &[], 0.0, x.dtype)?;
    padded(engine, x, &margins, &Filling::Value(zero))
}

/// Multiplies the fourth axis of `x` by a matrix of `rows`. That axis holds `phases` vectors, which are interleaved.
fn transform(
    engine: &mut Engine,
    x: &Tensor,
    rows: usize,
    phases: usize,
    entry: &dyn Fn(usize, usize) -> f64,
) -> Result<Tensor> {
    let columns = x.shape[3] / phases;
    let mut taps = Taps::new(engine, rows * phases, columns)?;
    for sum in 0..rows * phases {
        (0..columns).for_each(|column| taps.add(column * phases + sum % phases, entry(sum / phases, column)));
        taps.close();
    }
    taps.apply(engine, x, 3, DType::F32)
}

/// `activation(sums + c)`.
fn finish(
    engine: &mut Engine,
    sums: &Tensor,
    c: Option<&Tensor>,
    activation: Function,
    dtype: DType,
) -> Result<Tensor> {
    let mut map = Map::empty(sums.shape, DType::F32);
    let mut value = map.read(&sums.operand());
    if let Some(c) = c {
        let c = map.read(&c.operand());
        value = map.apply(Function::Add, &[value, c]);
    }
    if activation != Function::Identity {
        map.apply(activation, &[value]);
    }
    if map.steps.is_empty() {
        return cast(engine, sums, dtype);
    }
    map.shape = fold_all(&sums.shape, &mut map.inputs);
    engine.run(Op::Map(map), &sums.shape, dtype)
}
