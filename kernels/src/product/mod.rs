//! The product kernels. Start at [`tile`].

pub mod direct;
pub mod epilogue;
pub mod integer;
mod requantize;
mod rhs;
mod sums;
pub mod tile;
mod work;
