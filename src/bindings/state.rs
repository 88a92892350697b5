//! The state of the one context that an instance holds: its engine, and its table of handles.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::rc::Rc;

use slab::Slab;
use wasm_bindgen::prelude::*;

use crate::compiled::Compiled;
use crate::engine::{Device, Engine};
use crate::error::{Error, INVALID, Result};
use crate::heap;
use crate::op::MAX_RANK;
use crate::quant::{Import, Weights};
use crate::tensor::{Storage, Tensor};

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

pub enum Object {
    /// A cache is one too.
    Tensor(Tensor),
    Weights(Weights),
    Compiled(Box<Compiled>),
    Import(Box<Import>),
}

/// Entries of the table that only reads may take, so that a context which is full can still be read.
pub const SPARE_HANDLES: usize = 256;

#[derive(Default)]
pub struct Handles(Slab<Object>);

impl Handles {
    pub fn get(&self, handle: u32) -> Result<&Object> {
        self.0.get(handle as usize).ok_or_else(|| Error::new("disposed", format_args!("an argument was disposed")))
    }

    #[inline(never)]
    pub fn tensor(&self, handle: u32) -> Result<&Tensor> {
        match self.get(handle)? {
            Object::Tensor(tensor) => Ok(tensor),
            _ => Err(Error::new(INVALID, format_args!("an argument is not a tensor"))),
        }
    }

    #[inline(never)]
    pub fn optional(&self, handle: Option<u32>) -> Result<Option<&Tensor>> {
        handle.map(|handle| self.tensor(handle)).transpose()
    }

    /// Users never hold these handles, so they are never wrong.
    pub fn compiled(&mut self, handle: u32) -> &mut Compiled {
        let Object::Compiled(compiled) = &mut self.0[handle as usize] else { unreachable!("a recording's handle") };
        compiled
    }

    /// Nor do they hold these.
    pub fn import(&mut self, handle: u32) -> &mut Import {
        let Object::Import(import) = &mut self.0[handle as usize] else { unreachable!("an import's handle") };
        import
    }

    pub fn replace(&mut self, handle: u32, object: Object) {
        self.0[handle as usize] = object;
    }

    /// The storage of every tensor and of all weights.
    pub fn storages(&self) -> impl Iterator<Item = Rc<Storage>> {
        let lists = self.0.iter().map(|(_, object)| match object {
            Object::Tensor(tensor) => std::slice::from_ref(&tensor.storage),
            Object::Weights(weights) => &weights.storage[..],
            Object::Compiled(_) | Object::Import(_) => &[],
        });
        lists.flatten().cloned()
    }

    pub fn remove(&mut self, handle: u32) {
        self.0.try_remove(handle as usize);
    }

    #[inline(never)]
    pub fn add(&mut self, object: Object) -> u32 {
        self.0.insert(object) as u32
    }
}

pub struct State {
    pub engine: Engine,
    pub handles: Handles,
    pub description: [usize; 2 + MAX_RANK],
}

impl State {
    /// Makes room for `count` more handles.
    #[inline(never)]
    pub fn reserve_handles(&mut self, count: usize) -> Result<()> {
        self.engine.require_room(heap::slab_growth(&self.handles.0, count))?;
        self.handles.0.reserve(count);
        Ok(())
    }
}

thread_local! {
    // Registering a destructor, which would never run, would bring in a second copy of the allocator.
    pub static STATE: ManuallyDrop<RefCell<Option<State>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

pub fn install(device: Device) {
    let state = State { engine: Engine::new(device), handles: Handles::default(), description: [0; _] };
    STATE.with(|slot| slot.replace(Some(state)));
}

pub fn with<T>(body: impl FnOnce(&mut State) -> T) -> T {
    STATE.with(|slot| {
        let mut state = slot.borrow_mut();
        let state = state.as_mut().expect("opened first");
        let result = body(state);
        state.engine.collect();
        result
    })
}

/// As [`with`], for a body that adds a handle or two.
pub fn with_room<T>(body: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
    with(|state| state.reserve_handles(SPARE_HANDLES).and_then(|()| body(state)))
}

/// Runs an operation, and gives its result a handle.
#[inline(never)]
pub fn make(body: &dyn Fn(&mut Engine, &Handles) -> Result<Tensor>) -> Result<u32> {
    with_room(|State { engine, handles, .. }| body(engine, handles).map(|tensor| handles.add(Object::Tensor(tensor))))
}

#[inline(never)]
pub fn integers(values: &[f64]) -> Vec<i64> {
    values.iter().map(|&value| value as i64).collect()
}
