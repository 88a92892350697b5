//! The sums that a unit keeps in registers. They stay there only while every index is a constant.

use cubecl::prelude::*;

use crate::lanes::F4;

#[cube]
pub fn zeros(#[comptime] count: usize) -> Array<F4> {
    let mut sums = Array::<F4>::new(count);
    #[unroll]
    for i in 0..count {
        sums[i] = F4::new(0.0f32);
    }
    sums
}

/// Ends a stretch of K: adds its sums to those carried so far. The last stretch leaves the total in `sums`.
#[cube]
pub fn carry(sums: &mut Array<F4>, carried: &mut Array<F4>, is_last: bool, #[comptime] count: usize) {
    #[unroll]
    for i in 0..count {
        carried[i] += sums[i];
        sums[i] = select(is_last, carried[i], F4::new(0.0f32));
    }
}

/// Drops the first sum. A loop that takes the first and then calls this has the epilogue's text once, and yet needs no
/// index that varies.
#[cube]
pub fn shift_down<T: CubePrimitive>(sums: &mut Array<T>, #[comptime] count: usize) {
    #[unroll]
    for i in 1..count {
        sums[comptime!(i - 1)] = sums[i];
    }
}
