//! The exports behind `ctx.compile` and `ctx.profile`.

use wasm_bindgen::prelude::*;

use super::device::enqueue_timed;
use super::state::{Object, SPARE_HANDLES, State, with, with_room};
use crate::compiled::Compiled;
use crate::error::Result;
use crate::profile::{Label, Profile};
use crate::tensor::Tensor;

impl State {
    pub(super) fn tensors(&mut self, handles: &[u32]) -> Result<Vec<Tensor>> {
        // A call makes a few lists of this length.
        self.engine.require_room(4 * size_of::<Tensor>() * handles.len())?;
        handles.iter().map(|&handle| self.handles.tensor(handle).cloned()).collect()
    }

    /// There must be room for them.
    fn add_all(&mut self, tensors: Vec<Tensor>) -> Vec<u32> {
        tensors.into_iter().map(|tensor| self.handles.add(Object::Tensor(tensor))).collect()
    }
}

/// Gives the handles that stand for `inputs` in the body.
#[wasm_bindgen(js_name = beginRecording)]
pub fn begin_recording(inputs: &[u32]) -> Result<Vec<u32>> {
    with(|state| {
        state.reserve_handles(SPARE_HANDLES + inputs.len())?;
        let inputs = state.tensors(inputs)?;
        state.engine.require_room(state.engine.recorder.growth(inputs.len()))?;
        let stand_ins = state.engine.recorder.begin(&inputs);
        Ok(state.add_all(stand_ins))
    })
}

#[wasm_bindgen(js_name = abandonRecording)]
pub fn abandon_recording() {
    with(|state| state.engine.recorder.abandon());
}

/// If it fails, the body is still open.
#[wasm_bindgen(js_name = finishRecording)]
pub fn finish_recording(results: &[u32]) -> Result<u32> {
    with_room(|state| {
        let results = state.tensors(results)?;
        let State { engine, handles, .. } = state;
        engine.require_room(engine.recorder.room_to_finish())?;
        let recording = engine.recorder.finish(results, &mut handles.storages());
        Ok(handles.add(Object::Compiled(Box::new(Compiled::new(recording)))))
    })
}

#[wasm_bindgen(js_name = isReusable)]
pub fn is_reusable(recording: u32) -> bool {
    with(|state| state.handles.compiled(recording).is_reusable())
}

#[wasm_bindgen]
pub fn accepts(recording: u32, inputs: &[u32]) -> Result<bool> {
    with(|state| {
        let inputs = state.tensors(inputs)?;
        Ok(state.handles.compiled(recording).accepts(&inputs))
    })
}

/// Gives the handles of the results.
#[wasm_bindgen]
pub fn replay(recording: u32, inputs: &[u32]) -> Result<Vec<u32>> {
    with(|state| {
        let count = state.handles.compiled(recording).result_count();
        state.reserve_handles(SPARE_HANDLES + count)?;
        let inputs = state.tensors(inputs)?;
        let results = state.handles.compiled(recording).call(&mut state.engine, inputs)?;
        Ok(state.add_all(results))
    })
}

/// Plans a recording, and takes the memory for its temporaries.
#[wasm_bindgen]
pub fn link(recording: u32) -> Result<()> {
    with(|State { engine, handles, .. }| handles.compiled(recording).link(engine).map(drop))
}

/// Names the work of the last call.
#[wasm_bindgen]
pub fn label(json: &str) {
    with(|state| state.engine.label(&[Label::from(json)]));
}

#[wasm_bindgen(js_name = beginProfile)]
pub fn begin_profile() -> Result<()> {
    with(|State { engine, .. }| {
        engine.require_room(crate::profile::MAX_BYTES)?;
        engine.profile = Some(Profile::new(enqueue_timed));
        Ok(())
    })
}

/// Gives the profile's entries, in JSON.
#[wasm_bindgen(js_name = endProfile)]
pub fn end_profile() -> Result<String> {
    with(|State { engine, .. }| {
        let profile = engine.profile.take().expect("begun first");
        engine.require_room(4 * profile.json_bytes())?;
        Ok(profile.to_json())
    })
}
