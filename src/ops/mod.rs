//! The operations, as users call them: each checks its arguments, infers its shape and describes its work as an `Op`.

pub mod arguments;
pub mod attention;
pub mod cache;
pub mod convolution;
pub mod elements;
pub mod elementwise;
pub mod image;
pub mod indexing;
pub mod integer;
pub mod integer_convolution;
pub mod matmul;
pub mod normalize;
pub mod pad;
pub mod pooling;
pub mod reduce;
mod resample;
pub mod resize;
pub mod rope;
mod rows;
pub mod scan;
pub mod tables;
pub mod transposed_convolution;
pub mod views;
pub mod window;
mod winograd;
