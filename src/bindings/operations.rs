//! One export for each operation, or family of them.
#![expect(clippy::too_many_arguments, reason = "exports take flat arguments")]

use js_sys::Float64Array;
use wasm_bindgen::prelude::*;

use super::data::{HostArray, hold};
use super::state::{Handles, Object, State, integers, make, with_room};
use crate::codes::{DType, Function, Normalization, PadMode, Reduction, Semiring};
use crate::convert::Array;
use crate::error::{Error, INVALID, Result, choose};
use crate::op::Requantize;
use crate::ops::arguments::{TensorOrNumber, shape_of};
use crate::ops::indexing::Indices;
use crate::ops::integer::IntegerOptions;
use crate::ops::matmul::{MatmulOptions, TensorOrWeights};
use crate::ops::normalize::NormalizeOptions;
use crate::ops::{self, elements, elementwise, indexing, views};
use crate::tensor::Tensor;

#[wasm_bindgen]
extern "C" {
    /// The `requantize` option, checked. It has the fields of its mode, with a pair for each tensor or number.
    #[wasm_bindgen(typescript_type = "{ mode: string }")]
    pub type HostRequantize;
    #[wasm_bindgen(method, getter)]
    fn mode(this: &HostRequantize) -> String;
    #[wasm_bindgen(method, getter)]
    fn multiplier(this: &HostRequantize) -> Vec<f64>;
    #[wasm_bindgen(method, getter)]
    fn exponent(this: &HostRequantize) -> Vec<f64>;
    #[wasm_bindgen(method, getter)]
    fn offset(this: &HostRequantize) -> Vec<f64>;
    #[wasm_bindgen(method, getter)]
    fn scale(this: &HostRequantize) -> Vec<f64>;
    #[wasm_bindgen(method, getter, js_name = zeroPoint)]
    fn zero_point(this: &HostRequantize) -> f64;
    #[wasm_bindgen(method, getter)]
    fn shift(this: &HostRequantize) -> f64;
}

impl Handles {
    /// JavaScript passes such an argument as a pair: a handle or -1, then the number.
    #[inline(never)]
    pub(super) fn tensor_or_number(&self, pair: &[f64]) -> Result<TensorOrNumber> {
        let &[handle, number] = pair.first_chunk().expect("a pair");
        Ok(if handle < 0.0 {
            TensorOrNumber::Number(number)
        } else {
            TensorOrNumber::Tensor(self.tensor(handle as u32)?.clone())
        })
    }

    fn tensor_or_weights(&self, handle: u32) -> Result<TensorOrWeights<'_>> {
        match self.get(handle)? {
            Object::Weights(weights) => Ok(TensorOrWeights::Weights(weights)),
            _ => self.tensor(handle).map(TensorOrWeights::Tensor),
        }
    }

    fn requantize(&self, given: Option<&HostRequantize>) -> Result<Requantize<TensorOrNumber, f64>> {
        let Some(given) = given else { return Ok(Requantize::None) };
        let read = |pair: Vec<f64>| self.tensor_or_number(&pair);
        Ok(match given.mode().as_str() {
            "fixed-point" => Requantize::FixedPoint {
                multiplier: read(given.multiplier())?,
                exponent: read(given.exponent())?,
                zero_point: given.zero_point(),
            },
            "integer" => Requantize::Integer {
                offset: read(given.offset())?,
                multiplier: read(given.multiplier())?,
                shift: given.shift(),
            },
            "float" => Requantize::Float { scale: read(given.scale())?, zero_point: given.zero_point() },
            _ => unreachable!("JavaScript has checked the mode"),
        })
    }

    /// The caller's `numbers`, or if there are none, the tensor.
    fn indices<'a>(&'a self, tensor: u32, numbers: &'a Option<Array>) -> Result<Indices<'a>> {
        Ok(match numbers {
            Some(numbers) => Indices::Numbers(numbers),
            None => Indices::Tensor(self.tensor(tensor)?),
        })
    }
}

