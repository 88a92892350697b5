//! Sorts a list of stages into the queue's phases, so that a recording is handed over as a whole.

use std::ops::Range;

use super::stage::Stage;
use super::tuning::{overhead, tasks};

/// A phase is either one stage, whose tasks threads share, or a series of one-task stages that one thread runs in turn.
pub struct Schedule {
    pub stages: Vec<Stage>,
    pub phases: Vec<Phase>,
}

pub struct Phase {
    pub stages: Range<usize>,
    /// Its tasks, numbered on from those of the phases before it.
    pub tasks: Range<u64>,
}

impl Schedule {
    pub fn new(stages: Vec<Stage>) -> Self {
        let mut phases: Vec<Phase> = Vec::new();
        // The cost of the last phase, if it has one task and so may take in more stages.
        let mut serial_cost = None;
        for (i, stage) in stages.iter().enumerate() {
            let (count, cost) = (stage.grid.tasks() as u64, stage.cost.saturating_add(overhead::STAGE));
            let joined = serial_cost.map(|so_far| cost.saturating_add(so_far));
            match (phases.last_mut(), joined) {
                (Some(phase), Some(..=tasks::MAX_ROUGH_COST)) if count == 1 => {
                    phase.stages.end += 1;
                    serial_cost = joined;
                }
                (previous, _) => {
                    let first = previous.map_or(0, |phase| phase.tasks.end);
                    phases.push(Phase { stages: i..i + 1, tasks: first..first + count });
                    serial_cost = (count == 1).then_some(cost);
                }
            }
        }
        Self { stages, phases }
    }
}
