//! One export for each operation, or family of them.
#![expect(clippy::too_many_arguments, reason = "exports take flat arguments")]

use js_sys::Float64Array;
use wasm_bindgen::prelude::*;

use super::data::{Held, HostArray, hold};
use super::{Handles, Object, State, integers, make, with_room};
use crate::codes::{DType, Function, Normalization, Reduction, Requantize};
use crate::error::{Error, INVALID, Result, choose};
use crate::ops::indexing::Indices;
use crate::ops::integer::IntegerOptions;
use crate::ops::matmul::{MatmulOptions, Right};
use crate::ops::reduce::NormalizeOptions;
use crate::ops::window::{ConvOptions, Motion};
use crate::ops::{self, Value, elementwise, indexing, views, window};
use crate::tensor::Tensor;

impl Handles {
    /// Item `index` of a list in which each tensor or number is a pair: a handle or -1, then the number.
    fn value(&self, pairs: &[f64], index: usize) -> Result<Value> {
        let (handle, number) = (pairs[2 * index], pairs[2 * index + 1]);
        Ok(if handle < 0.0 { Value::Number(number) } else { Value::Tensor(self.tensor(handle as u32)?.clone()) })
    }

    fn right(&self, handle: u32) -> Result<Right<'_>> {
        Ok(match self.get(handle)? {
            Object::Tensor(tensor) => Right::Tensor(tensor),
            Object::Weights(weights) => Right::Weights(weights),
        })
    }

    /// The caller's `numbers`, or if there are none, the tensor.
    fn indices<'a>(&'a self, tensor: u32, numbers: &'a Option<Held>) -> Result<Indices<'a>> {
        Ok(match numbers {
            Some(numbers) => Indices::Numbers(numbers.array()),
            None => Indices::Tensor(self.tensor(tensor)?),
        })
    }
}

fn dtype_of(name: &str) -> Result<DType> {
    choose("dtype", name, DType::NAMES)
}

#[wasm_bindgen]
pub fn full(shape: &[f64], value: f64, dtype: &str) -> Result<u32> {
    make(&|engine, _| elementwise::full(engine, &ops::shape_of(&integers(shape))?, value, dtype_of(dtype)?))
}

#[wasm_bindgen]
pub fn cast(x: u32, dtype: &str) -> Result<u32> {
    make(&|engine, h| elementwise::cast(engine, h.tensor(x)?, dtype_of(dtype)?))
}

#[wasm_bindgen]
pub fn unary(name: &str, x: u32) -> Result<u32> {
    make(&|engine, h| elementwise::unary(engine, choose("function", name, Function::NAMES)?, h.tensor(x)?))
}

#[wasm_bindgen]
pub fn binary(name: &str, a_handle: f64, a: f64, b_handle: f64, b: f64) -> Result<u32> {
    let (function, pairs) = (choose("function", name, Function::NAMES)?, [a_handle, a, b_handle, b]);
    make(&|engine, h| elementwise::binary(engine, function, &h.value(&pairs, 0)?, &h.value(&pairs, 1)?))
}

/// `values` are the scale and the zero point. Without `dtype`, it dequantizes.
#[wasm_bindgen]
pub fn quantize(x: u32, values: &[f64], dtype: Option<String>) -> Result<u32> {
    make(&|engine, h| {
        let (x, scale, zero) = (h.tensor(x)?, h.value(values, 0)?, h.value(values, 1)?);
        match &dtype {
            Some(dtype) => elementwise::quantize(engine, x, &scale, &zero, dtype_of(dtype)?),
            None => elementwise::dequantize(engine, x, &scale, &zero),
        }
    })
}

#[wasm_bindgen]
pub fn matmul(
    a: u32,
    b: u32,
    transpose_a: bool,
    transpose_b: bool,
    alpha: f32,
    beta: f32,
    c: Option<u32>,
    bias: Option<u32>,
    activation: Option<String>,
    round_a: bool,
) -> Result<u32> {
    let (transposed, activation) = ([transpose_a, transpose_b], ops::activation(activation.as_deref())?);
    make(&|engine, h| {
        let (c, bias) = (h.optional(c)?, h.optional(bias)?);
        let options = MatmulOptions { transposed, alpha, beta, c, bias, activation, round_a };
        ops::matmul::matmul(engine, h.tensor(a)?, h.right(b)?, &options)
    })
}

/// `values` are the two zero points, the bias, the factor and the term.
#[wasm_bindgen(js_name = matmulInteger)]
pub fn matmul_integer(
    a: u32,
    b: u32,
    values: &[f64],
    has_b_zero: bool,
    mode: &str,
    last: f64,
    clamp: &[f64],
    dtype: &str,
) -> Result<u32> {
    make(&|engine, h| {
        let options = IntegerOptions {
            a_zero: h.value(values, 0)?,
            b_zero: has_b_zero.then_some(h.value(values, 1)?),
            bias: h.value(values, 2)?,
            mode: choose("mode", mode, Requantize::NAMES)?,
            factor: h.value(values, 3)?,
            term: h.value(values, 4)?,
            last,
            clamp: [clamp[0], clamp[1]],
            dtype: dtype_of(dtype)?,
        };
        ops::integer::matmul_integer(engine, h.tensor(a)?, h.right(b)?, &options)
    })
}

