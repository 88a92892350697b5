//! Elementwise operations. Each unit owns 16 bytes of the result, so narrow dtypes never share a word.

use cubecl::prelude::*;

use crate::abi::flag::map as flag;
use crate::abi::word::COUNT;
use crate::codes::{DType, Function};
use crate::math::{SIGN, activate, exp, is_nan, log, magnitude, pow, to_f16};
use crate::read::{
    F4, I4, U4, below, bits, floats, four, global_unit, ints, locate, named, narrowness, quad, run, steps,
};

#[cube]
pub fn map(flags: &[u32], parameters: &[U4], a: &[U4], b: &[U4], c: &[U4], out: &mut [U4]) {
    let unit = global_unit();
    let (dtype, domain) = (flags[flag::RESULT], flags[flag::DOMAIN]);
    let narrow = narrowness(dtype);
    if unit >= named(parameters, COUNT) {
        terminate!();
    }
    let mut words = U4::new(0);
    for part in 0..1u32 << narrow {
        let index = ((unit << narrow) + part) * 4;
        let first = locate(parameters, 0usize, index);
        let mut second = first + steps(parameters, 0usize);
        let mut third = second + steps(parameters, 0usize);
        let mut fourth = third + steps(parameters, 0usize);
        if flags[flag::WHOLE_QUADS] == 0 {
            second = locate(parameters, 0usize, index + 1);
            third = locate(parameters, 0usize, index + 2);
            fourth = locate(parameters, 0usize, index + 3);
        }
        let x = input(a, column(first, second, third, fourth, 0usize), flags[0], domain);
        let y = input(b, column(first, second, third, fourth, 1usize), flags[1], domain);
        let z = input(c, column(first, second, third, fourth, 2usize), flags[2], domain);
        let mut value = apply_integer(flags[flag::FUNCTION], domain == comptime!(DType::U32 as u32), x, y);
        if domain == comptime!(DType::F32 as u32) {
            value = from_float(apply_float(flags[flag::FUNCTION], x, y, z), dtype);
        }
        // Each part pushes the earlier ones toward the front.
        if narrow == 0 {
            words = value;
        } else if narrow == 1 {
            let halves = (value & U4::new(0xffff)) << four::<u32>(0, 16, 0, 16);
            let (front, back) =
                (halves.extract(0usize) | halves.extract(1usize), halves.extract(2usize) | halves.extract(3usize));
            words = four::<u32>(words.extract(2usize), words.extract(3usize), front, back);
        } else {
            words = push(words, pack_bytes(value));
        }
    }
    out[unit as usize] = words;
}

/// The low byte of each lane, as one word.
#[cube]
pub fn pack_bytes(values: U4) -> u32 {
    ((values & U4::new(0xff)) << run(0, 8)).vector_sum()
}

/// Drops the first lane and appends one.
#[cube]
pub fn push(lanes: U4, last: u32) -> U4 {
    four::<u32>(lanes.extract(1usize), lanes.extract(2usize), lanes.extract(3usize), last)
}

#[cube]
pub fn column<T: Scalar>(
    a: Vector<T, Const<4>>,
    b: Vector<T, Const<4>>,
    c: Vector<T, Const<4>>,
    d: Vector<T, Const<4>>,
    #[comptime] lane: usize,
) -> Vector<T, Const<4>> {
    four::<T>(a.extract(lane), b.extract(lane), c.extract(lane), d.extract(lane))
}

#[cube]
fn input(buffer: &[U4], at: U4, how: u32, domain: u32) -> U4 {
    let mut value = quad(buffer, at, how);
    let dtype = how % 8;
    if domain == comptime!(DType::F32 as u32)
        && dtype != comptime!(DType::F32 as u32)
        && dtype != comptime!(DType::F16 as u32)
    {
        value = bits::<f32>(select(
            dtype == comptime!(DType::U32 as u32),
            F4::cast_from(value),
            F4::cast_from(ints(value)),
        ));
    }
    value
}

