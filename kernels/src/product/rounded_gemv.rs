//! One row times quantized weights, in dot products of bytes. Each workgroup rounds the row into shared memory for
//! itself, which spares a dispatch. Its units are numbered across the columns first, and then along K.

use cubecl::prelude::*;
use webgemm_abi::codes::MIN_GROUP;
use webgemm_abi::kernels::UNITS;

use super::dots::dots;
use super::rounding::{codes_of, greatest, read_sixteen, scale_of, total_of};
use super::work::{Work, store_columns};
use crate::arguments::RoundedGemv;
use crate::lanes::{F4, I4, U4};

#[cube]
pub fn rounded_gemv(args: RoundedGemv, out: &mut [u32]) {
    let (product, team) = (args.product(), args.team());
    if product.slice().is_beyond() {
        terminate!();
    }
    let (unit, work, a, b) = (UNIT_POS_X, Work::of_workgroup(product), product.a(), product.b());
    let (row, column) = (work.row_tile, (work.column_tile * team.spacing() + unit % team.spacing()) * 4);
    let a_start = a.pick(product.batch().locate(work.plane)) + row * a.row_step();
    let (run_k, runs) = (comptime!(MIN_GROUP as u32), comptime!(UNITS as u32));
    let mut codes = Shared::<[U4]>::new_slice(UNITS);
    let mut scales = Shared::<[f32]>::new_slice(UNITS);

    let mut sums = F4::new(0.0f32);
    for first_k in range_stepped(work.first_k, work.end_k, runs * run_k) {
        let values = read_sixteen(a, a_start, first_k + unit * run_k, work.end_k);
        let top = greatest(&values);
        codes[unit as usize] = codes_of(&values, top);
        scales[unit as usize] = scale_of(top);
        sync_cube();
        let runs_left = (work.end_k - first_k + comptime!(run_k - 1)) / run_k;
        for run in range_stepped(team.member(unit), runs_left.min(runs), team.size()) {
            let (k, left) = (first_k + run * run_k, codes[run as usize]);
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

    let total = team.sum::<f32>(sums, unit, &mut codes);
    if team.member(unit) == 0 && product.result().contains(row, column) {
        let value = args.epilogue().apply(args.epilogue().batch().locate(work.plane), row, column, total);
        store_columns::<u32>(product.result(), out, work.output_plane, row, column, value);
    }
}
