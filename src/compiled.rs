//! One recording of a compiled function, and how it is called: linked to buffers and plans once, then replayed.

use crate::engine::Engine;
use crate::error::{List, Result};
use crate::linked::{BYTES_PER_STEP, Linked};
use crate::ops::elementwise::copy;
use crate::pool::Purpose;
use crate::profile::Label;
use crate::recording::{Recording, Step, as_recorded, needs_copy};
use crate::tensor::Tensor;

pub struct Compiled {
    recording: Recording,
    /// Made on the first call from outside any body.
    linked: Option<Linked>,
}

impl Compiled {
    pub fn new(recording: Recording) -> Self {
        Self { recording, linked: None }
    }

    pub fn result_count(&self) -> usize {
        self.recording.results.len()
    }

    /// One that uses the values of a body around it serves for one call only.
    pub fn is_reusable(&self) -> bool {
        self.recording.outer_slots == 0
    }

    pub fn accepts(&self, inputs: &[Tensor]) -> bool {
        let expected = &self.recording.inputs;
        inputs.len() == expected.len() && inputs.iter().zip(expected).all(|(x, own)| as_recorded(x).has_layout_of(own))
    }

    /// Queues the recording on inputs that it accepts, or adds it to the body that is being recorded.
    pub fn call(&mut self, engine: &mut Engine, inputs: Vec<Tensor>) -> Result<Vec<Tensor>> {
        if engine.recorder.is_active() { self.splice(engine, inputs) } else { self.replay(engine, inputs) }
    }

    fn splice(&self, engine: &mut Engine, inputs: Vec<Tensor>) -> Result<Vec<Tensor>> {
        let inputs = copy_offset_views(engine, inputs)?;
        let Recording { program, captured, .. } = &self.recording;
        engine.require_room(engine.recorder.growth(program.steps.len() + program.slot_bytes.len() + captured.len()))?;
        engine.require_list(program.steps.len(), size_of::<Step>())?;
        engine.recorder.splice(&self.recording, &inputs)
    }

    fn replay(&mut self, engine: &mut Engine, inputs: Vec<Tensor>) -> Result<Vec<Tensor>> {
        engine.check_backlog()?;
        self.link(engine)?;
        let linked = self.linked.as_mut().expect("just linked");
        let mut bound: Vec<_> = copy_offset_views(engine, inputs)?.into_iter().map(|input| input.storage).collect();
        for output in &linked.signature.outputs {
            bound.push(engine.allocate(output.bytes, Purpose::Result)?);
        }
        linked.enqueue(engine, &bound, &self.recording.captured)?;
        let result = |view: &Tensor| match view.storage.value.slot() {
            Some(slot) => Tensor { storage: bound[linked.signature.position(slot)].clone(), ..view.clone() },
            None => view.clone(),
        };
        Ok(self.recording.results.iter().map(result).collect())
    }

    pub fn linked(&self) -> Option<&Linked> {
        self.linked.as_ref()
    }

    /// Optimises and plans the recording, unless that is done and still holds.
    pub fn link(&mut self, engine: &mut Engine) -> Result<&mut Linked> {
        if self.linked.as_ref().is_none_or(|linked| !linked.is_current(&engine.backend)) {
            engine.require_list(self.recording.program.steps.len(), BYTES_PER_STEP)?;
            self.linked = Some(Linked::new(engine, self.recording.program.clone())?);
        }
        Ok(self.linked.as_mut().expect("just set"))
    }
}

fn copy_offset_views(engine: &mut Engine, mut inputs: Vec<Tensor>) -> Result<Vec<Tensor>> {
    for input in inputs.iter_mut().filter(|input| needs_copy(input)) {
        *input = copy(engine, input, input.dtype)?;
        if engine.recorder.is_active() || engine.profile.is_some() {
            let shape = List(&input.shape);
            engine.label(&[Label::from(format!(r#"{{"name":"copy","shapes":[{shape}],"resultShape":{shape}}}"#))]);
        }
    }
    Ok(inputs)
}