#[inline(never)]
pub(super) fn dtype_of(name: &str) -> Result<DType> {
    choose("dtype", name, DType::NAMES)
}

#[wasm_bindgen]
pub fn full(shape: &[f64], value: f64, dtype: &str) -> Result<u32> {
    make(&|engine, _| elementwise::full(engine, &shape_of(&integers(shape))?, value, dtype_of(dtype)?))
}

#[wasm_bindgen]
pub fn cast(x: u32, dtype: &str) -> Result<u32> {
    make(&|engine, h| elementwise::cast(engine, h.tensor(x)?, dtype_of(dtype)?))
}

#[wasm_bindgen]
pub fn arange(start: f64, end: f64, step: f64, dtype: &str) -> Result<u32> {
    make(&|engine, _| ops::tables::arange(engine, [start, end, step], dtype_of(dtype)?))
}

#[wasm_bindgen]
pub fn unary(function: u32, x: u32, alpha: f32, beta: f32) -> Result<u32> {
    make(&|engine, h| elementwise::unary(engine, Function::from_code(function), h.tensor(x)?, [alpha, beta]))
}

/// `bounds` are two pairs.
#[wasm_bindgen]
pub fn clamp(x: u32, bounds: &[f64]) -> Result<u32> {
    make(&|engine, h| {
        elementwise::clamp(engine, h.tensor(x)?, &h.tensor_or_number(bounds)?, &h.tensor_or_number(&bounds[2..])?)
    })
}

#[wasm_bindgen]
pub fn binary(function: u32, a_handle: f64, a: f64, b_handle: f64, b: f64) -> Result<u32> {
    make(&|engine, h| {
        let (a, b) = (h.tensor_or_number(&[a_handle, a])?, h.tensor_or_number(&[b_handle, b])?);
        elementwise::binary(engine, Function::from_code(function), &a, &b)
    })
}

#[wasm_bindgen]
pub fn select(condition: u32, a: &[f64], b: &[f64]) -> Result<u32> {
    make(&|engine, h| {
        elementwise::select(engine, h.tensor(condition)?, &h.tensor_or_number(a)?, &h.tensor_or_number(b)?)
    })
}

