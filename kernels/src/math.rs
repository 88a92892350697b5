//! Functions of real numbers, and their order.
//!
//! WGSL's own exp and log are loosely specified, and it may assume that NaN and Infinity never occur. So these are
//! polynomials, and special values are recognised and made as bits.

use cubecl::prelude::*;
use webgemm_abi::codes::{DType, Function, fit};

use crate::choice::Choice;
use crate::lanes::{B4, F4, I4, U4, below, bits, equals, floats, ints};

pub const SIGN: u32 = 1 << 31;
pub const INFINITY: u32 = 0x7f80_0000;
pub const NEGATIVE_INFINITY: u32 = SIGN | INFINITY;
pub const NAN: u32 = 0x7fc0_0000;

#[cube]
pub fn magnitude(x: U4) -> U4 {
    x & U4::new(comptime!(!SIGN))
}

#[cube]
pub fn is_nan(x: U4) -> B4 {
    magnitude(x).greater_than(&U4::new(INFINITY))
}

/// Horner's rule. The coefficients are given as bits, since a comptime argument must be hashable.
#[cube]
pub fn polynomial(x: F4, #[comptime] coefficients: Vec<u32>) -> F4 {
    let last = comptime!(coefficients.len() - 1);
    let mut sum = F4::new(comptime!(f32::from_bits(coefficients[last])));
    #[unroll]
    for i in 0..last {
        sum = fma(sum, x, F4::new(comptime!(f32::from_bits(coefficients[last - 1 - i]))));
    }
    sum
}

