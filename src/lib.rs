//! webgemm's core. [`ops`] checks a call and describes it as plain data, which a back end then plans and queues.
//! Start reading at [`op`] and [`engine`], then [`ops::matmul`].
#![deny(unsafe_code)]
#![allow(
    clippy::large_enum_variant,
    reason = "operations are plain data, and a box would cost each call an allocation"
)]

pub use webgemm_abi::codes;

#[cfg(target_arch = "wasm32")]
mod allocator;
pub mod backend;
pub mod backlog;
#[cfg(target_arch = "wasm32")]
mod bindings;
pub mod compiled;
pub mod convert;
#[cfg(not(feature = "gpu"))]
pub mod cpu;
pub mod engine;
pub mod error;
#[cfg(any(feature = "gpu", test))]
pub mod gpu;
pub mod heap;
pub mod layout;
pub mod linked;
pub mod lowering;
pub mod op;
pub mod ops;
pub mod pool;
pub mod profile;
pub mod quant;
pub mod recording;
pub mod tensor;
pub mod tuning;
