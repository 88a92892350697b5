//! gemmlowp's tanh stage, bit for bit. `webgemm_abi::codes::fixed_tanh` says how it goes.

use super::fixed::{doubling_high_multiply as multiply, rounding_shift, saturating_shift};
use crate::codes::fixed_tanh::{
    EXP_OF_BITS, EXP_OF_CENTRE, FIRST_GUESS, NEWTON_STEPS, ONE_THIRD, QUARTER_BIT, RECIPROCAL_ONE,
};
use crate::op::Tanh;

#[inline(never)]
pub fn apply(stage: &Tanh, x: i32) -> i32 {
    let offset = i64::from(x) - i64::from(stage.zero_point);
    if offset.abs() >= 8 * i64::from(stage.amplitude) {
        return stage.zero_point + offset.signum() as i32 * stage.amplitude;
    }
    let angle = saturating_shift(multiply(offset as i32, stage.inverse), stage.input_shift);
    let tanh = angle.signum() * ratio(exp_of_negative(angle.wrapping_abs().wrapping_neg()));
    stage.zero_point + (multiply(tanh, stage.multiplier) >> stage.output_shift)
}

/// From Q4.27 to Q0.31.
fn exp_of_negative(x: i32) -> i32 {
    let quarter = 1 << QUARTER_BIT;
    let fraction = (x & (quarter - 1)) - quarter;
    let offset = (fraction << 4) + (1 << 28);
    let square = multiply(offset, offset);
    let high_terms = rounding_shift(multiply(square, square), 2) + multiply(square, offset);
    let rest = rounding_shift(multiply(high_terms, ONE_THIRD) + square, 1);
    let of_fraction = EXP_OF_CENTRE.wrapping_add(multiply(EXP_OF_CENTRE, offset + rest));
    let set = (0..).zip(EXP_OF_BITS).filter(|(bit, _)| fraction.wrapping_sub(x) & quarter << bit != 0);
    set.fold(of_fraction, |result, (_, factor)| multiply(result, factor))
}

/// `(1 - x) / (1 + x)`, in Q0.31.
fn ratio(x: i32) -> i32 {
    let half_denominator = (x >> 1) + (1 << 30);
    let mut reciprocal = FIRST_GUESS[0] + multiply(half_denominator, FIRST_GUESS[1]);
    for _ in 0..NEWTON_STEPS {
        reciprocal += multiply(reciprocal, RECIPROCAL_ONE - multiply(half_denominator, reciprocal)) << 2;
    }
    saturating_shift(reciprocal - RECIPROCAL_ONE, 2)
}
