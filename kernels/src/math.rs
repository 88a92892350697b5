//! Functions of real numbers, and f16 conversion. Fused and lone activations both use these.
//!
//! WGSL's own exp and log are loosely specified, and it may assume that NaN and Infinity never occur. So these are
//! polynomials, and special values are recognised and made as bits.

use cubecl::prelude::*;

use crate::codes::{Function, fit};
use crate::read::{B4, F4, I4, U4, below, bits, floats, ints};

pub const SIGN: u32 = 1 << 31;
pub const INFINITY: u32 = 0x7f80_0000;
pub const NAN: u32 = 0x7fc0_0000;

#[cube]
pub fn magnitude(x: U4) -> U4 {
    x & U4::new(comptime!(!SIGN))
}

#[cube]
pub fn is_nan(x: U4) -> B4 {
    magnitude(x).greater_than(&U4::new(INFINITY))
}

#[cube]
pub fn equals(x: U4, value: u32) -> B4 {
    x.equal(&U4::new(value))
}

/// Horner's rule. The coefficients are given as bits, since a comptime argument must be hashable.
#[cube]
fn polynomial(x: F4, #[comptime] coefficients: Vec<u32>) -> F4 {
    let last = comptime!(coefficients.len() - 1);
    let mut sum = F4::new(comptime!(f32::from_bits(coefficients[last])));
    #[unroll]
    for i in 0..last {
        sum = fma(sum, x, F4::new(comptime!(f32::from_bits(coefficients[last - 1 - i]))));
    }
    sum
}

fn terms(coefficients: &[f32]) -> Vec<u32> {
    coefficients.iter().map(|c| c.to_bits()).collect()
}

#[cube]
pub fn exp(x: F4) -> F4 {
    let bounded = x.max(F4::new(-104.0f32)).min(F4::new(89.0f32));
    let n = (bounded * F4::new(std::f32::consts::LOG2_E)).round();
    // The `max` changes nothing, but keeps a compiler from adding up the two parts of ln(2), as WGSL allows and Mesa does.
    let near = fma(n, F4::new(comptime!(-fit::LN_2[0])), bounded).max(F4::new(-1.0f32));
    let r = fma(n, F4::new(comptime!(-fit::LN_2[1])), near);
    let factor = fma(polynomial(r, comptime!(terms(&fit::EXP))), r * r, r) + F4::new(1.0f32);
    // The exponent is added as an integer, and what leaves the normal range becomes 0 or Infinity.
    let scaled = ints(bits::<f32>(factor)) + (I4::cast_from(n) << I4::new(23));
    let result = select_many(n.less_than(&F4::new(-125.0f32)), U4::new(0), bits::<i32>(scaled).min(U4::new(INFINITY)));
    floats(select_many(is_nan(bits::<f32>(x)), bits::<f32>(x), result))
}

#[cube]
pub fn log(x: F4) -> F4 {
    let raw = bits::<f32>(x);
    // A subnormal's bits are its value times 2^149.
    let subnormal = below(raw, 0x80_0000);
    let normal = select_many(subnormal, bits::<f32>(F4::cast_from(raw)), raw);
    // x = 2^exponent * m, with m between √½ and √2.
    let exponent = ints(normal - U4::new(0x3f35_04f3)) >> I4::new(23);
    let f = floats(normal - bits::<i32>(exponent << I4::new(23))) - F4::new(1.0f32);
    let n = F4::cast_from(exponent - select_many(subnormal, I4::new(149), I4::new(0)));
    let s = f / (f + F4::new(2.0f32));
    let z = s * s;
    let log_m = fma(s, polynomial(z, comptime!(terms(&fit::ATANH))) * (z + z) - f, f);
    let y = fma(n, F4::new(comptime!(fit::LN_2[0])), fma(n, F4::new(comptime!(fit::LN_2[1])), log_m));
    let special = select_many(equals(raw, INFINITY), raw, U4::new(NAN));
    let result = select_many(below(raw, INFINITY), bits::<f32>(y), special);
    floats(select_many(equals(magnitude(raw), 0), U4::new(comptime!(SIGN | INFINITY)), result))
}

