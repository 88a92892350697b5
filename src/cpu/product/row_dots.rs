//! The kernel for one rounded row against the plainest quantized weights, such as Q4_0 and Q8_0. Decoding spends most of
//! its time here. Each code and each scale is used once, so all are read where they lie, panel after panel.
#![allow(unsafe_code)]

use std::array::from_fn;

#[cfg(target_feature = "relaxed-simd")]
use super::dots::{BYTES, SHORTS};
use super::dots::{Dot, PAIRS, RowScale, step};
use crate::codes::ZeroMode;
use crate::cpu::halves::Halves;
use crate::cpu::simd::{V, constant, four_times, load_in_order};
use crate::cpu::weights::{PanelRows, WeightsReader};

/// The codes that share a scale.
const GROUP: usize = 32;

/// Adds to the sums of each panel.
pub type RowKernel = fn(&RowParams, &mut [[V; 2]]);

pub struct RowParams<'a> {
    pub a: &'a [u32],
    /// One for each group of A.
    pub row_scales: &'a [RowScale],
    pub codes: PanelRows<'a>,
    /// A vector of f16 for each group.
    pub scales: PanelRows<'a>,
    pub bias: u8,
    /// The code that stands for 0, before the bias.
    pub zero: f32,
}

/// The kernel for `len` steps of these weights, if they have whole groups, f16 scales and one zero.
pub fn kernel(dot: Dot, weights: &WeightsReader, len: usize) -> Option<RowKernel> {
    let blocks = weights.blocks();
    let has_plain_tables =
        weights.halves == Some(Halves::Scaled) && blocks.zero_mode == ZeroMode::Shared && !blocks.has_multipliers;
    if !has_plain_tables || blocks.group_shift != GROUP.ilog2() || !len.is_multiple_of(GROUP) {
        return None;
    }
    match (dot, blocks.bits) {
        #[cfg(target_feature = "relaxed-simd")]
        (Dot::Bytes { .. }, 4) => Some(run::<BYTES, 4>),
        #[cfg(target_feature = "relaxed-simd")]
        (Dot::Shorts, 4) => Some(run::<SHORTS, 4>),
        #[cfg(target_feature = "relaxed-simd")]
        (Dot::Bytes { .. }, 8) => Some(run::<BYTES, 8>),
        #[cfg(not(target_feature = "relaxed-simd"))]
        (Dot::Pairs, 4) => Some(run::<PAIRS, 4>),
        (Dot::Pairs, 8) => Some(run::<PAIRS, 8>),
        _ => None,
    }
}

#[inline(never)]
fn run<const DOT: u8, const BITS: usize>(params: &RowParams, sums: &mut [[V; 2]]) {
    let (groups, a_words, code_rows) = (params.row_scales.len(), if DOT == PAIRS { 16 } else { 8 }, BITS);
    assert!(params.a.len() >= groups * a_words);
    let (widener, minus_zero) = (Halves::Scaled.widener(), V::float(-params.zero - f32::from(params.bias)));
    let mask_or_bias = match (BITS, DOT) {
        (4, PAIRS) => constant!(0x000f_000f),
        (4, _) => constant!(0x0f0f_0f0f),
        _ => V::splat(u32::from_le_bytes([params.bias; 4])),
    };
    for (panel, sums) in sums.iter_mut().enumerate() {
        let (mut a, mut codes) = (params.a.as_ptr(), params.codes.of(panel, 2 * code_rows * groups).as_ptr());
        let mut held = *sums;
        for (&[scale, total], &halves) in params.row_scales.iter().zip(params.scales.of(panel, groups)) {
            let mut dots = [V::ZERO; 2];
            // SAFETY: the assertion covers every group of A, and the slice of codes has been cut to as many.
            unsafe {
                for _ in 0..code_rows / 4 {
                    add_four_rows::<DOT, BITS>(&mut a, &mut codes, mask_or_bias, &mut dots);
                }
            }
            let [even, odd] = widener.widen(halves);
            let (scales, shift) = (even.interleave(odd), V::float(total).fmul(minus_zero));
            held = from_fn(|h| as_floats::<DOT>(dots[h]).madd(V::float(scale), shift).madd(scales[h], held[h]));
        }
        *sums = held;
    }
}

/// Adds the products with four rows of words of codes to `dots`, and moves `a` and `codes` past them.
///
/// # Safety
/// `codes` must have eight vectors, and `a` the words that those stand for.
#[inline(always)]
unsafe fn add_four_rows<const DOT: u8, const BITS: usize>(
    a: &mut *const u32,
    codes: &mut *const V,
    mask_or_bias: V,
    dots: &mut [V; 2],
) {
    // The words of A that one word of codes meets.
    let parts = 8 / BITS * if DOT == PAIRS { 2 } else { 1 };
    let unpack = |word: V, part: usize| match (BITS, DOT) {
        (4, PAIRS) => word.shift_right([0, 8, 4, 12][part]).and(mask_or_bias),
        (4, _) => word.shift_right(4 * part as u32).and(mask_or_bias),
        (_, PAIRS) if part == 0 => word.even_bytes(),
        (_, PAIRS) => word.odd_bytes(),
        _ => word.add_bytes(mask_or_bias),
    };
    // SAFETY: the caller's promise.
    unsafe {
        four_times!(row => {
            let words: [V; 2] = from_fn(|h| load_in_order(codes.add(2 * row + h)));
            for part in 0..parts {
                let values = V::splat(a.add(row * parts + part).read_volatile());
                *dots = from_fn(|h| step::<DOT>(values, unpack(words[h], part), dots[h], V::ZERO).pinned());
            }
        });
        (*a, *codes) = (a.add(4 * parts), codes.add(8));
    }
}

#[inline(always)]
fn as_floats<const DOT: u8>(dots: V) -> V {
    match DOT {
        #[cfg(target_feature = "relaxed-simd")]
        SHORTS => dots.sum_short_pairs().int_to_float(),
        _ => dots.int_to_float(),
    }
}
