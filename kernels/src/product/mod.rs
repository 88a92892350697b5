//! The product kernels. Start at [`tile`].

pub mod direct;
mod dots;
pub mod epilogue;
mod fixed;
mod integer;
pub mod integer_gemv;
pub mod integer_tile;
mod requantize;
mod rhs;
pub mod rounded_gemv;
pub mod rounded_tile;
pub mod rounding;
mod sums;
mod tanh;
pub mod tile;
mod work;
