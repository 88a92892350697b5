//! A list of operations over numbered slots.

use std::rc::Rc;

use crate::op::{Op, Output, Source, Value};
use crate::profile::Label;

#[derive(Debug)]
pub struct Step {
    pub op: Op,
    pub out: Output,
    /// The calls that it stands for.
    pub labels: Vec<Label>,
}

/// A slot is written by one step, or in parts by several, and only then read. Inputs are never written,
/// except that steps append to caches. No pass moves such a step.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub steps: Vec<Step>,
    pub slot_bytes: Vec<usize>,
    /// The first slots are the inputs.
    pub inputs: usize,
    /// The slots that the results view.
    pub results: Vec<usize>,
}

impl Clone for Step {
    fn clone(&self) -> Self {
        Self { op: self.op.duplicate(), out: self.out, labels: self.labels.clone() }
    }
}

impl Step {
    pub fn written_slot(&self) -> usize {
        self.out.value.slot().expect("a step writes a slot")
    }

    /// The slot of each operand that has one.
    #[inline(never)]
    pub fn read_slots(&self) -> Vec<usize> {
        self.op.operand_values().into_iter().filter_map(Value::slot).collect()
    }

    /// Whether both stand for the very same calls, as the steps of one `concat` do.
    pub fn has_calls_of(&self, other: &Self) -> bool {
        self.labels.iter().map(Rc::as_ptr).eq(other.labels.iter().map(Rc::as_ptr))
    }

    /// Puts `rename` of each slot in its place.
    #[inline(never)]
    pub fn rename_slots(&mut self, rename: &dyn Fn(usize) -> Value) {
        self.op.for_each_operand(&mut |operand| {
            if let Source::Value(Value::Slot(slot)) = operand.source {
                operand.source = Source::Value(rename(slot));
            }
        });
        self.out.value = rename(self.written_slot());
    }
}

impl Program {
    /// For each slot, whether a result views it.
    pub fn result_flags(&self) -> Vec<bool> {
        let mut flags = vec![false; self.slot_bytes.len()];
        self.results.iter().for_each(|&slot| flags[slot] = true);
        flags
    }

    /// For each slot, the operands and results that read it.
    pub fn count_readers(&self) -> Vec<usize> {
        let mut readers = vec![0; self.slot_bytes.len()];
        let slots = self.steps.iter().flat_map(Step::read_slots).chain(self.results.iter().copied());
        slots.for_each(|slot| readers[slot] += 1);
        readers
    }
}