/// `values` are the four paddings, the strides and the dilations.
fn motion(values: &[f64]) -> Motion {
    let at = |i: usize| values[i] as i64;
    Motion { padding: [0, 1, 2, 3].map(at), strides: [4, 5].map(at), dilations: [6, 7].map(at) }
}

#[wasm_bindgen]
pub fn conv2d(
    x: u32,
    filter: u32,
    values: &[f64],
    groups: f64,
    c: Option<u32>,
    bias: Option<u32>,
    activation: Option<String>,
) -> Result<u32> {
    let activation = ops::activation(activation.as_deref())?;
    make(&|engine, h| {
        let (c, bias) = (h.optional(c)?, h.optional(bias)?);
        let options = ConvOptions { motion: motion(values), groups: groups as i64, c, bias, activation };
        window::conv2d(engine, h.tensor(x)?, h.tensor(filter)?, &options)
    })
}

#[wasm_bindgen(js_name = maxPool2d)]
pub fn max_pool2d(x: u32, height: f64, width: f64, values: &[f64]) -> Result<u32> {
    make(&|engine, h| window::max_pool2d(engine, h.tensor(x)?, [height as i64, width as i64], &motion(values)))
}

#[wasm_bindgen]
pub fn reduce(name: &str, x: u32, axes: Option<Vec<f64>>, keep: bool) -> Result<u32> {
    let (kind, axes) = (choose("reduction", name, Reduction::NAMES)?, axes.as_deref().map(integers));
    make(&|engine, h| ops::reduce::reduce(engine, kind, h.tensor(x)?, axes.as_deref(), keep))
}

#[wasm_bindgen]
pub fn normalize(
    name: &str,
    x: u32,
    axes: &[f64],
    scale: Option<u32>,
    factor: f32,
    bias: Option<u32>,
    epsilon: f64,
) -> Result<u32> {
    let (kind, axes) = (choose("normalization", name, Normalization::NAMES)?, &integers(axes));
    make(&|engine, h| {
        let options = NormalizeOptions { axes, scale: h.optional(scale)?, factor, bias: h.optional(bias)?, epsilon };
        ops::reduce::normalize(engine, kind, h.tensor(x)?, &options)
    })
}

/// The handles of the values and of the indices.
#[wasm_bindgen(js_name = topK)]
pub fn top_k(x: u32, k: f64, axis: f64, largest: bool) -> Result<Vec<u32>> {
    with_room(|State { engine, handles, .. }| {
        let results = ops::reduce::top_k(engine, handles.tensor(x)?, k as i64, axis as i64, largest)?;
        Ok(results.map(|tensor| handles.add(Object::Tensor(tensor))).into())
    })
}

#[wasm_bindgen]
pub fn reshape(x: u32, shape: &[f64]) -> Result<u32> {
    make(&|engine, h| views::reshape(engine, h.tensor(x)?, &integers(shape)))
}

#[wasm_bindgen]
pub fn transpose(x: u32, permutation: Option<Vec<f64>>) -> Result<u32> {
    make(&|_, h| views::transpose(h.tensor(x)?, permutation.as_deref().map(integers).as_deref()))
}

#[wasm_bindgen]
pub fn slice(x: u32, axis: f64, start: f64, end: f64) -> Result<u32> {
    make(&|_, h| views::slice(h.tensor(x)?, axis as i64, start as i64, end as i64))
}

#[wasm_bindgen(js_name = broadcastTo)]
pub fn broadcast_to(x: u32, shape: &[f64]) -> Result<u32> {
    make(&|engine, h| views::broadcast_to(engine, h.tensor(x)?, &integers(shape)))
}

#[wasm_bindgen]
pub fn concat(xs: &Float64Array, axis: f64) -> Result<u32> {
    make(&|engine, h| {
        let count = xs.length() as usize;
        engine.require_list(count, size_of::<(f64, &Tensor)>())?;
        let mut parts = Vec::with_capacity(count);
        for x in xs.to_vec() {
            parts.push(h.tensor(x as u32)?);
        }
        indexing::concat(engine, &parts, axis as i64)
    })
}

#[wasm_bindgen]
pub fn gather(x: u32, axis: f64, tensor: u32, numbers: Option<HostArray>) -> Result<u32> {
    let numbers = hold(numbers)?;
    make(&|engine, h| indexing::gather(engine, h.tensor(x)?, h.indices(tensor, &numbers)?, axis as i64))
}

#[wasm_bindgen]
pub fn embedding(weights: u32, tensor: u32, numbers: Option<HostArray>) -> Result<u32> {
    let numbers = hold(numbers)?;
    make(&|engine, h| match h.right(weights)? {
        Right::Weights(weights) => indexing::embedding(engine, weights, h.indices(tensor, &numbers)?),
        Right::Tensor(_) => Err(Error::new(INVALID, format_args!("weights is a tensor; use gather for those"))),
    })
}
