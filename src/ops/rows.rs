//! The rows of a tensor along some of its axes, which reductions and the operations built on them work through.

use super::elementwise::copy;
use crate::engine::Engine;
use crate::error::Result;
use crate::layout::{fold, inverse, pick};
use crate::op::{Dims, Operand};
use crate::tensor::Tensor;

/// The axes of a tensor, reordered so that those being reduced come last.
pub struct Rows {
    order: Dims,
    pub kept: usize,
    pub shape: Dims,
}

impl Rows {
    pub fn new(shape: &[usize], axes: &[usize]) -> Self {
        let order: Dims = (0..shape.len()).filter(|axis| !axes.contains(axis)).chain(axes.iter().copied()).collect();
        Self { order, kept: shape.len() - axes.len(), shape: pick(shape, &order) }
    }

    /// The view of `x` with its axes in this order.
    #[inline(never)]
    pub fn arrange(&self, x: &Tensor) -> Tensor {
        x.permuted(&self.order)
    }

    /// `x` as an operand whose reduced axes merge into one, which may take a copy.
    pub fn operand(&self, engine: &mut Engine, x: &Tensor) -> Result<Operand> {
        let x = self.arrange(x);
        if x.count() == 0 || fold(&mut x.shape.clone(), &mut [x.operand()], self.kept..x.rank()) == 1 {
            return Ok(x.operand());
        }
        Ok(copy(engine, &x, x.dtype)?.operand())
    }

    /// Merges the reduced axes into one, and the others as far as they go.
    #[inline(never)]
    pub fn fold(&self, operands: &mut [Operand]) -> Dims {
        let mut shape = self.shape;
        fold(&mut shape, operands, self.kept..self.shape.len());
        fold(&mut shape, operands, 0..self.kept);
        shape
    }

    /// Merges the other axes as far as they go, for operands whose rows differ in length.
    #[inline(never)]
    pub fn fold_kept(&self, operands: &mut [Operand]) -> Dims {
        let mut shape = self.shape;
        fold(&mut shape, operands, 0..self.kept);
        shape
    }

    /// Undoes the reordering, as a view.
    pub fn restore(&self, result: &Tensor) -> Tensor {
        result.permuted(&inverse(&self.order))
    }
}

/// `axes` from the widest stride to the narrowest, the order in which they are likeliest to merge.
pub fn in_memory_order(x: &Tensor, axes: &[usize]) -> Dims {
    let mut sorted = Dims::new();
    for &axis in axes {
        sorted.insert(sorted.partition_point(|&other| x.strides[other] >= x.strides[axis]), axis);
    }
    sorted
}
