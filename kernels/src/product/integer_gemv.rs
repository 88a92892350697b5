//! The exact 8-bit product of one row at a time. Units are numbered across the columns first, and then along K.

use cubecl::prelude::*;
use webgemm_abi::kernels::UNITS;

use super::dots::{ONES, dots};
use super::integer::{ByteSums, fetch_a, fetch_b, signed_a, store_results};
use super::work::Work;
use crate::arguments::IntegerGemv;
use crate::lanes::{I4, U4, bits};

#[cube]
pub fn integer_gemv(args: IntegerGemv, out: &mut [u32], #[comptime] packed_dot: bool) {
    let (integer, team) = (args.integer(), args.team());
    let product = integer.product();
    if product.slice().is_beyond() {
        terminate!();
    }
    let (unit, work, a) = (UNIT_POS_X, Work::of_workgroup(product), product.a());
    let (row, column) = (work.row_tile, (work.column_tile * team.spacing() + unit % team.spacing()) * 4);
    let starts = product.batch().locate(work.plane);
    let (a_start, b_start) = (a.pick(starts) + row * a.row_step(), product.b().view().pick(starts));

    let mut products = I4::new(0);
    let mut row_sums = I4::new(0);
    let mut column_sums = I4::new(0);
    for first_k in range_stepped(16 * team.member(unit), product.k(), 16 * team.size()) {
        let left = signed_a(integer, fetch_a(integer, a_start, first_k));
        row_sums += dots(ONES, left, packed_dot);
        #[unroll]
        for word in 0..4usize {
            let k = first_k + comptime!(4 * word as u32);
            let right = select(k < product.k(), fetch_b(product, b_start, k, column), U4::new(0));
            products += dots(left.extract(word), right, packed_dot);
            column_sums += dots(ONES, right, packed_dot);
        }
    }

    let mut scratch = Shared::<[U4]>::new_slice(UNITS);
    let sums = ByteSums {
        products: bits::<i32>(team.sum::<i32>(products, unit, &mut scratch)),
        row: bits::<i32>(team.sum::<i32>(row_sums, unit, &mut scratch)).vector_sum(),
        columns: bits::<i32>(team.sum::<i32>(column_sums, unit, &mut scratch)),
    };
    if team.member(unit) == 0 && product.result().contains(row, column) {
        store_results(integer, work, row, column, sums, out);
    }
}
