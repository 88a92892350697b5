//! Scaling exact integer sums down, as gemmlowp does.

use cubecl::prelude::*;
use webgemm_abi::kernels::RequantizeMode;

use crate::arguments::{Requantize, RequantizeExpand};
use crate::dtypes::saturate;
use crate::lanes::{F4, I4, U4, bits, equals, floats, ints};
use crate::math::SIGN;

#[cube]
impl Requantize {
    /// The results of four columns' sums. The views have their plane at `starts`.
    pub fn apply(self, starts: U4, row: u32, column: u32, sums: U4) -> U4 {
        let (mode, at) = (self.mode(), self.batch().in_plane(starts, row, column));
        let multiplier = self.multiplier().read(self.multiplier().along_row(at));
        let exponent_or_offset = self.exponent_or_offset().read(self.exponent_or_offset().along_row(at));
        let zero_point = I4::new(self.zero_point());

        let mut integer = sums;
        if mode.is(RequantizeMode::FixedPoint) {
            integer = fixed_point_multiply(sums, multiplier, ints(exponent_or_offset)) + bits::<i32>(zero_point);
        } else if mode.is(RequantizeMode::Integer) {
            integer = rounding_shift((sums + exponent_or_offset) * multiplier, bits::<i32>(I4::new(self.shift())));
        }
        let mut real = F4::cast_from(ints(integer));
        if mode.is(RequantizeMode::Float) {
            let (scaled, zero) = (real * floats(multiplier), F4::cast_from(zero_point));
            real = scaled + zero;
            integer = saturate(bits::<f32>(scaled.round() + zero), false);
        }

        let (least, greatest) = (U4::new(self.least()), U4::new(self.greatest()));
        select(
            self.is_float_result(),
            bits::<f32>(real.max(floats(least)).min(floats(greatest))),
            bits::<i32>(ints(integer).max(ints(least)).min(ints(greatest))),
        )
    }
}

/// `x * multiplier * 2^(exponent - 31)`. A positive exponent is applied first, and saturates.
#[cube]
fn fixed_point_multiply(x: U4, multiplier: U4, exponent: I4) -> U4 {
    let bounded = exponent.max(I4::new(-31)).min(I4::new(31));
    let left = bounded.max(I4::new(0));
    let shifted = ints(x) << left;
    let limit = (ints(x) >> I4::new(31)) ^ I4::new(i32::MAX);
    let raised = bits::<i32>(select_many((shifted >> left).equal(&ints(x)), shifted, limit));
    rounding_shift(doubling_high_multiply(raised, multiplier), bits::<i32>(left - bounded))
}

/// `a * b / 2³¹` of two i32, with ties toward +∞, saturated. WGSL has no 64-bit product, so it is made of halves.
#[cube]
fn doubling_high_multiply(a: U4, b: U4) -> U4 {
    let (half, mask) = (U4::new(16), U4::new(0xffff));
    let middle = (a >> half) * (b & mask) + (((a & mask) * (b & mask)) >> half);
    let other_middle = (a & mask) * (b >> half) + (middle & mask);
    let unsigned_high = (a >> half) * (b >> half) + (middle >> half) + (other_middle >> half);
    let high = unsigned_high - (a >> U4::new(31)) * b - (b >> U4::new(31)) * a;
    let result = high * U4::new(2) + ((((a * b) >> U4::new(30)) + U4::new(1)) >> U4::new(1));
    result - U4::cast_from(equals(high, comptime!(SIGN / 2)))
}

/// An i32 divided by `2^shift`, with ties away from zero.
#[cube]
fn rounding_shift(x: U4, shift: U4) -> U4 {
    let mask = (U4::new(1) << shift) - U4::new(1);
    let threshold = (mask >> U4::new(1)) + (x >> U4::new(31));
    bits::<i32>(ints(x) >> ints(shift)) + U4::cast_from((x & mask).greater_than(&threshold))
}
