//! The product kernels. Start at [`tile`].

pub mod direct;
mod dots;
pub mod epilogue;
pub mod fixed;
mod integer;
pub mod integer_gemv;
pub mod integer_tile;
mod prologue;
mod requantize;
mod rhs;
pub mod rounded_tile;
pub mod rounding;
pub mod staged_gemv;
pub mod sums;
mod tanh;
pub mod tile;
mod work;
