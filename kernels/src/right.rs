//! Reading the right-hand side of a float product, four columns at a time: a matrix, an image's patches, or weights.

use cubecl::prelude::*;

use crate::abi::Right;
use crate::abi::flag::product::{RIGHT, SECOND};
use crate::abi::word::product::{self as word, CHANNEL_STEP, GROUP_SHIFT, PANEL_STEP, SCALES, TABLE_STEP, ZERO};
use crate::abi::word::window::{IMAGE, OUTPUT, SIZE};
use crate::codes::{PANEL, Second};
use crate::read::{
    F4, I4, U4, below, bits, decode_floats, fetch, float_bits, floats, ints, named, named_float, narrowness, row_steps,
    run, steps,
};
use crate::slide::pixels;

/// Where `column` lies in a row of a section of weights whose panels are `panel_step` long.
#[cube]
pub fn in_panels(row: u32, column: u32, panel_step: u32) -> u32 {
    let width = comptime!(PANEL as u32);
    column / width * panel_step + row * width + column % width
}

#[cube]
pub fn is_quantized(flags: &[u32]) -> bool {
    flags[RIGHT] >= comptime!(Right::FourBit as u32)
}

/// Where a matrix or dense weights have the element at `k` and `column`.
#[cube]
pub fn dense_place(flags: &[u32], parameters: &[U4], start: u32, k: u32, column: u32) -> u32 {
    let in_matrix =
        start + k * row_steps(parameters, 0usize).extract(1usize) + column * steps(parameters, 0usize).extract(1usize);
    select(
        flags[RIGHT] == comptime!(Right::DenseWeights as u32),
        in_panels(k, column, named(parameters, PANEL_STEP)),
        in_matrix,
    )
}

/// The words that hold the codes of four columns at `k + more`, where the two add up without a carry.
#[cube]
pub fn code_words(flags: &[u32], parameters: &[U4], b: &[U4], k: u32, more: u32, column: u32) -> U4 {
    let shift = select(flags[RIGHT] == comptime!(Right::FourBit as u32), 3u32, 2u32);
    let first = in_panels(k >> shift, column, named(parameters, PANEL_STEP)) / 4;
    b[(first + (more >> shift) * comptime!(PANEL as u32 / 4)) as usize]
}

#[cube]
pub fn codes(flags: &[u32], words: U4, k: u32) -> F4 {
    let byte = k % 4 * 8;
    let nibbles = F4::cast_from((words >> U4::new(byte + (k & 4))) & U4::new(15));
    select(
        flags[RIGHT] == comptime!(Right::FourBit as u32),
        nibbles,
        F4::cast_from(ints(words << U4::new(24 - byte)) >> I4::new(24)),
    )
}

/// Scales a sum of codes times values, where `total` is the sum of those values, by the tables at `k`.
#[derive(CubeType)]
pub struct Scaling {
    scale: F4,
    zero: F4,
    offset: F4,
}

#[cube]
impl Scaling {
    pub fn at(flags: &[u32], parameters: &[U4], b: &[U4], k: u32, column: u32) -> Scaling {
        let entry = in_panels(k >> named(parameters, GROUP_SHIFT), column, named(parameters, TABLE_STEP));
        let scale = table_quad(b, named(parameters, SCALES) + entry, flags[1]);
        let mut second = F4::new(0.0f32);
        if flags[SECOND] != comptime!(Second::Absent as u32) {
            second = table_quad(b, named(parameters, word::SECOND) + entry, flags[1]);
        }
        let zeros = flags[SECOND] == comptime!(Second::Zeros as u32);
        let zero = select(zeros, second, F4::new(named_float(parameters, ZERO)));
        Scaling { scale, zero, offset: select(zeros, F4::new(0.0f32), second) }
    }

    pub fn apply(&self, sum: F4, total: f32) -> F4 {
        fma(sum - self.zero * F4::new(total), self.scale, self.offset * F4::new(total))
    }
}

/// Tables are always aligned, and saying so keeps the other ways of reading out of the text.
#[cube]
fn table_quad(b: &[U4], at: u32, how: u32) -> F4 {
    floats(decode_floats(b[(at >> (2 + narrowness(how % 8))) as usize], run(at, 1), how))
}

/// The first half of reading four columns at `k`, which leaves a load in flight where it can.
#[cube]
pub fn fetch_right(flags: &[u32], parameters: &[U4], b: &[U4], start: u32, k: u32, column: u32) -> U4 {
    let step = steps(parameters, 0usize).extract(1usize);
    let mut raw = U4::new(0);
    if is_quantized(flags) {
        raw = code_words(flags, parameters, b, k, 0, column);
    } else if flags[RIGHT] == comptime!(Right::Image as u32) {
        let (taps_down, taps_across) = (named(parameters, SIZE), named(parameters, comptime!(SIZE + 1)));
        let width = U4::new(named(parameters, comptime!(OUTPUT + 1)));
        let y = pixels(parameters, run(column, 1) / width, k / taps_across % taps_down, 0usize);
        let x = pixels(parameters, run(column, 1) % width, k % taps_across, 1usize);
        let channel = start + k / taps_across / taps_down * named(parameters, CHANNEL_STEP);
        let at = U4::new(channel) + y * U4::new(row_steps(parameters, 0usize).extract(1usize)) + x * U4::new(step);
        let in_rows = select_many(below(y, named(parameters, IMAGE)), float_bits(b, at, flags[1]), raw);
        raw = select_many(below(x, named(parameters, comptime!(IMAGE + 1))), in_rows, raw);
    } else {
        raw = fetch(b, run(dense_place(flags, parameters, start, k, column), step), flags[1]);
    }
    raw
}

/// The second half, which gives the bits of four f32.
#[cube]
pub fn decode_right(flags: &[u32], parameters: &[U4], b: &[U4], start: u32, k: u32, column: u32, raw: U4) -> U4 {
    let mut value = raw;
    if is_quantized(flags) {
        value = bits::<f32>(Scaling::at(flags, parameters, b, k, column).apply(codes(flags, raw, k), 1.0f32));
    } else if flags[RIGHT] != comptime!(Right::Image as u32) {
        let at = run(dense_place(flags, parameters, start, k, column), steps(parameters, 0usize).extract(1usize));
        value = decode_floats(raw, at, flags[1]);
    }
    value
}