/// Without `dtype`, it dequantizes.
#[wasm_bindgen]
pub fn quantize(x: u32, scale: &[f64], zero_point: &[f64], dtype: Option<String>) -> Result<u32> {
    make(&|engine, h| {
        let (x, scale, zero) = (h.tensor(x)?, h.tensor_or_number(scale)?, h.tensor_or_number(zero_point)?);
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
    activation: u32,
    round_a: bool,
    semiring: u32,
) -> Result<u32> {
    let (transposed, activation) = ([transpose_a, transpose_b], Function::from_code(activation));
    make(&|engine, h| {
        let (c, bias) = (h.optional(c)?, h.optional(bias)?);
        let semiring = Semiring::from_code(semiring);
        let options = MatmulOptions { transposed, alpha, beta, c, bias, activation, round_a, semiring };
        ops::matmul::matmul(engine, h.tensor(a)?, h.tensor_or_weights(b)?, &options)
    })
}

#[wasm_bindgen(js_name = matmulInteger)]
pub fn matmul_integer(
    a: u32,
    b: u32,
    a_zero: &[f64],
    b_zero: Option<Vec<f64>>,
    bias: Option<u32>,
    requantize: Option<HostRequantize>,
    tanh: Option<Vec<f64>>,
    least: f64,
    greatest: f64,
    dtype: &str,
) -> Result<u32> {
    make(&|engine, h| {
        let options = IntegerOptions {
            a_zero: h.tensor_or_number(a_zero)?,
            b_zero: b_zero.as_ref().map(|pair| h.tensor_or_number(pair)).transpose()?,
            bias: h.optional(bias)?.cloned().map_or(TensorOrNumber::Number(0.0), TensorOrNumber::Tensor),
            requantize: h.requantize(requantize.as_ref())?,
            tanh: tanh.as_ref().map(|pair| [pair[0], pair[1]]),
            clamp: [least, greatest],
            dtype: dtype_of(dtype)?,
        };
        ops::integer::matmul_integer(engine, h.tensor(a)?, h.tensor_or_weights(b)?, &options)
    })
}

#[wasm_bindgen]
pub fn reduce(kind: u32, x: u32, axes: Option<Vec<f64>>, keep: bool) -> Result<u32> {
    let (kind, axes) = (Reduction::from_code(kind), axes.as_deref().map(integers));
    make(&|engine, h| ops::reduce::reduce(engine, kind, h.tensor(x)?, axes.as_deref(), keep))
}

#[wasm_bindgen]
pub fn normalize(
    kind: u32,
    x: u32,
    axes: &[f64],
    scale: Option<u32>,
    factor: f32,
    bias: Option<u32>,
    epsilon: f64,
) -> Result<u32> {
    let (kind, axes) = (Normalization::from_code(kind), &integers(axes));
    make(&|engine, h| {
        let options = NormalizeOptions { axes, scale: h.optional(scale)?, factor, bias: h.optional(bias)?, epsilon };
        ops::normalize::normalize(engine, kind, h.tensor(x)?, &options)
    })
}

#[wasm_bindgen(js_name = logSoftmax)]
pub fn log_softmax(x: u32, axis: f64) -> Result<u32> {
    make(&|engine, h| ops::normalize::log_softmax(engine, h.tensor(x)?, axis as i64))
}

#[wasm_bindgen(js_name = unitLength)]
pub fn unit_length(x: u32, axes: &[f64], norm: u32, epsilon: f64) -> Result<u32> {
    let norm = Reduction::from_code(norm);
    make(&|engine, h| ops::normalize::unit_length(engine, h.tensor(x)?, &integers(axes), norm, epsilon))
}

#[wasm_bindgen]
pub fn cumsum(x: u32, axis: f64, exclusive: bool, reverse: bool) -> Result<u32> {
    make(&|engine, h| ops::scan::cumsum(engine, h.tensor(x)?, axis as i64, exclusive, reverse))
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
pub fn slice(x: u32, axis: f64, start: f64, end: f64, step: f64) -> Result<u32> {
    make(&|engine, h| views::slice(engine, h.tensor(x)?, axis as i64, [start as i64, end as i64, step as i64]))
}

/// `pads` are pairs.
#[wasm_bindgen]
pub fn pad(x: u32, pads: &[f64], mode: u32, value: f64) -> Result<u32> {
    make(&|engine, h| {
        ops::pad::pad(engine, h.tensor(x)?, integers(pads).as_chunks().0, PadMode::from_code(mode), value)
    })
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

#[wasm_bindgen(js_name = gatherElements)]
pub fn gather_elements(x: u32, indices: u32, axis: f64) -> Result<u32> {
    make(&|engine, h| elements::gather_elements(engine, h.tensor(x)?, h.tensor(indices)?, axis as i64))
}

#[wasm_bindgen(js_name = scatterElements)]
pub fn scatter_elements(x: u32, indices: u32, updates: u32, axis: f64, adds: bool) -> Result<u32> {
    make(&|engine, h| {
        elements::scatter_elements(engine, [h.tensor(x)?, h.tensor(indices)?, h.tensor(updates)?], axis as i64, adds)
    })
}

#[wasm_bindgen]
pub fn embedding(weights: u32, tensor: u32, numbers: Option<HostArray>) -> Result<u32> {
    let numbers = hold(numbers)?;
    make(&|engine, h| match h.tensor_or_weights(weights)? {
        TensorOrWeights::Weights(weights) => indexing::embedding(engine, weights, h.indices(tensor, &numbers)?),
        TensorOrWeights::Tensor(_) => {
            Err(Error::new(INVALID, format_args!("weights is a tensor; use gather for those")))
        }
    })
}
