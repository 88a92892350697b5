//! The exports of the WebGPU back end.

use js_sys::{Function, Uint8Array};
use wasm_bindgen::prelude::*;
use web_sys::{GpuBuffer, GpuDevice};

use super::state::{State, install, integers, make, with};
use crate::backend::Backend;
use crate::codes::DType;
use crate::engine::{Device, DevicePlan};
use crate::ensure;
use crate::error::{List, MISMATCH, Result, choose};
use crate::gpu::device::{BatchId, Request, ScopeId, Transfer, open as open_gpu};
use crate::gpu::plan::Profile;
use crate::op::{Bindings, BufferId, Output, Value};
use crate::ops::arguments::shape_of;
use crate::ops::elementwise::copying;
use crate::pool::Purpose;
use crate::recording::needs_copy;
use crate::tensor::Tensor;

#[wasm_bindgen]
extern "C" {
    /// Says that one operation of a profile has been submitted.
    #[wasm_bindgen(js_namespace = host, js_name = stopTimer)]
    fn stop_timer();
    /// The same bytes, in memory that `writeBuffer` accepts.
    #[wasm_bindgen(js_namespace = host, js_name = fixedBytes)]
    fn fixed_bytes(bytes: &Uint8Array) -> Uint8Array;
}

#[wasm_bindgen]
#[expect(clippy::too_many_arguments, reason = "exports take flat arguments")]
pub async fn open(
    power: Option<String>,
    vendor: String,
    architecture: String,
    max_buffer_bytes: Option<f64>,
    shared_bytes: Option<u32>,
    subgroup_size: usize,
    packed_dot: bool,
    timestamps: bool,
) -> Result<GpuDevice> {
    let power_preference = match power.as_deref() {
        Some("low-power") => wgpu::PowerPreference::LowPower,
        Some(_) => wgpu::PowerPreference::HighPerformance,
        None => wgpu::PowerPreference::None,
    };
    let max_buffer_bytes = max_buffer_bytes.map(|bytes| bytes as u64);
    let gpu = open_gpu(Request {
        power_preference,
        profile: Profile::suggested_by(&vendor, &architecture),
        max_buffer_bytes,
        shared_bytes,
        subgroup_size,
        packed_dot,
        timestamps,
    })
    .await?;
    let device = gpu.raw_device().clone();
    install(gpu);
    Ok(device)
}

pub fn upload(device: &mut Device, buffer: BufferId, offset: usize, bytes: &Uint8Array) {
    /// Where the host must copy, it never needs more room than this.
    const PIECE: u32 = 16 << 20;
    for start in (0..bytes.length()).step_by(PIECE as usize) {
        device.upload(
            buffer,
            offset as u32 + start,
            &fixed_bytes(&bytes.subarray(start, bytes.length().min(start + PIECE))),
        );
    }
}

pub fn enqueue_timed(device: &mut Device, plan: DevicePlan, bindings: Bindings) {
    device.enqueue_timed(plan, bindings);
    stop_timer();
}

#[wasm_bindgen(js_name = widenF16InSoftware)]
pub fn widen_f16_in_software() {
    with(|state| state.engine.backend.widen_f16_in_software());
}

#[wasm_bindgen(js_name = takeTimestamps)]
pub fn take_timestamps() -> GpuBuffer {
    with(|state| state.engine.backend.take_timestamps())
}

/// Submits the open batch, and gives the last one submitted.
#[wasm_bindgen]
pub fn flush() -> f64 {
    with(|state| state.engine.backend.flush().0 as f64)
}

#[wasm_bindgen]
pub fn finish(batch: f64) -> bool {
    with(|state| state.engine.backend.finish(BatchId(batch as u64)))
}

#[wasm_bindgen]
pub fn settle(scope: f64, error: Option<String>, out_of_memory: bool) {
    with(|state| state.engine.backend.settle(ScopeId(scope as u64), error, out_of_memory));
}

#[wasm_bindgen(js_name = takeFailure)]
pub fn take_failure() -> Result<()> {
    with(|state| state.engine.backend.take_failure())
}

