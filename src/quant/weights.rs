//! Imported weights.

use std::rc::Rc;

use crate::op::{Blocks, Encoding, Packed};
use crate::tensor::Storage;

#[derive(Default)]
pub struct Weights {
    pub k: usize,
    pub n: usize,
    /// Adjacent columns, in as many buffers as their encodings and the size limit ask for. There is always one.
    pub pieces: Vec<Packed>,
    pub storage: Vec<Rc<Storage>>,
}

impl Weights {
    /// Whether any of its columns are.
    pub fn is_quantized(&self) -> bool {
        self.pieces.iter().any(|piece| matches!(piece.encoding, Encoding::Quantized(_)))
    }

    /// Whether `matmulInteger` can use these.
    pub fn is_int8(&self) -> bool {
        self.pieces.iter().all(|piece| matches!(piece.encoding, Encoding::Quantized(Blocks { has_sums: true, .. })))
    }
}
