//! Exports that move data in and out.

use js_sys::{Float32Array, Uint8Array};
use wasm_bindgen::prelude::*;

use super::device::upload;
use super::state::{Object, State, integers, with, with_room};
use crate::codes::DType;
use crate::convert::{self, Array, Bytes, Element};
use crate::engine::Engine;
use crate::error::{Result, choose};
use crate::ops::arguments::{count_of, shape_of};
use crate::ops::elementwise;
use crate::quant::formats::{self, NBits, Numbers};
use crate::quant::{Weights, gguf};

#[wasm_bindgen]
extern "C" {
    /// The bytes of one of the caller's typed arrays, and the name of its element type.
    #[wasm_bindgen(typescript_type = "{ bytes: Uint8Array; element: string }")]
    pub type HostArray;
    #[wasm_bindgen(method, getter)]
    fn bytes(this: &HostArray) -> Uint8Array;
    #[wasm_bindgen(method, getter)]
    fn element(this: &HostArray) -> String;
}

impl Bytes for Uint8Array {
    fn size(&self) -> usize {
        self.length() as usize
    }

    fn read(&self, offset: usize, into: &mut [u8]) {
        self.subarray(offset as u32, (offset + into.len()) as u32).copy_to(into);
    }
}

pub struct Held(Uint8Array, Element);

impl Held {
    fn new(array: &HostArray) -> Result<Self> {
        Ok(Self(array.bytes(), Element::parse("dtype", &array.element())?))
    }

    pub fn array(&self) -> Array<'_> {
        Array { bytes: &self.0, element: self.1 }
    }
}

#[wasm_bindgen]
pub fn tensor(data: &HostArray, shape: &[f64], dtype: Option<String>) -> Result<u32> {
    let (data, shape) = (Held::new(data)?, shape_of(&integers(shape))?);
    let dtype = dtype.map_or(Ok(data.1.default_dtype()), |name| choose("dtype", &name, DType::NAMES))?;
    with_room(|State { engine, handles, .. }| {
        let tensor = convert::destination(engine, data.array(), &shape, dtype)?;
        if data.1 == Element::Stored(dtype) {
            upload(&mut engine.backend, tensor.storage.buffer(), &data.0);
        } else {
            convert::upload(engine, data.array(), &tensor)?;
        }
        Ok(handles.add(Object::Tensor(tensor)))
    })
}

/// A tensor with the same values that is contiguous and starts on a word, so that its bytes can be copied out.
#[wasm_bindgen]
pub fn readable(x: u32) -> Result<u32> {
    with(|state| {
        state.reserve_handles(1)?;
        let x = state.handles.tensor(x)?;
        let ready = x.is_contiguous() && (x.offset * x.dtype.size()).is_multiple_of(4);
        let tensor = if ready { x.clone() } else { elementwise::copy(&mut state.engine, x, x.dtype)? };
        Ok(state.handles.add(Object::Tensor(tensor)))
    })
}

#[wasm_bindgen(js_name = widenF16)]
pub fn widen_f16(halves: &Uint8Array, into: &Float32Array) {
    const PIECE: usize = 4096;
    let (mut from, mut to, count) = ([half::f16::ZERO; PIECE], [0f32; PIECE], into.length() as usize);
    for start in (0..count).step_by(PIECE) {
        let len = PIECE.min(count - start);
        halves.read(2 * start, bytemuck::cast_slice_mut(&mut from[..len]));
        to.iter_mut().zip(&from[..len]).for_each(|(to, from)| *to = from.to_f32());
        into.subarray(start as u32, (start + len) as u32).copy_from(&to[..len]);
    }
}

type Importer<'a> = &'a dyn Fn(&mut Engine, [usize; 2], Array) -> Result<Weights>;

fn import(k: f64, n: f64, data: &HostArray, importer: Importer) -> Result<u32> {
    let (shape, data) = ([count_of("k", k as i64, 0)?, count_of("n", n as i64, 0)?], Held::new(data)?);
    with_room(|State { engine, handles, .. }| Ok(handles.add(Object::Weights(importer(engine, shape, data.array())?))))
}

fn is_kn(layout: &str) -> Result<bool> {
    choose("layout", layout, &[("kn", true), ("nk", false)])
}

pub fn hold(array: Option<HostArray>) -> Result<Option<Held>> {
    array.as_ref().map(Held::new).transpose()
}

fn numbers(many: &Option<Held>, one: Option<f64>) -> Option<Numbers<'_>> {
    many.as_ref().map(|held| Numbers::Many(held.array())).or(one.map(Numbers::One))
}

#[wasm_bindgen(js_name = denseWeights)]
pub fn dense_weights(k: f64, n: f64, data: &HostArray, layout: &str, bits: Option<f64>, block: f64) -> Result<u32> {
    let quantize = bits.map(|bits| (bits as i64, block as i64));
    import(k, n, data, &|engine, shape, data| formats::dense(engine, shape, data, is_kn(layout)?, quantize))
}

#[wasm_bindgen(js_name = int8Weights)]
#[expect(clippy::too_many_arguments, reason = "exports take flat arguments")]
pub fn int8_weights(
    k: f64,
    n: f64,
    data: &HostArray,
    layout: &str,
    scales: Option<HostArray>,
    scale: Option<f64>,
    zeros: Option<HostArray>,
    zero: Option<f64>,
) -> Result<u32> {
    let (scales, zeros) = (hold(scales)?, hold(zeros)?);
    let (scales, zeros) =
        (numbers(&scales, scale).unwrap_or(Numbers::One(1.0)), numbers(&zeros, zero).unwrap_or(Numbers::One(0.0)));
    import(k, n, data, &|engine, shape, data| formats::int8(engine, shape, data, is_kn(layout)?, scales, zeros))
}

#[wasm_bindgen(js_name = nbitsWeights)]
#[expect(clippy::too_many_arguments, reason = "exports take flat arguments")]
pub fn nbits_weights(
    k: f64,
    n: f64,
    data: &HostArray,
    bits: f64,
    block: f64,
    scales: &HostArray,
    zeros: Option<HostArray>,
    zero: Option<f64>,
) -> Result<u32> {
    let (scales, zeros) = (Held::new(scales)?, hold(zeros)?);
    import(k, n, data, &|engine, shape, data| {
        let (bits, block_size, scales) = (bits as i64, block as i64, scales.array());
        formats::matmul_nbits(engine, shape, &NBits { data, bits, block_size, scales, zeros: numbers(&zeros, zero) })
    })
}

#[wasm_bindgen(js_name = ggufWeights)]
pub fn gguf_weights(k: f64, n: f64, data: &HostArray, name: &str) -> Result<u32> {
    import(k, n, data, &|engine, shape, data| gguf::gguf(engine, shape, data, name))
}
