//! The fixed-point arithmetic of requantizing, which equals gemmlowp's bit for bit.

/// `a * b / 2³¹`, with ties toward +∞, saturated.
#[inline]
pub fn doubling_high_multiply(a: i32, b: i32) -> i32 {
    ((i64::from(a) * i64::from(b) + (1 << 30)) >> 31).min(i32::MAX.into()) as i32
}

/// `x / 2^shift`, with ties away from zero.
#[inline]
pub fn rounding_shift(x: i32, shift: u32) -> i32 {
    let mask = ((1u32 << shift) - 1) as i32;
    (x >> shift) + i32::from(x & mask > (mask >> 1) + i32::from(x < 0))
}

/// `x * 2^shift`
#[inline]
pub fn saturating_shift(x: i32, shift: i32) -> i32 {
    (i64::from(x) << shift).clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

/// `x * multiplier * 2^(exponent - 31)`. An exponent beyond ±31 counts as ±31.
#[inline]
pub fn scale(x: i32, multiplier: i32, exponent: i32) -> i32 {
    let raised = saturating_shift(x, exponent.clamp(0, 31));
    rounding_shift(doubling_high_multiply(raised, multiplier), exponent.clamp(-31, 0).unsigned_abs())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_two_roundings_treat_ties_differently() {
        assert_eq!([-3, -1, 1, 3].map(|x| doubling_high_multiply(x, 1 << 30)), [-1, 0, 1, 2]);
        assert_eq!([-3, -1, 1, 3].map(|x| rounding_shift(x, 1)), [-2, -1, 1, 2]);
        assert_eq!([1, 5].map(|x| scale(x, 1 << 30, -1)), [1, 2]);
    }

    #[test]
    fn extremes_saturate() {
        assert_eq!(doubling_high_multiply(i32::MIN, i32::MIN), i32::MAX);
        assert_eq!(scale(1 << 30, 1 << 30, 8), 1 << 30);
        assert_eq!(rounding_shift(i32::MIN, 31), -1);
    }
}
