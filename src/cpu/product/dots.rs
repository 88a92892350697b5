//! The 8-bit micro-kernel: rows of A against one panel of B, with the machine's best exact dot product.
#![allow(unsafe_code)]

use std::array::from_fn;
use std::ops::RangeInclusive;

use crate::cpu::simd::{V, constant, four_times, load_in_order};
use crate::cpu::tuning::product::integer::KERNEL_ROWS;
use crate::cpu::weights::Tables;

/// How products of bytes are summed. A is always signed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dot {
    /// Both sides are widened to 16 bits, which works everywhere.
    Pairs,
    /// The relaxed dot product, with `bias` added to each of B's codes to bring it into the range that is exact.
    Bytes { bias: u8 },
    /// As `Bytes`, for codes that `bias` brings within 0 to 128, on x86 without VNNI. There the 32-bit instruction
    /// rebuilds a constant each time, which the 16-bit one and a pair dot avoid.
    SmallBytes { bias: u8 },
    /// The 16-bit relaxed dot product, for groups of at most 32 4-bit codes, whose sums fit.
    Shorts,
}

impl Dot {
    /// Whether this relaxed dot product is exact on this machine for `values` of A and `codes` of B.
    pub fn is_exact(self, values: RangeInclusive<i32>, codes: RangeInclusive<i32>) -> bool {
        let is_small = matches!(self, Self::SmallBytes { .. });
        let (bias, step) = (self.bias(), if is_small { step::<SMALL_BYTES> } else { step::<BYTES> });
        let exact = |a: i32, code: i32| {
            let [x, y] = [a as u8, (code as u8).wrapping_add(bias)].map(|byte| V::splat(u32::from_le_bytes([byte; 4])));
            let sum = step(std::hint::black_box(x), std::hint::black_box(y), V::ZERO, constant!(SHORT_ONES));
            sum.lanes()[0] as i32 == 4 * a * (code + i32::from(bias))
        };
        cfg!(target_feature = "relaxed-simd")
            && [*values.start(), *values.end()].into_iter().all(|a| exact(a, *codes.start()) && exact(a, *codes.end()))
    }

    pub fn bias(self) -> u8 {
        match self {
            Self::Bytes { bias } | Self::SmallBytes { bias } => bias,
            Self::Pairs | Self::Shorts => 0,
        }
    }

    /// The kernel for `KERNEL_ROWS` rows or one.
    pub fn kernel(self, rows: usize) -> fn(&mut DotParams) {
        match (self, rows) {
            #[cfg(target_feature = "relaxed-simd")]
            (Self::Bytes { .. }, 1) => run::<1, BYTES>,
            #[cfg(target_feature = "relaxed-simd")]
            (Self::Bytes { .. }, _) => run::<KERNEL_ROWS, BYTES>,
            #[cfg(target_feature = "relaxed-simd")]
            (Self::Shorts, 1) => run::<1, SHORTS>,
            #[cfg(target_feature = "relaxed-simd")]
            (Self::Shorts, _) => run::<KERNEL_ROWS, SHORTS>,
            #[cfg(target_feature = "relaxed-simd")]
            (Self::SmallBytes { .. }, 1) => run::<1, SMALL_BYTES>,
            #[cfg(target_feature = "relaxed-simd")]
            (Self::SmallBytes { .. }, _) => run::<KERNEL_ROWS, SMALL_BYTES>,
            (_, 1) => run::<1, PAIRS>,
            _ => run::<KERNEL_ROWS, PAIRS>,
        }
    }

    /// The kernel for one rounded row and 4-bit codes, which it reads as they lie. `Pairs` has none.
    pub fn nibble_kernel(self) -> Option<NibbleKernel> {
        match self {
            #[cfg(target_feature = "relaxed-simd")]
            Self::Bytes { .. } => Some(run_nibbles::<BYTES>),
            #[cfg(target_feature = "relaxed-simd")]
            Self::Shorts => Some(run_nibbles::<SHORTS>),
            _ => None,
        }
    }
}

// The kinds of `Dot` as const parameters, which cannot be enums.
pub const PAIRS: u8 = 0;
pub const BYTES: u8 = 1;
#[cfg(target_feature = "relaxed-simd")]
pub const SHORTS: u8 = 2;
const SMALL_BYTES: u8 = 3;
/// Two 16-bit ones. A pair dot product with these adds up neighbours.
pub const SHORT_ONES: u32 = 0x0001_0001;

