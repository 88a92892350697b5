//! From the pixels of a picture to the input of a model.

use super::arguments::count_of;
use super::elementwise::{cast, map};
use super::resize::{ResizeOptions, resize};
use crate::codes::{Coordinates, DType, Function, Interpolation, Rounding};
use crate::engine::Engine;
use crate::error::Result;
use crate::op::{Operand, Part};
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

/// `pixels` are bytes, of shape [height, width, 4].
pub fn from_image(engine: &mut Engine, pixels: &Tensor, options: &ImageOptions) -> Result<Tensor> {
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
    let pixels = resize(engine, pixels, &[height, width, 4], &resizing)?;

    let (result, plane) = (engine.new_result(&shape, DType::F32)?, height * width);
    for (i, &[place, mean, deviation]) in channels.iter().enumerate() {
        let channel = pixels.narrowed(2, place as usize, 1);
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
