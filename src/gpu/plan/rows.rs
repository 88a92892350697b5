//! Plans in which a team of units works on each row: reductions, normalizations and top-k.

use super::{Abilities, Binding, Dispatch, Planner, log2};
use crate::codes::DType;
use crate::gpu::abi::word::reduce::{COMPANIONS_IN, COMPANIONS_OUT, OUTPUT_STEP, SPLIT_STEP, SPLITS, TOTAL_LENGTH};
use crate::gpu::abi::word::top_k::{KEEP, RUNS};
use crate::gpu::abi::word::{self, COLUMNS, DEPTH, SPACING_SHIFT, SPAN, TEAM_SHIFT};
use crate::gpu::abi::{SORT_SIZE, UNITS, access, flag};
use crate::op::{Normalize, Operand, Reduce, TopK};
use crate::tensor::dims;
use crate::tuning::Class;

/// The most values that one lane sums in a row, which bounds the rounding error.
const LONGEST_CHAIN: usize = 1024;
/// A unit should have this many steps before a row gets more units, or is split.
const SHORTEST_CHAIN: usize = 4;
/// Splitting takes a second dispatch, which is not worth it for chains under this.
const SPLIT_CHAIN: usize = 32;

#[derive(Clone, Copy)]
pub struct Variant {
    pub name: &'static str,
    /// The units of a team, where 0 means a subgroup's.
    team: usize,
    subgroups: bool,
}

pub fn variants(abilities: &Abilities) -> impl Iterator<Item = Variant> {
    let all = [
        Variant { name: "unit", team: 1, subgroups: false },
        Variant { name: "team-16", team: 16, subgroups: false },
        Variant { name: "workgroup", team: UNITS, subgroups: false },
        Variant { name: "subgroup", team: 0, subgroups: true },
        Variant { name: "workgroup-of-subgroups", team: UNITS, subgroups: true },
    ];
    all.into_iter().filter(|variant| !variant.subgroups || abilities.subgroup_size > 0)
}

/// The size of a team, and whether it uses subgroups, for `items` rows of `steps` steps each.
fn team_for(planner: &Planner, items: usize, steps: usize, across: bool) -> (usize, bool) {
    let abilities = planner.abilities;
    let class = match steps {
        _ if across => Class::ReduceAcross,
        ..=128 => Class::ReduceShort,
        _ => Class::ReduceLong,
    };
    if let Some(variant) = planner.choices.get(class).and_then(|index| variants(abilities).nth(index)) {
        return (if variant.team == 0 { abilities.subgroup_size } else { variant.team }, variant.subgroups);
    }
    let to_fill = abilities.busy_units().div_ceil(items);
    // Neighbouring units should read neighbouring memory: that takes a team along a row, and many teams across rows.
    let wanted = match across {
        true => to_fill.min(UNITS / items.next_power_of_two().min(16)),
        false => to_fill.max(32).max(steps / (4 * SHORTEST_CHAIN)),
    };
    let most = if across || to_fill > 1 { steps } else { steps.div_ceil(SHORTEST_CHAIN) };
    let team = wanted.min(most).next_power_of_two().min(UNITS);
    (team, abilities.subgroup_size > 0 && team > 1 && !across)
}

