//! Tensors: strided views of shared storage.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use crate::codes::DType;
use crate::ensure;
use crate::error::{List, MISMATCH, Result};
use crate::layout::{count, dims, pick, row_major};
use crate::op::{BufferId, Dims, Operand, Source, Value};

/// What the storage of one context reports to its engine.
#[derive(Default)]
pub struct Ledger {
    pub live_bytes: Cell<u64>,
    pub released: RefCell<Vec<BufferId>>,
}

/// A buffer, which is released along with the last tensor that views it. In a recording, it is only a slot.
pub struct Storage {
    pub value: Value,
    pub bytes: usize,
    /// If it is a cache, the positions that it holds once the queued work is done.
    pub positions: Cell<usize>,
    ledger: Option<Rc<Ledger>>,
}

impl Storage {
    pub fn new(buffer: BufferId, bytes: usize, ledger: &Rc<Ledger>) -> Rc<Self> {
        ledger.live_bytes.update(|live| live + bytes as u64);
        Rc::new(Self { value: Value::Buffer(buffer), bytes, positions: Cell::new(0), ledger: Some(ledger.clone()) })
    }

    pub fn recorded(slot: usize) -> Rc<Self> {
        Rc::new(Self { value: Value::Slot(slot), bytes: 0, positions: Cell::new(0), ledger: None })
    }

    pub fn buffer(&self) -> BufferId {
        let Value::Buffer(buffer) = self.value else { unreachable!("a body cannot read or keep its tensors") };
        buffer
    }
}

impl Drop for Storage {
    #[inline(never)]
    fn drop(&mut self) {
        if let Some(ledger) = &self.ledger {
            ledger.live_bytes.update(|live| live - self.bytes as u64);
            ledger.released.borrow_mut().push(self.buffer());
        }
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
        count(&self.shape)
    }

    #[inline(never)]
    fn has_strides(&self, strides: &[usize]) -> bool {
        (0..self.rank()).all(|axis| self.shape[axis] == 1 || self.strides[axis] == strides[axis])
    }

    pub fn is_contiguous(&self) -> bool {
        self.has_strides(&row_major(&self.shape))
    }

    /// Whether both have the same elements at the same places of their storage.
    pub fn has_layout_of(&self, other: &Self) -> bool {
        (self.dtype, self.offset, self.shape) == (other.dtype, other.offset, other.shape)
            && self.has_strides(&other.strides)
    }

    #[inline(never)]
    pub fn operand(&self) -> Operand {
        let source = Source::Value(self.storage.value);
        Operand { source, dtype: self.dtype, offset: self.offset, strides: self.strides }
    }

    /// The view whose axis `i` is this one's axis `order[i]`.
    #[inline(never)]
    pub fn permuted(&self, order: &[usize]) -> Self {
        Self { shape: pick(&self.shape, order), strides: pick(&self.strides, order), ..self.clone() }
    }

    /// The view with a new axis of extent 1.
    #[inline(never)]
    pub fn unsqueezed(&self, axis: usize) -> Self {
        let mut view = self.clone();
        view.shape.insert(axis, 1);
        view.strides.insert(axis, 0);
        view
    }

    /// The view of `count` positions of an axis, from `start` on.
    #[inline(never)]
    pub fn narrowed(&self, axis: usize, start: usize, count: usize) -> Self {
        let mut view = self.clone();
        view.shape[axis] = count;
        // An empty view reads nothing, so keep its offset inside the buffer.
        view.offset = if view.count() == 0 { 0 } else { self.offset + start * self.strides[axis] };
        view
    }

    /// Its storage from its first element on, under another shape and other strides.
    #[inline(never)]
    pub fn viewed(&self, shape: &[usize], strides: &[usize]) -> Self {
        Self { shape: dims(shape), strides: dims(strides), ..self.clone() }
    }

    /// The same elements under another shape. This tensor must be contiguous.
    #[inline(never)]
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
        let own = self.shape.iter().zip(&self.strides).map(|(&extent, &stride)| if extent == 1 { 0 } else { stride });
        let strides = std::iter::repeat_n(0, shape.len() - self.rank()).chain(own).collect();
        Ok(Self { shape: dims(shape), strides, ..self.clone() })
    }
}
