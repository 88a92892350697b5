//! The exports of the WebGPU back end.

use js_sys::Uint8Array;
use wasm_bindgen::prelude::*;
use web_sys::{GpuBuffer, GpuDevice};

use super::{State, install, integers, make, with};
use crate::codes::DType;
use crate::ensure;
use crate::error::{List, MISMATCH, Result, choose};
pub use crate::gpu::Gpu as Device;
use crate::gpu::Request;
use crate::op::BufferId;
use crate::ops::shape_of;
use crate::pool::Purpose;

#[wasm_bindgen]
extern "C" {
    /// The same bytes, in memory that `writeBuffer` accepts.
    #[wasm_bindgen(js_namespace = host, js_name = fixedBytes)]
    fn fixed_bytes(bytes: &Uint8Array) -> Uint8Array;
}

#[wasm_bindgen]
pub async fn open(
    power: Option<String>,
    vendor: String,
    max_buffer_bytes: Option<f64>,
    shared_bytes: Option<u32>,
    subgroup_size: usize,
    packed_dot: bool,
) -> Result<GpuDevice> {
    let power_preference = match power.as_deref() {
        Some("low-power") => wgpu::PowerPreference::LowPower,
        Some(_) => wgpu::PowerPreference::HighPerformance,
        None => wgpu::PowerPreference::None,
    };
    let max_buffer_bytes = max_buffer_bytes.map(|bytes| bytes as u64);
    let gpu = crate::gpu::open(Request {
        power_preference,
        vendor,
        max_buffer_bytes,
        shared_bytes,
        subgroup_size,
        packed_dot,
    })
    .await?;
    let device = gpu.raw_device().clone();
    install(gpu);
    Ok(device)
}

pub fn upload(device: &mut Device, buffer: BufferId, bytes: &Uint8Array) {
    /// Where the host must copy, it never needs more room than this.
    const PIECE: u32 = 16 << 20;
    for start in (0..bytes.length()).step_by(PIECE as usize) {
        device.upload(buffer, start, &fixed_bytes(&bytes.subarray(start, bytes.length().min(start + PIECE))));
    }
}

#[wasm_bindgen]
pub fn flush() -> f64 {
    with(|state| state.engine.backend.flush() as f64)
}

#[wasm_bindgen]
pub fn finish(batches: f64) -> bool {
    with(|state| state.engine.backend.finish(batches as u64))
}

#[wasm_bindgen]
pub fn settle(ticket: f64, error: Option<String>, out_of_memory: bool) {
    with(|state| state.engine.backend.settle(ticket as u64, error, out_of_memory));
}

#[wasm_bindgen(js_name = takeFailure)]
pub fn take_failure() -> Result<()> {
    with(|state| state.engine.backend.take_failure())
}

#[wasm_bindgen(js_name = checkResult)]
pub fn check_result(x: u32) -> Result<()> {
    with(|State { engine, handles, .. }| engine.backend.check(handles.tensor(x)?.storage.buffer))
}

/// Submits all work, and a copy of a tensor from `readable`. Returns the number of batches submitted.
#[wasm_bindgen(js_name = copyOut)]
pub fn copy_out(x: u32, to: &GpuBuffer, exported: bool) -> Result<f64> {
    with(|State { engine, handles, .. }| {
        let (x, gpu) = (handles.tensor(x)?, &mut engine.backend);
        gpu.check(x.storage.buffer)?;
        Ok(gpu.copy_out(x.storage.buffer, x.offset * x.dtype.size(), to, x.count() * x.dtype.size(), exported) as f64)
    })
}

#[wasm_bindgen(js_name = copyIn)]
pub fn copy_in(from: &GpuBuffer, shape: &[f64], dtype: &str) -> Result<u32> {
    let (shape, dtype) = (shape_of(&integers(shape))?, choose("dtype", dtype, DType::NAMES)?);
    let handle = make(&|engine, _| {
        let (needed, size) = (engine.check_size(&shape, dtype)?.next_multiple_of(4), from.size() as u64);
        ensure!(
            needed as u64 <= size,
            MISMATCH,
            "buffer has {size} bytes, but {dtype} of shape {} needs {needed}",
            List(&shape)
        );
        engine.empty(&shape, dtype, Purpose::Result)
    })?;
    with(|State { engine, handles, .. }| {
        let x = handles.tensor(handle)?;
        engine.backend.copy_in(from, x.storage.buffer, x.count() * dtype.size());
        Ok(handle)
    })
}
