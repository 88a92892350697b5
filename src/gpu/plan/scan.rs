//! The plan for cumulative sums, in which a team takes each span.

use webgemm_abi::kernels::{SCAN_RUN, UNITS, shader};

use super::arguments::{self, Axes, SharedLength, Team, View};
use super::planner::Planner;
use crate::codes::SCAN_SPAN;
use crate::op::{Output, Scan};

pub fn plan(planner: &mut Planner, op: &Scan, out: &Output) {
    let size = op.length().min(SCAN_SPAN).div_ceil(SCAN_RUN).next_power_of_two();
    let teams = op.rows() * op.spans();
    let args = arguments::Scan {
        rows: Axes::of(&op.shape[..op.shape.len() - 1]),
        x: View::singly(&op.x),
        carried: op.carried.map_or_else(View::unused, |sums| View::singly(&sums)),
        domain: op.x.dtype.wide(),
        output: op.output,
        reverse: op.reverse,
        team: Team::new(size, 1),
        scratch: SharedLength(if size == 1 { 1 } else { UNITS }),
        length: op.length(),
        spans: op.spans(),
        teams,
    };
    planner.dispatch(shader::SCAN, &args, out.value, teams.div_ceil(UNITS / size));
}
