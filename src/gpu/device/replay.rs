//! A recording on the GPU. Its parameters are uploaded once, and its bind groups are made once, except for those of
//! the dispatches that touch an input or a result. Those that depend on a cache's length are inserted on each call.

use std::ops::RangeInclusive;
use std::rc::Rc;

use super::batch::Binding;
use super::bind_groups::Resources;
use super::buffer::Buffer;
use super::health::{Creation, Dependency, Health};
use super::parameters::{self, Block};
use super::queue::Queue;
use crate::backend::{Insertion, Plan};
use crate::error::{OUT_OF_MEMORY, Result};
use crate::gpu::plan::Dispatch;
use crate::op::Bindings;

/// A batch takes half of a replay, within these bounds. So the GPU works on one half while the host encodes the other,
/// and few submissions are paid for, each of which costs as much as twenty replayed dispatches.
const BATCH_DISPATCHES: RangeInclusive<usize> = 32..=128;

pub struct Replay {
    pub plan: Plan<Dispatch>,
    /// Dispatches with every pipeline, and every buffer but the slots, that an insertion may use.
    foreseen: Vec<Dispatch>,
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

impl Replay {
    pub fn new(plan: Plan<Dispatch>, foreseen: Vec<Dispatch>) -> Self {
        Self { plan, foreseen, encoded: None }
    }

    /// Its own dispatches, and then the foreseen ones.
    pub fn dispatches(&self) -> impl Iterator<Item = &Dispatch> + Clone {
        self.plan.work.iter().chain(&self.foreseen)
    }

    pub fn check(&self) -> Result<()> {
        self.encoded.as_ref().map_or(Ok(()), |encoded| encoded.creation.health.check())
    }

    /// Makes all that does not depend on the slots of `bindings`.
    pub fn encode(&mut self, queue: &mut Queue, bindings: Bindings) {
        if self.encoded.is_none() {
            self.encoded = Some(Encoded::new(queue, self, bindings));
        }
    }

    pub fn push(&mut self, queue: &mut Queue, insertions: &[Insertion<Dispatch>], bindings: Bindings) {
        self.encode(queue, bindings);
        let Encoded { commands, creation } = self.encoded.as_ref().expect("just made");
        let inserted = || insertions.iter().flat_map(|insertion| &insertion.plan.work);
        let caches = inserted().filter_map(Dispatch::updated).map(|cache| bindings.buffer(cache));
        let changing = || bindings.slots.iter().copied().chain(caches.clone()).map(|id| queue.pool.get(id));
        let is_isolated =
            !changing().map(|buffer| &buffer.creation).chain([creation]).all(|made| queue.errors.is_proven(made));
        let sources = changing().flat_map(Buffer::healths).chain([creation.health.clone()]).collect();
        if is_isolated {
            queue.flush();
        }

        let half = (commands.len() + inserted().count()).div_ceil(2);
        let batch_dispatches = half.clamp(*BATCH_DISPATCHES.start(), *BATCH_DISPATCHES.end());
        let mut call = Call { queue, bindings, batch_dispatches, sources, result: Health::default(), batch: None };
        let (mut own, mut done) = (self.plan.work.iter().zip(commands), 0);
        for Insertion { place, plan } in insertions {
            own.by_ref().take(place - done).for_each(|(dispatch, encoded)| call.push_encoded(dispatch, encoded));
            plan.work.iter().for_each(|dispatch| call.push_inserted(dispatch));
            done = *place;
        }
        own.for_each(|(dispatch, encoded)| call.push_encoded(dispatch, encoded));
        queue.end_operation(is_isolated);
    }
}

/// One call of a replay, as it goes into batches.
struct Call<'a> {
    queue: &'a mut Queue,
    bindings: Bindings<'a>,
    batch_dispatches: usize,
    /// Its results and its caches stand or fall together, with these.
    sources: Vec<Health>,
    result: Health,
    /// The last batch that was told so.
    batch: Option<u64>,
}

impl Call<'_> {
    fn push_encoded(&mut self, dispatch: &Dispatch, encoded: &EncodedDispatch) {
        self.make_room();
        let binding = match &encoded.bind_group {
            Some(group) => Binding::Ready { group: group.clone(), _parameters: encoded.parameters.buffer.clone() },
            None => Binding::Wanted(Resources::of(dispatch, encoded.parameters.clone(), self.bindings)),
        };
        self.push(dispatch, encoded.pipeline.clone(), binding);
    }

    fn push_inserted(&mut self, dispatch: &Dispatch) {
        self.make_room();
        let (pipeline, resources) = (self.queue.pipeline(dispatch), self.queue.resources(dispatch, self.bindings));
        self.push(dispatch, pipeline.inner, Binding::Wanted(resources));
    }

    fn make_room(&mut self) {
        if self.queue.batch.is_full(self.batch_dispatches) {
            self.queue.flush();
        }
    }

    fn push(&mut self, dispatch: &Dispatch, pipeline: wgpu::ComputePipeline, binding: Binding) {
        let queue = &mut *self.queue;
        if self.batch.replace(queue.submitted.0) != Some(queue.submitted.0) {
            queue.batch.dependencies.push(Dependency { sources: self.sources.clone(), result: self.result.clone() });
        }
        let result = Some(dispatch.output).filter(|output| output.slot().is_some());
        for written in result.into_iter().chain(dispatch.updated()) {
            queue.pool.get_mut(self.bindings.buffer(written)).contents = self.result.clone();
        }
        queue.batch.push(dispatch, pipeline, binding);
    }
}

impl Encoded {
    fn new(queue: &mut Queue, replay: &Replay, bindings: Bindings) -> Self {
        let dispatches = &replay.plan.work;
        // Verdicts come in order, so the work that fills the captured buffers must be judged before this is.
        queue.flush();
        let mut words = Vec::new();
        let offsets: Vec<_> =
            dispatches.iter().map(|dispatch| parameters::append(&mut words, &dispatch.parameters)).collect();
        let pipelines: Vec<_> = replay.dispatches().map(|dispatch| queue.pipeline(dispatch)).collect();
        let uniforms = Rc::new(Buffer::new(&queue.device, &mut queue.errors, 4 * words.len(), parameters::USAGE));

        let fixed = replay.dispatches().flat_map(Dispatch::values).filter(|value| value.slot().is_none());
        let mut sources = vec![uniforms.creation.health.clone()];
        sources.extend(fixed.flat_map(|value| queue.pool.get(bindings.buffer(value)).healths()));
        sources.extend(pipelines.iter().map(|pipeline| pipeline.creation.health.clone()));

        let (commands, creation) = queue.errors.create(OUT_OF_MEMORY, sources, || {
            queue.inner.write_buffer(&uniforms.inner, 0, bytemuck::cast_slice(&words));
            let mut commands = Vec::with_capacity(dispatches.len());
            for ((dispatch, pipeline), offset) in dispatches.iter().zip(pipelines).zip(offsets) {
                let parameters = Block { buffer: uniforms.clone(), offset, bytes: 4 * dispatch.parameters.len() };
                let is_fixed = dispatch.values().all(|value| value.slot().is_none());
                let resources = is_fixed.then(|| Resources::of(dispatch, parameters.clone(), bindings));
                let bind_group = resources.map(|resources| queue.bind_groups.get(&resources, &queue.pool));
                commands.push(EncodedDispatch { pipeline: pipeline.inner, bind_group, parameters });
            }
            commands
        });
        Self { commands, creation }
    }
}
