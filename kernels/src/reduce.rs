//! Reductions. A unit's four lanes run along one row, or across four rows; a long axis is split among workgroups,
//! whose partial states a later dispatch of the same kernel merges.

use cubecl::prelude::*;

use crate::abi::UNITS;
use crate::abi::flag::reduce as flag;
use crate::abi::word::reduce::{COMPANIONS_IN, COMPANIONS_OUT, OUTPUT_STEP, SPLIT_STEP, SPLITS, TOTAL_LENGTH};
use crate::abi::word::{COLUMNS, COUNT, DEPTH, SPAN, TEAM_SHIFT};
use crate::codes::{DType, Reduction};
use crate::math::{SIGN, equals, is_nan, log, magnitude};
use crate::read::{
    F4, U4, below, bits, fetch, floats, ints, locate, named, quad, row_steps, run, steps, store, workgroup,
};
use crate::team::{exchange, member, spacing, team, team_size, unit_number};

/// What is folded. Its state is a value in each lane, with a companion for some: an index, or a sum of exponentials.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Fold {
    kind: u32,
    domain: u32,
}

/// A value as a u32 that is greatest where the value is the most wanted. NaN is above all, and -0 equals 0.
#[cube]
pub fn key(x: U4, domain: u32, least: bool) -> U4 {
    let flip = U4::new(select(least, u32::MAX, 0u32));
    let mut key = x ^ U4::new(select(domain == comptime!(DType::I32 as u32), SIGN, 0u32)) ^ flip;
    if domain == comptime!(DType::F32 as u32) {
        let ordered = select_many(below(x, SIGN), x + U4::new(SIGN), U4::new(0) - x);
        key = select_many(is_nan(x), U4::new(u32::MAX), ordered ^ flip);
    }
    key
}

#[cube]
impl Fold {
    fn is_float(self) -> bool {
        self.domain == comptime!(DType::F32 as u32)
    }

    fn is_paired(self) -> bool {
        self.kind == comptime!(Reduction::LogSumExp as u32) || self.kind >= comptime!(Reduction::ArgMax as u32)
    }

    fn wants_least(self) -> bool {
        self.kind == comptime!(Reduction::Min as u32) || self.kind == comptime!(Reduction::ArgMin as u32)
    }

    /// The value of an empty state. Its companion is 0, so if no key beats it, the first element wins.
    fn start(self) -> U4 {
        let one = select(self.is_float(), comptime!(1f32.to_bits()), 1u32);
        let other = select(self.kind == comptime!(Reduction::LogSumExp as u32), comptime!(f32::MIN.to_bits()), 0u32);
        U4::new(select(self.kind == comptime!(Reduction::Prod as u32), one, other))
    }

    /// An element as the value of a state.
    fn lift(self, x: U4) -> U4 {
        let mut value = x;
        if (self.kind == comptime!(Reduction::L1 as u32) || self.kind == comptime!(Reduction::MaxAbs as u32))
            && self.domain != comptime!(DType::U32 as u32)
        {
            value = select(self.is_float(), magnitude(x), bits::<i32>(ints(x).abs()));
        }
        if self.kind == comptime!(Reduction::SumSquare as u32) || self.kind == comptime!(Reduction::L2 as u32) {
            value = select(self.is_float(), bits::<f32>(floats(x) * floats(x)), x * x);
        } else if self.kind >= comptime!(Reduction::Max as u32) {
            value = key(value, self.domain, self.wants_least());
        }
        value
    }

    fn merge(self, value: &mut U4, companion: &mut U4, other: U4, other_companion: U4) {
        let (a, b) = (floats(*value), floats(other));
        if self.kind >= comptime!(Reduction::Max as u32) {
            let tied = select_many(value.equal(&other), other_companion.min(*companion), *companion);
            *companion = select_many(value.less_than(&other), other_companion, tied);
            *value = other.max(*value);
        } else if self.kind == comptime!(Reduction::LogSumExp as u32) {
            let ratio = select_many(value.equal(&other), F4::new(1.0f32), (-(a - b).abs()).exp());
            let (s, t) = (floats(*companion), floats(other_companion));
            *companion = bits::<f32>(select_many(a.less_than(&b), fma(s, ratio, t), fma(t, ratio, s)));
            *value = select_many(a.less_than(&b), other, *value);
        } else if self.kind == comptime!(Reduction::Prod as u32) {
            *value = select(self.is_float(), bits::<f32>(a * b), *value * other);
        } else {
            *value = select(self.is_float(), bits::<f32>(a + b), *value + other);
        }
    }