pub fn terms(coefficients: &[f32]) -> Vec<u32> {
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

/// Which of `x * scale + bias` are -Infinity, by their bias or by themselves. Only the bits say so on every GPU.
#[cube]
pub fn is_masked(x: U4, scale: U4, bias: U4) -> B4 {
    let signed = x ^ (scale & U4::new(SIGN));
    equals(select_many(equals(bias, NEGATIVE_INFINITY), bias, signed), NEGATIVE_INFINITY)
}

/// `exp(x - top)` for an x that is at most `top`, or 0 where it is masked.
#[cube]
pub fn exp_below(x: F4, top: F4, masked: B4) -> F4 {
    let (difference, zero) = (x - top, F4::new(0.0f32));
    // A compiler may round x differently here than where it found the top, and a large one would overflow.
    select_many(masked, zero, exp(select_many(difference.greater_than(&zero), zero, difference)))
}

/// For 1 + f between √½ and √2.
#[cube]
fn log_of_one_plus(f: F4) -> F4 {
    let s = f / (f + F4::new(2.0f32));
    let z = s * s;
    fma(s, polynomial(z, comptime!(terms(&fit::ATANH))) * (z + z) - f, f)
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
    let y = fma(n, F4::new(comptime!(fit::LN_2[0])), fma(n, F4::new(comptime!(fit::LN_2[1])), log_of_one_plus(f)));
    let special = select_many(equals(raw, INFINITY), raw, U4::new(NAN));
    let result = select_many(below(raw, INFINITY), bits::<f32>(y), special);
    floats(select_many(equals(magnitude(raw), 0), U4::new(NEGATIVE_INFINITY), result))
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
    // A negative finite base has only whole powers, and the odd ones keep its sign.
    let undefined = below(bits::<f32>(a) - U4::new(comptime!(SIGN + 1)), comptime!(INFINITY - 1));
    floats(select_many(whole, y | (bits::<f32>(a) & (count << U4::new(31))), select_many(undefined, U4::new(NAN), y)))
}

/// The activations that need an exponential. They share one, which keeps the text short.
pub const SMOOTH_ACTIVATIONS: [Function; 5] =
    [Function::Gelu, Function::GeluTanh, Function::Silu, Function::Sigmoid, Function::Tanh];

#[cube]
pub fn smooth_activation(x: F4, function: Choice<Function>) -> F4 {
    let zero = F4::new(0.0f32);
    let one = F4::new(1.0f32);
    let t = x.abs().min(F4::new(fit::TAIL_LIMIT));
    let mut exponent = x;
    if function.is(Function::Gelu) {
        exponent = polynomial(t, comptime!(terms(&fit::TAIL)));
    } else if function.is(Function::GeluTanh) {
        exponent = x * polynomial(t * t, comptime!(terms(&fit::GELU_TANH)));
    } else if function.is(Function::Tanh) {
        exponent = x + x;
    }
    // With a negative exponent nothing overflows. `y` starts as the sigmoid.
    let e = exp(-exponent.abs());
    let mut y = select_many(x.less_than(&zero), e, one) / (one + e);
    if function.is(Function::Gelu) {
        // Here `e` is the tail of the normal distribution, and gelu(x) = relu(x) - |x| * tail.
        y = relu(x) - select_many(t.less_than(&F4::new(fit::TAIL_LIMIT)), t * e, zero);
    } else if function.is(Function::Tanh) {
        // Near zero, 1 - e would cancel.
        let near = fma(polynomial(x * x, comptime!(terms(&fit::TANH))) * x * x, x, x);
        let far = floats(bits::<f32>((one - e) / (one + e)) | (bits::<f32>(x) & U4::new(SIGN)));
        y = select_many(x.abs().less_than(&F4::new(fit::TANH_LIMIT)), near, far);
    } else if function.is_any(comptime!(vec![Function::Silu, Function::GeluTanh])) {
        y *= x;
    }
    y
}

/// The other functions that need an exponential, which no product's epilogue holds. They share one too.
pub const DECAYING_FUNCTIONS: [Function; 3] = [Function::Erf, Function::Elu, Function::Softplus];

#[cube]
pub fn decaying_function(x: F4, alpha: F4, function: Choice<Function>) -> F4 {
    let one = F4::new(1.0f32);
    let mut exponent = -x.abs();
    if function.is(Function::Erf) {
        let t = (x.abs() * F4::new(std::f32::consts::SQRT_2)).min(F4::new(fit::TAIL_LIMIT));
        exponent = polynomial(t, comptime!(terms(&fit::TAIL)));
    }
    let e = exp(exponent);
    // Near zero, both e - 1 and 1 - 2e would cancel.
    if function.is(Function::Erf) {
        let far = floats(bits::<f32>(one - e - e) | (bits::<f32>(x) & U4::new(SIGN)));
        select_many(
            x.abs().less_than(&F4::new(fit::ERF_LIMIT)),
            polynomial(x * x, comptime!(terms(&fit::ERF))) * x,
            far,
        )
    } else if function.is(Function::Elu) {
        let near = fma(polynomial(x, comptime!(terms(&fit::EXP))), x * x, x);
        let is_far = x.less_than(&F4::new(comptime!(-std::f32::consts::LN_2 / 2.0)));
        select_many(x.less_than(&F4::new(0.0f32)), select_many(is_far, e - one, near) * alpha, x)
    } else {
        let is_halved = e.greater_than(&F4::new(comptime!(std::f32::consts::SQRT_2 - 1.0)));
        let log = log_of_one_plus(select_many(is_halved, (e - one) * F4::new(0.5f32), e));
        select_many(is_halved, log + F4::new(std::f32::consts::LN_2), log) + relu(x)
    }
}

/// It keeps a NaN.
#[cube]
pub fn hard_sigmoid(x: F4, alpha: F4, beta: F4) -> F4 {
    let line = fma(x, alpha, beta);
    select_many(line.greater_than(&F4::new(1.0f32)), F4::new(1.0f32), relu(line))
}

/// Unlike `max`, it keeps a NaN.
#[cube]
pub fn relu(x: F4) -> F4 {
    select_many(x.less_than(&F4::new(0.0f32)), F4::new(0.0f32), x)
}

/// A value as a u32 that is greatest where the value is the most wanted. NaN is above all, and -0 equals 0.
#[cube]
pub fn sort_key(x: U4, domain: Choice<DType>, wants_least: bool) -> U4 {
    let flip = U4::new(select(wants_least, u32::MAX, 0u32));
    let mut key = x ^ U4::new(select(domain.is(DType::I32), SIGN, 0u32)) ^ flip;
    if domain.is(DType::F32) {
        key = float_sort_key(x, flip);
    }
    key
}

/// As `sort_key`, for floats. `flip` is all ones to reverse the order.
#[cube]
pub fn float_sort_key(x: U4, flip: U4) -> U4 {
    let ordered = select_many(below(x, SIGN), x + U4::new(SIGN), U4::new(0) - x);
    select_many(is_nan(x), U4::new(u32::MAX), ordered ^ flip)
}

/// The inverse of `sort_key`.
#[cube]
pub fn from_sort_key(key: U4, domain: Choice<DType>, wants_least: bool) -> U4 {
    let ordered = key ^ U4::new(select(wants_least, u32::MAX, 0u32));
    let mut value = ordered ^ U4::new(select(domain.is(DType::I32), SIGN, 0u32));
    if domain.is(DType::F32) {
        let number = select_many(below(ordered, SIGN), U4::new(0) - ordered, ordered - U4::new(SIGN));
        value = select_many(equals(key, u32::MAX), key, number);
    }
    value
}
