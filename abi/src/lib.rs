//! What the core, the GPU kernels and the TypeScript agree on. Each thing is declared here once.
#![forbid(unsafe_code)]

pub mod codes;
pub mod kernels;
