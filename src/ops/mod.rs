//! The operations, as users call them: each checks its arguments, infers its shape and describes its work as an `Op`.

pub mod arguments;
pub mod attention;
pub mod cache;
pub mod elements;
pub mod elementwise;
pub mod indexing;
pub mod integer;
pub mod matmul;
pub mod normalize;
pub mod reduce;
pub mod rope;
mod rows;
pub mod scan;
pub mod views;
pub mod window;
