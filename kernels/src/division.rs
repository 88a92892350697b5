//! Quotients of integers, and remainders. All are exact, which WGSL's remainder of floats is not.

use cubecl::prelude::*;
use webgemm_abi::codes::Function;

use crate::choice::Choice;
use crate::lanes::{F4, U4, below, bits, equals, floats};
use crate::math::{INFINITY, NAN, SIGN, magnitude};

/// `Div`, `Mod` or `Fmod`, each of which is 0 if `y` is. It divides magnitudes, since some drivers go wrong on signs.
#[cube]
pub fn divide_integers(function: Choice<Function>, x: U4, y: U4, unsigned: bool) -> U4 {
    let sign = U4::new(select(unsigned, 0u32, SIGN));
    let (x_sign, y_sign) = (x & sign, y & sign);
    let (dividend, divisor) = (negate_if(x_sign, x), negate_if(y_sign, y).max(U4::new(1)));
    let mut result = negate_if(x_sign, dividend % divisor);
    if function.is(Function::Div) {
        result = select_many(equals(y, 0), y, negate_if(x_sign ^ y_sign, dividend / divisor));
    } else if function.is(Function::Mod) {
        result += select_many(equals(result.min(x_sign ^ y_sign), 0), U4::new(0), y);
    }
    result
}

#[cube]
fn negate_if(sign: U4, x: U4) -> U4 {
    select_many(equals(sign, 0), x, U4::new(0) - x)
}

/// `Mod` or `Fmod` of the bits of floats, by long division of their significands.
#[cube]
pub fn float_remainder(function: Choice<Function>, x: U4, y: U4) -> U4 {
    let (x_size, y_size) = (magnitude(x), magnitude(y));
    let (divisor, unit) = (significand(y_size).max(U4::new(1)), exponent(y_size));
    let mut rest = significand(x_size) % divisor;
    let mut doublings = exponent(x_size).max(unit) - unit;
    while doublings.vector_sum() > 0 {
        let shift = doublings.min(U4::new(8));
        rest = (rest << shift) % divisor;
        doublings -= shift;
    }
    let scaled = F4::cast_from(rest) * F4::new(comptime!(1f32 / 8_388_608.0)) * floats(unit << U4::new(23));
    let size = select_many(x_size.less_than(&y_size), x_size, bits::<f32>(scaled));
    let mut result = size | (x & U4::new(SIGN));
    if function.is(Function::Mod) {
        let signed = select_many(below(x ^ y, SIGN), result, bits::<f32>(floats(result) + floats(y)));
        result = select_many(equals(size, 0), y & U4::new(SIGN), signed);
    }
    // Less one, a divisor of zero wraps round, and so lies beyond Infinity as a NaN does.
    select_many(below(x_size.max(y_size - U4::new(1)), INFINITY), result, U4::new(NAN))
}

/// As it is stored, except that a subnormal's is that of the least normal number.
#[cube]
fn exponent(size: U4) -> U4 {
    (size >> U4::new(23)).max(U4::new(1))
}

#[cube]
fn significand(size: U4) -> U4 {
    size - ((exponent(size) - U4::new(1)) << U4::new(23))
}
