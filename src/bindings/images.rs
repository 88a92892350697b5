//! The exports for images and signals: convolutions, pooling and resizing.
#![expect(clippy::too_many_arguments, reason = "exports take flat arguments")]

use js_sys::Uint8Array;
use wasm_bindgen::prelude::*;

use super::device::upload;
use super::operations::dtype_of;
use super::state::{integers, make};
use crate::codes::{Coordinates, Function, Interpolation, Rounding};
use crate::error::Result;
use crate::ops::arguments::{TensorOrNumber, shape_of};
use crate::ops::convolution::{self, ConvOptions};
use crate::ops::image::{self, ImageOptions, Picture};
use crate::ops::integer_convolution::{IntegerConvOptions, convolve_integers};
use crate::ops::pooling::{self, PoolOptions, Pooling};
use crate::ops::resize::ResizeOptions;
use crate::ops::transposed_convolution::convolve_transposed;
use crate::ops::window::Motion;

/// `values` are the number of axes that it moves along, the four paddings, the strides and the dilations.
fn motion_of(values: &[f64]) -> Motion {
    let values = integers(values);
    let &[axes, top, bottom, left, right, down, across, dilation_y, dilation_x] = &values[..] else {
        unreachable!("JavaScript passes nine")
    };
    let (padding, dilations) = ([top, bottom, left, right], [dilation_y, dilation_x]);
    Motion { is_1d: axes == 1, padding, strides: [down, across], dilations }
}

/// With `output_padding`, it is transposed. `packed_from` is the shape that a packed filter had, and is otherwise empty.
#[wasm_bindgen]
pub fn convolve(
    x: u32,
    filter: u32,
    motion: &[f64],
    groups: f64,
    c: Option<u32>,
    bias: Option<u32>,
    activation: u32,
    packed_from: &[f64],
    output_padding: &[f64],
) -> Result<u32> {
    let activation = Function::from_code(activation);
    make(&|engine, h| {
        let (x, filter, c, bias) = (h.tensor(x)?, h.tensor(filter)?, h.optional(c)?, h.optional(bias)?);
        let shape = shape_of(&integers(packed_from))?;
        let packed_from = (!shape.is_empty()).then_some(&shape[..]);
        let options =
            ConvOptions { motion: motion_of(motion), groups: groups as i64, c, bias, activation, packed_from };
        match *output_padding {
            [below, beside] => convolve_transposed(engine, x, filter, &options, [below as i64, beside as i64]),
            _ => convolution::convolve(engine, x, filter, &options),
        }
    })
}

#[wasm_bindgen(js_name = packFilter)]
pub fn pack_filter(filter: u32, motion: &[f64], groups: f64, transposed: bool) -> Result<u32> {
    make(&|engine, h| {
        convolution::pack_filter(engine, h.tensor(filter)?, &motion_of(motion), groups as i64, transposed)
    })
}

/// `pairs` are the zero points of `x` and of the filter, the bias, and any scale.
#[wasm_bindgen(js_name = conv2dInteger)]
pub fn conv2d_integer(
    x: u32,
    filter: u32,
    motion: &[f64],
    groups: f64,
    pairs: &[f64],
    zero_point: f64,
    dtype: &str,
) -> Result<u32> {
    make(&|engine, h| {
        let value = |index: usize| -> Result<TensorOrNumber> { h.tensor_or_number(&pairs[2 * index..]) };
        let options = IntegerConvOptions {
            motion: motion_of(motion),
            groups: groups as i64,
            x_zero: value(0)?,
            filter_zero: value(1)?,
            bias: value(2)?,
            requantize: if pairs.len() > 6 { Some((value(3)?, zero_point)) } else { None },
            dtype: dtype_of(dtype)?,
        };
        convolve_integers(engine, h.tensor(x)?, h.tensor(filter)?, &options)
    })
}

/// Without `counts_padding`, it takes the greatest.
#[wasm_bindgen]
pub fn pool(
    x: u32,
    height: f64,
    width: f64,
    motion: &[f64],
    rounds_up: bool,
    counts_padding: Option<bool>,
) -> Result<u32> {
    let kind = counts_padding.map_or(Pooling::Max, |counts_padding| Pooling::Average { counts_padding });
    let options = PoolOptions { kind, size: [height as i64, width as i64], motion: motion_of(motion), rounds_up };
    make(&|engine, h| pooling::pool(engine, h.tensor(x)?, &options))
}

#[wasm_bindgen]
pub fn resize(
    x: u32,
    shape: &[f64],
    mode: u32,
    coordinates: u32,
    rounding: u32,
    scales: Option<Vec<f64>>,
    cubic_a: f64,
    excludes_outside: bool,
    antialias: bool,
) -> Result<u32> {
    let options = ResizeOptions {
        mode: Interpolation::from_code(mode),
        coordinates: Coordinates::from_code(coordinates),
        rounding: Rounding::from_code(rounding),
        scales: scales.as_deref(),
        cubic_a,
        excludes_outside,
        antialias,
    };
    make(&|engine, h| crate::ops::resize::resize(engine, h.tensor(x)?, &shape_of(&integers(shape))?, &options))
}

#[wasm_bindgen(js_name = fromImage)]
pub fn from_image(
    pixels: &Uint8Array,
    rows: usize,
    height: f64,
    width: f64,
    mode: u32,
    antialias: bool,
    channels: &[f64],
    dtype: &str,
) -> Result<u32> {
    let (size, mode) = ([height as i64, width as i64], Interpolation::from_code(mode));
    let options = ImageOptions { size, mode, antialias, channels: channels.as_chunks().0, dtype: dtype_of(dtype)? };
    let picture = Picture {
        size: [rows, pixels.length() as usize / 4 / rows],
        upload: &|device, bytes, buffer, offset| {
            upload(device, buffer, offset, &pixels.subarray(bytes.start as u32, bytes.end as u32));
        },
    };
    make(&|engine, _| image::from_image(engine, &picture, &options))
}
