//! The exports that concern a context as a whole: handles, memory and tuning.

use wasm_bindgen::prelude::*;

use super::state::{State, with};
use crate::backend::Backend;
use crate::error::{Result, choose};
use crate::tuning::Class;

#[wasm_bindgen]
pub fn release(handle: u32) {
    with(|state| state.handles.remove(handle));
}

/// The address of some words that hold a tensor's dtype, its rank and its extents, until the next call.
#[wasm_bindgen]
pub fn describe(handle: u32) -> usize {
    with(|State { handles, description, .. }| {
        let tensor = handles.tensor(handle).expect("a new tensor");
        description
            .iter_mut()
            .zip([tensor.dtype.code() as usize, tensor.rank()].iter().chain(&tensor.shape))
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
