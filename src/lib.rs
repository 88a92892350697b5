//! webgemm's core. [`ops`] checks a call and describes it as plain data, which [`cpu`] or `gpu` then runs.
//! Start reading at [`engine`], then [`ops::matmul`].
#![deny(unsafe_code)]

pub mod backlog;
#[cfg(target_arch = "wasm32")]
mod bindings;
pub mod codes;
pub mod convert;
pub mod cpu;
pub mod engine;
pub mod error;
#[cfg(feature = "gpu")]
pub mod gpu;
pub mod heap;
pub mod op;
pub mod ops;
pub mod pool;
pub mod quant;
pub mod tensor;
pub mod tuning;
