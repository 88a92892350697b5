//! Weighted sums along one axis, which resizing and average pooling are made of.

use super::dims::Dims;
use super::operand::Operand;

/// Each position along one axis of the result is a weighted sum of some positions along that axis of `x`.
#[derive(Clone, Copy, Debug)]
pub struct Resample {
    /// That of the result: at least one axis that counts the planes, then rows and columns.
    pub shape: Dims,
    /// Of any dtype. It is read as f32.
    pub x: Operand,
    /// Whether the axis is that of the columns, and not that of the rows.
    pub is_horizontal: bool,
    /// Words: for each position, where its taps start in the table, and then where the last one's end. A tap is a
    /// position of `x` and the bits of its weight. Those of one sum ascend.
    pub table: Operand,
    /// About how many elements are read for each one of the result.
    pub reads: usize,
}

impl Resample {
    /// The axes that count the planes, and the rows and columns of each.
    pub fn planes(&self) -> (&[usize], [usize; 2]) {
        let (planes, &extents) = self.shape.split_last_chunk().expect("rows and columns");
        (planes, extents)
    }
}
