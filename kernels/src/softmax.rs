//! Softmax. A team reads its row three times: for the greatest logit, for the sum of exponentials, and to store it.

use cubecl::prelude::*;

use crate::arguments::{Rows, Softmax};
use crate::lanes::{B4, F4, U4, bits, floats, four};
use crate::math::{exp_below, is_masked};
use crate::row::Row;
use crate::team::{Exchange, unit_number};

#[cube]
pub fn softmax(args: Softmax, out: &mut [u32], #[comptime] subgroups: bool) {
    let rows = args.rows();
    let unit = unit_number(subgroups);
    let row = Row::of_unit(rows, unit);
    let mut exchange = Exchange::new(unit, rows.scratch(), subgroups);

    // Starting from the least finite value makes a row of -Infinity give zeros.
    let least = F4::new(f32::MIN);
    let mut maxima = least;
    for column in range_stepped(row.first, row.length, row.stride) {
        let (values, masked) = logits(rows, row.at(column));
        maxima = maxima.max(row.pad(column, select_many(masked, least, values), least));
    }
    let own =
        maxima.extract(0usize).max(maxima.extract(1usize)).max(maxima.extract(2usize).max(maxima.extract(3usize)));
    let greatest = row.combine(alone(own), &mut exchange, true).extract(0usize);

    let mut sums = F4::new(0.0f32);
    for column in range_stepped(row.first, row.length, row.stride) {
        sums += row.pad(column, exponentials(rows, row.at(column), greatest), F4::new(0.0f32));
    }
    let sum = row.combine(alone(sums.vector_sum()), &mut exchange, false).extract(0usize);
    let mut factor = 0.0f32;
    if u32::reinterpret(sum) != 0 {
        factor = 1.0f32 / sum;
    }

    for column in range_stepped(row.first, row.length, row.stride) {
        row.store(out, column, exponentials(rows, row.at(column), greatest) * F4::new(factor));
    }
}

/// `value` in the first lane of a quad.
#[cube]
fn alone(value: f32) -> F4 {
    four::<f32>(value, 0.0f32, 0.0f32, 0.0f32)
}

/// Four of `x * scale + bias`, and which of them are -Infinity.
#[cube]
fn logits(rows: Rows, at: U4) -> (F4, B4) {
    let x = rows.x().read_float_bits(rows.x().along_row(at));
    let scale = rows.scale().read_floats(rows.scale().along_row(at));
    let bias = rows.bias().read_float_bits(rows.bias().along_row(at));
    (fma(floats(x), scale, floats(bias)), is_masked(x, bits::<f32>(scale), bias))
}

#[cube]
fn exponentials(rows: Rows, at: U4, greatest: f32) -> F4 {
    let (values, masked) = logits(rows, at);
    exp_below(values, F4::new(greatest), masked)
}
