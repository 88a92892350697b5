//! Attention, with a running softmax. A quad holds one number for each of four queries that share their keys.
//!
//! [`tile`] takes many queries, and [`rows`] few. [`step`] is `rows` for a step of decoding, which appends its token
//! too. Where workgroups split the keys, [`merge`] joins what they found.

pub mod append;
pub mod merge;
mod operands;
mod queries;
pub mod rows;
pub mod step;
pub mod tile;
mod work;
