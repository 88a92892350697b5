//! Gives temporaries that are never alive together the same buffer.

use crate::recording::program::Program;

/// Only this many of the idle buffers are searched, which keeps the pass linear.
const MAX_CANDIDATES: usize = 256;

#[derive(Debug, PartialEq)]
pub struct Sharing {
    /// For each slot, the index of its buffer. Inputs, results and unused slots have none.
    pub buffer_of: Vec<Option<usize>>,
    pub buffer_bytes: Vec<usize>,
}

/// Whole buffers are shared, and not ranges of one, since WebGPU cannot read and write a buffer in one dispatch.
pub fn share_buffers(program: &Program) -> Sharing {
    let mut readers_left = program.count_readers();
    let is_result = program.result_flags();
    let mut sharing = Sharing { buffer_of: vec![None; program.slot_bytes.len()], buffer_bytes: Vec::new() };
    let mut idle = Vec::new();

    for step in &program.steps {
        let reads = step.read_slots();
        // An empty value is written by no step, but a product with k = 0 still reads it.
        for slot in reads.iter().copied().chain([step.written_slot()]) {
            if slot >= program.inputs && !is_result[slot] && sharing.buffer_of[slot].is_none() {
                sharing.buffer_of[slot] = Some(sharing.take(&mut idle, program.slot_bytes[slot]));
            }
        }
        for slot in reads {
            readers_left[slot] -= 1;
            if readers_left[slot] == 0 {
                idle.extend(sharing.buffer_of[slot]);
            }
        }
    }
    sharing
}

impl Sharing {
    /// The idle buffer that is the nearest to `bytes`, grown to hold them, or else a new one.
    fn take(&mut self, idle: &mut Vec<usize>, bytes: usize) -> usize {
        // A small value in a large buffer would make the next large value take another.
        let recent = idle.len().saturating_sub(MAX_CANDIDATES)..idle.len();
        let usable = recent.filter(|&at| self.buffer_bytes[idle[at]] / 16 <= bytes);
        let distance = |size: usize| (size < bytes, size.abs_diff(bytes));
        let Some(nearest) = usable.min_by_key(|&at| distance(self.buffer_bytes[idle[at]])) else {
            self.buffer_bytes.push(bytes);
            return self.buffer_bytes.len() - 1;
        };
        let buffer = idle.remove(nearest);
        self.buffer_bytes[buffer] = self.buffer_bytes[buffer].max(bytes);
        buffer
    }
}