/// Adds the products of one word of A with four columns of B to their sums.
#[inline(always)]
#[cfg_attr(not(target_feature = "relaxed-simd"), expect(unused_variables))]
pub fn step<const DOT: u8>(a: V, b: V, sums: V, ones: V) -> V {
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

/// For one group of a row of A: its scale, and the sum of the values that its codes stand for.
pub type RowScale = [f32; 2];
/// For one group of a panel of B: its columns' scales, and what a code of 0 stands for in each.
pub type ColumnScales = [[V; 2]; 2];
/// The sums of some rows, across one panel.
type Dots<const ROWS: usize> = [[V; 2]; ROWS];

pub struct DotParams<'a> {
    pub a: &'a [u32],
    pub a_pitch: usize,
    /// A whole number of groups.
    pub b: &'a [[V; 2]],
    /// The rows of `b` in a group, which stand for a multiple of four words of A.
    pub group_steps: usize,
    pub sums: &'a mut [V],
    pub sums_pitch: usize,
    /// One for each group. Without any, the sums are exact integers.
    pub column_scales: &'a [ColumnScales],
    /// For each group, one for each row.
    pub row_scales: &'a [RowScale],
    /// Whether a code of 0 may stand for anything but 0.
    pub has_offsets: bool,
}

/// For each group: takes its dot products in registers, then adds them to the sums, as they are or scaled.
#[inline(never)]
fn run<const ROWS: usize, const DOT: u8>(params: &mut DotParams) {
    let (steps, pitch, groups) = (params.group_steps, params.sums_pitch, params.b.len() / params.group_steps);
    let is_scaled = !params.column_scales.is_empty();
    assert!(
        params.a.len() >= (ROWS - 1) * params.a_pitch + params.b.len() && params.sums.len() >= (ROWS - 1) * pitch + 2
    );
    assert!(!is_scaled || params.column_scales.len() >= groups && params.row_scales.len() >= ROWS * groups);
    assert!(steps > 0 && steps.is_multiple_of(4));
    let (mut a, mut b, sums) = ([params.a.as_ptr(); ROWS], params.b.as_ptr().cast::<V>(), params.sums.as_mut_ptr());
    (1..ROWS).for_each(|i| a[i] = a[0].wrapping_add(i * params.a_pitch));
    let (columns, rows) = (params.column_scales.as_ptr().cast::<V>(), params.row_scales.as_ptr());
    let ones = if DOT == SMALL_BYTES { constant!(SHORT_ONES) } else { V::ZERO };

    for group in 0..groups {
        // SAFETY: the assertions cover every group of A, of B and of the scales, and the sums of every row.
        unsafe {
            let dots = dot_group::<ROWS, DOT, false>(&mut a, &mut b, steps, V::ZERO, ones);
            if is_scaled {
                // Only the tall `Pairs` kernel has a loop without offsets. The others may bias codes, which needs one.
                let has_offsets = ROWS == 1 || DOT != PAIRS || params.has_offsets;
                add_scaled(&dots, rows.add(group * ROWS), columns.add(4 * group), has_offsets, sums, pitch);
            } else {
                add_exact(&dots, sums, pitch);
            }
        }
    }
}

/// Adds to the sums of one panel.
pub type NibbleKernel = fn(&NibbleParams, &mut [V; 2]);

/// One row of A, and one panel of 4-bit weights, from `first_k` on.
#[cfg_attr(not(target_feature = "relaxed-simd"), expect(dead_code))]
pub struct NibbleParams<'a> {
    pub a: &'a [u32],
    /// One for each group of A, of which there is a whole number.
    pub row_scales: &'a [RowScale],
    pub b: &'a [[V; 2]],
    pub tables: Tables<'a>,
    pub first_k: usize,
}

