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

    let axis_at = |axis: usize| Axis::new(axis, x.shape[axis], shape[axis], options);
    // Shrinking comes first, and the innermost axis, which is the slowest to go along, meets the fewest elements.
    let mut order = Dims::new();
    for axis in (0..rank).rev().filter(|&axis| axis_at(axis).changes()) {
        order.insert(if shape[axis] < x.shape[axis] { 0 } else { order.len() }, axis);
    }
    let mut resized = x.clone();
    for (pass, &axis) in order.iter().enumerate() {
        let along = axis_at(axis);
        resized = if is_nearest {
            along.gather(engine, &resized, axis)?
        } else {
            let stored = if pass + 1 == order.len() { dtype } else { DType::F32 };
            along.taps(engine, false)?.apply(engine, &resized, axis, stored)?
        };
    }
    cast(engine, &resized, dtype)
}

/// An axis that is resized from one extent to another.
pub struct Axis<'a> {
    from: usize,
    to: usize,
    scale: f64,
    /// Against aliasing, the filter widens as much as the axis shrinks.
    widening: f64,
    /// From the filter's centre to its end, and the most positions that it covers.
    reach: f64,
    width: usize,
    options: &'a ResizeOptions<'a>,
}

impl<'a> Axis<'a> {
    #[inline(never)]
    pub fn new(axis: usize, from: usize, to: usize, options: &'a ResizeOptions) -> Self {
        let scale = options.scales.map_or(to as f64 / from as f64, |scales| scales[axis]);
        let widening = if options.antialias && scale < 1.0 { 1.0 / scale } else { 1.0 };
        let reach = match options.mode {
            Interpolation::Nearest => 0.5,
            Interpolation::Linear => widening,
            Interpolation::Cubic => 2.0 * widening,
        };
        Self { from, to, scale, widening, reach, width: (2.0 * reach).ceil() as usize, options }
    }

    pub fn changes(&self) -> bool {
        self.from != self.to || self.scale != 1.0
    }

    /// The taps of all the results, which are counted result by result.
    pub fn tap_count(&self) -> usize {
        self.to.saturating_mul(self.width)
    }

    /// The element that one of those reads.
    #[inline(never)]
    pub fn element_of(&self, tap: usize) -> usize {
        let place = match self.options.mode {
            Interpolation::Nearest => self.nearest(tap),
            _ => self.footprint(tap / self.width).1 + (tap % self.width) as f64,
        };
        (place as usize).min(self.from - 1)
    }

    /// The elements of all the taps, in the place of `axis`.
    pub fn gather(&self, engine: &mut Engine, x: &Tensor, axis: usize) -> Result<Tensor> {
        select_along(engine, x, axis, self.tap_count(), &|tap| self.element_of(tap))
    }

    /// The filter's centre for a position of the result, and the place of its first tap, which may be off the axis.
    #[inline(never)]
    fn footprint(&self, position: usize) -> (f64, f64) {
        let centre = self.source_of(position).max(-self.reach).min(self.from as f64 - 1.0 + self.reach);
        (centre, (centre - self.reach).floor() + 1.0)
    }

    /// Where a position of the result lies on the original axis.
    fn source_of(&self, position: usize) -> f64 {
        let (position, from, to) = (position as f64, self.from as f64, self.to as f64);
        // Dividing by a rounded ratio could leave a whole place just short.
        let unscaled = |place: f64| if self.scale == to / from { place * from / to } else { place / self.scale };
        let offset = match self.options.coordinates {
            Coordinates::AlignCorners | Coordinates::PytorchHalfPixel if self.to == 1 => return 0.0,
            Coordinates::AlignCorners => return position * (from - 1.0) / (to - 1.0),
            Coordinates::Asymmetric => return unscaled(position),
            Coordinates::HalfPixel | Coordinates::PytorchHalfPixel => 0.0,
            Coordinates::HalfPixelSymmetric => (from - unscaled(to)) / 2.0,
        };
        offset + unscaled(position + 0.5) - 0.5
    }

    fn nearest(&self, position: usize) -> f64 {
        let source = self.source_of(position);
        let (below, fraction) = (source.floor(), source - source.floor());
        let goes_up = match self.options.rounding {
            Rounding::HalfDown => fraction > 0.5,
            Rounding::HalfUp => fraction >= 0.5,
            Rounding::Floor => false,
            Rounding::Ceil => fraction > 0.0,
        };
        below + f64::from(goes_up)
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

    /// If they `are_gathered`, they are for what [`Self::gather`] gives.
    pub fn taps(&self, engine: &mut Engine, are_gathered: bool) -> Result<Taps> {
        let (mut taps, last) = (Taps::new(engine, self.to, self.width)?, self.from as f64 - 1.0);
        let mut weights = vec![0.0; self.width];
        for position in 0..self.to {
            let (centre, first) = self.footprint(position);
            for (tap, weight) in weights.iter_mut().enumerate() {
                let place = first + tap as f64;
                let is_excluded = self.options.excludes_outside && !(0.0..=last).contains(&place);
                *weight = if is_excluded { 0.0 } else { self.weight((place - centre).abs() / self.widening) };
            }
            let total: f64 = weights.iter().sum();
            for (tap, weight) in weights.iter().enumerate() {
                let element = ((first + tap as f64) as usize).min(self.from - 1);
                // Only scales that overshoot the axis leave no weight within it, and then every tap reads its end.
                let share = if total == 0.0 { f64::from(tap == 0) } else { weight / total };
                taps.add(if are_gathered { position * self.width + tap } else { element }, share);
            }
            taps.close();
        }
        Ok(taps)
    }
}
