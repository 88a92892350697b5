//! Fixed-point arithmetic, which equals gemmlowp's bit for bit.

use cubecl::prelude::*;

use crate::lanes::{I4, U4, bits, equals, ints};
use crate::math::SIGN;

/// `x * multiplier * 2^(exponent - 31)`. A positive exponent is applied first, and saturates.
#[cube]
pub fn fixed_point_multiply(x: U4, multiplier: U4, exponent: I4) -> U4 {
    let bounded = exponent.max(I4::new(-31)).min(I4::new(31));
    let left = bounded.max(I4::new(0));
    rounding_shift(doubling_high_multiply(saturating_shift(x, left), multiplier), bits::<i32>(left - bounded))
}

/// An i32 times `2^shift`.
#[cube]
pub fn saturating_shift(x: U4, shift: I4) -> U4 {
    let (shifted, limit) = (ints(x) << shift, (ints(x) >> I4::new(31)) ^ I4::new(i32::MAX));
    bits::<i32>(select_many((shifted >> shift).equal(&ints(x)), shifted, limit))
}

/// `a * b / 2³¹` of two i32, with ties toward +∞, saturated. WGSL has no 64-bit product, so it is made of halves.
#[cube]
pub fn doubling_high_multiply(a: U4, b: U4) -> U4 {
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
pub fn rounding_shift(x: U4, shift: U4) -> U4 {
    let mask = (U4::new(1) << shift) - U4::new(1);
    let threshold = (mask >> U4::new(1)) + (x >> U4::new(31));
    bits::<i32>(ints(x) >> ints(shift)) + U4::cast_from((x & mask).greater_than(&threshold))
}
