//! Functions of real numbers, and f16 conversion, four lanes at a time. Fused and lone activations both use these.

use std::array::from_fn;
use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, SQRT_2};

use super::simd::{SIGN, V, constant, four_times, opaque};
use crate::codes::fit;

/// Adding this rounds a float to an integer, which is then found in the low bits. Those also gain the exponent's bias.
const ROUNDER: f32 = 12_582_912.0 + 127.0;

#[inline(always)]
pub fn abs(x: V) -> V {
    x.and(constant!(!SIGN))
}

#[inline(always)]
fn minus_abs(x: V) -> V {
    x.or(constant!(SIGN))
}

/// Each coefficient in four lanes.
pub const fn spread<const N: usize>(coefficients: [f32; N]) -> [[u32; 4]; N] {
    let (mut lanes, mut i) = ([[0; 4]; N], 0);
    while i < N {
        lanes[i] = [coefficients[i].to_bits(); 4];
        i += 1;
    }
    lanes
}

/// Horner's rule on pairs of terms, which halves the chain of dependent operations that bounds these loops.
#[inline(always)]
pub fn polynomial<const N: usize>(x: V, coefficients: &[[u32; 4]; N]) -> V {
    let pair = |i: usize| match coefficients.get(2 * i + 1) {
        Some(odd) => opaque(odd).madd(x, opaque(&coefficients[2 * i])),
        None => opaque(&coefficients[2 * i]),
    };
    let last = (N - 1) / 2;
    (0..last).rev().fold(pair(last), |sum, i| sum.madd(x.fmul(x), pair(i)))
}

/// Splits exp(x) into a factor near 1 and a power of two, whose exponent is in the low bits as [`ROUNDER`] leaves it.
#[inline(always)]
fn exp_parts(x: V) -> (V, V) {
    let rounder = constant!(ROUNDER);
    let rounded = x.madd(constant!(LOG2_E), rounder);
    let minus_n = rounder.fsub(rounded);
    let r = minus_n.madd(constant!(fit::LN_2[1]), minus_n.madd(constant!(fit::LN_2[0]), x));
    (polynomial(r, const { &spread(fit::EXP) }).madd(r.fmul(r), r).fadd(constant!(1f32)), rounded)
}

/// Here the power of two has an exponent field of 0, which makes it 0.
const UNDERFLOW: f32 = -88.0;

/// exp(x) for x ≤ 0. Results below the normal range are 0, since computing with those is slow.
#[inline(always)]
pub fn exp_negative(x: V) -> V {
    let (factor, power) = exp_parts(x.at_least(constant!(UNDERFLOW)));
    factor.fmul(power.shift_left(23))
}

/// [`exp_negative`] of several vectors, which share each constant and fill the gaps in each other's chains.
///
/// Each is a difference that was just rounded, so its remainder is found in one step, which errs no more than that.
#[inline(always)]
pub fn exp_differences<const N: usize>(differences: [V; N]) -> [V; N] {
    let (floor, rounder, log2_e) = (constant!(UNDERFLOW), constant!(ROUNDER), constant!(LOG2_E));
    let x = differences.map(|x| x.at_least(floor).pinned());
    let (rounded, ln_2) = (x.map(|x| x.madd(log2_e, rounder).pinned()), constant!(LN_2));
    let r: [V; N] = from_fn(|i| rounder.fsub(rounded[i]).madd(ln_2, x[i]).pinned());
    let term = |sums: [V; N], coefficient: V| from_fn(|i| sums[i].madd(r[i], coefficient).pinned());
    let coefficients = const { &spread(fit::EXP) };
    let mut sums = [opaque(&coefficients[4]); N];
    four_times!(i => { sums = term(sums, opaque(&coefficients[3 - i])) });
    let one = constant!(1f32);
    let factors = term(term(sums, one), one);
    from_fn(|i| factors[i].fmul(rounded[i].shift_left(23)))
}

#[inline(always)]
pub fn exp(x: V) -> V {
    let (factor, power) = exp_parts(x.at_least(constant!(-104f32)).at_most(constant!(89f32)));
    // In two steps, so that the result may be subnormal or infinite.
    let twice_biased = power.isub(constant!(ROUNDER.to_bits() - 254));
    let half = twice_biased.shift_right(1);
    factor.fmul(half.shift_left(23)).fmul(twice_biased.isub(half).shift_left(23))
}

