//! Tensors: strided views of shared storage.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use crate::codes::DType;
use crate::ensure;
use crate::error::{List, MISMATCH, Result};
use crate::op::{BufferId, Dims, Operand, Source};

/// What the storage of one context reports to its engine.
#[derive(Default)]
pub struct Ledger {
    pub live_bytes: Cell<u64>,
    pub released: RefCell<Vec<BufferId>>,
}

/// A buffer, which is released along with the last tensor that views it.
pub struct Storage {
    pub buffer: BufferId,
    bytes: usize,
    ledger: Rc<Ledger>,
}

impl Storage {
    pub fn new(buffer: BufferId, bytes: usize, ledger: &Rc<Ledger>) -> Rc<Self> {
        ledger.live_bytes.update(|live| live + bytes as u64);
        Rc::new(Self { buffer, bytes, ledger: ledger.clone() })
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        self.ledger.live_bytes.update(|live| live - self.bytes as u64);
        self.ledger.released.borrow_mut().push(self.buffer);
    }
}

#[derive(Clone)]
pub struct Tensor {
    pub storage: Rc<Storage>,
    pub dtype: DType,
    pub offset: usize,
    pub shape: Dims,
    pub strides: Dims,
}

impl Tensor {
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn is_contiguous(&self) -> bool {
        let dense = row_major(&self.shape);
        (0..self.rank()).all(|axis| self.shape[axis] == 1 || self.strides[axis] == dense[axis])
    }

    pub fn operand(&self) -> Operand {
        let source = Source::Buffer(self.storage.buffer);
        Operand { source, dtype: self.dtype, offset: self.offset, strides: self.strides }
    }

    /// The view whose axis `i` is this one's axis `order[i]`.
    pub fn permuted(&self, order: &[usize]) -> Self {
        Self { shape: pick(&self.shape, order), strides: pick(&self.strides, order), ..self.clone() }
    }

    /// The view with a new axis of extent 1.
    pub fn unsqueezed(&self, axis: usize) -> Self {
        let mut view = self.clone();
        view.shape.insert(axis, 1);
        view.strides.insert(axis, 0);
        view
    }

    /// The same elements under another shape. This tensor must be contiguous.
    pub fn with_shape(self, shape: Dims) -> Self {
        Self { shape, strides: row_major(&shape), ..self }
    }

    /// The view repeated to fill `shape`. `name` is the argument to blame if it does not fit.
    pub fn broadcast(&self, name: &str, shape: &[usize]) -> Result<Self> {
        let fits = self.shape.iter().rev().zip(shape.iter().rev()).all(|(&own, &wanted)| own == wanted || own == 1);
        ensure!(
            fits && self.rank() <= shape.len(),
            MISMATCH,
            "{name} has shape {}, which does not broadcast to {}",
            List(&self.shape),
            List(shape)
        );
        let own = self.shape.iter().zip(self.strides).map(|(&extent, stride)| if extent == 1 { 0 } else { stride });
        let strides = std::iter::repeat_n(0, shape.len() - self.rank()).chain(own).collect();
        Ok(Self { shape: dims(shape), strides, ..self.clone() })
    }
}

pub fn dims(values: &[usize]) -> Dims {
    values.iter().copied().collect()
}

pub fn pick(values: &[usize], order: &[usize]) -> Dims {
    order.iter().map(|&axis| values[axis]).collect()
}

pub fn row_major(shape: &[usize]) -> Dims {
    let mut strides = dims(shape);
    let mut stride = 1;
    for (slot, extent) in strides.iter_mut().zip(shape).rev() {
        *slot = stride;
        stride *= extent;
    }
    strides
}

/// The shape that both broadcast to, if there is one.
pub fn common_shape(a: &[usize], b: &[usize]) -> Option<Dims> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = dims(long);
    for (extent, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        if *extent == 1 {
            *extent = other;
        } else if other != 1 && other != *extent {
            return None;
        }
    }
    Some(shape)
}

/// Merges those of `axes` that every operand steps through evenly. Returns how many are left, which is at least one.
pub fn fold(shape: &mut Dims, operands: &mut [Operand], axes: Range<usize>) -> usize {
    let mut end = axes.end;
    for axis in axes.clone().rev() {
        let joins_next = axis + 1 < end
            && operands.iter().all(|x| Some(x.strides[axis]) == x.strides[axis + 1].checked_mul(shape[axis + 1]));
        if shape[axis] == 1 || joins_next {
            let extent = shape.remove(axis);
            if extent != 1 {
                shape[axis] *= extent;
            }
            for operand in operands.iter_mut() {
                operand.strides.remove(axis);
            }
            end -= 1;
        }
    }
    if end == axes.start {
        shape.insert(end, 1);
        operands.iter_mut().for_each(|operand| operand.strides.insert(end, 0));
        end += 1;
    }
    end - axes.start
}

/// Merges as many axes as the operands allow.
pub fn fold_all(shape: &[usize], operands: &mut [Operand]) -> Dims {
    let mut folded = dims(shape);
    fold(&mut folded, operands, 0..shape.len());
    folded
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strided(strides: &[usize]) -> Operand {
        Operand { strides: dims(strides), ..Operand::float(0.0, 0) }
    }

    #[test]
    fn folds_only_what_every_operand_allows() {
        let mut operands = [strided(&[12, 12, 4, 1]), strided(&[0, 0, 0, 1])];
        assert_eq!(fold_all(&[2, 1, 3, 4], &mut operands)[..], [6, 4]);
        assert_eq!(operands.map(|x| x.strides), [dims(&[4, 1]), dims(&[0, 1])]);
    }

    #[test]
    fn folding_leaves_one_axis() {
        assert_eq!(fold_all(&[], &mut [strided(&[])])[..], [1]);
        assert_eq!(fold_all(&[1, 1], &mut [strided(&[5, 7])])[..], [1]);
    }

    #[test]
    fn broadcasts_as_numpy() {
        assert_eq!(common_shape(&[5, 1, 3], &[0, 1]), Some(dims(&[5, 0, 3])));
        assert_eq!(common_shape(&[2, 3], &[2]), None);
    }
}
