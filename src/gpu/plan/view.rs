//! The arguments that describe operands.

use webgemm_abi::kernels::Access;

use super::arguments::{Axes, Buffer, Heads, Part, Slice, Strides, View, Window, WindowAxis};
use crate::layout::dims;
use crate::op::{self, Operand, Source};

impl Axes {
    pub fn of(extents: &[usize]) -> Self {
        Self(dims(extents))
    }
}

impl Slice {
    pub fn tiles(&self) -> usize {
        self.end - self.first
    }
}

impl View {
    /// For a kernel whose quads run along `axis`.
    pub fn along(x: &Operand, axis: usize) -> Self {
        let others_are_aligned =
            || x.strides.iter().enumerate().all(|(other, stride)| other == axis || stride % 4 == 0);
        let access = match x.strides[axis] {
            0 => Access::Broadcast,
            1 if x.offset.is_multiple_of(4) && others_are_aligned() => Access::Aligned,
            _ => Access::Scattered,
        };
        Self::with_access(x, access)
    }

    /// For a kernel whose quads run along the last axis.
    pub fn along_rows(x: &Operand) -> Self {
        Self::along(x, x.strides.len() - 1)
    }

    /// For a kernel that takes the four elements of a quad from anywhere.
    pub fn scattered(x: &Operand) -> Self {
        Self::with_access(x, Access::Scattered)
    }

    /// For a kernel that reads one element at a time.
    pub fn singly(x: &Operand) -> Self {
        Self::with_access(x, Access::Broadcast)
    }

    pub fn unused() -> Self {
        Self::singly(&Operand::default())
    }

    pub fn with_access(x: &Operand, access: Access) -> Self {
        let (access, offset) = match x.source {
            Source::Value(_) => (access, x.offset as u32),
            Source::Constant(bits) => (Access::Constant, bits),
        };
        let strides = Strides { offset, strides: x.strides };
        Self { buffer: Buffer(x.value()), access, dtype: x.dtype, strides }
    }
}

impl Heads {
    pub fn along_rows(x: &Operand) -> Self {
        Self { view: View::along_rows(x), head_step: x.strides[1] }
    }

    pub fn scattered(x: &Operand) -> Self {
        Self { view: View::scattered(x), head_step: x.strides[1] }
    }
}

impl Part {
    /// The same part, counted in units of `size` elements, which divides it evenly.
    pub fn of(part: &op::Part, size: usize) -> Self {
        Self {
            first_column: part.first_column / size,
            columns: part.columns / size,
            row_length: part.row_length / size,
        }
    }
}

/// Whether each row of a part starts and ends on a quad.
pub fn is_whole_quads(part: &op::Part) -> bool {
    [part.first_column, part.columns, part.row_length].iter().all(|words| words % 4 == 0)
}

impl Window {
    pub fn of(window: &op::Window) -> Self {
        let [y, x] = std::array::from_fn(|axis| WindowAxis {
            image: window.image[axis],
            taps: window.size[axis],
            stride: window.strides[axis],
            dilation: window.dilations[axis],
            padding: window.before[axis],
            outputs: window.output[axis],
        });
        Self { y, x }
    }

    pub fn unused() -> Self {
        let axis = || WindowAxis { image: 0, taps: 0, stride: 0, dilation: 0, padding: 0, outputs: 0 };
        Self { y: axis(), x: axis() }
    }
}
