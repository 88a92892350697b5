//! Takes down the operations of a body while it runs. Bodies may nest, and then share one numbering of slots.

use std::rc::Rc;

use super::program::{Program, Step};
use crate::error::{Result, TOO_LARGE};
use crate::layout::row_major;
use crate::op::{Op, Output, Value};
use crate::profile::Label;
use crate::tensor::{Storage, Tensor};
use crate::{ensure, heap};

const MAX_STEPS: usize = 65_536;

/// What one body did.
pub struct Recording {
    pub program: Program,
    /// The views that stood for the inputs, and those that the body returned.
    pub inputs: Vec<Tensor>,
    pub results: Vec<Tensor>,
    /// The buffers that it reads: uploads, and what it took from outside.
    pub captured: Vec<Rc<Storage>>,
    /// The slots of the bodies around it, which come before its own. It is 0 if it uses none of them.
    pub outer_slots: usize,
}

/// Where the part of an open body starts, in each of the recorder's lists.
struct Frame {
    first_step: usize,
    first_slot: usize,
    first_held: usize,
    inputs: Vec<Tensor>,
}

#[derive(Default)]
pub struct Recorder {
    frames: Vec<Frame>,
    steps: Vec<Step>,
    slot_bytes: Vec<usize>,
    /// Buffers that steps may read, and that would otherwise be freed before the body ends.
    held: Vec<Rc<Storage>>,
}

/// An input's offset would be frozen in the recording, and a loop over slices would then record once for each.
pub fn needs_copy(input: &Tensor) -> bool {
    input.offset != 0
}

/// The strides and offset under which a recording sees an input.
pub fn as_recorded(input: &Tensor) -> Tensor {
    if needs_copy(input) {
        Tensor { offset: 0, strides: row_major(&input.shape), ..input.clone() }
    } else {
        input.clone()
    }
}

impl Recorder {
    pub fn is_active(&self) -> bool {
        !self.frames.is_empty()
    }

    /// The room that it must find to take `count` more of anything.
    pub fn growth(&self, count: usize) -> usize {
        heap::table_growth::<Step>(self.steps.len() + count, self.steps.capacity())
            .saturating_add(heap::table_growth::<usize>(self.slot_bytes.len() + count, self.slot_bytes.capacity()))
            .saturating_add(heap::table_growth::<usize>(self.held.len() + count, self.held.capacity()))
    }

    /// Opens a body, and gives the tensors that stand for its inputs.
    pub fn begin(&mut self, inputs: &[Tensor]) -> Vec<Tensor> {
        let (first_step, first_slot, first_held) = (self.steps.len(), self.slot_bytes.len(), self.held.len());
        let inputs: Vec<_> = inputs.iter().map(|x| Tensor { storage: self.new_slot(0), ..as_recorded(x) }).collect();
        self.frames.push(Frame { first_step, first_slot, first_held, inputs: inputs.clone() });
        inputs
    }

    pub fn new_slot(&mut self, bytes: usize) -> Rc<Storage> {
        self.slot_bytes.push(bytes);
        Storage::recorded(self.slot_bytes.len() - 1)
    }

    pub fn hold(&mut self, storage: &Rc<Storage>) {
        self.held.push(storage.clone());
    }

    fn check_length(&self, more: usize) -> Result<()> {
        ensure!(
            self.steps.len() + more <= MAX_STEPS,
            TOO_LARGE,
            "a compiled body holds at most {MAX_STEPS} operations"
        );
        Ok(())
    }

    pub fn push(&mut self, op: Op, out: Output) -> Result<()> {
        self.check_length(1)?;
        self.steps.push(Step { op, out, labels: Vec::new() });
        Ok(())
    }

    /// Names the steps since the last label.
    pub fn label(&mut self, labels: &[Label]) {
        let unnamed = self.steps.iter_mut().rev().take_while(|step| step.labels.is_empty());
        unnamed.for_each(|step| step.labels = labels.to_vec());
    }

    /// The room that [`Self::finish`] needs, which is for a copy of the steps and a list of what they read.
    pub fn room_to_finish(&self) -> usize {
        2 * size_of_val(&self.steps[..]) + 2 * size_of_val(&self.slot_bytes[..]) + heap::CALL_BYTES
    }

