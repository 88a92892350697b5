//! The micro-kernel for a few rows against panels of f16, which it widens as it goes.
//!
//! Shifts and a mask make each f16 an f32 that is 2¹¹² times too small. Most of that factor is already in the rows, and
//! the rest goes on the sums, so the loop spends no multiplication on it. NaN and infinities become large numbers.
#![allow(unsafe_code)]

use std::array::from_fn;

use crate::cpu::halves::Widener;
use crate::cpu::product::Rows;
use crate::cpu::simd::{V, constant, four_times, load_in_order};
use crate::cpu::tuning::attention::HALF_KERNEL_ROWS;

/// What the rows must have been multiplied by.
pub const GAIN: f32 = (1u128 << 96) as f32;
const REMAINING_FACTOR: f32 = (1 << 16) as f32;

/// `b` is `panels` equal panels, a vector for each step. The rows of `a` are zero from `depth` to a multiple of four.
pub fn multiply(a: Rows, b: &[V], panels: usize, depth: usize, (sums, pitch): (&mut [V], usize), accumulate: bool) {
    for first in (0..a.count).step_by(HALF_KERNEL_ROWS) {
        let kernel = match a.count - first {
            1 => run::<1>,
            2 => run::<2>,
            3 => run::<3>,
            _ => run::<HALF_KERNEL_ROWS>,
        };
        let strip = Rows { words: &a.words[first * a.pitch..], ..a };
        kernel(strip, b, b.len() / panels, depth.next_multiple_of(4), (&mut sums[first * pitch..], pitch), accumulate);
    }
}

#[inline(never)]
fn run<const ROWS: usize>(
    a: Rows,
    b: &[V],
    panel_len: usize,
    depth: usize,
    (sums, pitch): (&mut [V], usize),
    accumulate: bool,
) {
    assert!(depth <= panel_len && depth.is_multiple_of(4) && a.words.len() >= (ROWS - 1) * a.pitch + depth);
    let widener = Widener::of_f16();
    for (p, panel) in b.chunks_exact(panel_len).enumerate() {
        let mut dots = [[V::ZERO; 2]; ROWS];
        let mut left: [_; ROWS] = from_fn(|i| a.words[i * a.pitch..].as_ptr());
        let std::ops::Range { start: mut right, end } = panel[..depth].as_ptr_range();
        while right != end {
            // SAFETY: the assertion covers `depth` steps of the panel and of each row, four at a time.
            unsafe {
                four_times!(k => {
                    let halves = widener.shift_f16(load_in_order(right.add(k)));
                    for (row, dots) in left.iter().zip(&mut dots) {
                        let value = V::splat(row.add(k).read_volatile());
                        *dots = from_fn(|h| halves[h].madd(value, dots[h]).pinned());
                    }
                });
                left.iter_mut().for_each(|row| *row = row.add(4));
                right = right.add(4);
            }
        }
        let (factor, kept) = (constant!(REMAINING_FACTOR), V::splat(if accumulate { u32::MAX } else { 0 }));
        for (i, [even, odd]) in dots.into_iter().enumerate() {
            let sums = &mut sums[i * pitch + 2 * p..][..2];
            sums.iter_mut().zip(even.interleave(odd)).for_each(|(sum, dot)| *sum = dot.madd(factor, sum.and(kept)));
        }
    }
}
