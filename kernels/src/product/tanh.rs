//! gemmlowp's tanh stage, bit for bit. `webgemm_abi::codes::fixed_tanh` says how it goes.

use cubecl::prelude::*;
use webgemm_abi::codes::fixed_tanh::{
    EXP_OF_BITS, EXP_OF_CENTRE, FIRST_GUESS, NEWTON_STEPS, ONE_THIRD, QUARTER_BIT, RECIPROCAL_ONE,
};

use super::fixed::{doubling_high_multiply as multiply, rounding_shift, saturating_shift};
use crate::arguments::{Tanh, TanhExpand};
use crate::lanes::{I4, U4, bits, equals, ints};

#[cube]
impl Tanh {
    pub fn apply(self, x: U4) -> U4 {
        let (zero, amplitude) = (I4::new(self.zero_point()), I4::new(self.amplitude()));
        let scaled = multiply(x - bits::<i32>(zero), U4::new(self.inverse()));
        let angle = saturating_shift(scaled, I4::new(self.input_shift()));
        let size = ratio(exp_of_negative(U4::new(0) - bits::<i32>(ints(angle).abs())));
        let signed = select_many(ints(angle).less_than(&I4::new(0)), U4::new(0) - size, size);
        let tanh = select_many(equals(angle, 0), U4::new(0), signed);
        let inside = ints(multiply(tanh, U4::new(self.multiplier()))) >> I4::new(self.output_shift());
        let reach = amplitude * I4::new(8);
        let from_low = select_many(ints(x).less_equal(&(zero - reach)), I4::new(0) - amplitude, inside);
        bits::<i32>(zero + select_many(ints(x).greater_equal(&(zero + reach)), amplitude, from_low))
    }
}

#[cube]
fn constant(#[comptime] value: i32) -> U4 {
    U4::new(comptime!(value.cast_unsigned()))
}

/// From Q4.27 to Q0.31.
#[cube]
#[allow(clippy::needless_range_loop, reason = "a kernel cannot iterate over a Rust array")]
fn exp_of_negative(x: U4) -> U4 {
    let quarter = comptime!(1u32 << QUARTER_BIT);
    let fraction = (x & U4::new(comptime!(quarter - 1))) - U4::new(quarter);
    let offset = (fraction << U4::new(4)) + U4::new(1 << 28);
    let square = multiply(offset, offset);
    let high_terms = rounding_shift(multiply(square, square), U4::new(2)) + multiply(square, offset);
    let rest = rounding_shift(multiply(high_terms, constant(ONE_THIRD)) + square, U4::new(1));
    let mut result = constant(EXP_OF_CENTRE) + multiply(constant(EXP_OF_CENTRE), offset + rest);
    for bit in 0..comptime!(EXP_OF_BITS.len() as u32) {
        let mut factor = 0u32;
        #[unroll]
        for known in 0..comptime!(EXP_OF_BITS.len()) {
            factor = select(bit == comptime!(known as u32), comptime!(EXP_OF_BITS[known] as u32), factor);
        }
        let is_clear = equals((fraction - x) & U4::new(quarter << bit), 0);
        result = select_many(is_clear, result, multiply(result, U4::new(factor)));
    }
    result
}

/// `(1 - x) / (1 + x)`, in Q0.31.
#[cube]
fn ratio(x: U4) -> U4 {
    let half_denominator = (x >> U4::new(1)) + U4::new(1 << 30);
    let slope = multiply(half_denominator, constant(comptime!(FIRST_GUESS[1])));
    let mut reciprocal = constant(comptime!(FIRST_GUESS[0])) + slope;
    for _ in 0..NEWTON_STEPS {
        let error = constant(RECIPROCAL_ONE) - multiply(half_denominator, reciprocal);
        reciprocal += multiply(reciprocal, error) << U4::new(2);
    }
    saturating_shift(reciprocal - constant(RECIPROCAL_ONE), I4::new(2))
}
