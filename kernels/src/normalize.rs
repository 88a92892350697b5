//! softmax, layerNorm and rmsNorm. A team reads its row three times: for a centre, for a spread, and to store it.
//!
//! layerNorm's rows may lie far from zero, so it only sums differences: first from the row's first value, then from
//! the rough mean that those give. What the rough mean lacks is taken off last.

use cubecl::prelude::*;

use crate::abi::UNITS;
use crate::abi::flag::normalize::KIND;
use crate::abi::word::normalize::EPSILON;
use crate::abi::word::{COUNT, DEPTH, TEAM_SHIFT};
use crate::codes::Normalization;
use crate::math::{INFINITY, SIGN, equals, exp};
use crate::read::{
    F4, U4, below, bits, float_bits, float_quad, floats, four, locate, named, named_float, run, steps, store, workgroup,
};
use crate::team::{exchange, member, team, team_size, unit_number};

#[cube]
pub fn normalize(
    flags: &[u32],
    parameters: &[U4],
    x: &[U4],
    scale: &[U4],
    bias: &[U4],
    out: &mut [u32],
    #[comptime] subgroups: bool,
) {
    let softmax = flags[KIND] == comptime!(Normalization::Softmax as u32);
    let unit = unit_number(subgroups);
    let row = workgroup() * (comptime!(UNITS as u32) >> named(parameters, TEAM_SHIFT)) + team(parameters, unit);
    let length = select(row < named(parameters, COUNT), named(parameters, DEPTH), 0u32);
    let (first, step) = (locate(parameters, 0usize, row), steps(parameters, 0usize));
    let mut board = Shared::<[U4]>::new_slice(UNITS);
    let mut centre = F4::new(0.0f32);
    if flags[KIND] == comptime!(Normalization::Layer as u32) {
        centre = F4::new(float_quad(x, run(first.extract(0usize), step.extract(0usize)), flags[0]).extract(0usize));
    }
    let mut factor = 0.0f32;
    let mut remainder = 0.0f32;

    for pass in u32::cast_from(flags[KIND] == comptime!(Normalization::Rms as u32))..3 {
        let finds_max = softmax && pass == 0;
        // Starting from the least finite value makes a row of -Infinity give zeros.
        let empty = F4::new(select(finds_max, f32::MIN, 0.0f32));
        let mut total = empty;
        let mut squares = F4::new(0.0f32);
        let mut j = member(parameters, unit) * 4;
        while j < length {
            let at = first + step * U4::new(j);
            let value_bits = float_bits(x, run(at.extract(0usize), step.extract(0usize)), flags[0]);
            let mut gain = F4::new(1.0f32);
            let mut shift_bits = U4::new(0);
            if softmax || pass == 2 {
                gain = float_quad(scale, run(at.extract(1usize), step.extract(1usize)), flags[1]);
                shift_bits = float_bits(bias, run(at.extract(2usize), step.extract(2usize)), flags[2]);
            }
            let shift = floats(shift_bits);
            let mut value = floats(value_bits);
            if softmax {
                let logit = fma(value, gain, shift);
                // A logit is -Infinity by its mask or by itself, and only the bits say so on every GPU.
                let signed = value_bits ^ (bits::<f32>(gain) & U4::new(SIGN));
                let least = comptime!(SIGN | INFINITY);
                let masked = equals(select_many(equals(shift_bits, least), shift_bits, signed), least);
                value = select_many(masked, empty, select(pass == 0, logit, exp(logit - centre)));
            } else {
                value -= centre;
            }
            if pass == 2 {
                value = fma(value, F4::new(factor), F4::new(remainder));
                store(
                    out,
                    row * length + j,
                    1,
                    length - j,
                    bits::<f32>(select(softmax, value, fma(value, gain, shift))),
                );
            }
            value = select_many(below(run(j, 1), length), value, empty);
            total = select(finds_max, total.max(value), total + value);
            squares = fma(value, value, squares);
            j += team_size(parameters) * 4;
        }
        if pass < 2 {
            let greatest =
                total.extract(0usize).max(total.extract(1usize)).max(total.extract(2usize).max(total.extract(3usize)));
            let mut pair =
                four::<f32>(select(finds_max, greatest, total.vector_sum()), squares.vector_sum(), 0.0f32, 0.0f32);
            for round in 0..named(parameters, TEAM_SHIFT) {
                let other = floats(exchange(bits::<f32>(pair), unit, 1 << round, &mut board, subgroups));
                pair = select(finds_max, pair.max(other), pair + other);
            }
            let result = pair.extract(0usize);
            let mean = select(flags[KIND] == comptime!(Normalization::Layer as u32), result / length as f32, 0.0f32);
            if pass == 0 {
                centre += F4::new(select(softmax, result, mean));
            } else if !softmax {
                let variance = pair.extract(1usize) / length as f32 - mean * mean;
                factor =
                    1.0f32 / (select(variance < 0.0f32, 0.0f32, variance) + named_float(parameters, EPSILON)).sqrt();
                remainder = -mean * factor;
            } else if u32::reinterpret(result) != 0 {
                factor = 1.0f32 / result;
            }
        }
    }
}
