//! Work, as plain data: what `ops` hands to a back end. Every size and stride counts elements.

use crate::codes::{DType, Function, Normalization, Reduction, Requantize};
use crate::quant::Packed;

pub const MAX_RANK: usize = 8;

/// Extents or strides. There is room for the axes of extent 1 that operations add.
pub type Dims = tinyvec::ArrayVec<[usize; MAX_RANK + 2]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BufferId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Buffer(BufferId),
    /// The bits of one 32-bit value that stands for every element.
    Constant(u32),
}

/// A strided view, with one stride for each axis of the shape that it is used with.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub source: Source,
    pub dtype: DType,
    pub offset: usize,
    pub strides: Dims,
}

impl Operand {
    pub fn constant(bits: u32, dtype: DType, rank: usize) -> Self {
        Self { source: Source::Constant(bits), dtype, offset: 0, strides: std::iter::repeat_n(0, rank).collect() }
    }

    pub fn float(value: f32, rank: usize) -> Self {
        Self::constant(value.to_bits(), DType::F32, rank)
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.source, Source::Constant(_))
    }

    /// The stride of the last axis.
    pub fn step(&self) -> usize {
        self.strides[self.strides.len() - 1]
    }

    /// The stride of the last axis but one.
    pub fn row_step(&self) -> usize {
        self.strides[self.strides.len() - 2]
    }

    /// Where element `index` of `shape` lies. `shape` may be just the leading axes.
    pub fn locate(&self, shape: &[usize], mut index: usize) -> usize {
        let mut at = self.offset;
        for axis in (1..shape.len()).rev() {
            at += index % shape[axis] * self.strides[axis];
            index /= shape[axis];
        }
        at + index * self.strides[0]
    }

    /// The same matrix from `column` on.
    pub fn skip_columns(self, column: usize) -> Self {
        Self { offset: self.offset + column * self.step(), ..self }
    }
}

/// Where a result goes: a whole buffer, in row-major order.
#[derive(Clone, Copy, Debug)]
pub struct Output {
    pub buffer: BufferId,
    pub dtype: DType,
    pub len: usize,
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "an Op is made once and lives on the stack")]
pub enum Op {
    Map(Map),
    Reduce(Reduce),
    Normalize(Normalize),
    TopK(TopK),
    Product(Product),
    Slide(Slide),
    Gather(Gather),
    Concat(Vec<Part>),
    Embedding(Embedding),
}

impl Op {
    /// Roughly the time that this takes, counted in multiply-adds of a product.
    pub fn cost(&self, out: Output) -> u64 {
        const ELEMENT: u64 = 8;
        let count = |shape: &Dims| shape.iter().map(|&extent| extent as u64).product::<u64>();
        match self {
            Self::Product(product) => {
                let (m, k) = (product.m() as u64, product.k as u64);
                // With few rows, reading B takes longer than multiplying by it.
                out.len as u64 * (k * m.max(4) / m + ELEMENT)
            }
            Self::Reduce(Reduce { shape, .. }) | Self::TopK(TopK { shape, .. }) => count(shape) * ELEMENT / 2,
            Self::Slide(slide) => out.len as u64 * (slide.window.taps() as u64 * 2 + ELEMENT),
            _ => out.len as u64 * ELEMENT,
        }
    }
}

/// `function` of the inputs, each converted to `domain` (f32, i32 or u32). Unused inputs are constants.
#[derive(Clone, Debug)]
pub struct Map {
    pub shape: Dims,
    pub function: Function,
    pub domain: DType,
    pub inputs: [Operand; 3],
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
    /// x, scale and bias.
    pub inputs: [Operand; 3],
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

/// A batch of matrix products.
#[derive(Clone, Debug)]
pub struct Product {
    /// At least one batch axis, then m and n.
    pub shape: Dims,
    pub k: usize,
    /// Strides for the batch, m and k.
    pub a: Operand,
    pub b: Rhs,
    pub epilogue: Epilogue,
}

impl Product {
    pub fn batch(&self) -> &[usize] {
        &self.shape[..self.shape.len() - 2]
    }

    pub fn m(&self) -> usize {
        self.shape[self.shape.len() - 2]
    }

    pub fn n(&self) -> usize {
        self.shape[self.shape.len() - 1]
    }
}

#[derive(Clone, Debug)]
pub enum Rhs {
    /// Strides for the batch, k and n.
    Matrix(Operand),
    /// Weights, in pieces of adjacent columns. With `round_a`, A may be rounded to 8 bits.
    Packed { pieces: Vec<Packed>, round_a: bool },
    /// An image whose patches are the columns. Strides for the batch, the channel, y and x.
    Image(Operand, Window),
}

/// What is done to the sums before they are stored. Its operands have a stride for each axis of the result.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "as for Op; with 32-bit sizes it is under the threshold")]
pub enum Epilogue {
    Float(FloatEpilogue),
    Integer(IntegerEpilogue),
}

/// `activation(alpha * sum + beta * c + bias)`.
#[derive(Clone, Debug)]
pub struct FloatEpilogue {
    pub alpha: f32,
    pub beta: f32,
    pub c: Operand,
    pub bias: Operand,
    pub activation: Function,
}

#[derive(Clone, Debug)]
pub struct IntegerEpilogue {
    pub a_zero: Operand,
    pub b_zero: Operand,
    pub bias: Operand,
    pub mode: Requantize,
    /// The multiplier, or the float scale.
    pub factor: Operand,
    /// The fixed-point exponent, or the integer mode's offset.
    pub term: Operand,
    /// The zero point of the result, or the integer mode's shift.
    pub last: i32,
    /// Bits of the result's wide dtype, already within its range.
    pub clamp: [u32; 2],
}

/// A window that slides over an image. Each pair is for y, then x.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub image: [usize; 2],
    pub size: [usize; 2],
    pub strides: [usize; 2],
    pub dilations: [usize; 2],
    /// The padding before the first row and column.
    pub before: [usize; 2],
    pub output: [usize; 2],
}

impl Window {
    pub fn taps(&self) -> usize {
        self.size[0] * self.size[1]
    }
}

/// A depthwise convolution, or without a filter a max pool.
#[derive(Clone, Debug)]
pub struct Slide {
    /// The images, their channels, and the output channels that each of those gives.
    pub planes: [usize; 3],
    /// Strides for the planes, y and x.
    pub x: Operand,
    pub window: Window,
    /// Strides for the planes and the taps.
    pub filter: Option<Operand>,
    /// Strides for the planes.
    pub bias: Operand,
    pub activation: Function,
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

/// One input of a concatenation. Its elements fill `columns` of each row of the result, from `first_column` on.
#[derive(Clone, Debug)]
pub struct Part {
    pub shape: Dims,
    pub x: Operand,
    pub first_column: usize,
    pub columns: usize,
    pub row_length: usize,
}

/// Columns of weights, as rows of f32. `ids` is contiguous.
#[derive(Clone, Debug)]
pub struct Embedding {
    pub pieces: Vec<Packed>,
    pub columns: usize,
    pub ids: Operand,
}
