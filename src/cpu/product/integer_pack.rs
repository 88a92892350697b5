//! Turning the operands of an 8-bit product into the codes that the micro-kernel takes.

use std::ops::Range;

use super::dots::{Dot, RowScale, SHORT_ONES};
use crate::codes::{DType, MIN_GROUP};
use crate::cpu::reader::Reader;
use crate::cpu::scratch::carve;
use crate::cpu::simd::{SIGN, V, constant, words_mut};

/// What is taken from each element to make it a signed byte.
pub fn sign_offset(dtype: DType) -> u32 {
    if dtype == DType::U8 { 128 } else { 0 }
}

/// `len` floats of a row of A, then zeros up to a multiple of [`MIN_GROUP`].
#[inline]
pub fn padded_floats<'a>(a: &'a Reader, at: usize, len: usize, scratch: &'a mut [V]) -> &'a [V] {
    if len.is_multiple_of(MIN_GROUP) {
        return a.run(at, a.operand.step(), len, scratch);
    }
    let values = &mut scratch[..len.next_multiple_of(MIN_GROUP) / 4];
    a.copy(at, a.operand.step(), len, values);
    words_mut(values)[len..].fill(0);
    values
}

/// Where the scale of each group of a row goes, and how far apart they lie.
type Scales<'a> = (&'a mut [RowScale], usize);

/// The factor that takes the greatest magnitude of `values` to `limit`, and the scale that takes it back.
#[inline(always)]
fn scaling(values: &[V], limit: f32) -> (V, f32) {
    let magnitude = constant!(!SIGN);
    // As integers, magnitudes keep their order and NaN is the greatest, so it reaches the result.
    let greatest = |most: V, block: &[V; 4]| block.iter().fold(most, |most, x| most.imax(x.and(magnitude)));
    let extreme = values.as_chunks().0.iter().fold(V::ZERO, greatest).across(V::imax).first();
    let scale = V::float(extreme / limit).at_least(V::float(f32::MIN_POSITIVE)).first();
    (V::float(1.0 / scale), scale)
}

/// Rounds a group, and gives each sixteen codes to `store`. Returns their scale, and the sum of what they stand for.
#[inline(always)]
fn round(values: &[V], (factor, scale): (V, f32), mut store: impl FnMut(usize, [V; 4])) -> RowScale {
    // Adding 1.5 × 2²³ rounds a float to an integer, which is then the difference of the two as bits.
    let (rounder, mut sum) = (constant!(12_582_912f32), V::ZERO);
    for (i, block) in values.as_chunks::<4>().0.iter().enumerate() {
        let [a, b, c, d] = block.map(|x| x.madd(factor, rounder).isub(rounder));
        sum = sum.iadd(a.iadd(b).iadd(c.iadd(d)));
        store(i, [a, b, c, d]);
    }
    [scale, scale * sum.across(V::iadd).int_to_float().first()]
}

/// Rounds each group of `group` floats to codes within ±127.
#[inline(never)]
pub fn round_to_bytes(values: &[V], group: usize, codes: &mut [V], (scales, step): Scales) {
    for (g, (values, codes)) in values.chunks(group / 4).zip(codes.chunks_mut(group / 16)).enumerate() {
        let store = |i: usize, [a, b, c, d]: [V; 4]| codes[i] = a.narrow_ints(b).narrow_shorts(c.narrow_ints(d));
        scales[g * step] = round(values, scaling(values, 127.0), store);
    }
}

/// As [`round_to_bytes`], for [`Dot::Pairs`]. That is no faster with bytes, so it gets 16-bit codes, for which one
/// scale serves the whole block.
#[inline(never)]
pub fn round_to_shorts(values: &[V], group: usize, codes: &mut [V], (scales, step): Scales) {
    let (scaling, narrow) = (scaling(values, 32767.0), |a: V, b: V| a.swap_middle().narrow_ints(b.swap_middle()));
    for (g, (values, codes)) in values.chunks(group / 4).zip(codes.as_chunks_mut().0.chunks_mut(group / 16)).enumerate()
    {
        scales[g * step] = round(values, scaling, |i, [a, b, c, d]| codes[i] = [narrow(a, b), narrow(c, d)]);
    }
}

