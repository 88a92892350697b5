//! Sines, cosines and arctangents. WGSL's own are loose, and promise nothing beyond ±π.

use cubecl::prelude::*;
use webgemm_abi::codes::fit;

use crate::lanes::{F4, U4, below, bits, floats, ints};
use crate::math::{INFINITY, NAN, SIGN, magnitude, polynomial, terms};

/// Of an angle in 2⁻³² of a turn.
#[cube]
pub fn cos_and_sin(angle: U4) -> (F4, F4) {
    let quarters = nearest_quarters(angle);
    let (cos, sin) = within_octant(past_quarters(angle));
    let (is_even, sign) = (below(quarters << U4::new(1), SIGN), quarters & U4::new(SIGN));
    (
        floats(bits::<f32>(select_many(is_even, cos, -sin)) ^ sign),
        floats(bits::<f32>(select_many(is_even, sin, cos)) ^ sign),
    )
}

/// The top two bits count the nearest quarter turns.
#[cube]
fn nearest_quarters(angle: U4) -> U4 {
    angle + U4::new(1 << 29)
}

/// The radians from there to the angle.
#[cube]
fn past_quarters(angle: U4) -> F4 {
    F4::cast_from(ints(angle << U4::new(2))) * F4::new(comptime!(std::f32::consts::TAU / (1u64 << 34) as f32))
}

/// The cosine and the sine, for |x| ≤ π/4.
#[cube]
fn within_octant(x: F4) -> (F4, F4) {
    (polynomial(x * x, comptime!(terms(&fit::COS))), polynomial(x * x, comptime!(terms(&fit::SIN))) * x)
}

/// The sine or the cosine of the bits of any f32.
#[cube]
pub fn sine(x: U4, is_cosine: bool) -> U4 {
    let size = magnitude(x);
    // A small angle has more digits than its fraction of a turn would keep.
    let is_small = below(size, comptime!(std::f32::consts::FRAC_PI_4.to_bits()));
    let angle = select_many(is_small, U4::new(0), fraction_of_turn(size));
    let (cos, sin) = within_octant(select_many(is_small, floats(size), past_quarters(angle)));
    let quarters = nearest_quarters(angle) + U4::new(select(is_cosine, 1u32 << 30, 0u32));
    let sign = (quarters ^ select(is_cosine, U4::new(0), x)) & U4::new(SIGN);
    let value = bits::<f32>(select_many(below(quarters << U4::new(1), SIGN), sin, cos)) ^ sign;
    select_many(below(size, INFINITY), value, U4::new(NAN))
}

/// Payne and Hanek's method, for the bits of a float from 1/2 on. It is in integers, which no compiler may rearrange.
#[cube]
fn fraction_of_turn(radians: U4) -> U4 {
    // The bits of 1 / 2π that lie before this one give whole turns.
    let first_bit = (radians >> U4::new(23)) - U4::new(118);
    let mut high = U4::new(comptime!(fit::TURNS_PER_RADIAN[0]));
    let mut middle = U4::new(comptime!(fit::TURNS_PER_RADIAN[1]));
    let mut low = U4::new(comptime!(fit::TURNS_PER_RADIAN[2]));
    #[unroll]
    for word in 1..5usize {
        let stays = below(first_bit, comptime!(32 * word as u32));
        high = select_many(stays, high, middle);
        middle = select_many(stays, middle, low);
        low = select_many(stays, low, U4::new(comptime!(fit::TURNS_PER_RADIAN[word + 2])));
    }
    let (shift, significand) = (first_bit % U4::new(32), (radians & U4::new(0x7f_ffff)) | U4::new(0x80_0000));
    // The second word adds only 24 bits, which a product of floats can give.
    let carry = F4::cast_from(significand) * F4::cast_from(word_from(middle, low, shift));
    significand * word_from(high, middle, shift) + U4::cast_from(carry * F4::new(comptime!(1f32 / (1u64 << 32) as f32)))
}

/// The 32 bits of a pair of words that follow the first `shift`.
#[cube]
fn word_from(first: U4, second: U4, shift: U4) -> U4 {
    (first << shift) | ((second >> U4::new(1)) >> (U4::new(31) - shift))
}

#[cube]
pub fn atan(x: F4) -> F4 {
    let (size, one) = (x.abs(), F4::new(1.0f32));
    let is_steep = size.greater_than(&one);
    let t = select_many(is_steep, one / size, size);
    let angle = fma(polynomial(t * t, comptime!(terms(&fit::ATAN))) * t * t, t, t);
    let unsigned = select_many(is_steep, F4::new(std::f32::consts::FRAC_PI_2) - angle, angle);
    floats(bits::<f32>(unsigned) | (bits::<f32>(x) & U4::new(SIGN)))
}
