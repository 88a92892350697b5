//! The product kernels. Start at [`tile`].

pub mod direct;
mod dots;
pub mod epilogue;
mod fixed;
pub mod integer;
mod requantize;
mod rhs;
pub mod rounded_gemv;
pub mod rounded_tile;
pub mod rounding;
mod sums;
mod tanh;
pub mod tile;
mod work;
