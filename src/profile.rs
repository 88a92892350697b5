//! What `ctx.profile` notes about each operation. The times are kept by the back end, in the same order.

use std::rc::Rc;

use crate::backend::{Backend, Plan};
use crate::error::{Result, TOO_LARGE};
use crate::op::Bindings;
use crate::{ensure, heap};

const MAX_ENTRIES: usize = 16_384;
/// The room that a new profile takes.
pub const MAX_BYTES: usize = MAX_ENTRIES * size_of::<Entry>() + heap::CALL_BYTES;

/// The host's description of one call, in JSON.
pub type Label = Rc<str>;

pub type EnqueueTimed<B> = fn(&mut B, Plan<<B as Backend>::Work>, Bindings);

struct Entry {
    variant: &'static str,
    /// The calls that end with this work: several if they were fused, and none if the call goes on.
    labels: Vec<Label>,
}

pub struct Profile<B: Backend> {
    entries: Vec<Entry>,
    enqueue_timed: EnqueueTimed<B>,
}

impl<B: Backend> Profile<B> {
    pub fn new(enqueue_timed: EnqueueTimed<B>) -> Self {
        Self { entries: Vec::with_capacity(MAX_ENTRIES), enqueue_timed }
    }

    pub fn enqueue(&mut self, backend: &mut B, plan: Plan<B::Work>, bindings: Bindings) -> Result<()> {
        ensure!(self.entries.len() < MAX_ENTRIES, TOO_LARGE, "a profile holds at most {MAX_ENTRIES} operations");
        self.entries.push(Entry { variant: plan.variant, labels: Vec::new() });
        (self.enqueue_timed)(backend, plan, bindings);
        Ok(())
    }

    /// Names the work since the last labels, if there was any.
    pub fn label(&mut self, labels: &[Label]) {
        if let Some(entry) = self.entries.last_mut().filter(|entry| entry.labels.is_empty()) {
            entry.labels = labels.to_vec();
        }
    }

    /// More than the length of [`Self::to_json`].
    pub fn json_bytes(&self) -> usize {
        self.entries.iter().map(|entry| 64 + entry.labels.iter().map(|label| label.len() + 1).sum::<usize>()).sum()
    }

    pub fn to_json(&self) -> String {
        let describe =
            |entry: &Entry| format!(r#"{{"variant":"{}","calls":[{}]}}"#, entry.variant, entry.labels.join(","));
        format!("[{}]", self.entries.iter().map(describe).collect::<Vec<_>>().join(","))
    }
}
