//! Exports that move data in and out.

use std::rc::Rc;

use js_sys::{Float32Array, Uint8Array};
use wasm_bindgen::prelude::*;

use super::device::upload;
use super::state::{Object, State, integers, with, with_room};
use crate::codes::DType;
use crate::convert::{self, Array, Bytes, Element};
use crate::error::{Result, choose};
use crate::ops::arguments::shape_of;
use crate::ops::elementwise;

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

impl HostArray {
    pub fn hold(&self) -> Result<Array> {
        Ok(Array { bytes: Rc::new(self.bytes()), element: Element::parse("dtype", &self.element())? })
    }
}

pub fn hold(array: Option<HostArray>) -> Result<Option<Array>> {
    array.as_ref().map(HostArray::hold).transpose()
}

#[wasm_bindgen]
pub fn tensor(data: &HostArray, shape: &[f64], dtype: Option<String>) -> Result<u32> {
    let (array, shape) = (data.hold()?, shape_of(&integers(shape))?);
    let dtype = dtype.map_or(Ok(array.element.default_dtype()), |name| choose("dtype", &name, DType::NAMES))?;
    with_room(|State { engine, handles, .. }| {
        let tensor = convert::destination(engine, &array, &shape, dtype)?;
        if array.element == Element::Stored(dtype) {
            upload(&mut engine.backend, tensor.storage.buffer(), 0, &data.bytes());
        } else {
            convert::upload(engine, &array, &tensor)?;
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
