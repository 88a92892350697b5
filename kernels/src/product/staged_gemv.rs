//! One row times weights. Each workgroup brings the row to shared memory for itself, through the prologue, and rounded
//! to bytes or as floats. That spares a dispatch or two. Its units are numbered across the columns first, then along K.

use cubecl::prelude::*;
use webgemm_abi::codes::MIN_GROUP;
use webgemm_abi::kernels::UNITS;

use super::direct::load_block;
use super::dots::dots;
use super::prologue::RowReader;
use super::rounding::{codes_of, greatest, scale_of, total_of};
use super::work::{Work, store_columns};
use crate::arguments::{Rhs, StagedGemv};
use crate::lanes::{F4, I4, U4, floats};
use crate::team::Gathering;

/// The K that a member takes in one go, which shares a scale.
const RUN: u32 = MIN_GROUP as u32;

#[cube]
pub fn staged_gemv(args: StagedGemv, out: &mut [u32], #[comptime] rounds: bool) {
    let (product, team) = (args.product(), args.team());
    if product.slice().is_beyond() {
        terminate!();
    }
    let (unit, work, a) = (UNIT_POS_X, Work::of_workgroup(product), product.a());
    let (row, column) = (work.row_tile, (work.column_tile * team.spacing() + unit % team.spacing()) * 4);
    let start = a.pick(product.batch().locate(work.plane)) + row * a.row_step();
    let mut reader = RowReader { start, end_k: work.end_k, squares: F4::new(0.0f32) };
    let mut gathering = Gathering::new();

    let sums = if rounds {
        multiply_rounded(args, &mut reader, work.first_k, column, &mut gathering.slots)
    } else {
        multiply_floats(args, &mut reader, work.first_k, column, &mut gathering.slots)
    };

    let factor = args.prologue().factor(&reader, &mut gathering);
    let total = team.sum::<f32>(sums, unit, &mut gathering.slots) * factor;
    if team.member(unit) == 0 && product.result().contains(row, column) {
        let value = args.epilogue().apply(args.epilogue().batch().locate(work.plane), row, column, total);
        store_columns::<u32>(product.result(), out, work.output_plane, row, column, value);
    }
}

/// This unit's share of the sums, in dot products of bytes. Each unit stages one run at a time.
#[cube]
fn multiply_rounded(args: StagedGemv, row: &mut RowReader, first: u32, column: u32, codes: &mut Shared<[U4]>) -> F4 {
    let (unit, team, b, runs) = (UNIT_POS_X, args.team(), args.product().b(), comptime!(UNITS as u32));
    let end_k = row.end_k;
    let mut scales = Shared::<[f32]>::new_slice(UNITS);
    let mut sums = F4::new(0.0f32);
    for first_k in range_stepped(first, end_k, runs * RUN) {
        let runs_left = ((end_k - first_k + comptime!(RUN - 1)) / RUN).min(runs);
        if unit < runs_left {
            let mut values = Array::<U4>::new(4usize);
            #[unroll]
            for quad in 0..4usize {
                values[quad] =
                    args.prologue().read(args.product().a(), row, first_k + unit * RUN + comptime!(4 * quad as u32));
            }
            let top = greatest(&values);
            codes[unit as usize] = codes_of(&values, top);
            scales[unit as usize] = scale_of(top);
        }
        sync_cube();
        for run in range_stepped(team.member(unit), runs_left, team.size()) {
            let (k, left) = (first_k + run * RUN, codes[run as usize]);
            let mut products = I4::new(0);
            #[unroll]
            for word in 0..4usize {
                let ahead = comptime!(4 * word as u32);
                products += dots(left.extract(word), b.as_bytes(b.code_words(k, ahead, column), ahead), true);
            }
            let scaled = b.scaling(k, column).apply(F4::cast_from(products), total_of(left));
            sums = fma(scaled, F4::new(scales[run as usize]), sums);
        }
        sync_cube();
    }
    sums
}

/// As `multiply_rounded`, in floats. Each unit stages one quad at a time.
#[cube]
fn multiply_floats(args: StagedGemv, row: &mut RowReader, first: u32, column: u32, staged: &mut Shared<[U4]>) -> F4 {
    let (unit, team, b, depth) = (UNIT_POS_X, args.team(), args.product().b(), comptime!(4 * UNITS as u32));
    let (end_k, step) = (row.end_k, select(b.is_quantized(), RUN, 4u32));
    let mut sums = F4::new(0.0f32);
    for first_k in range_stepped(first, end_k, depth) {
        staged[unit as usize] = args.prologue().read(args.product().a(), row, first_k + 4 * unit);
        sync_cube();
        for ahead in range_stepped(team.member(unit) * step, (end_k - first_k).min(depth), team.size() * step) {
            let k = first_k + ahead;
            if b.is_quantized() {
                sums += quantized_run(b, k, column, &*staged, ahead / 4);
            } else {
                let (block, x) =
                    (load_block(b, b.locate(0, k, column), end_k - k), floats(staged[(ahead / 4) as usize]));
                #[unroll]
                for e in 0..4usize {
                    sums = fma(F4::new(x.extract(e)), block[e], sums);
                }
            }
        }
        sync_cube();
    }
    sums
}

/// The products of one run of weights with the staged floats from quad `first` on.
#[cube]
fn quantized_run(b: Rhs, k: u32, column: u32, staged: &Shared<[U4]>, first: u32) -> F4 {
    let mut code_sums = F4::new(0.0f32);
    let mut totals = F4::new(0.0f32);
    #[unroll]
    for quad in 0..comptime!(RUN / 4) {
        let (words, x) = (b.code_words(k, comptime!(4 * quad), column), floats(staged[(first + quad) as usize]));
        totals += x;
        #[unroll]
        for e in 0..4usize {
            code_sums = fma(F4::new(x.extract(e)), b.codes(words, comptime!(4 * quad + e as u32)), code_sums);
        }
    }
    b.scaling(k, column).apply(code_sums, totals.vector_sum())
}
