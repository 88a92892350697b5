//! Reductions. A unit's four lanes run along one row, or across four rows. A long axis is split among workgroups,
//! whose partial states a later dispatch of the same kernel merges.

use cubecl::prelude::*;

use crate::arguments::Reduce;
use crate::grid::workgroup;
use crate::lanes::{U4, below, push, ramp, store};
use crate::reducer::Reducer;
use crate::team::{Exchange, unit_number};

#[cube]
pub fn reduce(args: Reduce, out: &mut [u32], #[comptime] subgroups: bool) {
    let (x, team, across) = (args.x(), args.team(), args.across());
    let reducer = Reducer { kind: args.kind(), domain: args.domain() };
    let unit = unit_number(subgroups);
    // Knowing that there is one split spares a pipeline two divisions.
    let (splits, columns) = (select(args.writes().is_partial(), args.splits(), 1u32), args.columns());
    let split = workgroup() % splits;
    let team_number = team.number(workgroup() / splits, unit);

    // A team takes one output, or four neighbours along the last kept axis.
    let (outputs, elements_per_step) = (select(across, 4u32, 1u32), select(across, 1u32, 4u32));
    let teams_in_row = (columns + outputs - 1) / outputs;
    let (row, column) = (team_number / teams_in_row, team_number % teams_in_row * outputs);
    let (step, column_step) = (x.step(), x.row_step());
    let first = ramp(x.pick(args.rows().locate(row)) + column * column_step, select(across, column_step, step));

    // A team with no work must still reach every barrier.
    let has_work = team_number < args.teams();
    let split_length = args.split_length();
    let end = select(has_work, args.length().min((split + 1) * split_length), 0u32);
    let mut value = reducer.empty();
    let mut companion = U4::new(0);
    let mut j = split * split_length + team.member(unit) * elements_per_step;
    while j < end {
        let (at, indices) = (first + U4::new(j * step), ramp(j, select(across, 0u32, 1u32)));
        let mut next = x.read(at);
        let mut next_companion = reducer.companion_of(indices);
        if args.reads().is_partial() {
            next_companion = x.fetch(at + U4::new(args.reads().companion_offset()));
        } else {
            next = reducer.value_of(next);
        }
        let inside = below(indices, end);
        let padded = select_many(inside, next, reducer.empty());
        reducer.merge(&mut value, &mut companion, padded, select_many(inside, next_companion, U4::new(0)));
        j += team.size() * elements_per_step;
    }

    merge_team(args, reducer, unit, &mut value, &mut companion, subgroups);

    if has_work && team.member(unit) == 0 {
        let (output_step, count) = (args.output_step(), outputs.min(columns - column));
        let at = (row * columns + column) * output_step + split * args.split_step();
        if !args.writes().is_partial() {
            value = reducer.finish(value, companion, args.total_length());
        } else if reducer.needs_companion() {
            store(out, at + args.writes().companion_offset(), output_step, count, companion);
        }
        store(out, at, output_step, count, value);
    }
}

/// Merges the states of a team's members. Along a row, two more rounds then merge the lanes.
#[cube]
fn merge_team(
    args: Reduce,
    reducer: Reducer,
    unit: u32,
    value: &mut U4,
    companion: &mut U4,
    #[comptime] subgroups: bool,
) {
    let mut exchange = Exchange::new(unit, args.scratch(), subgroups);
    let team_rounds = args.team().size_shift();
    for round in 0..team_rounds + select(args.across(), 0u32, 2u32) {
        let mut other = rotate(*value);
        let mut other_companion = rotate(*companion);
        if round < team_rounds {
            let distance = args.team().spacing() << round;
            other = exchange.swap(*value, distance);
            if reducer.needs_companion() {
                other_companion = exchange.swap(*companion, distance);
            }
        } else if round > team_rounds {
            other = rotate(other);
            other_companion = rotate(other_companion);
        }
        reducer.merge(value, companion, other, other_companion);
    }
}

#[cube]
fn rotate(x: U4) -> U4 {
    push(x, x.extract(0usize))
}
