//! A recording on the GPU. Its parameters are uploaded once, and its bind groups are made once, except for those of
//! the dispatches that touch an input or a result.

use std::rc::Rc;

use super::batch::{Binding, Command};
use super::bind_groups::{Resources, append_parameters};
use super::buffer::Buffer;
use super::health::{Creation, Dependency, Health};
use super::queue::Queue;
use crate::backend::Plan;
use crate::error::{OUT_OF_MEMORY, Result};
use crate::gpu::plan::Dispatch;
use crate::op::{Bindings, Value};

/// Replayed dispatches are cheap beside a submission, so more go in a batch than of eager ones.
const MAX_DISPATCHES: usize = 64;

pub struct Replay {
    pub plan: Plan<Dispatch>,
    /// Made as late as can be, so that `prepare` can compile the pipelines first.
    encoded: Option<Encoded>,
}

struct Encoded {
    parameters: Rc<Buffer>,
    commands: Vec<EncodedDispatch>,
    /// It fails along with any pipeline or buffer that is the same in each replay.
    creation: Creation,
}

struct EncodedDispatch {
    pipeline: wgpu::ComputePipeline,
    /// Absent if the dispatch binds a slot.
    bind_group: Option<wgpu::BindGroup>,
    parameters_at: u32,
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
        let Encoded { parameters, commands, creation } = self.encoded.as_ref().expect("just made");
        let slots = || bindings.slots.iter().map(|&id| queue.pool.get(id));
        let is_isolated =
            !slots().map(|buffer| &buffer.creation).chain([creation]).all(|made| queue.errors.is_proven(made));
        let sources: Vec<_> = slots().flat_map(Buffer::healths).chain([creation.health.clone()]).collect();
        if is_isolated {
            queue.flush();
        }

        // The results stand or fall together.
        let result = Health::default();
        for (index, (dispatch, encoded)) in self.plan.work.iter().zip(commands).enumerate() {
            if queue.batch.commands.len() >= MAX_DISPATCHES {
                queue.flush();
            }
            if index == 0 || queue.batch.commands.is_empty() {
                queue.batch.dependencies.push(Dependency { sources: sources.clone(), result: result.clone() });
            }
            if let Value::Slot(slot) = dispatch.output {
                queue.pool.get_mut(bindings.slots[slot]).contents = result.clone();
            }
            let binding = match &encoded.bind_group {
                Some(group) => Binding::Ready { group: group.clone(), _parameters: parameters.clone() },
                None => Binding::Wanted(Resources::of(dispatch, parameters, bindings)),
            };
            let (pipeline, parameters_at) = (encoded.pipeline.clone(), encoded.parameters_at);
            queue.batch.commands.push(Command { pipeline, binding, parameters_at, workgroups: dispatch.workgroups });
        }
        queue.end_operation(self.plan.cost, is_isolated);
    }
}

impl Encoded {
    fn new(queue: &mut Queue, dispatches: &[Dispatch], bindings: Bindings) -> Self {
        // Verdicts come in order, so the work that fills the captured buffers must be judged before this is.
        queue.flush();
        let mut words = Vec::new();
        let offsets: Vec<_> = dispatches.iter().map(|dispatch| append_parameters(&mut words, dispatch)).collect();
        let pipelines: Vec<_> = dispatches.iter().map(|dispatch| queue.pipeline(dispatch)).collect();
        let usage = wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST;
        let parameters = Rc::new(Buffer::new(&queue.device, &mut queue.errors, 4 * words.len(), usage));

        let fixed = dispatches.iter().flat_map(values).filter(|value| value.slot().is_none());
        let mut sources = vec![parameters.creation.health.clone()];
        sources.extend(fixed.flat_map(|value| queue.pool.get(bindings.buffer(value)).healths()));
        sources.extend(pipelines.iter().map(|pipeline| pipeline.creation.health.clone()));

        let (commands, creation) = queue.errors.create(OUT_OF_MEMORY, sources, || {
            queue.inner.write_buffer(&parameters.inner, 0, bytemuck::cast_slice(&words));
            let mut commands = Vec::with_capacity(dispatches.len());
            for ((dispatch, pipeline), parameters_at) in dispatches.iter().zip(pipelines).zip(offsets) {
                let is_fixed = values(dispatch).all(|value| value.slot().is_none());
                let resources = is_fixed.then(|| Resources::of(dispatch, &parameters, bindings));
                let bind_group = resources.map(|resources| queue.bind_groups.get(&resources, &queue.pool));
                commands.push(EncodedDispatch { pipeline: pipeline.inner, bind_group, parameters_at });
            }
            commands
        });
        Self { parameters, commands, creation }
    }
}
