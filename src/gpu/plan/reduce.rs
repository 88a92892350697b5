//! Plans for reductions. A pass that splits the axis stores a state for each split, which the next pass reduces.

use webgemm_abi::kernels::{UNITS, shader};

use super::arguments::{self, Axes, PartialStates, Team, View};
use super::heuristics::rows::{
    MAX_LENGTH_ACROSS, MAX_UNIT_STEPS, MIN_COLUMNS_ACROSS, MIN_STEPS_TO_SPLIT, MIN_UNIT_STEPS, SPLIT_FILLS,
    SPLIT_VARIANTS,
};
use super::planner::Planner;
use super::team::{TeamPlan, Workload};
use crate::codes::DType;
use crate::layout::dims;
use crate::op::{Dims, Operand, Output, Reduce, Source, Value};
use crate::tuning::Class;

/// What a pass reads: rows, then columns, then the axis to reduce.
struct Input {
    shape: Dims,
    x: Operand,
    /// If it holds states, the distance from each value to its companion.
    companion_offset: Option<usize>,
}

/// Where a pass stores its results or its states.
struct Target {
    value: Value,
    output_step: usize,
    split_step: usize,
    companion_offset: Option<usize>,
}

/// How a pass shares out its work.
struct Pass {
    workload: Workload,
    team: TeamPlan,
    outputs: usize,
    split_length: usize,
    splits: usize,
}

pub fn plan(planner: &mut Planner, op: &Reduce, out: &Output) {
    let mut input = Input { shape: op.shape, x: op.x, companion_offset: None };
    loop {
        let pass = Pass::choose(planner, &input);
        if pass.splits == 1 {
            let target = Target { value: out.value, output_step: 1, split_step: 0, companion_offset: None };
            return pass.dispatch(planner, op, &input, &target);
        }
        let states = pass.allocate_states(planner);
        pass.dispatch(planner, op, &input, &states);
        let strides = dims(&[states.output_step, states.split_step]);
        input = Input {
            shape: dims(&[pass.outputs, pass.splits]),
            x: Operand { source: Source::Value(states.value), dtype: DType::U32, offset: 0, strides },
            companion_offset: states.companion_offset,
        };
    }
}

impl Pass {
    fn choose(planner: &Planner, Input { shape, x, .. }: &Input) -> Self {
        let (outer, &[columns, length]) = shape.split_last_chunk().expect("two axes");
        let rows: usize = outer.iter().product();
        // A quad should be adjacent in memory, so it runs across the columns if they are the faster axis.
        let is_strided = x.step() != 1 && x.row_step() < x.step();
        let across = columns >= MIN_COLUMNS_ACROSS && (is_strided || length <= MAX_LENGTH_ACROSS);
        let (teams_in_row, elements_per_step) = if across { (columns.div_ceil(4), 1) } else { (columns, 4) };
        let workload = Workload { teams: rows * teams_in_row, steps: length.div_ceil(elements_per_step), across };
        let team = workload.team(planner);

        let unit_steps = workload.steps.div_ceil(team.size);
        let fills = planner.choices.get(Class::ReductionSplits).map_or(SPLIT_FILLS, |index| SPLIT_VARIANTS[index].1);
        let splits_to_fill = fills * planner.abilities.profile.busy_units() / workload.teams.saturating_mul(team.size);
        let for_speed =
            if unit_steps >= MIN_STEPS_TO_SPLIT { splits_to_fill.min(unit_steps / MIN_UNIT_STEPS) } else { 1 };
        let for_accuracy = unit_steps.div_ceil(MAX_UNIT_STEPS);
        let split_length = unit_steps.div_ceil(for_speed.max(for_accuracy)) * team.size * elements_per_step;
        Self { workload, team, outputs: rows * columns, split_length, splits: length.div_ceil(split_length) }
    }

    /// The states are laid out so that the next pass reads them in the same direction, and aligned. Their companions
    /// follow them.
    fn allocate_states(&self, planner: &mut Planner) -> Target {
        let (output_step, split_step, words) = if self.workload.across {
            let padded = self.outputs.next_multiple_of(4);
            (1, padded, padded * self.splits)
        } else {
            let padded = self.splits.next_multiple_of(4);
            (padded, 1, padded * self.outputs)
        };
        Target { value: planner.temporary(2 * words), output_step, split_step, companion_offset: Some(words) }
    }

    fn dispatch(&self, planner: &mut Planner, op: &Reduce, input: &Input, target: &Target) {
        let (outer, &[columns, length]) = input.shape.split_last_chunk().expect("two axes");
        let Workload { teams, across, .. } = self.workload;
        let teams_in_workgroup = UNITS / self.team.size;
        // Across rows, neighbouring units belong to neighbouring teams.
        let spacing = if across { teams_in_workgroup } else { 1 };
        let states = |offset: Option<usize>| PartialStates {
            is_partial: offset.is_some(),
            companion_offset: offset.unwrap_or(0),
        };
        let args = arguments::Reduce {
            rows: Axes::of(outer),
            x: if across { View::along(&input.x, outer.len()) } else { View::along_rows(&input.x) },
            kind: op.kind,
            domain: op.x.dtype.wide(),
            across,
            team: Team::new(self.team.size, spacing),
            scratch: self.team.scratch(spacing, planner.abilities),
            teams,
            columns,
            length,
            split_length: self.split_length,
            splits: self.splits,
            total_length: op.shape[op.shape.len() - 1],
            output_step: target.output_step,
            split_step: target.split_step,
            reads: states(input.companion_offset),
            writes: states(target.companion_offset),
        };
        let workgroups = self.splits * teams.div_ceil(teams_in_workgroup);
        planner.dispatch(shader::REDUCE.name(self.team.subgroups), &args, target.value, workgroups);
    }
}
