//! The module's exports. JavaScript has checked each argument's type; what its value means is checked in `ops`.
//!
//! One instance is one context. Tensors and weights are handles into its table, and integers travel as f64.

#[cfg(not(feature = "gpu"))]
mod cpu;
mod data;
#[cfg(feature = "gpu")]
mod gpu;
mod operations;
#[cfg(feature = "threads")]
mod threads;

use std::cell::RefCell;

#[cfg(not(feature = "gpu"))]
use cpu::{Device, upload};
#[cfg(feature = "gpu")]
use gpu::{Device, upload};
use slab::Slab;
use wasm_bindgen::prelude::*;

use crate::engine::{Backend, Engine};
use crate::error::{Error, INVALID, Result, choose};
use crate::heap;
use crate::op::MAX_RANK;
use crate::quant::Weights;
use crate::tensor::Tensor;
use crate::tuning::Class;

#[wasm_bindgen]
extern "C" {
    // `host` is the argument of the factory that the build wraps the glue in.
    #[wasm_bindgen(js_namespace = host, js_name = error)]
    fn host_error(code: &str, message: &str) -> JsValue;
}

impl From<Error> for JsValue {
    fn from(error: Error) -> Self {
        host_error(error.code, &error.message)
    }
}

enum Object {
    Tensor(Tensor),
    Weights(Weights),
}

/// Entries of the table that only reads may take, so that a context which is full can still be read.
const SPARE_HANDLES: usize = 256;

#[derive(Default)]
struct Handles(Slab<Object>);

impl Handles {
    fn get(&self, handle: u32) -> Result<&Object> {
        self.0.get(handle as usize).ok_or_else(|| Error::new("disposed", format_args!("an argument was disposed")))
    }

    fn tensor(&self, handle: u32) -> Result<&Tensor> {
        match self.get(handle)? {
            Object::Tensor(tensor) => Ok(tensor),
            Object::Weights(_) => Err(Error::new(INVALID, format_args!("an argument is weights, not a tensor"))),
        }
    }

    fn optional(&self, handle: Option<u32>) -> Result<Option<&Tensor>> {
        handle.map(|handle| self.tensor(handle)).transpose()
    }

    fn add(&mut self, object: Object) -> u32 {
        self.0.insert(object) as u32
    }
}

struct State {
    engine: Engine<Device>,
    handles: Handles,
    description: [usize; 2 + MAX_RANK],
}

impl State {
    /// Makes room for `count` more handles.
    fn reserve_handles(&mut self, count: usize) -> Result<()> {
        self.engine.require_room(heap::slab_growth(&self.handles.0, count))?;
        self.handles.0.reserve(count);
        Ok(())
    }
}

thread_local! {
    static STATE: RefCell<Option<State>> = const { RefCell::new(None) };
}

fn install(device: Device) {
    STATE.set(Some(State { engine: Engine::new(device), handles: Handles::default(), description: [0; _] }));
}

fn with<T>(body: impl FnOnce(&mut State) -> T) -> T {
    STATE.with_borrow_mut(|state| {
        let state = state.as_mut().expect("opened first");
        let result = body(state);
        state.engine.collect();
        result
    })
}

/// As [`with`], for a body that adds a handle or two.
fn with_room<T>(body: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
    with(|state| state.reserve_handles(SPARE_HANDLES).and_then(|()| body(state)))
}

/// Runs an operation, and gives its result a handle.
fn make(body: &dyn Fn(&mut Engine, &Handles) -> Result<Tensor>) -> Result<u32> {
    with_room(|State { engine, handles, .. }| body(engine, handles).map(|tensor| handles.add(Object::Tensor(tensor))))
}

fn integers(values: &[f64]) -> Vec<i64> {
    values.iter().map(|&value| value as i64).collect()
}

#[wasm_bindgen]
pub fn release(handle: u32) {
    with(|state| drop(state.handles.0.try_remove(handle as usize)));
}

/// The address of some words that hold a tensor's dtype, its rank and its extents, until the next call.
#[wasm_bindgen]
pub fn describe(handle: u32) -> usize {
    with(|State { handles, description, .. }| {
        let tensor = handles.tensor(handle).expect("a new tensor");
        description
            .iter_mut()
            .zip([tensor.dtype as usize, tensor.rank()].iter().chain(&tensor.shape))
            .for_each(|(to, from)| *to = *from);
        description.as_ptr().expose_provenance()
    })
}

#[wasm_bindgen(js_name = liveBytes)]
pub fn live_bytes() -> f64 {
    with(|state| state.engine.live_bytes() as f64)
}

#[wasm_bindgen(js_name = reservedBytes)]
pub fn reserved_bytes() -> f64 {
    with(|state| state.engine.backend.reserved_bytes() as f64)
}

#[wasm_bindgen(js_name = maxTensorBytes)]
pub fn max_tensor_bytes() -> usize {
    with(|state| state.engine.backend.max_buffer_bytes())
}

#[wasm_bindgen(js_name = releaseIdle)]
pub fn release_idle() {
    with(|state| state.engine.backend.release_idle());
}

/// A line for each class of shape that can be tuned: its name, then its variants.
#[wasm_bindgen]
pub fn variants() -> String {
    let mut lines = String::new();
    for (name, class) in Class::NAMES {
        let variants = with(|state| state.engine.backend.variants(class));
        if !variants.is_empty() {
            lines.push_str(name);
            variants.iter().for_each(|variant| lines.extend([" ", variant]));
            lines.push('\n');
        }
    }
    lines
}

/// Sets the variant for a class of shape. Any other name than a variant's leaves the choice to the planner.
#[wasm_bindgen(js_name = chooseVariant)]
pub fn choose_variant(class: &str, variant: &str) -> Result<()> {
    let class = choose("class", class, &Class::NAMES)?;
    with(|state| {
        let backend = &mut state.engine.backend;
        let index = backend.variants(class).iter().position(|&name| name == variant);
        backend.choices.set(class, index);
    });
    Ok(())
}
