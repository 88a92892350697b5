//! A recording that is ready to be queued: optimised, planned, and given the buffers for its temporaries.

use std::rc::Rc;

use crate::backend::{Backend, Plan};
use crate::engine::{Device, DevicePlan, Engine};
use crate::error::Result;
use crate::op::{Bindings, BufferId, Value};
use crate::pool::Purpose;
use crate::recording::{Program, SharedBuffer, Step, passes};
use crate::tuning::Choices;

/// More than the heap that it takes to copy, rewrite and plan one step.
pub const BYTES_PER_STEP: usize = 4 * size_of::<Step>() + 2 * Device::BYTES_PER_OPERATION;

pub struct Linked {
    pub replay: <Device as Backend>::Replay,
    pub temporaries: Vec<BufferId>,
    pub signature: Signature,
    /// For profiles, which queue them one by one.
    steps: Vec<Step>,
    /// The tuning that it was planned under.
    choices: Choices,
    workspace: Vec<Rc<SharedBuffer>>,
}

/// The buffers that each call binds: its inputs, and then new ones for its results.
pub struct Signature {
    inputs: usize,
    /// In the order of their slots.
    pub outputs: Vec<OutputBuffer>,
}

pub struct OutputBuffer {
    slot: usize,
    pub bytes: usize,
}

impl Signature {
    fn of(program: &Program) -> Self {
        let is_result = program.result_flags();
        let slots = (program.inputs..is_result.len()).filter(|&slot| is_result[slot]);
        let outputs = slots.map(|slot| OutputBuffer { slot, bytes: program.slot_bytes[slot] }).collect();
        Self { inputs: program.inputs, outputs }
    }

    /// Where a call has the buffer of a slot that is an input or a result.
    pub fn position(&self, slot: usize) -> usize {
        if slot < self.inputs {
            return slot;
        }
        self.inputs + self.outputs.binary_search_by_key(&slot, |output| output.slot).expect("a result")
    }
}

impl Linked {
    pub fn new(engine: &mut Engine, mut program: Program) -> Result<Self> {
        passes::optimise(&mut program, Device::stores_narrow);
        let sharing = passes::share_buffers(&program);
        let signature = Signature::of(&program);
        // No plan depends on which buffer a value is, so the slots can stand in for them here.
        let temporary_bytes = plan_all(&engine.backend, &program.steps).temporaries;
        let workspace = borrow_buffers(engine, &[&sharing.buffer_bytes[..], &temporary_bytes].concat())?;
        let mut shared: Vec<_> = workspace.iter().map(|buffer| buffer.id().expect("just borrowed")).collect();
        let temporaries = shared.split_off(sharing.buffer_bytes.len());

        let place = |slot| match sharing.buffer_of[slot] {
            Some(buffer) => Value::Buffer(shared[buffer]),
            None => Value::Slot(signature.position(slot)),
        };
        let mut steps = program.steps;
        steps.iter_mut().for_each(|step| step.rename_slots(&place));
        let replay = engine.backend.retain(plan_all(&engine.backend, &steps));
        Ok(Self { replay, temporaries, signature, steps, choices: engine.backend.choices.clone(), workspace })
    }

    /// It is not once the tuning has changed, or something that it relies on has failed or been retired.
    pub fn is_current(&self, backend: &Device) -> bool {
        let is_sound = |buffer: &Rc<SharedBuffer>| buffer.id().is_some_and(|id| !backend.has_failed(id));
        self.choices == backend.choices && backend.can_replay(&self.replay) && self.workspace.iter().all(is_sound)
    }

    /// `buffers` are in the order of its signature.
    pub fn enqueue(&mut self, engine: &mut Engine, buffers: &[BufferId]) -> Result<()> {
        if self.steps.is_empty() {
            return Ok(());
        }
        engine.require_list(self.steps.len(), Device::BYTES_PER_OPERATION)?;
        if engine.profile.is_none() {
            engine.backend.replay(&mut self.replay, Bindings { slots: buffers, temporaries: &self.temporaries });
            return Ok(());
        }
        for row in self.steps.chunk_by(Step::has_calls_of) {
            row.iter().try_for_each(|step| engine.enqueue(&step.op, &step.out, buffers))?;
            engine.label(&row[0].labels);
        }
        Ok(())
    }
}

fn borrow_buffers(engine: &mut Engine, sizes: &[usize]) -> Result<Vec<Rc<SharedBuffer>>> {
    let mut workspace = std::mem::take(&mut engine.workspace);
    workspace.retire_where(&|buffer| engine.backend.has_failed(buffer));
    let borrowed = workspace.borrow(sizes, &mut |bytes| engine.allocate(bytes, Purpose::Result));
    engine.workspace = workspace;
    borrowed
}

/// One plan for all the steps. No step keeps anything in a temporary, so they all use the same ones.
fn plan_all(backend: &Device, steps: &[Step]) -> DevicePlan {
    let mut all = Plan { work: Vec::new(), temporaries: Vec::new(), variant: "", cost: 0, operations: steps.len() };
    for step in steps {
        let plan = backend.plan(&step.op, &step.out);
        all.work.extend(plan.work);
        all.cost = all.cost.saturating_add(plan.cost);
        all.temporaries.resize(all.temporaries.len().max(plan.temporaries.len()), 0);
        all.temporaries.iter_mut().zip(plan.temporaries).for_each(|(most, bytes)| *most = bytes.max(*most));
    }
    all
}
