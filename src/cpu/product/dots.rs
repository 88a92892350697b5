//! The 8-bit micro-kernel: rows of A against one panel of B, with the machine's best exact dot product.
#![allow(unsafe_code)]

use std::array::from_fn;
use std::ops::RangeInclusive;

use crate::cpu::simd::{V, constant, four_times, load_in_order};

/// How products of bytes are summed. A is always signed.
#[derive(Clone, Copy, PartialEq)]
pub enum Dot {
    /// Both sides are widened to 16 bits, which works everywhere.
    Pairs,
    /// The relaxed dot product, with `bias` added to each of B's codes to bring it into the range that is exact.
    Bytes { bias: u8 },
    /// As `Bytes` with a bias of 64, for codes within ±64 on x86 without VNNI. There the 32-bit instruction rebuilds a
    /// constant each time, which the 16-bit one and a pair dot avoid.
    SmallBytes,
    /// The 16-bit relaxed dot product, for groups of at most 32 4-bit codes, whose sums fit.
    Shorts,
}

impl Dot {
    /// Whether this relaxed dot product is exact on this machine for `codes`.
    pub fn is_exact(self, codes: RangeInclusive<i32>) -> bool {
        let (bias, step) = (self.bias(), if self == Self::SmallBytes { step::<SMALL_BYTES> } else { step::<BYTES> });
        let exact = |a: i32, code: i32| {
            let [x, y] = [a as u8, (code as u8).wrapping_add(bias)].map(|byte| V::splat(u32::from_le_bytes([byte; 4])));
            let sum = step(std::hint::black_box(x), std::hint::black_box(y), V::ZERO, constant!(SHORT_ONES));
            sum.lanes()[0] as i32 == 4 * a * (code + i32::from(bias))
        };
        cfg!(target_feature = "relaxed-simd")
            && [-128, 127].into_iter().all(|a| exact(a, *codes.start()) && exact(a, *codes.end()))
    }

    pub fn bias(self) -> u8 {
        match self {
            Self::Bytes { bias } => bias,
            Self::SmallBytes => 64,
            _ => 0,
        }
    }

    /// The kernel for four rows or one. With `nibbles`, which needs one row and no `Pairs`, B is 4-bit words.
    pub fn kernel(self, rows: usize, nibbles: bool) -> fn(&mut Call) {
        match (self, rows, nibbles) {
            #[cfg(target_feature = "relaxed-simd")]
            (Self::Bytes { .. }, ..) => {
                [run::<1, BYTES, false>, run::<1, BYTES, true>, run::<4, BYTES, false>][rows / 2 + usize::from(nibbles)]
            }
            #[cfg(target_feature = "relaxed-simd")]
            (Self::Shorts, ..) => [run::<1, SHORTS, false>, run::<1, SHORTS, true>, run::<4, SHORTS, false>]
                [rows / 2 + usize::from(nibbles)],
            #[cfg(target_feature = "relaxed-simd")]
            (Self::SmallBytes, ..) => [run::<1, SMALL_BYTES, false>, run::<4, SMALL_BYTES, false>][rows / 4],
            (_, 4, _) => run::<4, PAIRS, false>,
            _ => run::<1, PAIRS, false>,
        }
    }
}

const PAIRS: u8 = 0;
const BYTES: u8 = 1;
#[cfg(target_feature = "relaxed-simd")]
const SHORTS: u8 = 2;
const SMALL_BYTES: u8 = 3;
pub const SHORT_ONES: u32 = 0x0001_0001;

#[inline(always)]
#[cfg_attr(not(target_feature = "relaxed-simd"), expect(unused_variables))]
fn step<const DOT: u8>(a: V, b: V, sums: V, ones: V) -> V {
    match DOT {
        #[cfg(target_feature = "relaxed-simd")]
        BYTES => a.dot_bytes(b, sums),
        #[cfg(target_feature = "relaxed-simd")]
        SHORTS => a.dot_bytes_short(b).add_shorts(sums),
        #[cfg(target_feature = "relaxed-simd")]
        SMALL_BYTES => a.dot_bytes_short(b).dot_pairs(ones).iadd(sums),
        _ => a.dot_pairs(b).iadd(sums),
    }
}

