//! The GPU, through wgpu. Dispatches wait in a batch until it is submitted.
//!
//! What the GPU reports later comes back from JavaScript: errors under a `ScopeId`, and finished work under a `BatchId`.

mod backend;
mod batch;
mod bind_groups;
mod buffer;
mod health;
mod open;
mod parameters;
mod pipelines;
mod queue;
mod replay;
mod timestamps;

pub use backend::{Gpu, Transfer};
pub use health::ScopeId;
pub use open::{Request, open};
pub use queue::BatchId;
