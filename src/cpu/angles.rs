//! Sines, cosines and arctangents, four lanes at a time.

use std::f32::consts::{FRAC_2_PI, FRAC_PI_2};

use super::math::{abs, polynomial, spread};
use super::simd::{SIGN, V, constant};
use crate::codes::fit;

/// π/2 in three parts. The first two have at most nine bits, so their products with 15 more are exact.
const QUARTER_TURN: [f32; 3] = [201.0 / 128.0, 507.0 / 1_048_576.0, 3.139_164_8e-7];
/// Up to here, the count of quarter turns has those 15 bits.
pub const NEAR: f32 = 50_000.0;

/// The cosine and the sine, for |x| ≤ π/4.
#[inline(always)]
fn within_octant(x: V) -> [V; 2] {
    let square = x.fmul(x);
    [polynomial(square, const { &spread(fit::COS) }), polynomial(square, const { &spread(fit::SIN) }).fmul(x)]
}

/// Of an angle in 2⁻³² of a turn.
#[inline(always)]
pub fn cos_and_sin(angle: V) -> [V; 2] {
    // The top two bits of this count the nearest quarter turns.
    let quarters = angle.iadd(constant!(1 << 29));
    let x = angle.shift_left(2).int_to_float().fmul(constant!(std::f32::consts::TAU / (1u64 << 34) as f32));
    let [cos, sin] = within_octant(x);
    let (is_odd, sign) = (quarters.shift_left(1).shift_signed(31), quarters.and(constant!(SIGN)));
    [is_odd.select(sin.xor(constant!(SIGN)), cos).xor(sign), is_odd.select(cos, sin).xor(sign)]
}

/// The sine of `x` plus an integer of `quarters` of a turn, for |x| ≤ [`NEAR`].
#[inline(always)]
pub fn sine(x: V, quarters: V) -> V {
    // Adding 1.5 × 2²³ rounds a float to an integer, which is then found in the low bits.
    let rounder = constant!(12_582_912f32);
    let rounded = x.madd(constant!(FRAC_2_PI), rounder);
    let minus_n = rounder.fsub(rounded);
    let rest = minus_n.madd(constant!(QUARTER_TURN[1]), minus_n.madd(constant!(QUARTER_TURN[0]), x));
    let [cos, sin] = within_octant(minus_n.madd(constant!(QUARTER_TURN[2]), rest));
    let quadrant = rounded.iadd(quarters).shift_left(30);
    quadrant.shift_left(1).shift_signed(31).select(cos, sin).xor(quadrant.and(constant!(SIGN)))
}

/// An angle beyond [`NEAR`] as the same one within ±π, by Payne and Hanek's method. Any other is left as it is.
pub fn bring_near(x: f32) -> f32 {
    if x.abs() <= NEAR {
        return x;
    }
    // The bits of 1 / 2π that lie before these give whole turns.
    let (bits, table) = (x.abs().to_bits(), &fit::TURNS_PER_RADIAN);
    let first_bit = (bits >> 23) as usize - 118;
    let [high, middle, low] = [0, 1, 2].map(|i| u64::from(table[first_bit / 32 + i]));
    let window = (high << 32 | middle) << (first_bit % 32) | low >> (32 - first_bit % 32);
    let turn = window.wrapping_mul(u64::from(bits & 0x7f_ffff | 0x80_0000)).cast_signed();
    let angle = (turn as f64 * (std::f64::consts::PI / (1u64 << 63) as f64)) as f32;
    if x.is_finite() { angle * 1f32.copysign(x) } else { f32::NAN }
}

#[inline(always)]
pub fn atan(x: V) -> V {
    let (size, one) = (abs(x), constant!(1f32));
    let is_steep = one.flt(size);
    let t = is_steep.select(one.fdiv(size), size);
    let angle = polynomial(t.fmul(t), const { &spread(fit::ATAN) }).fmul(t.fmul(t)).madd(t, t);
    is_steep.select(constant!(FRAC_PI_2).fsub(angle), angle).or(x.and(constant!(SIGN)))
}