/// For 1 + f between √½ and √2.
#[inline(always)]
fn log_of_one_plus(f: V) -> V {
    let s = f.fdiv(f.fadd(constant!(2f32)));
    let z = s.fmul(s);
    s.madd(polynomial(z, const { &spread(fit::ATANH) }).fmul(z.fadd(z)).fsub(f), f)
}

#[inline(always)]
pub fn log(x: V) -> V {
    let (one, infinity) = (constant!(1f32), constant!(f32::INFINITY));
    let subnormal = x.flt(constant!(f32::MIN_POSITIVE));
    let bits = subnormal.select(x.fmul(constant!(8_388_608f32)), x);
    // x = 2^exponent * m, with m between √½ and √2.
    let exponent = bits.isub(constant!(FRAC_1_SQRT_2)).shift_signed(23);
    let f = bits.isub(exponent.shift_left(23)).fsub(one);
    let exponent = exponent.int_to_float().fsub(subnormal.and(constant!(23f32)));
    let y = exponent.madd(constant!(fit::LN_2[0]), exponent.madd(constant!(fit::LN_2[1]), log_of_one_plus(f)));
    let y = x.feq(V::ZERO).select(minus_abs(infinity), y.or(x.flt(V::ZERO)));
    x.flt(infinity).select(y, x)
}

#[inline(always)]
pub fn pow(a: V, b: V) -> V {
    let (one, magnitude) = (constant!(1f32), abs(a));
    let whole = b.nearest().feq(b);
    let count = abs(b).at_most(constant!(16_777_216f32)).float_to_int();
    // Small whole powers are multiplied out, so that 3² is exactly 9.
    let (mut product, mut square) = (one, magnitude);
    for bit in 0..5 {
        product = count.shift_left(31 - bit).shift_signed(31).select(product.fmul(square), product);
        square = square.fmul(square);
    }
    let product = b.flt(V::ZERO).select(one.fdiv(product), product);
    let general = magnitude.feq(one).select(one, exp(b.fmul(log(magnitude))));
    let y = whole.and(abs(b).flt(constant!(32f32))).select(product, general);
    let undefined = a.flt(V::ZERO).and(magnitude.flt(constant!(f32::INFINITY))).and_not(whole);
    y.or(a.and(whole).and(count.shift_left(31))).or(undefined)
}

#[inline(always)]
pub fn sigmoid(x: V) -> V {
    let (one, e) = (constant!(1f32), exp_negative(minus_abs(x)));
    x.flt(V::ZERO).select(e, one).fdiv(one.fadd(e))
}

#[inline(always)]
pub fn tanh(x: V) -> V {
    let (one, z) = (constant!(1f32), x.fmul(x));
    let e = exp_negative(minus_abs(x.fadd(x)));
    let far = one.fsub(e).fdiv(one.fadd(e)).or(x.and(constant!(SIGN)));
    abs(x).flt(constant!(fit::TANH_LIMIT)).select(polynomial(z, const { &spread(fit::TANH) }).fmul(z).madd(x, x), far)
}

#[inline(always)]
pub fn gelu(x: V) -> V {
    let (t, limit) = (abs(x), constant!(fit::TAIL_LIMIT));
    let (factor, power) = exp_parts(polynomial(t.at_most(limit), const { &spread(fit::TAIL) }));
    x.at_least(V::ZERO).fsub(t.fmul(factor).fmul(power.shift_left(23)).and(t.flt(limit)))
}

#[inline(always)]
pub fn gelu_tanh(x: V) -> V {
    x.fmul(sigmoid(x.fmul(polynomial(x.fmul(x), const { &spread(fit::GELU_TANH) }))))
}

#[inline(always)]
pub fn erf(x: V) -> V {
    let t = abs(x).fmul(constant!(SQRT_2)).at_most(constant!(fit::TAIL_LIMIT));
    let (tail, power) = exp_parts(polynomial(t, const { &spread(fit::TAIL) }));
    let far = constant!(1f32).fsub(tail.fadd(tail).fmul(power.shift_left(23))).or(x.and(constant!(SIGN)));
    abs(x).flt(constant!(fit::ERF_LIMIT)).select(polynomial(x.fmul(x), const { &spread(fit::ERF) }).fmul(x), far)
}