    /// Closes the innermost body, and forgets what it did.
    pub fn abandon(&mut self) {
        let frame = self.frames.pop().expect("an open body");
        self.steps.truncate(frame.first_step);
        self.slot_bytes.truncate(frame.first_slot);
        self.held.truncate(frame.first_held);
        if !self.is_active() {
            *self = Self::default();
        }
    }

    /// Closes the innermost body. `outside` must include the storage of all that it took from outside.
    pub fn finish(&mut self, mut results: Vec<Tensor>, outside: &mut dyn Iterator<Item = Rc<Storage>>) -> Recording {
        let frame = self.frames.last().expect("an open body");
        let (inputs, first_slot) = (frame.inputs.clone(), frame.first_slot);
        let mut steps = self.steps.split_off(frame.first_step);
        let slot_bytes = self.slot_bytes.split_off(first_slot);
        let used = used_values(&steps, &results);
        let captured = storage_of(&used, &mut self.held.iter().cloned().chain(outside));
        self.abandon();

        let stands_alone = used.iter().filter_map(|value| value.slot()).all(|slot| slot >= first_slot);
        if stands_alone {
            renumber_from(first_slot, &mut steps, &mut results);
        }
        let result_slots = results.iter().filter_map(|result| result.storage.value.slot()).collect();
        let program = Program { steps, slot_bytes, inputs: inputs.len(), results: result_slots };
        Recording { program, inputs, results, captured, outer_slots: if stands_alone { 0 } else { first_slot } }
    }

    /// Takes down a call of another recording, as if its body had run here, and gives its results.
    pub fn splice(&mut self, recording: &Recording, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let Recording { program, outer_slots, .. } = recording;
        self.check_length(program.steps.len())?;
        let mut own: Vec<_> = inputs.iter().map(|input| input.storage.clone()).collect();
        own.extend(program.slot_bytes[program.inputs..].iter().map(|&bytes| self.new_slot(bytes)));
        let rename = |slot: usize| slot.checked_sub(*outer_slots).map(|index| &own[index]);

        for call in program.steps.chunk_by(Step::has_calls_of) {
            // A profile tells calls apart by the addresses of their labels.
            let labels: Vec<_> = call[0].labels.iter().map(|label| Label::from(&**label)).collect();
            for step in call {
                let step = self.steps.push_mut(Step { labels: labels.clone(), ..step.clone() });
                step.rename_slots(&|slot| rename(slot).map_or(Value::Slot(slot), |storage| storage.value));
            }
        }
        self.held.extend(recording.captured.iter().cloned());
        let result = |view: &Tensor| {
            let storage = view.storage.value.slot().and_then(rename).unwrap_or(&view.storage).clone();
            Tensor { storage, ..view.clone() }
        };
        Ok(recording.results.iter().map(result).collect())
    }
}

/// All that `steps` read, and that `results` view.
fn used_values(steps: &[Step], results: &[Tensor]) -> Vec<Value> {
    let mut used: Vec<_> = results.iter().map(|result| result.storage.value).collect();
    for step in steps {
        used.extend(step.op.operand_values());
        used.extend(step.op.weights().iter().map(|piece| Value::Buffer(piece.buffer)));
    }
    used
}

/// Makes `first_slot` slot 0.
fn renumber_from(first_slot: usize, steps: &mut [Step], results: &mut [Tensor]) {
    steps.iter_mut().for_each(|step| step.rename_slots(&|slot| Value::Slot(slot - first_slot)));
    for result in results {
        if let Some(slot) = result.storage.value.slot() {
            result.storage = Storage::recorded(slot - first_slot);
        }
    }
}

/// Those of `candidates` that are the buffers among `values`, once each.
fn storage_of(values: &[Value], candidates: &mut dyn Iterator<Item = Rc<Storage>>) -> Vec<Rc<Storage>> {
    let index = |value: &Value| if let Value::Buffer(buffer) = value { Some(buffer.0) } else { None };
    let mut is_missing = vec![false; values.iter().filter_map(index).max().map_or(0, |last| last + 1)];
    values.iter().filter_map(index).for_each(|buffer| is_missing[buffer] = true);
    let mut found = Vec::new();
    for storage in candidates {
        if let Some(is_missing @ true) = index(&storage.value).and_then(|buffer| is_missing.get_mut(buffer)) {
            *is_missing = false;
            found.push(storage);
        }
    }
    found
}
