//! The exact 8-bit product, with its output pipeline. Shared memory holds words of four signed bytes along K, and the
//! sums of rows and columns are taken as those are staged, so zero points stay out of the inner loop.

use cubecl::prelude::*;

use crate::abi::flag::product::{FINISH, FLOAT_RESULT, RIGHT, SECOND};
use crate::abi::word::product::{self as word, CLAMP_HIGH, CLAMP_LOW, LAST, PANEL_STEP, TABLE_STEP, ZERO};
use crate::abi::word::{COUNT, DEPTH};
use crate::abi::{IntegerTile, Right};
use crate::codes::{DType, Requantize, Second};
use crate::epilogue::{Place, is_inside, offsets, store_columns};
use crate::map::{pack_bytes, push, saturate};
use crate::math::{SIGN, equals};
use crate::read::{
    F4, I4, U4, below, bits, floats, four, ints, locate, named, named_float, quad, row_steps, run, steps, workgroup,
};
use crate::right::in_panels;

/// CubeCL cannot emit `dot4I8Packed`. The step after emission puts it in the place of this placeholder.
#[cube]
fn dot(a: u32, b: u32) -> i32 {
    i32::reinterpret((a ^ b).reverse_bits())
}

/// The dot product of the signed bytes of `a` with those of each lane of `b`.
#[cube]
fn dots(a: u32, b: U4, #[comptime] packed_dot: bool) -> I4 {
    let mut sums = I4::new(0);
    if comptime!(packed_dot) {
        sums = four::<i32>(
            dot(a, b.extract(0usize)),
            dot(a, b.extract(1usize)),
            dot(a, b.extract(2usize)),
            dot(a, b.extract(3usize)),
        );
    } else {
        #[unroll]
        for byte in 0..4u32 {
            let shift = comptime!(24 - 8 * byte);
            sums += I4::new(i32::reinterpret(a << shift) >> 24) * (ints(b << U4::new(shift)) >> I4::new(24));
        }
    }
    sums
}

/// What is taken from each element of an operand to make it a signed byte.
#[cube]
fn flip(how: u32) -> U4 {
    U4::new(select(how % 8 == comptime!(DType::U8 as u32), 128u32, 0u32))
}

#[cube]
pub fn integer(
    flags: &[u32],
    parameters: &[U4],
    a: &[U4],
    b: &[U4],
    a_zero: &[U4],
    b_zero: &[U4],
    bias: &[U4],
    factor: &[U4],
    term: &[U4],
    out: &mut [u32],
    #[comptime] tile: IntegerTile,
) {
    if workgroup() >= named(parameters, COUNT) {
        terminate!();
    }
    let side = comptime!(tile.side as u32);
    let packed_dot = comptime!(tile.packed_dot);
    // Each unit stages one quad of each operand: 16 bytes of a row of A, and 4 bytes of four columns of B.
    let mut a_slab = Shared::<[U4]>::new_slice(comptime!(tile.side * tile.side));
    let mut b_slab = Shared::<[U4]>::new_slice(comptime!(tile.side * tile.side));
    let (unit, place) = (UNIT_POS_X, Place::of_workgroup(parameters));
    let (y, x) = (unit / side, unit % side);
    let (a_row, a_quad) = (unit / comptime!(side / 4), unit % comptime!(side / 4));
    let (first_row, column) = (place.row_tile * comptime!(4 * side), (place.column_tile * side + x) * 4);
    let (starts, step, row_step) =
        (locate(parameters, 0usize, place.plane), steps(parameters, 0usize), row_steps(parameters, 0usize));
    let a_start = starts.extract(0usize) + (first_row + a_row) * row_step.extract(0usize);
    let b_start = starts.extract(1usize) + column * step.extract(1usize);
    let (depth, has_weights) = (named(parameters, DEPTH), flags[RIGHT] == comptime!(Right::EightBit as u32));

    let mut sums = Array::<I4>::new(4usize);
    #[unroll]
    for i in 0..4usize {
        sums[i] = I4::new(0);
    }
    let mut row_sums = I4::new(0);
    let mut column_sums = I4::new(0);
    for first_k in range_stepped(0u32, depth, comptime!(4 * side)) {
        let mut a_words = U4::new(0);
        let mut b_words = U4::new(0);
        for e in 0..4u32 {
            let k = first_k + 16 * a_quad + 4 * e;
            let bytes =
                quad(a, run(a_start + k * step.extract(0usize), step.extract(0usize)), flags[0]) - flip(flags[0]);
            a_words = push(a_words, pack_bytes(select_many(below(run(k, 1), depth), bytes, U4::new(0))));
            let k = first_k + 4 * y + e;
            if !has_weights && k < depth {
                let bytes = quad(b, run(b_start + k * row_step.extract(1usize), step.extract(1usize)), flags[1])
                    - flip(flags[1]);
                b_words |= (bytes & U4::new(0xff)) << U4::new(8 * e);
            }
        }
        if has_weights && first_k + 4 * y < depth {
            b_words = b[(in_panels(first_k / 4 + y, column, named(parameters, PANEL_STEP)) / 4) as usize];
        }
        row_sums += dots(0x0101_0101, a_words, packed_dot);
        column_sums += dots(0x0101_0101, b_words, packed_dot);
        a_slab[unit as usize] = a_words;
        b_slab[unit as usize] = b_words;
        sync_cube();
        for q in 0..comptime!(side / 4) {
            #[unroll]
            for e in 0..4usize {
                let right = b_slab[((4 * q + comptime!(e as u32)) * side + x) as usize];
                #[unroll]
                for i in 0..4usize {
                    let left = a_slab[((y + comptime!(i as u32 * side)) * comptime!(side / 4) + q) as usize];
                    sums[i] += dots(left.extract(e), right, packed_dot);
                }
            }
        }
        sync_cube();
    }

    a_slab[unit as usize] = bits::<i32>(row_sums);
    b_slab[unit as usize] = bits::<i32>(column_sums);
    sync_cube();
    let mut column_sum = U4::new(0);
    for part in 0..side {
        column_sum += b_slab[(part * side + x) as usize];
    }
    let (zeros, scalings) = (locate(parameters, 1usize, place.plane), locate(parameters, 2usize, place.plane));
    let (zero_step, scaling_step) = (steps(parameters, 1usize), steps(parameters, 2usize));
    for i in 0..4u32 {
        let row = first_row + y + i * side;
        if is_inside(parameters, row, column) {
            let mut row_sum = 0u32;
            for part in 0..comptime!(side / 4) {
                row_sum += a_slab[((y + i * side) * comptime!(side / 4) + part) as usize].vector_sum();
            }
            let at = offsets(parameters, 1usize, zeros, row, column);
            let za = quad(a_zero, run(at.extract(0usize), zero_step.extract(0usize)), flags[2]) - flip(flags[0]);
            let mut zb = quad(b_zero, run(at.extract(1usize), zero_step.extract(1usize)), flags[3]) - flip(flags[1]);
            if has_weights {
                let entry = named(parameters, word::SECOND) + in_panels(0, column, named(parameters, TABLE_STEP));
                let own = select(
                    flags[SECOND] == comptime!(Second::Zeros as u32),
                    floats(b[(entry / 4) as usize]),
                    F4::new(named_float(parameters, ZERO)),
                );
                zb = bits::<i32>(I4::cast_from(own));
            }
            // Σ(a - za)(b - zb) = Σab - zb Σa - za (Σb - K zb)
            let sum = bits::<i32>(sums[0]) - zb * U4::new(row_sum) - za * (column_sum - zb * U4::new(depth))
                + quad(bias, run(at.extract(2usize), zero_step.extract(2usize)), flags[4]);
            let at = offsets(parameters, 2usize, scalings, row, column);
            let factors = quad(factor, run(at.extract(0usize), scaling_step.extract(0usize)), flags[5]);
            let terms = quad(term, run(at.extract(1usize), scaling_step.extract(1usize)), flags[6]);
            store_columns::<u32>(
                parameters,
                out,
                place.layer,
                row,
                column,
                requantize(flags, parameters, sum, factors, terms),
            );
        }
        #[unroll]
        for j in 1..4usize {
            sums[comptime!(j - 1)] = sums[j];
        }
    }
}

