//! The float product with no staging: a gemv for few rows, in which a team of units splits K, and a plain 4 by 4
//! kernel for GPUs whose shared memory is no faster than their cache, and for batches of tiny products.

use cubecl::prelude::*;
use webgemm_abi::codes::{MIN_GROUP, STRETCH};
use webgemm_abi::kernels::RhsKind;
use webgemm_abi::kernels::variants::Direct;

use super::sums::{carry, shift_down, zeros};
use super::work::{Work, store_columns};
use crate::arguments::{DirectProduct, Rhs, View};
use crate::grid::workgroup;
use crate::lanes::{F4, U4, below, bits, floats, four, ramp};

/// Units are numbered across the columns first, then along K, then down the rows, then through the tiles.
#[cube]
pub fn direct(args: DirectProduct, out: &mut [u32], #[comptime] variant: Direct) {
    let (product, team) = (args.product(), args.team());
    let rows = comptime!(variant.rows);
    let mut units = comptime!(variant.units as u32).runtime();
    let mut tile = product.slice().workgroup();
    if comptime!(!variant.teams) {
        units >>= args.tiles_shift();
        tile = product.slice().first() + (workgroup() << args.tiles_shift()) + UNIT_POS_X / units;
    }
    if tile >= product.slice().end() {
        terminate!();
    }
    let (unit, work) = (UNIT_POS_X % units, Work::of_tile(product, tile));
    let row_shift = team.spacing_shift() + team.size_shift();
    let units_down = units >> row_shift;
    let first_row = (work.row_tile * units_down + (unit >> row_shift)) * comptime!(rows as u32);
    let column = (work.column_tile * team.spacing() + unit % team.spacing()) * 4;
    let (a, b, starts) = (product.a(), product.b(), product.batch().locate(work.plane));
    let strip = Strip { a, start: a.pick(starts) + first_row * a.row_step(), end_k: work.end_k };

    let mut sums = zeros(rows);
    let mut carried = zeros(rows);
    let mut summed = 0u32;
    let step_k = select(b.is_quantized(), comptime!(MIN_GROUP as u32), 4u32);
    let stride = team.size() * step_k;
    for k in range_stepped(work.first_k + team.member(unit) * step_k, work.end_k, stride) {
        if b.is_quantized() {
            add_quantized_step(strip, b, k, column, &mut sums, rows);
        } else {
            let block = load_block(b, b.locate(b.view().pick(starts), k, column), work.end_k - k);
            let mut unused_totals = zeros(rows);
            accumulate(strip, k, &block, &mut sums, &mut unused_totals, rows);
        }
        summed += step_k;
        let is_last = k + stride >= work.end_k;
        if args.long_k() && (is_last || summed == comptime!(STRETCH as u32)) {
            carry(&mut sums, &mut carried, is_last, rows);
            summed = 0;
        }
    }

    let term_starts = args.epilogue().batch().locate(work.plane);
    for i in 0..comptime!(rows as u32) {
        let mut sum = sums[0];
        if comptime!(variant.teams) {
            let mut scratch = Shared::<[U4]>::new_slice(variant.units);
            sum = team.sum::<f32>(sum, unit, &mut scratch);
        }
        let row = first_row + i;
        if team.member(unit) == 0 && product.result().contains(row, column) {
            let value = args.epilogue().apply(term_starts, row, column, sum);
            store_columns::<u32>(product.result(), out, work.output_plane, row, column, value);
        }
        shift_down::<F4>(&mut sums, rows);
    }
}

/// A unit's rows of A.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Strip {
    a: View,
    start: u32,
    end_k: u32,
}

/// Four steps of K by four columns of a matrix or of dense weights, from `corner` on. Beyond K they are 0.
#[cube]
pub fn load_block(b: Rhs, corner: u32, k_left: u32) -> Array<F4> {
    let (view, transposed) = (b.view(), b.kind().is(RhsKind::Transposed));
    let (step, row_step) = (view.step(), view.row_step());
    // Each line runs along the faster axis, so those of a transposed matrix are its columns.
    let mut lines = Array::<F4>::new(4usize);
    #[unroll]
    for e in 0..4usize {
        let first = corner + comptime!(e as u32) * select(transposed, step, row_step);
        let at = ramp(first, select(transposed, row_step, step));
        lines[e] = floats(b.widen(view.fetch(at), at));
    }
    let mut block = Array::<F4>::new(4usize);
    #[unroll]
    for e in 0..4usize {
        let across = four::<f32>(lines[0].extract(e), lines[1].extract(e), lines[2].extract(e), lines[3].extract(e));
        let row = select(transposed, across, lines[e]);
        block[e] = floats(select(comptime!(e as u32) < k_left, bits::<f32>(row), U4::new(0)));
    }
    block
}

/// Adds `MIN_GROUP` steps of K to `sums`. Their codes share a scale, so they are summed first and scaled once.
#[cube]
fn add_quantized_step(strip: Strip, b: Rhs, k: u32, column: u32, sums: &mut Array<F4>, #[comptime] rows: usize) {
    let scaling = b.scaling(k, column);
    let mut block = Array::<F4>::new(4usize);
    let mut code_sums = zeros(rows);
    let mut totals = zeros(rows);
    #[unroll]
    for quad in 0..comptime!(MIN_GROUP as u32 / 4) {
        let words = b.code_words(k, comptime!(4 * quad), column);
        #[unroll]
        for e in 0..4usize {
            block[e] = b.codes(words, comptime!(4 * quad + e as u32));
        }
        accumulate(strip, k + comptime!(4 * quad), &block, &mut code_sums, &mut totals, rows);
    }
    #[unroll]
    for i in 0..rows {
        sums[i] += scaling.apply(code_sums[i], totals[i].vector_sum());
    }
}

/// Adds the products of `block` with each row of A, from `k` on, to `sums`, and those values of A to `totals`.
#[cube]
fn accumulate(
    strip: Strip,
    k: u32,
    block: &Array<F4>,
    sums: &mut Array<F4>,
    totals: &mut Array<F4>,
    #[comptime] rows: usize,
) {
    let (step, row_step) = (strip.a.step(), strip.a.row_step());
    #[unroll]
    for i in 0..rows {
        let values = strip.a.read_floats(ramp(strip.start + comptime!(i as u32) * row_step + k * step, step));
        let x = floats(select_many(below(ramp(k, 1), strip.end_k), bits::<f32>(values), U4::new(0)));
        totals[i] += x;
        #[unroll]
        for e in 0..4usize {
            sums[i] = fma(F4::new(x.extract(e)), block[e], sums[i]);
        }
    }
}
