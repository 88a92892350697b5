//! Plans for softmax and the norms, in which a team takes each row.

use webgemm_abi::kernels::{UNITS, shader};

use super::arguments::{Axes, Norm, Rows, Softmax, Team, View};
use super::heuristics::rows::MAX_UNIT_STEPS;
use super::planner::Planner;
use super::team::{TeamPlan, Workload};
use crate::codes::Normalization;
use crate::op::{Normalize, Output};

pub fn plan(planner: &mut Planner, op: &Normalize, out: &Output) {
    let (&length, outer) = op.shape.split_last().expect("an axis");
    let count = outer.iter().product();
    let team @ TeamPlan { size, subgroups } = team_for_rows(planner, count, length);
    let rows = Rows {
        axes: Axes::of(outer),
        x: View::along_rows(&op.x),
        scale: View::along_rows(&op.scale),
        bias: View::along_rows(&op.bias),
        team: Team::new(size, 1),
        scratch: team.scratch(1, planner.abilities),
        count,
        length,
    };
    let workgroups = count.div_ceil(UNITS / size);
    match op.kind {
        Normalization::Softmax => {
            planner.dispatch(shader::SOFTMAX.name(subgroups), &Softmax { rows }, out.value, workgroups);
        }
        Normalization::Layer | Normalization::Rms => {
            let args = Norm { rows, subtracts_mean: op.kind == Normalization::Layer, epsilon: op.epsilon };
            planner.dispatch(shader::NORM.name(subgroups), &args, out.value, workgroups);
        }
    }
}

/// These kernels cannot split a row, so a long one keeps its sums short by taking a larger team than was chosen.
fn team_for_rows(planner: &Planner, count: usize, length: usize) -> TeamPlan {
    let steps = length.div_ceil(4);
    let team = Workload { teams: count, steps, across: false }.team(planner);
    TeamPlan { size: team.size.max(steps.div_ceil(MAX_UNIT_STEPS).next_power_of_two().min(UNITS)), ..team }
}
