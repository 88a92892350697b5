//! Work, as plain data: what `ops` hands to a back end. Every size and stride counts elements.

#[cfg(test)]
pub mod fixtures;
mod map;
mod operand;
mod packed;
mod product;
mod window;

pub use map::{Argument, Map, MapStep};
pub use operand::{Bindings, BufferId, Dims, MAX_RANK, Operand, Output, Part, Source, Value};
pub use packed::{Blocks, Encoding, HALF_SCALE, Packed, Section, Sections};
pub use product::{Combine, Epilogue, FloatEpilogue, IntegerEpilogue, Product, Requantize, Rhs, Tanh, Term};
pub use window::{Depthwise, DepthwiseKind, Window};

use crate::codes::{Normalization, Reduction, Semiring};

#[derive(Clone, Debug)]
pub enum Op {
    Map(Map),
    Reduce(Reduce),
    Normalize(Normalize),
    TopK(TopK),
    Product(Product),
    Depthwise(Depthwise),
    Gather(Gather),
    Embedding(Embedding),
}

impl Op {
    /// Roughly the time that this takes, counted in multiply-adds of a product.
    pub fn cost(&self, out: &Output) -> u64 {
        /// Reading and writing one element.
        const ELEMENT: u64 = 8;
        let (len, count) = (out.len as u64, |shape: &Dims| shape.iter().map(|&extent| extent as u64).product::<u64>());
        match self {
            Self::Product(product) => {
                let (m, k) = (product.m() as u64, product.k as u64);
                // With few rows, reading B takes longer than multiplying by it.
                let steps = k * m.max(4) / m;
                // An extreme takes an addition and a comparison, and on wasm a test for NaN.
                len * (if product.semiring == Semiring::SumProduct { steps } else { 4 * steps } + ELEMENT)
            }
            Self::Reduce(Reduce { shape, .. }) | Self::TopK(TopK { shape, .. }) => count(shape) * ELEMENT / 2,
            Self::Depthwise(depthwise) => len * (depthwise.window.taps() as u64 * 2 + ELEMENT),
            Self::Map(map) => len * (1 + map.steps.len() as u64) * ELEMENT / 2,
            Self::Normalize(_) | Self::Gather(_) | Self::Embedding(_) => len * ELEMENT,
        }
    }

    /// Calls `visit` with each operand that it reads. Weights are not operands.
    pub fn for_each_operand(&mut self, visit: &mut dyn FnMut(&mut Operand)) {
        match self {
            Self::Map(map) => map.inputs.iter_mut().for_each(visit),
            Self::Reduce(Reduce { x, .. }) | Self::TopK(TopK { x, .. }) | Self::Embedding(Embedding { ids: x, .. }) => {
                visit(x)
            }
            Self::Normalize(Normalize { x, scale, bias, .. }) => [x, scale, bias].into_iter().for_each(visit),
            Self::Gather(Gather { x, indices, .. }) => [x, indices].into_iter().for_each(visit),
            Self::Depthwise(Depthwise { x, kind, .. }) => {
                visit(x);
                if let DepthwiseKind::Convolution { filter, bias, .. } = kind {
                    [filter, bias].into_iter().for_each(visit);
                }
            }
            Self::Product(Product { a, b, epilogue, .. }) => {
                visit(a);
                if let Rhs::Matrix(b) | Rhs::Image(b, _) = b {
                    visit(b);
                }
                match epilogue {
                    Epilogue::Float(epilogue) => epilogue.terms.iter_mut().for_each(|term| visit(&mut term.operand)),
                    Epilogue::Integer(epilogue) => epilogue.operands_mut().for_each(visit),
                }
            }
        }
    }

    /// The value of each operand that has one.
    pub fn operand_values(&self) -> Vec<Value> {
        let mut values = Vec::new();
        self.clone().for_each_operand(&mut |operand| values.extend(operand.value()));
        values
    }

    /// The pieces of the weights that it reads, if any.
    pub fn weights(&self) -> &[Packed] {
        match self {
            Self::Product(Product { b: Rhs::Packed { pieces, .. }, .. })
            | Self::Embedding(Embedding { pieces, .. }) => pieces,
            _ => &[],
        }
    }
}

/// Reduces the last axis of `shape`, which is not empty. At least one axis precedes it.
#[derive(Clone, Debug)]
pub struct Reduce {
    pub shape: Dims,
    pub kind: Reduction,
    pub x: Operand,
}

/// Along the last axis: `softmax(x * scale + bias)`, or `normalized(x) * scale + bias`.
#[derive(Clone, Debug)]
pub struct Normalize {
    pub shape: Dims,
    pub kind: Normalization,
    pub x: Operand,
    pub scale: Operand,
    pub bias: Operand,
    pub epsilon: f32,
}

/// The indices of the best `k` along the last axis, best first.
#[derive(Clone, Debug)]
pub struct TopK {
    pub shape: Dims,
    pub x: Operand,
    pub k: usize,
    pub largest: bool,
}

/// Each element of `x`, moved on by `stride` times its index, which is wrapped if negative and clamped to `extent`.
#[derive(Clone, Debug)]
pub struct Gather {
    pub shape: Dims,
    pub x: Operand,
    pub indices: Operand,
    pub extent: usize,
    pub stride: usize,
}

/// Columns of weights, as rows of f32. `ids` is contiguous.
#[derive(Clone, Debug)]
pub struct Embedding {
    pub pieces: Vec<Packed>,
    pub columns: usize,
    pub ids: Operand,
}