pub(super) fn reduce(planner: &mut Planner, op: &Reduce, out: Binding) {
    let (mut shape, mut x, mut source) = (op.shape, op.x, None);
    loop {
        let (outer, &[columns, length]) = shape.split_last_chunk().expect("two axes");
        let across = columns >= 4 && x.step() != 1 && x.row_step() < x.step();
        let (rows, per_step) = (outer.iter().product::<usize>(), if across { 1 } else { 4 });
        let (items, steps) = (rows * if across { columns.div_ceil(4) } else { columns }, length.div_ceil(per_step));
        let (team, subgroups) = team_for(planner, items, steps, across);
        let chain = steps.div_ceil(team);
        let to_fill = 2 * planner.abilities.busy_units() / items.saturating_mul(team);
        let splits = if chain >= SPLIT_CHAIN { to_fill.min(chain / SHORTEST_CHAIN) } else { 1 }
            .max(chain.div_ceil(LONGEST_CHAIN));
        let span = chain.div_ceil(splits) * team * per_step;
        let splits = length.div_ceil(span);

        let mut dispatch = Dispatch::new(if subgroups { "reduce-subgroups" } else { "reduce" });
        dispatch.read(&x, Some(shape.len() - 1 - usize::from(across)));
        if let Some((partials, companions)) = source {
            dispatch.bindings[0] = partials;
            dispatch.set(&[(COMPANIONS_IN, companions)]);
        }
        dispatch.table(0, outer, &[x]);
        let flags =
            [op.kind as u32, op.x.dtype.wide() as u32, across.into(), source.is_some().into(), (splits > 1).into()];
        dispatch.flags[flag::reduce::KIND..=flag::reduce::TO_PARTIALS].copy_from_slice(&flags);
        let spacing = if across { UNITS / team } else { 1 };
        dispatch.set(&[
            (COLUMNS, columns),
            (DEPTH, length),
            (SPAN, span),
            (SPLITS, splits),
            (TOTAL_LENGTH, op.shape[op.shape.len() - 1]),
        ]);
        dispatch.set(&[(TEAM_SHIFT, log2(team)), (SPACING_SHIFT, log2(spacing)), (OUTPUT_STEP, 1)]);
        dispatch.workgroups = splits;
        if splits == 1 {
            return planner.launch(dispatch, out, items, UNITS / team);
        }

        // The partial states are laid out so that the next pass reads them the same way, and aligned.
        let outputs = rows * columns;
        let strides = if across { [1, outputs.next_multiple_of(4)] } else { [splits.next_multiple_of(4), 1] };
        let companions = strides[0] * strides[1] * if across { splits } else { outputs };
        let partials = planner.temporary(2 * companions);
        dispatch.set(&[(OUTPUT_STEP, strides[0]), (SPLIT_STEP, strides[1]), (COMPANIONS_OUT, companions)]);
        planner.launch(dispatch, partials, items, UNITS / team);
        (shape, source) = (dims(&[outputs, splits]), Some((partials, companions)));
        x = Operand { dtype: DType::U32, offset: 0, strides: dims(&strides), ..x };
    }
}

pub(super) fn normalize(planner: &mut Planner, op: &Normalize, out: Binding) {
    let (&length, outer) = op.shape.split_last().expect("an axis");
    let (rows, steps) = (outer.iter().product(), length.div_ceil(4));
    let (team, subgroups) = team_for(planner, rows, steps, false);
    // A row cannot be split here, so a long one keeps its sums short by taking more units than were chosen.
    let team = team.max(steps.div_ceil(LONGEST_CHAIN).next_power_of_two().min(UNITS));
    let mut dispatch = Dispatch::new(if subgroups { "normalize-subgroups" } else { "normalize" });
    op.inputs.iter().for_each(|input| dispatch.read_rows(input));
    dispatch.table(0, outer, &op.inputs);
    dispatch.flags[flag::normalize::KIND] = op.kind as u32;
    dispatch.set(&[
        (DEPTH, length),
        (TEAM_SHIFT, log2(team)),
        (word::normalize::EPSILON, op.epsilon.to_bits() as usize),
    ]);
    planner.launch(dispatch, out, rows, UNITS / team);
}

pub(super) fn top_k(planner: &mut Planner, op: &TopK, out: Binding) {
    let (&length, outer) = op.shape.split_last().expect("an axis");
    let rows: usize = outer.iter().product();
    // Each row is `runs` sorted runs of `size` entries, or at first its own elements.
    let (mut runs, mut size, mut entries) = (length, 1, None);
    while entries.is_none() || runs > 1 {
        // Sorting again only pays if it drops most of what it sorts.
        let sorts = entries.is_none() || op.k <= SORT_SIZE / 4;
        let span = if sorts { (runs * size).next_power_of_two().clamp(2, SORT_SIZE) } else { size };
        let (next_runs, keep) =
            if sorts { ((runs * size).div_ceil(span), op.k.min(span)) } else { (runs.div_ceil(2), op.k.min(2 * size)) };

        let mut dispatch = Dispatch::new(if sorts { "sort" } else { "merge" });
        match entries {
            Some(entries) => dispatch.bind(entries, access::SAME),
            None => dispatch.read_singly(&op.x),
        }
        dispatch.table(0, outer, &[op.x]);
        let flags = [op.x.dtype.wide() as u32, (!op.largest).into(), entries.is_some().into(), (next_runs > 1).into()];
        dispatch.flags[flag::top_k::DOMAIN..=flag::top_k::TO_ENTRIES].copy_from_slice(&flags);
        dispatch.set(&[(DEPTH, runs * size), (SPAN, span), (RUNS, if sorts { next_runs } else { runs }), (KEEP, keep)]);
        let target = if next_runs > 1 { planner.temporary((rows * next_runs).saturating_mul(2 * keep)) } else { out };
        match sorts {
            true => planner.launch(dispatch, target, rows * next_runs, 1),
            false => planner.launch_units(dispatch, target, (rows * next_runs).saturating_mul(2 * size)),
        }
        (runs, size, entries) = (next_runs, keep, Some(target));
    }
}