/// Makes `len` bytes of a row of A into signed codes, with zeros up to a multiple of [`MIN_GROUP`], and sums them.
#[inline(never)]
pub fn make_signed(a: &Reader, at: usize, len: usize, dot: Dot, codes: &mut [V], scratch: &mut [V]) -> u32 {
    let (from, step, offset) = (&a.view::<u8>()[at..], a.operand.step(), sign_offset(a.operand.dtype) as u8);
    // Whole vectors of adjacent bytes are read in place. The rest are gathered, and padded with what becomes 0.
    let in_place = if step == 1 { len / MIN_GROUP * MIN_GROUP } else { 0 };
    let gathered: &mut [u8] = bytemuck::cast_slice_mut(&mut scratch[..(len - in_place).div_ceil(MIN_GROUP)]);
    gathered.iter_mut().zip(in_place..).for_each(|(byte, i)| *byte = if i < len { from[i * step] } else { offset });
    let (offsets, ones, mut sum) = (V::splat(u32::from_le_bytes([offset; 4])), constant!(SHORT_ONES), V::ZERO);
    for (bytes, first) in [(&from[..in_place], 0), (gathered, in_place / MIN_GROUP)] {
        for (block, i) in bytes.as_chunks::<MIN_GROUP>().0.iter().zip(first..) {
            let signed = bytemuck::pod_read_unaligned::<V>(block).xor(offsets);
            sum = sum.iadd(signed.even_bytes().dot_pairs(ones)).iadd(signed.odd_bytes().dot_pairs(ones));
            match dot {
                // It takes the even bytes of each word first.
                Dot::Pairs => codes.as_chunks_mut().0[i] = signed.even_bytes().interleave(signed.odd_bytes()),
                _ => codes[i] = signed,
            }
        }
    }
    sum.across(V::iadd).lanes()[0]
}

/// Turns a panel of codes into the words that the kernel multiplies by: nibbles become bytes, and bytes are biased or
/// become 16-bit pairs.
#[inline(never)]
pub fn expand_codes<'a>(codes: &[[V; 2]], is_four_bit: bool, dot: Dot, into: &'a mut [[V; 2]]) -> &'a [[V; 2]] {
    #[inline(always)]
    fn expand<'a, const N: usize>(
        codes: &[[V; 2]],
        into: &'a mut [[V; 2]],
        rows: impl Fn([V; 2]) -> [[V; 2]; N],
    ) -> &'a [[V; 2]] {
        // Two rows a turn, since the shortest group has that many.
        for (to, words) in into.as_chunks_mut::<N>().0.as_chunks_mut().0.iter_mut().zip(codes.as_chunks::<2>().0) {
            *to = words.map(&rows);
        }
        &into[..codes.len() * N]
    }
    let (low_halves, bias) = (constant!(0x0f0f_0f0f), V::splat(u32::from_le_bytes([dot.bias(); 4])));
    let split = |words: [V; 2]| [0, 4].map(|shift| words.map(|w| w.shift_right(shift).and(low_halves)));
    let widen = |words: [V; 2]| [words.map(V::even_bytes), words.map(V::odd_bytes)];
    match (is_four_bit, dot == Dot::Pairs) {
        (true, true) => expand::<4>(codes, into, |words| bytemuck::cast(split(words).map(widen))),
        (true, false) => expand(codes, into, split),
        (false, true) => expand(codes, into, widen),
        (false, false) => expand(codes, into, |words| [words.map(|w| w.add_bytes(bias))]),
    }
}

/// Packs a block of a byte matrix as 8-bit weights are packed, and adds up its columns.
#[inline(never)]
pub fn pack_bytes(
    b: &Reader,
    at: usize,
    depth: &Range<usize>,
    columns: usize,
    column_sums: &mut [V],
    into: &mut [V],
    mut scratch: &mut [V],
) {
    let word_rows = depth.len().next_multiple_of(MIN_GROUP) / 4;
    let (offset, byte) = (V::splat(sign_offset(b.operand.dtype)), constant!(0xff));
    let packed = carve(&mut scratch, columns);
    for row in 0..word_rows {
        // Four rows of B make one row of words, which is then dealt out to the panels.
        packed.fill(V::ZERO);
        for (e, k) in (depth.start + 4 * row..depth.end).take(4).enumerate() {
            let run = b.run(at + k * b.operand.row_step(), b.operand.step(), columns, scratch);
            for ((word, sum), x) in packed.iter_mut().zip(column_sums.iter_mut()).zip(run) {
                *word = word.or(x.isub(offset).and(byte).shift_left(8 * e as u32));
                *sum = sum.iadd(x.isub(offset));
            }
        }
        packed.iter().enumerate().for_each(|(j, &words)| into[(j / 2 * word_rows + row) * 2 + j % 2] = words);
    }
}