#[cube]
fn apply_float(function: u32, x: U4, y: U4, z: U4) -> U4 {
    let (a, b, c) = (floats(x), floats(y), floats(z));
    let mut result = x;
    if function == comptime!(Function::Neg as u32) {
        result = x ^ U4::new(SIGN);
    } else if function == comptime!(Function::Abs as u32) {
        result = magnitude(x);
    } else if function != comptime!(Function::Identity as u32) {
        let mut value = a + b;
        if function < comptime!(Function::Neg as u32) {
            value = activate(a, function);
        } else if function == comptime!(Function::Exp as u32) {
            value = exp(a);
        } else if function == comptime!(Function::Log as u32) {
            value = log(a);
        } else if function == comptime!(Function::Sqrt as u32) {
            value = a.sqrt();
        } else if function == comptime!(Function::Sub as u32) {
            value = a - b;
        } else if function == comptime!(Function::Mul as u32) {
            value = a * b;
        } else if function == comptime!(Function::Div as u32) {
            value = a / b;
        } else if function == comptime!(Function::Maximum as u32) {
            value = select_many(is_nan(x), a, select_many(is_nan(y), b, a.max(b)));
        } else if function == comptime!(Function::Minimum as u32) {
            value = select_many(is_nan(x), a, select_many(is_nan(y), b, a.min(b)));
        } else if function == comptime!(Function::Pow as u32) {
            value = pow(a, b);
        } else if function == comptime!(Function::Quantize as u32) {
            value = (a / b).round() + c;
        } else if function == comptime!(Function::Dequantize as u32) {
            value = (a - c) * b;
        }
        result = bits::<f32>(value);
    }
    result
}

#[cube]
fn apply_integer(function: u32, unsigned: bool, x: U4, y: U4) -> U4 {
    // Flipping the top bit makes signed values compare as unsigned ones.
    let flip = U4::new(select(unsigned, 0u32, SIGN));
    let mut result = x;
    if function == comptime!(Function::Relu as u32) {
        result = (x ^ flip).max(flip) ^ flip;
    } else if function == comptime!(Function::Relu6 as u32) {
        result = (x ^ flip).max(flip).min(flip + U4::new(6)) ^ flip;
    } else if function == comptime!(Function::Neg as u32) {
        result = U4::new(0) - x;
    } else if function == comptime!(Function::Abs as u32) && !unsigned {
        result = bits::<i32>(ints(x).abs());
    } else if function == comptime!(Function::Add as u32) {
        result = x + y;
    } else if function == comptime!(Function::Sub as u32) {
        result = x - y;
    } else if function == comptime!(Function::Mul as u32) {
        result = x * y;
    } else if function == comptime!(Function::Maximum as u32) {
        result = (x ^ flip).max(y ^ flip) ^ flip;
    } else if function == comptime!(Function::Minimum as u32) {
        result = (x ^ flip).min(y ^ flip) ^ flip;
    }
    result
}

/// Truncates and saturates, with NaN as 0. WGSL's own conversion stops at the last float below each limit.
#[cube]
pub fn saturate(x: U4, unsigned: bool) -> U4 {
    let in_range = below(magnitude(x), select(unsigned, 0x4f80_0000u32, 0x4f00_0000u32));
    let size = U4::cast_from(floats(select_many(in_range, magnitude(x), U4::new(0))));
    let positive = select_many(in_range, size, U4::new(select(unsigned, u32::MAX, comptime!(!SIGN))));
    let negative = select(unsigned, U4::new(0), select_many(in_range, U4::new(0) - size, U4::new(SIGN)));
    select_many(is_nan(x), U4::new(0), select_many(below(x, SIGN), positive, negative))
}

#[cube]
fn from_float(x: U4, dtype: u32) -> U4 {
    let mut result = x;
    if dtype == comptime!(DType::F16 as u32) {
        result = to_f16(x);
    } else if dtype != comptime!(DType::F32 as u32) {
        result = saturate(x, dtype == comptime!(DType::U32 as u32));
        if dtype > comptime!(DType::F16 as u32) {
            let greatest = select(
                dtype == comptime!(DType::I16 as u32),
                32767i32,
                select(dtype == comptime!(DType::I8 as u32), 127i32, 255i32),
            );
            let least = select(dtype == comptime!(DType::U8 as u32), 0i32, !greatest);
            result = bits::<i32>(ints(result).max(I4::new(least)).min(I4::new(greatest)));
        }
    }
    result
}
