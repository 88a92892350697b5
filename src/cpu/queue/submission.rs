//! Binds stages to memory, and lends each task its inputs and its tile.
//!
//! The borrows are sound because of four things:
//!
//! 1. The queue runs one phase at a time, and gives out each of its tasks once, as a [`Claim`].
//! 2. No stage reads the buffer that it writes, which [`bind`] checks.
//! 3. Each buffer is told the ticket of the work that uses it, and refuses the host until that has finished.
//! 4. The pool keeps a freed buffer until all the work that was queued before has finished.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use super::{Claim, Queue, Work};
use crate::cpu::inputs::{Inputs, MAX_INPUTS};
use crate::cpu::schedule::Schedule;
use crate::cpu::simd::V;
use crate::cpu::stage::Stage;
use crate::cpu::tile::{Buffer, Region, Tile};
use crate::op::Bindings;
use crate::pool::Pool;

/// Where the values of one stage are.
struct Addresses {
    output: Region,
    inputs: [Region; MAX_INPUTS],
}

/// Finds the buffers of a stage that will have run once `ticket` has finished.
fn bind(stage: &Stage, bindings: Bindings, pool: &mut Pool<Buffer>, ticket: u64) -> Addresses {
    let output = pool.get_mut(bindings.buffer(stage.output)).write_until(ticket);
    let mut inputs = [Region::EMPTY; MAX_INPUTS];
    for (input, value) in inputs.iter_mut().zip(stage.inputs.values()) {
        *input = pool.get_mut(bindings.buffer(value)).read_until(ticket);
        assert!(*input != output, "a stage reads its own output");
    }
    Addresses { output, inputs }
}

/// # Safety
/// The buffers must be alive. Nothing else may write the inputs or use the output, except the stage's other tasks.
unsafe fn run_task(stage: &Stage, addresses: &Addresses, task: usize, scratch: &mut [V]) {
    // SAFETY: the caller's promise. The stage's own tasks write only the output, which is not an input.
    let contents = addresses.inputs.each_ref().map(|input| unsafe { input.words() });
    // SAFETY: the caller's promise.
    let mut tile = unsafe { Tile::new(addresses.output, stage.dtype, &stage.grid, task) };
    stage.kernel.run(&Inputs { list: &stage.inputs, contents }, &mut tile, scratch);
}

/// Runs stages on this thread, here and now. The queue must be idle.
pub fn run_now(stages: &[Stage], bindings: Bindings, pool: &mut Pool<Buffer>, queue: &mut Queue) {
    let ticket = queue.queued();
    let scratch = queue.idle_scratch();
    for stage in stages {
        let addresses = bind(stage, bindings, pool, ticket);
        // SAFETY: no other work is queued or running, and the pool is borrowed.
        (0..stage.grid.tasks()).for_each(|task| unsafe { run_task(stage, &addresses, task, scratch) });
    }
}

/// Queues a schedule, which must not be empty. `is_short` is as for [`Queue::push`].
pub fn submit(schedule: Arc<Schedule>, bindings: Bindings, pool: &mut Pool<Buffer>, queue: &mut Queue, is_short: bool) {
    let ticket = queue.queued() + schedule.phases.len() as u64;
    let addresses = schedule.stages.iter().map(|stage| bind(stage, bindings, pool, ticket)).collect();
    queue.push(Submission { schedule, addresses }, is_short);
}

struct Submission {
    schedule: Arc<Schedule>,
    /// One for each stage.
    addresses: Vec<Addresses>,
}

impl Work for Submission {
    fn phases(&self) -> usize {
        self.schedule.phases.len()
    }

    fn tasks(&self, phase: usize) -> Range<u64> {
        self.schedule.phases[phase].tasks.clone()
    }

    fn run(&self, claim: Claim, scratch: &mut [V]) {
        for i in self.schedule.phases[claim.phase()].stages.clone() {
            // SAFETY: see the top of this file. A phase with several stages has one task, so they run one at a time.
            unsafe { run_task(&self.schedule.stages[i], &self.addresses[i], claim.task(), scratch) }
        }
    }
}
