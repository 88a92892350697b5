//! Rounding runs of a row of A to signed bytes, each run with a scale of its own.

use cubecl::prelude::*;
use webgemm_abi::kernels::variants::{DOT_DEPTH, ROUNDED_QUADS};

use super::dots::{ONES, dots};
use crate::arguments::{RoundRows, View};
use crate::grid::global_unit;
use crate::lanes::{F4, I4, U4, below, bits, floats, four, pack_bytes, push, ramp};
use crate::math::magnitude;

/// Sixteen values of a row, from `first_k` on. Beyond `end_k` they are 0.
#[cube]
fn read_sixteen(a: View, start: u32, first_k: u32, end_k: u32) -> Array<U4> {
    let mut values = Array::<U4>::new(4usize);
    #[unroll]
    for quad in 0..4usize {
        let k = first_k + comptime!(4 * quad as u32);
        let read = a.read_float_bits(ramp(start + k * a.step(), a.step()));
        values[quad] = select_many(below(ramp(k, 1), end_k), read, U4::new(0));
    }
    values
}

/// The bits of the greatest magnitude. As integers, magnitudes keep their order, and NaN is the greatest.
#[cube]
pub fn greatest(values: &Array<U4>) -> u32 {
    let lanes = magnitude(values[0]).max(magnitude(values[1])).max(magnitude(values[2]).max(magnitude(values[3])));
    let top = lanes.extract(0usize).max(lanes.extract(1usize)).max(lanes.extract(2usize).max(lanes.extract(3usize)));
    // With a lesser one, the factor would overflow.
    top.max(comptime!(1e-35f32.to_bits()))
}

/// What a code of 1 stands for.
#[cube]
pub fn scale_of(greatest: u32) -> f32 {
    f32::reinterpret(greatest) * comptime!(1f32 / 127.0)
}

/// Sixteen codes within ±127.
#[cube]
pub fn codes_of(values: &Array<U4>, greatest: u32) -> U4 {
    let factor = F4::new(127.0f32 / f32::reinterpret(greatest));
    let mut codes = U4::new(0);
    #[unroll]
    for quad in 0..4usize {
        codes = push(codes, pack_bytes(bits::<i32>(I4::cast_from((floats(values[quad]) * factor).round()))));
    }
    codes
}

/// The sum of sixteen codes.
#[cube]
pub fn total_of(codes: U4) -> f32 {
    dots(ONES, codes, true).vector_sum() as f32
}

/// The first pass of a rounded tile's product. For each slab of K it stores three quads for every row: the first half of
/// the codes of all the rows, then the second, then each one's scale and the sums that its halves
/// stand for.
#[cube]
pub fn round_rows(args: RoundRows, out: &mut [U4]) {
    let (unit, a, rows) = (global_unit(), args.a(), args.rows());
    if unit < args.units() {
        let (slab, row) = (unit / rows, unit % rows);
        let (start, first_k) = (a.pick(args.axes().locate(row)), slab * comptime!(DOT_DEPTH as u32));
        let (low, high) = (read_sixteen(a, start, first_k, args.k()), read_sixteen(a, start, first_k + 16, args.k()));
        let top = greatest(&low).max(greatest(&high));
        let (low_codes, high_codes, scale) = (codes_of(&low, top), codes_of(&high, top), scale_of(top));
        let at = ROUNDED_QUADS * slab * rows + row;
        out[at as usize] = low_codes;
        out[(at + rows) as usize] = high_codes;
        let table = four::<f32>(1.0f32, total_of(low_codes), total_of(high_codes), 0.0f32) * F4::new(scale);
        out[(at + 2 * rows) as usize] = bits::<f32>(table);
    }
}
