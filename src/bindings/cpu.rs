//! The exports of the wasm back end.

use js_sys::Uint8Array;
use wasm_bindgen::prelude::*;

use super::state::{State, install, with};
use crate::backend::Backend;
use crate::engine::{Device, DevicePlan};
use crate::error::Result;
use crate::op::{Bindings, BufferId};

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = host, js_name = startTimer)]
    fn start_timer();
    #[wasm_bindgen(js_namespace = host, js_name = stopTimer)]
    fn stop_timer();
}

#[wasm_bindgen]
pub fn open() {
    install(Device::default());
}

pub fn upload(device: &mut Device, buffer: BufferId, offset: usize, bytes: &Uint8Array) {
    bytes.copy_to(&mut device.contents_mut(buffer)[offset..][..bytes.length() as usize]);
}

/// Runs one operation to its end, between the host's timers.
pub fn enqueue_timed(device: &mut Device, plan: DevicePlan, bindings: Bindings) {
    device.queue.drain();
    start_timer();
    device.enqueue(plan, bindings);
    device.queue.drain();
    stop_timer();
}

/// Copies out the bytes from `start` on of a tensor from `readable`, whose work has finished.
#[wasm_bindgen]
pub fn read(x: u32, start: usize, into: &Uint8Array) -> Result<()> {
    with(|State { engine, handles, .. }| {
        let x = handles.tensor(x)?;
        into.copy_from(
            &engine.backend.contents(x.storage.buffer())[x.offset * x.dtype.size() + start..][..into.length() as usize],
        );
        Ok(())
    })
}

#[wasm_bindgen(js_name = isX86)]
pub fn is_x86() -> bool {
    with(|state| state.engine.backend.machine.x86)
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