    fn finish(self, value: U4, companion: U4, length: u32) -> U4 {
        let mut result = value;
        if self.kind >= comptime!(Reduction::ArgMax as u32) {
            result = companion;
        } else if self.kind >= comptime!(Reduction::Max as u32) {
            let key = value ^ U4::new(select(self.wants_least(), u32::MAX, 0u32));
            result = key ^ U4::new(select(self.domain == comptime!(DType::I32 as u32), SIGN, 0u32));
            if self.is_float() {
                let number = select_many(below(key, SIGN), U4::new(0) - key, key - U4::new(SIGN));
                result = select_many(equals(value, u32::MAX), value, number);
            }
        } else if self.kind == comptime!(Reduction::Mean as u32) {
            result = bits::<f32>(floats(value) / F4::new(length as f32));
        } else if self.kind == comptime!(Reduction::L2 as u32) {
            result = bits::<f32>(floats(value).sqrt());
        } else if self.kind == comptime!(Reduction::LogSumExp as u32) {
            result = bits::<f32>(floats(value) + log(floats(companion)));
        }
        result
    }
}

#[cube]
fn rotate(x: U4) -> U4 {
    crate::map::push(x, x.extract(0usize))
}

#[cube]
pub fn reduce(flags: &[u32], parameters: &[U4], x: &[U4], out: &mut [u32], #[comptime] subgroups: bool) {
    let fold = Fold { kind: flags[flag::KIND], domain: flags[flag::DOMAIN] };
    let across = flags[flag::ACROSS] != 0;
    let unit = unit_number(subgroups);
    let (splits, columns) = (named(parameters, SPLITS), named(parameters, COLUMNS));
    let split = workgroup() % splits;
    // An item is one output, or four neighbours along the last kept axis.
    let item =
        workgroup() / splits * (comptime!(UNITS as u32) >> named(parameters, TEAM_SHIFT)) + team(parameters, unit);
    let (outputs, elements) = (select(across, 4u32, 1u32), select(across, 1u32, 4u32));
    let items_in_row = (columns + outputs - 1) / outputs;
    let (row, column) = (item / items_in_row, item % items_in_row * outputs);
    let (step, column_step) =
        (steps(parameters, 0usize).extract(0usize), row_steps(parameters, 0usize).extract(0usize));
    let first =
        run(locate(parameters, 0usize, row).extract(0usize) + column * column_step, select(across, column_step, step));

    let active = item < named(parameters, COUNT);
    let span = named(parameters, SPAN);
    let end = select(active, named(parameters, DEPTH).min((split + 1) * span), 0u32);
    let mut value = fold.start();
    let mut companion = U4::new(0);
    let mut j = split * span + member(parameters, unit) * elements;
    while j < end {
        let (at, index) = (first + U4::new(j * step), run(j, select(across, 0u32, 1u32)));
        let mut next = quad(x, at, flags[0]);
        let mut next_companion =
            select(fold.kind == comptime!(Reduction::LogSumExp as u32), bits::<f32>(F4::new(1.0f32)), index);
        if flags[flag::FROM_PARTIALS] == 0 {
            next = fold.lift(next);
        } else {
            next_companion = fetch(x, at + U4::new(named(parameters, COMPANIONS_IN)), flags[0]);
        }
        let valid = below(index, end);
        fold.merge(
            &mut value,
            &mut companion,
            select_many(valid, next, fold.start()),
            select_many(valid, next_companion, U4::new(0)),
        );
        j += team_size(parameters) * elements;
    }

    // The team's members merge first. Along a row, two more rounds then merge the lanes.
    let mut board = Shared::<[U4]>::new_slice(UNITS);
    let team_rounds = named(parameters, TEAM_SHIFT);
    for round in 0..team_rounds + select(across, 0u32, 2u32) {
        let mut other = rotate(value);
        let mut other_companion = rotate(companion);
        if round < team_rounds {
            other = exchange(value, unit, spacing(parameters) << round, &mut board, subgroups);
            if fold.is_paired() {
                other_companion = exchange(companion, unit, spacing(parameters) << round, &mut board, subgroups);
            }
        } else if round > team_rounds {
            other = rotate(other);
            other_companion = rotate(other_companion);
        }
        fold.merge(&mut value, &mut companion, other, other_companion);
    }

    if active && member(parameters, unit) == 0 {
        let (output_step, count) = (named(parameters, OUTPUT_STEP), outputs.min(columns - column));
        let at = (row * columns + column) * output_step + split * named(parameters, SPLIT_STEP);
        if flags[flag::TO_PARTIALS] == 0 {
            value = fold.finish(value, companion, named(parameters, TOTAL_LENGTH));
        } else if fold.is_paired() {
            store(out, at + named(parameters, COMPANIONS_OUT), output_step, count, companion);
        }
        store(out, at, output_step, count, value);
    }
}
