//! The module's exports. JavaScript has checked each argument's type; what its value means is checked in `ops`.
//!
//! One instance is one context. Tensors and weights are handles into its table, and integers travel as f64.

mod attention;
mod compile;
mod context;
#[cfg(not(feature = "gpu"))]
mod cpu;
mod data;
#[cfg(feature = "gpu")]
mod gpu;
mod images;
mod operations;
mod state;
#[cfg(feature = "threads")]
mod threads;
mod weights;

#[cfg(not(feature = "gpu"))]
use cpu as device;
#[cfg(feature = "gpu")]
use gpu as device;
