//! Weighted sums along one axis. The table is laid out as `webgemm::op::Resample` says.

use cubecl::prelude::*;
use webgemm_abi::kernels::UNITS;

use crate::arguments::Resample;
use crate::dtypes::to_float;
use crate::lanes::{U4, floats};

#[cube]
pub fn resample(args: Resample, out: &mut [u32]) {
    let unit = args.slice().workgroup() * comptime!(UNITS as u32) + UNIT_POS_X;
    if args.slice().is_beyond() || unit >= args.units() {
        terminate!();
    }
    let (x, table) = (args.x(), args.table());
    let (start, position) = (x.pick(args.shape().locate(unit)), unit / args.result_stride() % args.positions());
    let end = table.word(position + 1);
    let mut tap = table.word(position);
    let mut sum = 0f32;
    while tap < end {
        let value = floats(to_float(x.read(U4::new(start + table.word(tap) * args.stride())), x.dtype()));
        sum = fma(value.extract(0usize), f32::reinterpret(table.word(tap + 1)), sum);
        tap += 2;
    }
    out[unit as usize] = u32::reinterpret(sum);
}
