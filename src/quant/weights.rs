//! Imported weights.

use std::rc::Rc;

use crate::op::{Blocks, Encoding, Packed};
use crate::tensor::Storage;

pub struct Weights {
    pub k: usize,
    pub n: usize,
    /// Adjacent columns, in as many buffers as the size limit asks for. There is always one.
    pub pieces: Vec<Packed>,
    pub storage: Vec<Rc<Storage>>,
}

impl Weights {
    pub fn is_quantized(&self) -> bool {
        matches!(self.pieces[0].encoding, Encoding::Quantized(_))
    }

    /// Whether `matmulInteger` can use these.
    pub fn is_int8(&self) -> bool {
        matches!(self.pieces[0].encoding, Encoding::Quantized(Blocks { has_sums: true, .. }))
    }
}
