//! Joins the results that each split of the keys gave by itself. A unit takes one element, and its lanes four splits.

use cubecl::prelude::*;
use webgemm_abi::codes::SPLIT_STATE;

use super::queries::divided;
use crate::arguments::{Buffer, MergeSplits};
use crate::grid::global_unit;
use crate::lanes::{F4, U4, below, floats, four, never, ramp};
use crate::math::exp_below;

#[cube]
pub fn merge_splits(args: MergeSplits, out: &mut [u32]) {
    let (unit, size, partials) = (global_unit(), args.size(), args.partials());
    if unit >= args.queries() * size {
        terminate!();
    }
    let (query, column) = (unit / size, unit % size);
    let mut tops = F4::new(f32::MIN);
    let mut totals = F4::new(0.0f32);
    let mut sums = F4::new(0.0f32);
    for first in range_stepped(0, args.splits(), 4u32) {
        // Beyond the last split, the last is read again, and has no weight.
        let splits = ramp(first, 1).min(U4::new(args.splits() - 1));
        let starts =
            (splits * U4::new(args.queries()) + U4::new(query)) * U4::new(size + comptime!(SPLIT_STATE as u32));
        let (results, own_tops) = (read(partials, starts, column), read(partials, starts, size));
        let own_totals =
            select_many(below(ramp(first, 1), args.splits()), read(partials, starts, size + 1), F4::new(0.0f32));
        let raised = tops.max(own_tops);
        let (shrinking, weights) =
            (exp_below(tops, raised, never()), exp_below(own_tops, raised, never()) * own_totals);
        sums = fma(sums, shrinking, results * weights);
        totals = fma(totals, shrinking, weights);
        tops = raised;
    }
    let top = tops.extract(0usize).max(tops.extract(1usize)).max(tops.extract(2usize).max(tops.extract(3usize)));
    let shrinking = exp_below(tops, F4::new(top), never());
    out[unit as usize] = u32::reinterpret(divided(sums * shrinking, (totals * shrinking).vector_sum()).vector_sum());
}

/// One word of each of four rows.
#[cube]
fn read(partials: Buffer, starts: U4, word: u32) -> F4 {
    floats(four::<u32>(
        partials.word(starts.extract(0usize) + word),
        partials.word(starts.extract(1usize) + word),
        partials.word(starts.extract(2usize) + word),
        partials.word(starts.extract(3usize) + word),
    ))
}
