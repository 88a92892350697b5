//! What a stage reads: the names of the values when it is planned, and their contents when a task runs.

use super::reader::Reader;
use crate::codes::DType;
use crate::op::{Operand, Value};

/// The most values that one stage reads: A, B and the five operands of an integer epilogue.
pub const MAX_INPUTS: usize = 7;

/// The names of the values that a stage reads.
#[derive(Clone, Copy, Debug, Default)]
pub struct InputList(tinyvec::ArrayVec<[Option<Value>; MAX_INPUTS]>);

impl InputList {
    #[inline(never)]
    pub fn of(operands: &[&Operand]) -> Self {
        let mut list = Self::default();
        operands.iter().for_each(|operand| list.add(operand));
        list
    }

    pub fn of_value(value: Value) -> Self {
        let mut list = Self::default();
        list.add_value(value);
        list
    }

    /// A constant adds nothing.
    #[inline(never)]
    pub fn add(&mut self, operand: &Operand) {
        operand.value().into_iter().for_each(|value| self.add_value(value));
    }

    fn add_value(&mut self, value: Value) {
        self.0.push(Some(value));
    }

    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.0.iter().flatten().copied()
    }
}

/// The contents of those values, which are lent for the length of one task.
pub struct Inputs<'a> {
    pub list: &'a InputList,
    pub contents: [&'a [u32]; MAX_INPUTS],
}

impl<'a> Inputs<'a> {
    pub fn words(&self, value: Value) -> &'a [u32] {
        self.contents[self.list.0.iter().position(|&listed| listed == Some(value)).expect("the stage lists its inputs")]
    }

    /// Reads `operand` as `domain`.
    #[inline(never)]
    pub fn reader(&self, operand: &'a Operand, domain: DType) -> Reader<'a> {
        Reader::new(operand.value().map_or(&[], |value| self.words(value)), operand, domain)
    }
}
