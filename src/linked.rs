//! A recording that is ready to be queued: optimised, planned, and given the buffers for its temporaries.

use std::rc::Rc;

use crate::backend::{Backend, Insertion, Plan};
use crate::engine::{Device, DevicePlan, Engine};
use crate::error::Result;
use crate::op::{Bindings, BufferId, Value};
use crate::pool::Purpose;
use crate::recording::{Program, SharedBuffer, Step, passes};
use crate::tensor::Storage;
use crate::tuning::Choices;

/// More than the heap that it takes to copy, rewrite and plan one step.
pub const BYTES_PER_STEP: usize = 4 * size_of::<Step>() + 2 * Device::BYTES_PER_OPERATION;

pub struct Linked {
    pub replay: <Device as Backend>::Replay,
    pub temporaries: Vec<BufferId>,
    pub signature: Signature,
    /// For profiles, which queue them one by one, and for those that are planned on each call.
    steps: Vec<Step>,
    growing: Vec<Growing>,
    /// The tuning that it was planned under.
    choices: Choices,
    workspace: Vec<Rc<SharedBuffer>>,
}

/// A step that appends to a cache. Its plan depends on the cache's length, so it is no part of the retained one.
struct Growing {
    step: usize,
    /// As in [`Insertion`].
    place: usize,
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
        passes::optimise(&mut program, Device::stores_narrow, Device::FUSES_DECODING);
        let sharing = passes::share_buffers(&program);
        let signature = Signature::of(&program);
        // No plan depends on which buffer a value is, so the slots can stand in for them here.
        let temporary_bytes = plan_all(&engine.backend, &program.steps).fixed.temporaries;
        let workspace = borrow_buffers(engine, &[&sharing.buffer_bytes[..], &temporary_bytes].concat())?;
        let mut shared: Vec<_> = workspace.iter().map(|buffer| buffer.id().expect("just borrowed")).collect();
        let temporaries = shared.split_off(sharing.buffer_bytes.len());

        let place = |slot| match sharing.buffer_of[slot] {
            Some(buffer) => Value::Buffer(shared[buffer]),
            None => Value::Slot(signature.position(slot)),
        };
        let mut steps = program.steps;
        steps.iter_mut().for_each(|step| step.rename_slots(&place));
        let Plans { fixed, growing, foreseen } = plan_all(&engine.backend, &steps);
        let replay = engine.backend.retain(fixed, foreseen);
        Ok(Self { replay, temporaries, signature, steps, growing, choices: engine.backend.choices.clone(), workspace })
    }

    /// It is not once the tuning has changed, or something that it relies on has failed or been retired.
    pub fn is_current(&self, backend: &Device) -> bool {
        let is_sound = |buffer: &Rc<SharedBuffer>| buffer.id().is_some_and(|id| !backend.has_failed(id));
        self.choices == backend.choices && backend.can_replay(&self.replay) && self.workspace.iter().all(is_sound)
    }

    /// `bound` is in the order of its signature, and `captured` has the other caches.
    pub fn enqueue(&mut self, engine: &mut Engine, bound: &[Rc<Storage>], captured: &[Rc<Storage>]) -> Result<()> {
        if self.steps.is_empty() {
            return Ok(());
        }
        engine.require_list(self.steps.len(), Device::BYTES_PER_OPERATION)?;
        let cache_of = |step: &Step| match step.op.append().and_then(|append| append.cache.value()) {
            Some(Value::Slot(slot)) => &bound[slot],
            value => captured.iter().find(|storage| Some(storage.value) == value).expect("a captured cache"),
        };
        let caches: Vec<&Storage> = self.growing.iter().map(|growing| &**cache_of(&self.steps[growing.step])).collect();
        let lengths: Vec<_> = caches.iter().map(|cache| cache.positions.get()).collect();
        let buffers: Vec<_> = bound.iter().map(|storage| storage.buffer()).collect();
        let outcome = self.claim_positions(&caches).and_then(|()| self.submit(engine, &buffers));
        if outcome.is_err() {
            caches.iter().zip(lengths).for_each(|(cache, length)| cache.positions.set(length));
        }
        outcome
    }

    /// Places each growing step at the end of its cache, which may be that of an earlier step too.
    fn claim_positions(&mut self, caches: &[&Storage]) -> Result<()> {
        for (growing, cache) in self.growing.iter().zip(caches) {
            cache.positions.set(self.steps[growing.step].op.place_after(cache.positions.get())?);
        }
        Ok(())
    }

    fn submit(&mut self, engine: &mut Engine, buffers: &[BufferId]) -> Result<()> {
        if engine.profile.is_none() {
            let insertion = |&Growing { step, place }: &Growing| {
                let Step { op, out, .. } = &self.steps[step];
                Insertion { place, plan: engine.backend.plan(op, out) }
            };
            let insertions = self.growing.iter().map(insertion).collect();
            engine.backend.replay(
                &mut self.replay,
                insertions,
                Bindings { slots: buffers, temporaries: &self.temporaries },
            );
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

struct Plans {
    /// One plan for all the steps that do not grow, with temporaries that suffice for the others too.
    fixed: DevicePlan,
    growing: Vec<Growing>,
    /// The work of the growing steps, once they fill their caches.
    foreseen: Vec<<Device as Backend>::Work>,
}

/// No step keeps anything in a temporary, so they all use the same ones.
fn plan_all(backend: &Device, steps: &[Step]) -> Plans {
    let mut fixed = Plan { work: Vec::new(), temporaries: Vec::new(), variant: "", cost: 0, operations: steps.len() };
    let (mut growing, mut foreseen) = (Vec::new(), Vec::new());
    for (index, step) in steps.iter().enumerate() {
        let plan = if let Some(append) = step.op.append() {
            let mut longest = step.op.duplicate();
            longest.set_past(append.layout.capacity - append.tokens);
            let mut plan = backend.plan(&longest, &step.out);
            growing.push(Growing { step: index, place: fixed.work.len() });
            foreseen.append(&mut plan.work);
            Plan { cost: 0, ..plan }
        } else {
            backend.plan(&step.op, &step.out)
        };
        fixed.work.extend(plan.work);
        fixed.cost = fixed.cost.saturating_add(plan.cost);
        fixed.temporaries.resize(fixed.temporaries.len().max(plan.temporaries.len()), 0);
        fixed.temporaries.iter_mut().zip(plan.temporaries).for_each(|(most, bytes)| *most = bytes.max(*most));
    }
    Plans { fixed, growing, foreseen }
}