pub struct Call<'a> {
    pub a: &'a [u32],
    pub a_pitch: usize,
    /// A whole number of groups.
    pub b: &'a [[V; 2]],
    /// The rows of `b` in a group, which stand for a multiple of four words of A.
    pub steps: usize,
    pub sums: &'a mut [V],
    pub pitch: usize,
    /// For each group, its columns' scales and what a code of 0 stands for. Without any, the sums are integers.
    pub columns: &'a [[[V; 2]; 2]],
    /// For each group and row: the scale of A, and the sum of the values that its bytes stand for.
    pub rows: &'a [[f32; 2]],
    /// Whether a code of 0 may stand for anything but 0.
    pub offsets: bool,
}

#[inline(never)]
fn run<const ROWS: usize, const DOT: u8, const NIBBLES: bool>(call: &mut Call) {
    let (steps, pitch, groups, per_step) =
        (call.steps, call.pitch, call.b.len() / call.steps, 1 + usize::from(NIBBLES));
    let scaled = !call.columns.is_empty();
    assert!(
        call.a.len() >= (ROWS - 1) * call.a_pitch + call.b.len() * per_step
            && call.sums.len() >= (ROWS - 1) * pitch + 2
    );
    assert!(!scaled || call.columns.len() >= groups && call.rows.len() >= ROWS * groups);
    assert!(steps > 0 && (steps * per_step).is_multiple_of(4));
    let (mut a, mut b, sums) = ([call.a.as_ptr(); ROWS], call.b.as_ptr().cast::<V>(), call.sums.as_mut_ptr());
    (1..ROWS).for_each(|i| a[i] = a[0].wrapping_add(i * call.a_pitch));
    let (columns, rows) = (call.columns.as_ptr().cast::<V>(), call.rows.as_ptr());
    let mask = if NIBBLES { constant!(0x0f0f_0f0f) } else { V::ZERO };
    let ones = if DOT == SMALL_BYTES { constant!(SHORT_ONES) } else { V::ZERO };

    for group in 0..groups {
        // SAFETY: the assertions cover every address below.
        unsafe {
            let (mut tile, mut words, end) = ([[V::ZERO; 2]; ROWS], [V::ZERO; 2], b.add(2 * steps));
            while b != end {
                four_times!(k => {
                    if k.is_multiple_of(per_step) {
                        words = from_fn(|h| load_in_order(b.add(2 * (k / per_step)).add(h)));
                    }
                    let codes = words.map(|w| if NIBBLES { w.shift_right(4 * (k as u32 % 2)).and(mask) } else { w });
                    for (row, a) in tile.iter_mut().zip(&a) {
                        let values = V::splat(a.add(k).read_volatile());
                        *row = from_fn(|h| step::<DOT>(values, codes[h], row[h], ones).pinned());
                    }
                });
                a.iter_mut().for_each(|row| *row = row.add(4));
                b = b.add(8 / per_step);
            }
            #[cfg(target_feature = "relaxed-simd")]
            if DOT == SHORTS {
                tile = tile.map(|row| row.map(V::sum_short_pairs));
            }
            if !scaled {
                for (i, row) in tile.iter().enumerate() {
                    (0..2).for_each(|h| *sums.add(i * pitch + h) = row[h].iadd(*sums.add(i * pitch + h)));
                }
                continue;
            }
            let column = |part: usize| [0, 1].map(|h| load_in_order(columns.add(4 * group).add(2 * part + h)));
            let entry = |i: usize, part: usize| V::float((*rows.add(group * ROWS).add(i))[part]);
            let sum = |i: usize, h: usize| sums.add(i * pitch).add(h);
            let (scales, zeros) = (column(0), column(1));
            let scaled = |dot: V, i: usize| dot.int_to_float().fmul(entry(i, 0));
            if ROWS == 1 || DOT != PAIRS || call.offsets {
                for (i, row) in tile.iter().enumerate() {
                    let (dots, total) = (row.map(|dot| scaled(dot, i)), entry(i, 1));
                    (0..2).for_each(|h| *sum(i, h) = dots[h].madd(scales[h], total.madd(zeros[h], *sum(i, h))));
                }
            } else {
                for (i, row) in tile.iter().enumerate() {
                    let dots = row.map(|dot| scaled(dot, i));
                    (0..2).for_each(|h| *sum(i, h) = dots[h].madd(scales[h], *sum(i, h)));
                }
            }
        }
    }
}
