//! The importers of weights. Every format becomes one of the layouts of `op::Packed`, which both back ends read.

pub mod formats;
pub mod gguf;
mod import;
mod pack;
mod weights;

pub use import::Import;
pub use pack::Source;
pub use weights::Weights;