#[cube]
pub fn pow(a: F4, b: F4) -> F4 {
    let one = F4::new(1.0f32);
    let whole = b.round().equal(&b);
    let count = U4::cast_from(b.abs().min(F4::new(16_777_216.0f32)));
    // Small whole powers are multiplied out, so that 3² is exactly 9.
    let mut product = one;
    let mut square = a.abs();
    for bit in 0..5u32 {
        product = select_many(equals((count >> U4::new(bit)) % U4::new(2), 1), product * square, product);
        square *= square;
    }
    product = select_many(b.less_than(&F4::new(0.0f32)), one / product, product);
    let general = select_many(a.abs().equal(&one), one, exp(b * log(a.abs())));
    let y = bits::<f32>(select_many(whole, select_many(below(count, 32), product, general), general));
    let undefined = below(bits::<f32>(a) - U4::new(comptime!(SIGN + 1)), comptime!(INFINITY - 1));
    floats(select_many(whole, y | (bits::<f32>(a) & (count << U4::new(31))), select_many(undefined, U4::new(NAN), y)))
}

/// Any activation. Those that need an exponential share one, which keeps the text short.
#[cube]
pub fn activate(x: F4, function: u32) -> F4 {
    let zero = F4::new(0.0f32);
    let one = F4::new(1.0f32);
    let mut y = x;
    if function >= comptime!(Function::Gelu as u32) {
        let t = x.abs().min(F4::new(fit::TAIL_LIMIT));
        let mut argument = x;
        if function == comptime!(Function::Gelu as u32) {
            argument = polynomial(t, comptime!(terms(&fit::TAIL)));
        } else if function == comptime!(Function::GeluTanh as u32) {
            argument = x * polynomial(t * t, comptime!(terms(&fit::GELU_TANH)));
        } else if function == comptime!(Function::Tanh as u32) {
            argument = x + x;
        }
        let e = exp(-argument.abs());
        y = select_many(x.less_than(&zero), e, one) / (one + e);
        if function == comptime!(Function::Gelu as u32) {
            y = select_many(x.less_than(&zero), zero, x)
                - select_many(t.less_than(&F4::new(fit::TAIL_LIMIT)), t * e, zero);
        } else if function == comptime!(Function::Tanh as u32) {
            let near = fma(polynomial(x * x, comptime!(terms(&fit::TANH))) * x * x, x, x);
            let far = floats(bits::<f32>((one - e) / (one + e)) | (bits::<f32>(x) & U4::new(SIGN)));
            y = select_many(x.abs().less_than(&F4::new(fit::TANH_LIMIT)), near, far);
        } else if function != comptime!(Function::Sigmoid as u32) {
            y *= x;
        }
    } else if function != comptime!(Function::Identity as u32) {
        y = select_many(x.less_than(&zero), zero, x);
        if function == comptime!(Function::Relu6 as u32) {
            y = select_many(x.greater_than(&F4::new(6.0f32)), F4::new(6.0f32), y);
        }
    }
    y
}

/// Widens the f16 in the high half of each lane. `unpack2x16float` may flush subnormals, and need not keep NaN.
#[cube]
pub fn from_f16(half: U4) -> U4 {
    let normal = ((half & U4::new(0x7fff_0000)) >> U4::new(3)) + U4::new(112 << 23);
    // A subnormal has no leading one. Taking that away gives the lesser value for subnormals alone.
    let subnormal = fma(floats(normal), F4::new(2.0f32), F4::new(comptime!(-1f32 / 16_384.0)));
    let finite = bits::<f32>(subnormal.min(floats(normal)));
    select_many(below(normal, 143 << 23), finite, normal | U4::new(INFINITY)) | (half & U4::new(SIGN))
}

/// Rounds to f16, ties to even, into the low half of each lane.
#[cube]
pub fn to_f16(x: U4) -> U4 {
    let size = magnitude(x);
    let odd = (size >> U4::new(13)) & U4::new(1);
    let normal = ((size - U4::new(comptime!((112 << 23) - 0xfff)) + odd) >> U4::new(13)).min(U4::new(0x7c00));
    let subnormal = U4::cast_from((floats(size.min(U4::new(113 << 23))) * F4::new(16_777_216.0f32)).round());
    let finite = select_many(below(size, 113 << 23), subnormal, normal);
    select_many(is_nan(x), U4::new(0x7e00), finite) | ((x ^ size) >> U4::new(16))
}