#[cube]
fn requantize(flags: &[u32], parameters: &[U4], sum: U4, factor: U4, term: U4) -> U4 {
    let (mode, last) = (flags[FINISH] % FLOAT_RESULT, U4::new(named(parameters, LAST)));
    let (low, high) = (U4::new(named(parameters, CLAMP_LOW)), U4::new(named(parameters, CLAMP_HIGH)));
    let mut value = sum;
    if mode == comptime!(Requantize::FixedPoint as u32) {
        let exponent = ints(term).max(I4::new(-31)).min(I4::new(31));
        let left = exponent.max(I4::new(0));
        let shifted = ints(sum) << left;
        let limit = (ints(sum) >> I4::new(31)) ^ I4::new(i32::MAX);
        let raised = bits::<i32>(select_many((shifted >> left).equal(&ints(sum)), shifted, limit));
        value = rounding_shift(doubling_high_multiply(raised, factor), bits::<i32>(left - exponent)) + last;
    } else if mode == comptime!(Requantize::Integer as u32) {
        value = rounding_shift((sum + term) * factor, last);
    }
    let mut real = F4::cast_from(ints(value));
    if mode == comptime!(Requantize::Float as u32) {
        let (scaled, zero) = (real * floats(factor), F4::cast_from(ints(last)));
        real = scaled + zero;
        value = saturate(bits::<f32>(scaled.round() + zero), false);
    }
    select(
        flags[FINISH] >= FLOAT_RESULT,
        bits::<f32>(real.max(floats(low)).min(floats(high))),
        bits::<i32>(ints(value).max(ints(low)).min(ints(high))),
    )
}

/// `a * b / 2³¹` of two i32, with ties toward +∞, saturated. WGSL has no 64-bit product, so it is made of halves.
#[cube]
fn doubling_high_multiply(a: U4, b: U4) -> U4 {
    let (half, mask) = (U4::new(16), U4::new(0xffff));
    let middle = (a >> half) * (b & mask) + (((a & mask) * (b & mask)) >> half);
    let other_middle = (a & mask) * (b >> half) + (middle & mask);
    let unsigned_high = (a >> half) * (b >> half) + (middle >> half) + (other_middle >> half);
    let high = unsigned_high - (a >> U4::new(31)) * b - (b >> U4::new(31)) * a;
    let result = high * U4::new(2) + ((((a * b) >> U4::new(30)) + U4::new(1)) >> U4::new(1));
    result - U4::cast_from(equals(high, comptime!(SIGN / 2)))
}

/// An i32 divided by `2^shift`, with ties away from zero.
#[cube]
fn rounding_shift(x: U4, shift: U4) -> U4 {
    let mask = (U4::new(1) << shift) - U4::new(1);
    let threshold = (mask >> U4::new(1)) + (x >> U4::new(31));
    bits::<i32>(ints(x) >> ints(shift)) + U4::cast_from((x & mask).greater_than(&threshold))
}
