//! Work, as plain data: what `ops` hands to a back end. Every size and stride counts elements.

mod attention;
mod cache;
mod dims;
#[cfg(test)]
pub mod fixtures;
mod map;
mod operand;
mod packed;
mod product;
mod resample;
mod rope;
mod window;

pub use crate::codes::ScanOutput;
pub use attention::{Attention, Keys, Mask};
pub use cache::{Append, CACHE_BLOCK, CacheLayout, Side};
pub use dims::{Dims, MAX_RANK};
pub use map::{Argument, Map, MapStep};
pub use operand::{Bindings, BufferId, Operand, Output, Part, Source, Value};
pub use packed::{Blocks, Encoding, HALF_SCALE, Packed, Section, Sections};
pub use product::{
    Combine, Epilogue, FloatEpilogue, IntegerEpilogue, Product, Prologue, Requantize, Rhs, RmsNorm, Tanh, Term,
};
pub use resample::Resample;
pub use rope::{Rope, Rotation, STEPS_PER_RADIAN};
pub use window::{Depthwise, DepthwiseKind, Window};

use crate::codes::{Normalization, Reduction, SCAN_SPAN, Semiring};
use crate::ensure;
use crate::error::{MISMATCH, Result, TOO_LARGE};

#[derive(Clone, Debug)]
pub enum Op {
    Map(Map),
    Reduce(Reduce),
    Normalize(Normalize),
    TopK(TopK),
    Product(Product),
    Depthwise(Depthwise),
    Resample(Resample),
    Gather(Gather),
    Embedding(Embedding),
    Scatter(Scatter),
    Scan(Scan),
    Rope(Rope),
    /// Its result is empty.
    Append(Append),
    Attention(Attention),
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
            Self::Scan(scan) => count(&scan.shape) * 2 * ELEMENT,
            Self::Scatter(scatter) => (len + 4 * (scatter.rows() * scatter.count) as u64) * ELEMENT,
            Self::Append(append) => append.count() as u64 * 4 * ELEMENT,
            // With few rows, widening the keys takes as long as multiplying by them.
            Self::Attention(attention) => attention.work() * if attention.tokens == 1 { 2 } else { 1 } + len * ELEMENT,
            Self::Rope(_) => len * 2 * ELEMENT,
            Self::Depthwise(depthwise) => len * (depthwise.window.taps() as u64 * 2 + ELEMENT),
            Self::Resample(resample) => len * (resample.reads as u64 * 4 + ELEMENT),
            Self::Map(map) => len * (1 + map.steps.len() as u64) * ELEMENT / 2,
            Self::Normalize(_) | Self::Gather(_) | Self::Embedding(_) => len * ELEMENT,
        }
    }

    /// Calls `visit` with each operand that it reads. Weights are not operands.
    #[inline(never)]
    pub fn for_each_operand(&mut self, visit: &mut dyn FnMut(&mut Operand)) {
        match self {
            Self::Map(map) => map.inputs.iter_mut().for_each(visit),
            Self::Reduce(Reduce { x, .. }) | Self::TopK(TopK { x, .. }) | Self::Embedding(Embedding { ids: x, .. }) => {
                visit(x)
            }
            Self::Normalize(Normalize { x, scale, bias, .. }) => [x, scale, bias].into_iter().for_each(visit),
            Self::Gather(Gather { x, indices: table, .. }) | Self::Resample(Resample { x, table, .. }) => {
                [x, table].into_iter().for_each(visit)
            }
            Self::Scatter(Scatter { x, indices, updates, span_totals, .. }) => {
                [x, indices, updates].into_iter().chain(span_totals).for_each(visit)
            }
            Self::Scan(Scan { x, carried, .. }) => [x].into_iter().chain(carried).for_each(visit),
            Self::Rope(Rope { x, offset, rotation, .. }) => {
                [x, offset, &mut rotation.frequencies].into_iter().for_each(visit)
            }
            Self::Append(append) => append.operands_mut().for_each(visit),
            Self::Attention(attention) => attention.for_each_operand(visit),
            Self::Depthwise(Depthwise { x, kind, .. }) => {
                visit(x);
                if let DepthwiseKind::Convolution { filter, bias, .. } = kind {
                    [filter, bias].into_iter().for_each(visit);
                }
            }
            Self::Product(Product { a, prologue, b, epilogue, .. }) => {
                visit(a);
                prologue.iter_mut().for_each(|prologue| visit(prologue.operand_mut()));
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

    /// A clone. The derived one is long, and would be inlined in each caller.
    #[inline(never)]
    pub fn duplicate(&self) -> Self {
        self.clone()
    }

    /// The value of each operand that has one.
    #[inline(never)]
    pub fn operand_values(&self) -> Vec<Value> {
        let mut values = Vec::new();
        self.duplicate().for_each_operand(&mut |operand| values.extend(operand.value()));
        values
    }

    /// What it appends to a cache, if anything.
    pub fn append(&self) -> Option<&Append> {
        match self {
            Self::Append(append) | Self::Attention(Attention { keys: Keys::Cached { append, .. }, .. }) => Some(append),
            _ => None,
        }
    }

    /// Sets the positions that its cache holds before it, if it has a cache.
    pub fn set_past(&mut self, past: usize) {
        if let Self::Append(append) | Self::Attention(Attention { keys: Keys::Cached { append, .. }, .. }) = self {
            append.past = past;
        }
    }

    /// As [`Self::set_past`], if there is room and any mask fits. Gives the positions that the cache holds afterwards.
    pub fn place_after(&mut self, past: usize) -> Result<usize> {
        let &Append { tokens, layout: CacheLayout { capacity, .. }, .. } = self.append().expect("it has a cache");
        ensure!(
            tokens <= capacity - past,
            TOO_LARGE,
            "cache holds {past} positions, and has no room for {tokens} more within its capacity of {capacity}"
        );
        let length = past + tokens;
        if let Self::Attention(Attention { mask: Some(Mask { keys, .. }), .. }) = *self {
            ensure!(keys == 1 || keys == length, MISMATCH, "mask is for {keys} keys, but the cache will hold {length}");
        }
        self.set_past(past);
        Ok(length)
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

/// `x`, with the `count` updates of each row stored or added at their indices, in order. Indices are as in [`Gather`].
#[derive(Clone, Debug)]
pub struct Scatter {
    /// At least one axis that counts the rows, and then the extent of a row of `x`.
    pub shape: Dims,
    pub x: Operand,
    pub indices: Operand,
    pub updates: Operand,
    pub count: usize,
    pub adds: bool,
    /// Whether each row's indices ascend.
    pub are_sorted: bool,
    /// If sorted updates are added, and are many: the sum of each span of each row of them, in order.
    pub span_totals: Option<Operand>,
}

impl Scatter {
    pub fn rows(&self) -> usize {
        self.shape[..self.shape.len() - 1].iter().product()
    }
}

/// Cumulative sums along the last axis, within each span of [`SCAN_SPAN`] elements. At least one axis precedes it.
#[derive(Clone, Copy, Debug)]
pub struct Scan {
    pub shape: Dims,
    pub x: Operand,
    pub output: ScanOutput,
    pub reverse: bool,
    /// What each span of each row starts from. It is contiguous.
    pub carried: Option<Operand>,
}

impl Scan {
    pub fn length(&self) -> usize {
        self.shape[self.shape.len() - 1]
    }

    pub fn rows(&self) -> usize {
        self.shape[..self.shape.len() - 1].iter().product()
    }

    /// Those of one row.
    pub fn spans(&self) -> usize {
        self.length().div_ceil(SCAN_SPAN)
    }
}
