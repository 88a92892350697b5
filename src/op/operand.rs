//! What an operation reads and writes.

use super::dims::Dims;
use crate::codes::DType;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BufferId(pub usize);

/// The name of some memory. [`Bindings`] say which buffer it is when the work is queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Buffer(BufferId),
    /// A value of a recording, which may be another buffer on each replay.
    Slot(usize),
    /// Working memory that a plan asked for.
    Temporary(usize),
}

impl Value {
    pub fn slot(self) -> Option<usize> {
        if let Self::Slot(slot) = self { Some(slot) } else { None }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Bindings<'a> {
    pub slots: &'a [BufferId],
    pub temporaries: &'a [BufferId],
}

impl Bindings<'_> {
    pub fn buffer(&self, value: Value) -> BufferId {
        match value {
            Value::Buffer(buffer) => buffer,
            Value::Slot(index) => self.slots[index],
            Value::Temporary(index) => self.temporaries[index],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Value(Value),
    /// The bits of one 32-bit number that stands for every element.
    Constant(u32),
}

/// A strided view, with one stride for each axis of the shape that it is used with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Operand {
    pub source: Source,
    pub dtype: DType,
    pub offset: usize,
    pub strides: Dims,
}

impl Default for Operand {
    fn default() -> Self {
        Self { source: Source::Constant(0), dtype: DType::F32, offset: 0, strides: Dims::new() }
    }
}

impl Operand {
    #[inline(never)]
    pub fn constant(bits: u32, dtype: DType, rank: usize) -> Self {
        Self { source: Source::Constant(bits), dtype, offset: 0, strides: std::iter::repeat_n(0, rank).collect() }
    }

    #[inline(never)]
    pub fn float(value: f32, rank: usize) -> Self {
        Self::constant(value.to_bits(), DType::F32, rank)
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.source, Source::Constant(_))
    }

    pub fn value(&self) -> Option<Value> {
        if let Source::Value(value) = self.source { Some(value) } else { None }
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

/// Where the `len` elements of a result go, in row-major order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Output {
    pub value: Value,
    pub dtype: DType,
    pub len: usize,
    /// Without it, the result fills the whole value. Only a `Map` may have one.
    pub part: Option<Part>,
}

/// A strided part of a value: the result is cut into rows of `columns`, which start `row_length` apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Part {
    /// Where the first row starts. It is at most `row_length - columns`.
    pub first_column: usize,
    pub columns: usize,
    pub row_length: usize,
}
