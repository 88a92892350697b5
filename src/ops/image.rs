//! From the pixels of a picture to the input of a model.

use std::ops::Range;

use super::arguments::count_of;
use super::elementwise::{cast, map};
use super::resize::{Axis, ResizeOptions};
use crate::codes::{Coordinates, DType, Function, Interpolation, Rounding};
use crate::engine::{Device, Engine};
use crate::error::Result;
use crate::op::{BufferId, Operand, Part};
use crate::pool::Purpose;
use crate::tensor::Tensor;

pub struct ImageOptions<'a> {
    /// The height and the width.
    pub size: [i64; 2],
    pub mode: Interpolation,
    pub antialias: bool,
    /// For each channel of the result: its place within a pixel, its mean and its standard deviation.
    pub channels: &'a [[f64; 3]],
    pub dtype: DType,
}

/// Rows of pixels, of four bytes each, that are outside this module's memory.
pub struct Picture<'a> {
    pub size: [usize; 2],
    pub upload: Upload<'a>,
}

/// Copies a range of a picture's bytes to an offset in a buffer.
type Upload<'a> = &'a dyn Fn(&mut Device, Range<usize>, BufferId, usize);

impl Picture<'_> {
    /// The pixels as words: of all the rows, or else of those that the taps of an axis read.
    fn words(&self, engine: &mut Engine, only: Option<&Axis>) -> Result<Tensor> {
        let ([height, width], row) = (self.size, 4 * self.size[1]);
        let words = engine.empty(&[only.map_or(height, Axis::tap_count), width], DType::U32, Purpose::Upload)?;
        let mut copy = |bytes, offset| (self.upload)(&mut engine.backend, bytes, words.storage.buffer(), offset);
        match only {
            None => copy(0..height * row, 0),
            Some(down) => (0..down.tap_count()).for_each(|tap| {
                let start = down.element_of(tap) * row;
                copy(start..start + row, tap * row);
            }),
        }
        Ok(words)
    }
}

pub fn from_image(engine: &mut Engine, picture: &Picture, options: &ImageOptions) -> Result<Tensor> {
    let ImageOptions { mode, antialias, channels, .. } = *options;
    let [height, width] = [count_of("size", options.size[0], 1)?, count_of("size", options.size[1], 1)?];
    let shape = [1, channels.len(), height, width];
    engine.check_wide_size(&shape, options.dtype)?;
    // These are PyTorch's choices, which with antialiasing are also Pillow's.
    let resizing = ResizeOptions {
        mode,
        coordinates: Coordinates::HalfPixel,
        rounding: Rounding::HalfUp,
        scales: None,
        cubic_a: if antialias { -0.5 } else { -0.75 },
        excludes_outside: antialias,
        antialias,
    };
    let axes = [0, 1].map(|axis| Axis::new(axis, picture.size[axis], shape[2 + axis], &resizing));
    // Without antialiasing, shrinking skips pixels. Those are dropped first, and whole rows of them are never uploaded.
    let skips = [0, 1].map(|axis| axes[axis].tap_count() < picture.size[axis]);
    let mut words = picture.words(engine, skips[0].then_some(&axes[0]))?;
    let is_nearest = mode == Interpolation::Nearest;
    for (axis, along) in axes.iter().enumerate().rev() {
        let is_done = axis == 0 && skips[0];
        if !is_done && (skips[axis] || is_nearest && along.changes()) {
            words = along.gather(engine, &words, axis)?;
        }
    }
    let (rows, columns) = (words.shape[0], words.shape[1]);
    let mut planes =
        Tensor { dtype: DType::U8, ..words.viewed(&[channels.len(), rows, columns], &[1, 4 * columns, 4]) };
    for (axis, along) in axes.iter().enumerate().filter(|(_, along)| !is_nearest && along.changes()) {
        planes = along.taps(engine, skips[axis])?.apply(engine, &planes, 1 + axis, DType::F32)?;
    }

    let (result, plane) = (engine.new_result(&shape, DType::F32)?, height * width);
    for (i, &[place, mean, deviation]) in channels.iter().enumerate() {
        let channel = planes.narrowed(0, place as usize, 1);
        let [scale, zero] = [1.0 / (255.0 * deviation), 255.0 * mean].map(|value| Operand::float(value as f32, 3));
        let normalizing = map(Function::Dequantize, DType::F32, &channel.shape, [channel.operand(), scale, zero]);
        engine.run_into(
            normalizing,
            &result,
            Part { first_column: i * plane, columns: plane, row_length: result.count() },
        )?;
    }
    cast(engine, &result, options.dtype)
}
