//! A recording on the GPU. Its parameters are uploaded once, and its bind groups are made once, except for those of
//! the dispatches that touch an input or a result.

use std::ops::RangeInclusive;
use std::rc::Rc;

use super::batch::Binding;
use super::bind_groups::Resources;
use super::buffer::Buffer;
use super::health::{Creation, Dependency, Health};
use super::parameters::{self, Block};
use super::queue::Queue;
use crate::backend::Plan;
use crate::error::{OUT_OF_MEMORY, Result};
use crate::gpu::plan::Dispatch;
use crate::op::{Bindings, Value};

/// A batch takes half of a replay, within these bounds. So the GPU works on one half while the host encodes the other,
/// and few submissions are paid for, each of which costs as much as twenty replayed dispatches.
const BATCH_DISPATCHES: RangeInclusive<usize> = 32..=128;

pub struct Replay {
    pub plan: Plan<Dispatch>,
    /// Made as late as can be, so that `prepare` can compile the pipelines first.
    encoded: Option<Encoded>,
}

struct Encoded {
    commands: Vec<EncodedDispatch>,
    /// It fails along with any pipeline or buffer that is the same in each replay.
    creation: Creation,
}

struct EncodedDispatch {
    pipeline: wgpu::ComputePipeline,
    /// Absent if the dispatch binds a slot.
    bind_group: Option<wgpu::BindGroup>,
    parameters: Block,
}

fn values(dispatch: &Dispatch) -> impl Iterator<Item = Value> {
    dispatch.inputs.iter().flatten().copied().chain([dispatch.output])
}

impl Replay {
    pub fn new(plan: Plan<Dispatch>) -> Self {
        Self { plan, encoded: None }
    }

    pub fn check(&self) -> Result<()> {
        self.encoded.as_ref().map_or(Ok(()), |encoded| encoded.creation.health.check())
    }

    /// Makes all that does not depend on the slots of `bindings`.
    pub fn encode(&mut self, queue: &mut Queue, bindings: Bindings) {
        self.encoded.get_or_insert_with(|| Encoded::new(queue, &self.plan.work, bindings));
    }

    pub fn push(&mut self, queue: &mut Queue, bindings: Bindings) {
        self.encode(queue, bindings);
        let Encoded { commands, creation } = self.encoded.as_ref().expect("just made");
        let slots = || bindings.slots.iter().map(|&id| queue.pool.get(id));
        let is_isolated =
            !slots().map(|buffer| &buffer.creation).chain([creation]).all(|made| queue.errors.is_proven(made));
        let sources: Vec<_> = slots().flat_map(Buffer::healths).chain([creation.health.clone()]).collect();
        if is_isolated {
            queue.flush();
        }

        let batch_dispatches = commands.len().div_ceil(2).clamp(*BATCH_DISPATCHES.start(), *BATCH_DISPATCHES.end());
        // The results stand or fall together.
        let result = Health::default();
        for (index, (dispatch, encoded)) in self.plan.work.iter().zip(commands).enumerate() {
            if queue.batch.is_full(batch_dispatches) {
                queue.flush();
            }
            if index == 0 || queue.batch.is_empty() {
                queue.batch.dependencies.push(Dependency { sources: sources.clone(), result: result.clone() });
            }
            if let Value::Slot(slot) = dispatch.output {
                queue.pool.get_mut(bindings.slots[slot]).contents = result.clone();
            }
            let binding = match &encoded.bind_group {
                Some(group) => Binding::Ready { group: group.clone(), _parameters: encoded.parameters.buffer.clone() },
                None => Binding::Wanted(Resources::of(dispatch, encoded.parameters.clone(), bindings)),
            };
            queue.batch.push(dispatch, encoded.pipeline.clone(), binding);
        }
        queue.end_operation(is_isolated);
    }
}

impl Encoded {
    fn new(queue: &mut Queue, dispatches: &[Dispatch], bindings: Bindings) -> Self {
        // Verdicts come in order, so the work that fills the captured buffers must be judged before this is.
        queue.flush();
        let mut words = Vec::new();
        let offsets: Vec<_> =
            dispatches.iter().map(|dispatch| parameters::append(&mut words, &dispatch.parameters)).collect();
        let pipelines: Vec<_> = dispatches.iter().map(|dispatch| queue.pipeline(dispatch)).collect();
        let uniforms = Rc::new(Buffer::new(&queue.device, &mut queue.errors, 4 * words.len(), parameters::USAGE));

        let fixed = dispatches.iter().flat_map(values).filter(|value| value.slot().is_none());
        let mut sources = vec![uniforms.creation.health.clone()];
        sources.extend(fixed.flat_map(|value| queue.pool.get(bindings.buffer(value)).healths()));
        sources.extend(pipelines.iter().map(|pipeline| pipeline.creation.health.clone()));

        let (commands, creation) = queue.errors.create(OUT_OF_MEMORY, sources, || {
            queue.inner.write_buffer(&uniforms.inner, 0, bytemuck::cast_slice(&words));
            let mut commands = Vec::with_capacity(dispatches.len());
            for ((dispatch, pipeline), offset) in dispatches.iter().zip(pipelines).zip(offsets) {
                let parameters = Block { buffer: uniforms.clone(), offset, bytes: 4 * dispatch.parameters.len() };
                let is_fixed = values(dispatch).all(|value| value.slot().is_none());
                let resources = is_fixed.then(|| Resources::of(dispatch, parameters.clone(), bindings));
                let bind_group = resources.map(|resources| queue.bind_groups.get(&resources, &queue.pool));
                commands.push(EncodedDispatch { pipeline: pipeline.inner, bind_group, parameters });
            }
            commands
        });
        Self { commands, creation }
    }
}
