//! A short list of extents or strides, which needs no allocation.

use std::ops::{Deref, DerefMut};

use tinyvec::ArrayVec;

pub const MAX_RANK: usize = 8;

/// Extents or strides. There is room for the axes of extent 1 that operations add.
///
/// Its loops are out of line: each caller would get a copy that is unrolled for every place in the list.
#[derive(Clone, Copy, Debug, Default, Eq)]
pub struct Dims(ArrayVec<[usize; MAX_RANK + 2]>);

impl Dims {
    pub fn new() -> Self {
        Self::default()
    }

    #[inline(never)]
    pub fn push(&mut self, value: usize) {
        self.0.push(value);
    }

    pub fn pop(&mut self) -> Option<usize> {
        self.0.pop()
    }

    #[inline(never)]
    pub fn insert(&mut self, axis: usize, value: usize) {
        self.0.insert(axis, value);
    }

    #[inline(never)]
    pub fn remove(&mut self, axis: usize) -> usize {
        self.0.remove(axis)
    }
}

impl PartialEq for Dims {
    #[inline(never)]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Deref for Dims {
    type Target = [usize];

    #[inline(always)]
    fn deref(&self) -> &[usize] {
        &self.0
    }
}

impl DerefMut for Dims {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [usize] {
        &mut self.0
    }
}

impl<'a> IntoIterator for &'a Dims {
    type Item = &'a usize;
    type IntoIter = std::slice::Iter<'a, usize>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl FromIterator<usize> for Dims {
    fn from_iter<Values: IntoIterator<Item = usize>>(values: Values) -> Self {
        let mut dims = Self::new();
        values.into_iter().for_each(|value| dims.push(value));
        dims
    }
}
