//! The exports of the wasm back end.

use js_sys::Uint8Array;
use wasm_bindgen::prelude::*;

use super::{State, install, with};
pub use crate::cpu::Cpu as Device;
use crate::error::Result;
use crate::op::BufferId;

#[wasm_bindgen]
pub fn open() {
    install(Device::default());
}

pub fn upload(device: &mut Device, buffer: BufferId, bytes: &Uint8Array) {
    bytes.copy_to(&mut device.bytes(buffer)[..bytes.length() as usize]);
}

/// Copies out a tensor from `readable`, whose work has finished.
#[wasm_bindgen]
pub fn read(x: u32, into: &Uint8Array) -> Result<()> {
    with(|State { engine, handles, .. }| {
        let x = handles.tensor(x)?;
        into.copy_from(&engine.backend.bytes(x.storage.buffer)[x.offset * x.dtype.size()..][..into.length() as usize]);
        Ok(())
    })
}

#[wasm_bindgen(js_name = isX86)]
pub fn is_x86() -> bool {
    with(|state| state.engine.backend.traits.x86)
}

#[wasm_bindgen]
pub fn queued() -> f64 {
    with(|state| state.engine.backend.queue.queued() as f64)
}

#[wasm_bindgen]
pub fn finished() -> f64 {
    with(|state| state.engine.backend.queue.finished() as f64)
}

#[wasm_bindgen]
pub fn step() -> bool {
    with(|state| state.engine.backend.queue.step())
}
