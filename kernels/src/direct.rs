//! The float product with no staging: a gemv for few rows, in which a team of units splits K, and a plain 4 by 4
//! kernel for GPUs whose shared memory is no faster than their cache.

use cubecl::prelude::*;

use crate::abi::flag::product::{LONG_K, RIGHT};
use crate::abi::word::{COUNT, SPACING_SHIFT, TEAM_SHIFT};
use crate::abi::{Direct, Right};
use crate::codes::{MIN_GROUP, STRETCH};
use crate::epilogue::{Place, finish, is_inside, offsets, store_columns};
use crate::map::column;
use crate::read::{F4, U4, below, bits, float_quad, floats, locate, named, row_steps, run, steps, workgroup};
use crate::right::{Scaling, code_words, codes, dense_place, is_quantized};
use crate::team::{exchange, member, spacing, team_size};
use crate::tile::{carry, zeros};

/// Fills `block` with four steps of K by four columns of a matrix or of dense weights.
#[cube]
fn load_block(flags: &[u32], parameters: &[U4], b: &[U4], corner: u32, steps_left: u32, block: &mut Array<F4>) {
    let transposed = flags[RIGHT] == comptime!(Right::Transposed as u32);
    let (step, row_step) = (steps(parameters, 0usize).extract(1usize), row_steps(parameters, 0usize).extract(1usize));
    let mut lines = Array::<F4>::new(4usize);
    #[unroll]
    for e in 0..4usize {
        let first = corner + comptime!(e as u32) * select(transposed, step, row_step);
        lines[e] = float_quad(b, run(first, select(transposed, row_step, step)), flags[1]);
    }
    #[unroll]
    for e in 0..4usize {
        let line = select(transposed, column::<f32>(lines[0], lines[1], lines[2], lines[3], e), lines[e]);
        block[e] = floats(select(comptime!(e as u32) < steps_left, bits::<f32>(line), U4::new(0)));
    }
}

/// Adds the products of `block` with each row of A, from `k` on, to `sums`, and those values of A to `totals`.
#[cube]
fn accumulate(
    flags: &[u32],
    parameters: &[U4],
    a: &[U4],
    a_start: u32,
    k: u32,
    end_k: u32,
    block: &Array<F4>,
    sums: &mut Array<F4>,
    totals: &mut Array<F4>,
    #[comptime] rows: usize,
) {
    let (step, row_step) = (steps(parameters, 0usize).extract(0usize), row_steps(parameters, 0usize).extract(0usize));
    #[unroll]
    for i in 0..rows {
        let values = float_quad(a, run(a_start + comptime!(i as u32) * row_step + k * step, step), flags[0]);
        let x = floats(select_many(below(run(k, 1), end_k), bits::<f32>(values), U4::new(0)));
        totals[i] += x;
        #[unroll]
        for e in 0..4usize {
            sums[i] = fma(F4::new(x.extract(e)), block[e], sums[i]);
        }
    }
}

/// Units are numbered across the columns first, then along K, then down the rows.
#[cube]
pub fn direct(
    flags: &[u32],
    parameters: &[U4],
    a: &[U4],
    b: &[U4],
    c: &[U4],
    bias: &[U4],
    out: &mut [u32],
    #[comptime] variant: Direct,
) {
    if workgroup() >= named(parameters, COUNT) {
        terminate!();
    }
    let rows = comptime!(variant.rows);
    let (unit, place) = (UNIT_POS_X, Place::of_workgroup(parameters));
    let row_shift = named(parameters, SPACING_SHIFT) + named(parameters, TEAM_SHIFT);
    let first_row = (place.row_tile * (comptime!(variant.units as u32) >> row_shift) + (unit >> row_shift))
        * comptime!(rows as u32);
    let first_column = (place.column_tile * spacing(parameters) + unit % spacing(parameters)) * 4;
    let starts = locate(parameters, 0usize, place.plane);
    let a_start = starts.extract(0usize) + first_row * row_steps(parameters, 0usize).extract(0usize);

    let mut sums = zeros(rows);
    let mut carried = zeros(rows);
    let mut summed = 0u32;
    let span = select(is_quantized(flags), comptime!(MIN_GROUP as u32), 4u32);
    let stride = team_size(parameters) * span;
    for k in range_stepped(place.first_k + member(parameters, unit) * span, place.end_k, stride) {
        let mut block = Array::<F4>::new(4usize);
        let mut totals = zeros(rows);
        if is_quantized(flags) {
            // Codes are summed over a span that shares a scale, and scaled once.
            let scaling = Scaling::at(flags, parameters, b, k, first_column);
            let mut parts = zeros(rows);
            #[unroll]
            for quad in 0..comptime!(MIN_GROUP as u32 / 4) {
                let words = code_words(flags, parameters, b, k, comptime!(4 * quad), first_column);
                #[unroll]
                for e in 0..4usize {
                    block[e] = codes(flags, words, comptime!(4 * quad + e as u32));
                }
                accumulate(
                    flags,
                    parameters,
                    a,
                    a_start,
                    k + comptime!(4 * quad),
                    place.end_k,
                    &block,
                    &mut parts,
                    &mut totals,
                    rows,
                );
            }
            #[unroll]
            for i in 0..rows {
                sums[i] += scaling.apply(parts[i], totals[i].vector_sum());
            }
        } else {
            let corner = dense_place(flags, parameters, starts.extract(1usize), k, first_column);
            load_block(flags, parameters, b, corner, place.end_k - k, &mut block);
            accumulate(flags, parameters, a, a_start, k, place.end_k, &block, &mut sums, &mut totals, rows);
        }
        summed += span;
        let is_last = k + stride >= place.end_k;
        if flags[LONG_K] != 0 && (is_last || summed == comptime!(STRETCH as u32)) {
            carry(&mut sums, &mut carried, is_last, rows);
            summed = 0;
        }
    }

    // As in the tiled kernel, the sums shift down a register each time round.
    let addends = locate(parameters, 1usize, place.plane);
    for i in 0..comptime!(rows as u32) {
        let mut sum = sums[0];
        if comptime!(variant.teams) {
            let mut board = Shared::<[U4]>::new_slice(variant.units);
            for round in 0..named(parameters, TEAM_SHIFT) {
                sum += floats(exchange(bits::<f32>(sum), unit, spacing(parameters) << round, &mut board, false));
            }
        }
        if member(parameters, unit) == 0 && is_inside(parameters, first_row + i, first_column) {
            let at = offsets(parameters, 1usize, addends, first_row + i, first_column);
            store_columns::<u32>(
                parameters,
                out,
                place.layer,
                first_row + i,
                first_column,
                finish(flags, parameters, c, bias, at, sum),
            );
        }
        #[unroll]
        for j in 1..rows {
            sums[comptime!(j - 1)] = sums[j];
        }
    }
}
