//! The exports that import weights: an import is begun, is given its sources, and then goes on step by step.

use wasm_bindgen::prelude::*;

use super::data::{HostArray, hold};
use super::state::{Object, State, with, with_room};
use crate::convert::Array;
use crate::error::{Result, choose};
use crate::ops::arguments::count_of;
use crate::quant::formats::{self, NBits, Numbers, Quantization};
use crate::quant::{Source, gguf};

#[wasm_bindgen(js_name = beginImport)]
pub fn begin_import() -> Result<u32> {
    with_room(|state| Ok(state.handles.add(Object::Import(Box::default()))))
}

/// Gives whether there is more to do. Once there is not, the handle is that of the weights.
#[wasm_bindgen(js_name = continueImport)]
pub fn continue_import(import: u32) -> Result<bool> {
    with(|State { engine, handles, .. }| {
        let Some(weights) = handles.import(import).step(engine)? else { return Ok(true) };
        handles.replace(import, Object::Weights(weights));
        Ok(false)
    })
}

type Describe<'a> = &'a dyn Fn([usize; 2], &Array) -> Result<Source>;

fn add_source(import: u32, [k, n]: [f64; 2], data: &HostArray, describe: Describe) -> Result<()> {
    let source = describe([count_of("k", k as i64, 0)?, count_of("n", n as i64, 0)?], &data.hold()?)?;
    with(|State { engine, handles, .. }| handles.import(import).add(engine, source))
}

fn is_kn(layout: &str) -> Result<bool> {
    choose("layout", layout, &[("kn", true), ("nk", false)])
}

fn numbers(many: Option<HostArray>, one: Option<f64>) -> Result<Option<Numbers>> {
    Ok(hold(many)?.map(Numbers::Many).or(one.map(Numbers::One)))
}

fn quantization(bits: Option<f64>, block_size: f64) -> Option<Quantization> {
    bits.map(|bits| Quantization { bits: bits as i64, block_size: block_size as i64 })
}

#[wasm_bindgen(js_name = addDense)]
pub fn add_dense(
    import: u32,
    k: f64,
    n: f64,
    data: &HostArray,
    layout: &str,
    bits: Option<f64>,
    block: f64,
) -> Result<()> {
    add_source(import, [k, n], data, &|shape, data| {
        formats::dense(shape, data, is_kn(layout)?, quantization(bits, block))
    })
}

#[wasm_bindgen(js_name = addGguf)]
pub fn add_gguf(
    import: u32,
    k: f64,
    n: f64,
    data: &HostArray,
    name: &str,
    bits: Option<f64>,
    block: f64,
) -> Result<()> {
    add_source(import, [k, n], data, &|shape, data| gguf::gguf(shape, data, name, quantization(bits, block)))
}

#[wasm_bindgen(js_name = addInt8)]
#[expect(clippy::too_many_arguments, reason = "exports take flat arguments")]
pub fn add_int8(
    import: u32,
    k: f64,
    n: f64,
    data: &HostArray,
    layout: &str,
    scales: Option<HostArray>,
    scale: Option<f64>,
    zeros: Option<HostArray>,
    zero: Option<f64>,
) -> Result<()> {
    let scales = numbers(scales, scale)?.unwrap_or(Numbers::One(1.0));
    let zeros = numbers(zeros, zero)?.unwrap_or(Numbers::One(0.0));
    add_source(import, [k, n], data, &|shape, data| {
        formats::int8(shape, data, is_kn(layout)?, scales.clone(), zeros.clone())
    })
}

#[wasm_bindgen(js_name = addNbits)]
#[expect(clippy::too_many_arguments, reason = "exports take flat arguments")]
pub fn add_nbits(
    import: u32,
    k: f64,
    n: f64,
    data: &HostArray,
    bits: f64,
    block: f64,
    scales: &HostArray,
    zeros: Option<HostArray>,
    zero: Option<f64>,
) -> Result<()> {
    let options =
        NBits { bits: bits as i64, block_size: block as i64, scales: scales.hold()?, zeros: numbers(zeros, zero)? };
    add_source(import, [k, n], data, &|shape, data| formats::matmul_nbits(shape, data, &options))
}
