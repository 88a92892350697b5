//! The exports that start and stop the wasm back end's workers, and share its queue with them.

use std::sync::Mutex;

use wasm_bindgen::prelude::*;

use super::state::{STATE, State, with};
use crate::cpu::queue::Worker;
use crate::error::Result;
use crate::heap;

#[wasm_bindgen]
extern "C" {
    // These are called in a worker, so it is that worker's host.
    #[wasm_bindgen(js_namespace = host)]
    fn ready();
    #[wasm_bindgen(js_namespace = host)]
    fn notify();
}

/// Workers that wait for a thread. The page, which may not wait for a lock, takes this one before any thread starts.
static HIRED: Mutex<Vec<Worker>> = Mutex::new(Vec::new());

/// Prepares for `count` threads to instantiate the module and call [`serve`].
#[wasm_bindgen(js_name = hireWorkers)]
pub fn hire_workers(count: usize, stack_bytes: usize) -> Result<()> {
    with(|State { engine, .. }| {
        *HIRED.lock().expect("no thread has started") = engine.backend.hire_workers(count);
        // A thread that grew the memory as it started could hand another an address beyond what that one knows of.
        engine.require_room(count * (Worker::BYTES + stack_bytes) + heap::HEADROOM)
    })
}

/// The life of a worker's thread.
#[wasm_bindgen]
pub fn serve() {
    let worker = HIRED.lock().expect("no thread panics").pop().expect("one for each thread");
    worker.serve(ready, notify);
}

#[wasm_bindgen(js_name = dismissWorkers)]
pub fn dismiss_workers() {
    with(|state| state.engine.backend.queue.dismiss());
}

/// Frees all that the context held, so that the instance can be opened again. Its workers must have stopped.
#[wasm_bindgen]
pub fn close() {
    STATE.with(|slot| slot.take());
}

#[wasm_bindgen]
pub fn help(willing: bool) -> bool {
    with(|state| state.engine.backend.queue.help(willing))
}

#[wasm_bindgen(js_name = notifyAt)]
pub fn notify_at(ticket: f64) {
    with(|state| state.engine.backend.queue.notify_at(ticket as u64));
}
