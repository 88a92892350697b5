//! Padding: one axis at a time, each as a `concat` of the tensor and its two margins.

use super::arguments::count_of;
use super::elementwise::full;
use super::indexing::concat;
use super::tables::select_along;
use crate::codes::PadMode;
use crate::engine::Engine;
use crate::ensure;
use crate::error::{INVALID, List, MISMATCH, Result};
use crate::tensor::Tensor;

pub fn pad(engine: &mut Engine, x: &Tensor, pads: &[[i64; 2]], mode: PadMode, value: f64) -> Result<Tensor> {
    let (count, own) = (pads.len(), List(&x.shape));
    ensure!(count == x.rank(), MISMATCH, "pads has {count} pairs, but must have one for each axis of {own}");
    let (mut shape, mut margins) = (x.shape, Vec::new());
    for (extent, &[before, after]) in shape.iter_mut().zip(pads) {
        let margin = [count_of("an amount in pads", before, 0)?, count_of("an amount in pads", after, 0)?];
        let can_fill = mode == PadMode::Constant || *extent > 0 || margin == [0, 0];
        ensure!(can_fill, INVALID, "mode is '{mode}', which cannot pad an empty axis of shape {own}");
        *extent = extent.saturating_add(margin[0]).saturating_add(margin[1]);
        margins.push(margin);
    }
    engine.check_size(&shape, x.dtype)?;
    let filling = match mode {
        PadMode::Constant => Filling::Value(full(engine, &[], value, x.dtype)?),
        _ => Filling::Own(mode),
    };
    padded(engine, x, &margins, &filling)
}

pub enum Filling {
    /// A tensor of no axes, and of the dtype of the one that is padded.
    Value(Tensor),
    /// The tensor's own elements.
    Own(PadMode),
}

/// `margins` are for the last axes.
pub fn padded(engine: &mut Engine, x: &Tensor, margins: &[[usize; 2]], filling: &Filling) -> Result<Tensor> {
    let mut x = x.clone();
    for (axis, &[before, after]) in (0..x.rank()).rev().zip(margins.iter().rev()) {
        if before > 0 || after > 0 {
            let front = margin(engine, &x, axis, -(before as i64), before, filling)?;
            let back = margin(engine, &x, axis, x.shape[axis] as i64, after, filling)?;
            x = concat(engine, &[&front, &x, &back], axis as i64)?;
        }
    }
    Ok(x)
}

/// What lies at `count` positions along an axis, from `first` on.
fn margin(engine: &mut Engine, x: &Tensor, axis: usize, first: i64, count: usize, filling: &Filling) -> Result<Tensor> {
    match filling {
        Filling::Own(mode) if count > 0 => {
            select_along(engine, x, axis, count, &|i| source_of(first + i as i64, x.shape[axis] as i64, *mode))
        }
        Filling::Own(_) => Ok(x.narrowed(axis, 0, 0)),
        Filling::Value(value) => value.broadcast("value", &x.narrowed(axis, 0, count).shape),
    }
}

/// The position within an axis whose element is repeated at one beyond it.
fn source_of(position: i64, extent: i64, mode: PadMode) -> usize {
    let last = extent - 1;
    (match mode {
        PadMode::Wrap => position.rem_euclid(extent),
        PadMode::Reflect if last > 0 => last - (position.rem_euclid(2 * last) - last).abs(),
        PadMode::Reflect | PadMode::Edge | PadMode::Constant => position.clamp(0, last),
    }) as usize
}
