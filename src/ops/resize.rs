//! Resizing, as ONNX defines it: one axis at a time, by a gather or by weighted sums.

use super::elementwise::{cast, full};
use super::resample::Taps;
use super::tables::select_along;
use crate::codes::{Coordinates, DType, Interpolation, Rounding};
use crate::engine::Engine;
use crate::ensure;
use crate::error::{INVALID, List, MISMATCH, Number, Result};
use crate::op::Dims;
use crate::tensor::Tensor;

pub struct ResizeOptions<'a> {
    pub mode: Interpolation,
    pub coordinates: Coordinates,
    pub rounding: Rounding,
    pub scales: Option<&'a [f64]>,
    pub cubic_a: f64,
    pub excludes_outside: bool,
    pub antialias: bool,
}

pub fn resize(engine: &mut Engine, x: &Tensor, shape: &[usize], options: &ResizeOptions) -> Result<Tensor> {
    let (old, new, rank) = (List(&x.shape), List(shape), x.rank());
    ensure!(shape.len() == rank, MISMATCH, "shape is {new}, but must have an extent for each axis of {old}");
    if let Some(scales) = options.scales {
        let count = scales.len();
        ensure!(count == rank, MISMATCH, "scales has {count} numbers, but must have one for each axis of {old}");
        for (axis, &scale) in scales.iter().enumerate() {
            ensure!(scale > 0.0, INVALID, "scales[{axis}] is {}, but must be above 0", Number(scale));
        }
    }
    let is_nearest = options.mode == Interpolation::Nearest;
    let dtype = if is_nearest || x.dtype.is_float() { x.dtype } else { DType::F32 };
    engine.check_size(shape, dtype)?;
    if shape.contains(&0) {
        return full(engine, shape, 0.0, dtype);
    }
    ensure!(x.count() > 0, MISMATCH, "x has shape {old}, so it has no values to fill shape {new} with");

    let axis_at = |axis: usize| {
        let (from, to) = (x.shape[axis], shape[axis]);
        Axis { from, to, scale: options.scales.map_or(to as f64 / from as f64, |scales| scales[axis]), options }
    };
    // Shrinking comes first, and the innermost axis, which is the slowest to go along, meets the fewest elements.
    let mut order = Dims::new();
    for axis in (0..rank).rev().filter(|&axis| shape[axis] != x.shape[axis] || axis_at(axis).scale != 1.0) {
        order.insert(if shape[axis] < x.shape[axis] { 0 } else { order.len() }, axis);
    }
    let mut resized = x.clone();
    for (pass, &axis) in order.iter().enumerate() {
        let along = axis_at(axis);
        resized = if is_nearest {
            select_along(engine, &resized, axis, along.to, &|position| along.nearest(position))?
        } else {
            let stored = if pass + 1 == order.len() { dtype } else { DType::F32 };
            along.taps(engine)?.apply(engine, &resized, axis, stored)?
        };
    }
    cast(engine, &resized, dtype)
}

/// An axis that is resized from one extent to another.
struct Axis<'a> {
    from: usize,
    to: usize,
    scale: f64,
    options: &'a ResizeOptions<'a>,
}

impl Axis<'_> {
    /// Where a position of the result lies on the original axis.
    fn source_of(&self, position: usize) -> f64 {
        let (position, from, to) = (position as f64, self.from as f64, self.to as f64);
        let offset = match self.options.coordinates {
            Coordinates::AlignCorners | Coordinates::PytorchHalfPixel if self.to == 1 => return 0.0,
            Coordinates::AlignCorners => return position * (from - 1.0) / (to - 1.0),
            Coordinates::Asymmetric => return position / self.scale,
            Coordinates::HalfPixel | Coordinates::PytorchHalfPixel => 0.0,
            Coordinates::HalfPixelSymmetric => from / 2.0 * (1.0 - to / (self.scale * from)),
        };
        offset + (position + 0.5) / self.scale - 0.5
    }

    fn nearest(&self, position: usize) -> usize {
        let source = self.source_of(position);
        let (below, fraction) = (source.floor(), source - source.floor());
        let goes_up = match self.options.rounding {
            Rounding::HalfDown => fraction > 0.5,
            Rounding::HalfUp => fraction >= 0.5,
            Rounding::Floor => false,
            Rounding::Ceil => fraction > 0.0,
        };
        ((below + f64::from(goes_up)) as usize).min(self.from - 1)
    }

    /// The filter's value at a distance from its centre.
    fn weight(&self, distance: f64) -> f64 {
        let a = self.options.cubic_a;
        match (self.options.mode, distance) {
            (Interpolation::Linear, ..1.0) => 1.0 - distance,
            (Interpolation::Cubic, ..1.0) => ((a + 2.0) * distance - (a + 3.0)) * distance * distance + 1.0,
            (Interpolation::Cubic, ..2.0) => a * (distance - 1.0) * (distance - 2.0) * (distance - 2.0),
            _ => 0.0,
        }
    }

    fn taps(&self, engine: &mut Engine) -> Result<Taps> {
        // Against aliasing, the filter widens as much as the axis shrinks.
        let narrowing = if self.options.antialias { self.scale.min(1.0) } else { 1.0 };
        let reach = if self.options.mode == Interpolation::Cubic { 2.0 } else { 1.0 } / narrowing;
        let (count, last) = ((2.0 * reach).ceil() as usize, self.from as f64 - 1.0);
        let mut taps = Taps::new(engine, self.to, count)?;
        for position in 0..self.to {
            let centre = self.source_of(position).max(-reach).min(last + reach);
            let source = |tap: usize| (centre - reach).floor() + 1.0 + tap as f64;
            let weight = |tap: usize| match self.options.excludes_outside && !(0.0..=last).contains(&source(tap)) {
                true => 0.0,
                false => self.weight((source(tap) - centre).abs() * narrowing),
            };
            let total: f64 = (0..count).map(weight).sum();
            if total == 0.0 {
                // Only scales that overshoot the axis leave no weight within it.
                taps.add(centre.min(last) as usize, 1.0);
            } else {
                (0..count).for_each(|tap| taps.add(source(tap).min(last) as usize, weight(tap) / total));
            }
            taps.close();
        }
        Ok(taps)
    }
}