#[wasm_bindgen(js_name = checkResult)]
pub fn check_result(x: u32) -> Result<()> {
    with(|State { engine, handles, .. }| engine.backend.check(handles.tensor(x)?.storage.buffer()))
}

/// Submits all work, and calls `copy` with the buffer of a tensor from `readable` and its offset in bytes.
/// `purpose` names a [`Transfer`]. Gives the last batch submitted.
#[wasm_bindgen]
pub fn transfer(x: u32, purpose: &str, copy: &Function) -> Result<f64> {
    let purposes = [("read", Transfer::Read), ("export", Transfer::Export), ("import", Transfer::Import)];
    let purpose = choose("purpose", purpose, &purposes)?;
    with(|State { engine, handles, .. }| {
        let x = handles.tensor(x)?;
        let offset = JsValue::from(x.offset * x.dtype.size());
        let lend = |buffer: &GpuBuffer| drop(copy.call2(&JsValue::NULL, buffer, &offset).expect("two buffers"));
        Ok(engine.backend.transfer(x.storage.buffer(), purpose, &lend)?.0 as f64)
    })
}

/// A tensor for a buffer of `size` bytes to be copied into.
#[wasm_bindgen(js_name = importTarget)]
pub fn import_target(size: f64, shape: &[f64], dtype: &str) -> Result<u32> {
    let (shape, dtype) = (shape_of(&integers(shape))?, choose("dtype", dtype, DType::NAMES)?);
    make(&|engine, _| {
        let (needed, size) = (engine.check_size(&shape, dtype)?.next_multiple_of(4), size as u64);
        ensure!(
            needed as u64 <= size,
            MISMATCH,
            "buffer has {size} bytes, but {dtype} of shape {} needs {needed}",
            List(&shape)
        );
        engine.empty(&shape, dtype, Purpose::Result)
    })
}

/// Links a recording, and asks the device for each pipeline that a call on `inputs` lacks, without keeping the answers.
/// Gives the id of each request, in order.
#[wasm_bindgen(js_name = requestPipelines)]
pub fn request_pipelines(recording: u32, inputs: &[u32]) -> Result<Vec<usize>> {
    with(|state| {
        let inputs = state.tensors(inputs)?;
        let State { engine, handles, .. } = state;
        let linked = handles.compiled(recording).link(engine)?;
        engine.require_list(inputs.len(), Device::BYTES_PER_OPERATION)?;
        let plan_copy = |x: &Tensor| {
            let out = Output { value: Value::Slot(0), dtype: x.dtype, len: x.count(), part: None };
            engine.backend.plan(&copying(x, x.dtype), &out).work
        };
        let copies: Vec<_> = inputs.iter().filter(|x| needs_copy(x) && x.count() > 0).flat_map(plan_copy).collect();
        Ok(engine.backend.request_pipelines(&mut linked.replay.dispatches().chain(&copies)))
    })
}

/// Ends a request. If it was `compiled`, it asks the device again, and keeps the answer.
#[wasm_bindgen(js_name = endPipelineRequest)]
pub fn end_pipeline_request(request: usize, compiled: bool) {
    with(|state| state.engine.backend.end_pipeline_request(request, compiled));
}

/// Uploads a recording's parameters, makes its bind groups, and leaves buffers for its results in the pool.
#[wasm_bindgen(js_name = encodeRecording)]
pub fn encode_recording(recording: u32) -> Result<()> {
    with(|State { engine, handles, .. }| {
        let linked = handles.compiled(recording).link(engine)?;
        engine.backend.encode(&mut linked.replay, &linked.temporaries);
        linked.signature.outputs.iter().try_for_each(|output| engine.allocate(output.bytes, Purpose::Result).map(drop))
    })
}

/// Whether all that was made for a recording is sound, as far as is known.
#[wasm_bindgen(js_name = checkRecording)]
pub fn check_recording(recording: u32) -> Result<()> {
    with(|state| state.handles.compiled(recording).linked().map_or(Ok(()), |linked| linked.replay.check()))
}
