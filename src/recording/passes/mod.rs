//! Pure rewrites of a program, in the order that they run: drop unused steps, fuse, widen, and share buffers.

mod chains;
mod decoding;
mod epilogues;
mod fusion;
mod lifetimes;
#[cfg(test)]
mod tests;

pub use lifetimes::{Sharing, share_buffers};

use super::program::{Program, Step};
use crate::op::{Map, Op, Output, Value};

/// `stores_narrow` and `fuses_decoding` are the back end's.
#[inline]
pub fn optimise(program: &mut Program, stores_narrow: fn(&Op) -> bool, fuses_decoding: bool) {
    drop_unused(program);
    fusion::fuse(program, epilogues::absorb);
    fusion::fuse(program, chains::absorb);
    if fuses_decoding {
        decoding::fuse(program);
    }
    widen(program, stores_narrow);
}

/// Drops the steps that neither a result nor a cache depends on.
fn drop_unused(program: &mut Program) {
    let mut needed = program.result_flags();
    for step in program.steps.iter().rev() {
        needed[step.written_slot()] |= step.op.append().is_some();
        if needed[step.written_slot()] {
            step.read_slots().into_iter().for_each(|slot| needed[slot] = true);
        }
    }
    program.steps.retain(|step| needed[step.written_slot()]);
}

/// Where the back end cannot store a narrow result, has the step store 32 bits, and adds one that converts them.
fn widen(program: &mut Program, stores_narrow: fn(&Op) -> bool) {
    for step in std::mem::take(&mut program.steps) {
        let Output { dtype, len, .. } = step.out;
        if dtype.size() == 4 || stores_narrow(&step.op) {
            program.steps.push(step);
            continue;
        }
        let wide = Output { value: Value::Slot(program.slot_bytes.len()), dtype: dtype.wide(), ..step.out };
        program.slot_bytes.push(4 * len);
        let op = Op::Map(Map::conversion(wide.value, wide.dtype, len));
        let conversion = Step { op, out: step.out, labels: step.labels.clone() };
        program.steps.extend([Step { out: wide, ..step }, conversion]);
    }
}
