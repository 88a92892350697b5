//! Asking wgpu for a device.

use js_sys::Reflect;
use wasm_bindgen::JsValue;

use super::backend::Gpu;
use crate::error::{Error, Result};
use crate::gpu::plan::{Abilities, Profile};

/// What JavaScript saw of the adapter. A limit of `None` means WebGPU's default.
pub struct Request {
    pub power_preference: wgpu::PowerPreference,
    pub profile: &'static Profile,
    pub max_buffer_bytes: Option<u64>,
    pub shared_bytes: Option<u32>,
    /// The least size of a subgroup, or 0 if there are none.
    pub subgroup_size: usize,
    pub packed_dot: bool,
    pub timestamps: bool,
}

/// Indices are 32 bits wide, and signed in places.
const MAX_BUFFER_BYTES: u64 = 1 << 30;

fn instance() -> wgpu::Instance {
    // wgpu looks for `navigator.gpu` only in what seems to be a page or a worker, so Node must seem one for a moment.
    let (global, marker) = (js_sys::global(), JsValue::from("WorkerGlobalScope"));
    let disguised = Reflect::has(&global, &marker) == Ok(false) && Reflect::set(&global, &marker, &global) == Ok(true);
    let instance = wgpu::Instance::default();
    if disguised {
        _ = Reflect::delete_property(&global, &marker);
    }
    instance
}

pub async fn open(request: Request) -> Result<Gpu> {
    let unavailable =
        |cause: &dyn std::fmt::Display| Error::new("unavailable", format_args!("requestDevice failed: {cause}"));
    let options = wgpu::RequestAdapterOptions { power_preference: request.power_preference, ..Default::default() };
    let adapter = instance().request_adapter(&options).await.map_err(|_| unavailable(&"the adapter is gone"))?;

    let mut limits = wgpu::Limits::default();
    let max_buffer_bytes =
        request.max_buffer_bytes.unwrap_or(limits.max_storage_buffer_binding_size).min(MAX_BUFFER_BYTES) & !255;
    limits.max_storage_buffer_binding_size = max_buffer_bytes;
    limits.max_buffer_size = limits.max_buffer_size.max(max_buffer_bytes);
    limits.max_compute_workgroup_storage_size =
        request.shared_bytes.unwrap_or(limits.max_compute_workgroup_storage_size);
    let abilities = Abilities {
        max_buffer_bytes: max_buffer_bytes as usize,
        shared_bytes: limits.max_compute_workgroup_storage_size as usize,
        subgroup_size: request.subgroup_size,
        packed_dot: request.packed_dot,
        unpacks_f16: true,
        profile: request.profile,
    };
    let mut required_features = wgpu::Features::empty();
    required_features.set(wgpu::Features::SUBGROUP, request.subgroup_size > 0);
    required_features.set(wgpu::Features::TIMESTAMP_QUERY, request.timestamps);
    let descriptor = wgpu::DeviceDescriptor { required_features, required_limits: limits, ..Default::default() };
    let (device, queue) = adapter.request_device(&descriptor).await.map_err(|cause| unavailable(&cause))?;
    Ok(Gpu::new(device, queue, abilities, request.timestamps))
}
