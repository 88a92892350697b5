//! The WebGPU back end. [`plan`] turns each `Op` into dispatches, and `device` queues them. The planner needs no GPU.

#[cfg(feature = "gpu")]
pub mod device;
pub mod plan;