#[inline(always)]
pub fn elu(x: V, alpha: V) -> V {
    // Near zero, exp(x) - 1 would cancel.
    let near = polynomial(x, const { &spread(fit::EXP) }).madd(x.fmul(x), x);
    let far = exp_negative(minus_abs(x)).fsub(constant!(1f32));
    x.flt(V::ZERO).select(x.flt(constant!(-LN_2 / 2.0)).select(far, near).fmul(alpha), x)
}

/// `relu(x) + log(1 + exp(-|x|))`, in which nothing overflows.
#[inline(always)]
pub fn softplus(x: V) -> V {
    let e = exp_negative(minus_abs(x));
    let is_halved = constant!(SQRT_2 - 1.0).flt(e);
    let f = is_halved.select(e.madd(constant!(0.5f32), constant!(-0.5f32)), e);
    log_of_one_plus(f).fadd(is_halved.and(constant!(LN_2))).fadd(x.at_least(V::ZERO))
}

#[inline(always)]
pub fn hard_sigmoid(x: V, alpha: V, beta: V) -> V {
    x.madd(alpha, beta).at_least(V::ZERO).at_most(constant!(1f32))
}

/// Widens the f16 in the low half of each lane.
#[inline(always)]
pub fn from_f16(half: V) -> V {
    let magnitude = half.and(constant!(0x7fff));
    let normal = magnitude.shift_left(13).iadd(constant!(112 << 23));
    let special = magnitude.igt(constant!(0x7bff)).and(constant!(f32::INFINITY));
    let subnormal = magnitude.int_to_float().fmul(constant!(1f32 / 16_777_216.0));
    magnitude.igt(constant!(0x3ff)).select(normal.or(special), subnormal).or(half.xor(magnitude).shift_left(16))
}

/// Rounds to f16, ties to even, into the low half of each lane.
#[inline(always)]
pub fn to_f16(x: V) -> V {
    let magnitude = abs(x);
    let odd = magnitude.shift_right(13).and(constant!(1));
    let normal = magnitude.iadd(constant!(0xfff - (112 << 23))).iadd(odd).shift_right(13).imin(constant!(0x7c00));
    // The last place of 0.5 is that of f16's subnormals.
    let subnormal = magnitude.fadd(constant!(0.5f32)).isub(constant!(0.5f32));
    let finite = constant!(113 << 23).igt(magnitude).select(subnormal, normal);
    finite.or(x.fne(x).and(constant!(0x7e00))).or(x.xor(magnitude).shift_right(16))
}

#[cfg(test)]
mod tests {
    use half::f16;

    use super::*;

    #[test]
    fn every_f16_converts_as_the_half_crate_has_it() {
        for bits in (0..=u16::MAX).filter(|&bits| !f16::from_bits(bits).is_nan()) {
            let wide = from_f16(V::splat(bits.into())).first();
            assert_eq!(wide.to_bits(), f16::from_bits(bits).to_f32().to_bits());
            for nudge in [0, 0xfff, 0x1000, 0x1001].into_iter().filter(|_| wide.is_finite()) {
                let x = f32::from_bits(wide.to_bits() + nudge);
                assert_eq!(to_f16(V::float(x)).lanes()[0], u32::from(f16::from_f32(x).to_bits()), "{x}");
            }
        }
    }

    #[test]
    fn pow_follows_ieee_at_its_edges() {
        let edges = [0.0, -0.0, 1.0, -1.0, 2.0, -2.0, 3.0, -3.0, f32::INFINITY, f32::NEG_INFINITY];
        for (a, b) in edges.into_iter().flat_map(|a| edges.map(|b| (a, b))) {
            assert_eq!(pow(V::float(a), V::float(b)).first().to_bits(), a.powf(b).to_bits(), "{a} ^ {b}");
        }
        assert!(pow(V::float(-2.0), V::float(0.5)).first().is_nan());
    }
}