/// One row uses each code and each scale once, so it takes them straight from the weights.
#[cfg(target_feature = "relaxed-simd")]
#[inline(never)]
fn run_nibbles<const DOT: u8>(params: &NibbleParams, sums: &mut [V; 2]) {
    let (steps, tables) = (params.b.len() / params.row_scales.len(), params.tables);
    assert!(params.a.len() >= 2 * params.b.len() && steps > 0 && steps.is_multiple_of(2));
    let (mut a, mut b, mask) = ([params.a.as_ptr()], params.b.as_ptr().cast::<V>(), constant!(0x0f0f_0f0f));
    let (mut k, mut held) = (params.first_k, *sums);
    for &[scale, total] in params.row_scales {
        // SAFETY: the assertion covers every group of A and of B.
        let [dots] = unsafe {
            if steps == 4 {
                dot_group::<1, DOT, true>(&mut a, &mut b, 4, mask, V::ZERO)
            } else {
                dot_group::<1, DOT, true>(&mut a, &mut b, steps, mask, V::ZERO)
            }
        };
        held = tables.add_scaled(k, dots.map(|dot| dot.int_to_float().fmul(V::float(scale))), V::float(total), held);
        k += 8 * steps;
    }
    *sums = held;
}

/// The dot products of one group. It moves `a` and `b` past it.
///
/// # Safety
/// `b` must have `steps` rows of two vectors, and each of `a` the words that those stand for, a multiple of four.
#[inline(always)]
unsafe fn dot_group<const ROWS: usize, const DOT: u8, const NIBBLES: bool>(
    a: &mut [*const u32; ROWS],
    b: &mut *const V,
    steps: usize,
    mask: V,
    ones: V,
) -> Dots<ROWS> {
    let words_per_step = 1 + usize::from(NIBBLES);
    // SAFETY: the caller's promise.
    unsafe {
        let (mut dots, mut words, end) = ([[V::ZERO; 2]; ROWS], [V::ZERO; 2], b.add(2 * steps));
        while *b != end {
            four_times!(k => {
                // A row of nibbles serves two words of A: its low halves first, and then its high ones.
                if k.is_multiple_of(words_per_step) {
                    words = from_fn(|h| load_in_order(b.add(2 * (k / words_per_step)).add(h)));
                }
                let codes = words.map(|w| if NIBBLES { w.shift_right(4 * (k as u32 % 2)).and(mask) } else { w });
                for (row, a) in dots.iter_mut().zip(&*a) {
                    let values = V::splat(a.add(k).read_volatile());
                    *row = from_fn(|h| step::<DOT>(values, codes[h], row[h], ones).pinned());
                }
            });
            a.iter_mut().for_each(|row| *row = row.add(4));
            *b = b.add(8 / words_per_step);
        }
        #[cfg(target_feature = "relaxed-simd")]
        if DOT == SHORTS {
            dots = dots.map(|row| row.map(V::sum_short_pairs));
        }
        dots
    }
}

/// # Safety
/// `sums` must have two vectors for each row, `pitch` apart.
#[inline(always)]
unsafe fn add_exact<const ROWS: usize>(dots: &Dots<ROWS>, sums: *mut V, pitch: usize) {
    for (i, row) in dots.iter().enumerate() {
        // SAFETY: the caller's promise.
        (0..2).for_each(|h| unsafe { *sums.add(i * pitch + h) = row[h].iadd(*sums.add(i * pitch + h)) });
    }
}

/// Adds `dot * row scale * column scale + row total * column offset` to each float sum.
///
/// # Safety
/// As [`add_exact`]. `rows` must have an entry for each row, and `columns` must be one [`ColumnScales`].
#[inline(always)]
unsafe fn add_scaled<const ROWS: usize>(
    dots: &Dots<ROWS>,
    rows: *const RowScale,
    columns: *const V,
    has_offsets: bool,
    sums: *mut V,
    pitch: usize,
) {
    // SAFETY: the caller's promise.
    unsafe {
        let column = |part: usize| [0, 1].map(|h| load_in_order(columns.add(2 * part + h)));
        let entry = |i: usize, part: usize| V::float((*rows.add(i))[part]);
        let sum = |i: usize, h: usize| sums.add(i * pitch).add(h);
        let (scales, offsets) = (column(0), column(1));
        let scaled = |dot: V, i: usize| dot.int_to_float().fmul(entry(i, 0));
        if has_offsets {
            for (i, row) in dots.iter().enumerate() {
                let (dots, total) = (row.map(|dot| scaled(dot, i)), entry(i, 1));
                (0..2).for_each(|h| *sum(i, h) = dots[h].madd(scales[h], total.madd(offsets[h], *sum(i, h))));
            }
        } else {
            for (i, row) in dots.iter().enumerate() {
                let dots = row.map(|dot| scaled(dot, i));
                (0..2).for_each(|h| *sum(i, h) = dots[h].madd(scales[h], *sum(i, h)));
            }
        }
    }
}
