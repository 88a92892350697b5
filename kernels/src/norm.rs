//! layerNorm and rmsNorm. A team reads its row for the mean (layerNorm only), for the variance, and to store it.
//!
//! layerNorm's rows may lie far from zero, so it only sums differences: first from the row's first value, then from
//! the rough mean that those give. What the rough mean lacks is taken off last.

use cubecl::prelude::*;

use crate::arguments::{Norm, View};
use crate::lanes::{F4, four};
use crate::row::Row;
use crate::team::{Exchange, unit_number};

#[cube]
pub fn norm(args: Norm, out: &mut [u32], #[comptime] subgroups: bool) {
    let rows = args.rows();
    let (x, scale, bias) = (rows.x(), rows.scale(), rows.bias());
    let unit = unit_number(subgroups);
    let row = Row::of_unit(rows, unit);
    let mut exchange = Exchange::new(unit, rows.scratch(), subgroups);

    let mut centre = 0.0f32;
    if args.subtracts_mean() {
        let first = x.read_floats(x.along_row(row.starts)).extract(0usize);
        let (mean, _mean_square) = moments(x, row, first, &mut exchange);
        centre = first + mean;
    }
    let (mean, mean_square) = moments(x, row, centre, &mut exchange);
    let residual = select(args.subtracts_mean(), mean, 0.0f32);
    let variance = mean_square - residual * residual;
    // Unlike `max`, this keeps a NaN.
    let factor = 1.0f32 / (select(variance < 0.0f32, 0.0f32, variance) + args.epsilon()).sqrt();
    let correction = -residual * factor;

    for column in range_stepped(row.first, row.length, row.stride) {
        let at = row.at(column);
        let normalized = fma(x.read_floats(x.along_row(at)) - F4::new(centre), F4::new(factor), F4::new(correction));
        let value = fma(normalized, scale.read_floats(scale.along_row(at)), bias.read_floats(bias.along_row(at)));
        row.store(out, column, value);
    }
}

/// The mean of the row's differences from `centre`, and the mean of their squares.
#[cube]
fn moments(x: View, row: Row, centre: f32, exchange: &mut Exchange) -> (f32, f32) {
    let mut sums = F4::new(0.0f32);
    let mut squares = F4::new(0.0f32);
    for column in range_stepped(row.first, row.length, row.stride) {
        let values = x.read_floats(x.along_row(row.at(column)));
        let differences = row.pad(column, values - F4::new(centre), F4::new(0.0f32));
        sums += differences;
        squares = fma(differences, differences, squares);
    }
    let totals = row.combine(four::<f32>(sums.vector_sum(), squares.vector_sum(), 0.0f32, 0.0f32), exchange, false);
    (totals.extract(0usize) / row.length as f32, totals.extract(1usize) / row.length as f32)
}
