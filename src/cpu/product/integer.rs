//! One tile of an 8-bit product: exact for `matmulInteger`, or with A rounded group by group for `compute: 'int8'`.

use std::ops::Range;

use super::dots::{Call, Dot, SHORT_ONES};
use super::epilogue::Output;
use super::{Block, Job, Right, depth_blocks};
use crate::codes::{DType, MIN_GROUP, PANEL, Second};
use crate::cpu::access::Reader;
use crate::cpu::queue::carve;
use crate::cpu::simd::{SIGN, V, constant, words, words_mut};

/// The K of a block, and that for weights with under four rows, which stream from memory.
const DEPTHS: [usize; 2] = [512, 4096];
/// The most values of A that share a scale.
const MAX_GROUP: usize = 128;

/// What is taken from each element to make it a signed byte.
pub fn flip(dtype: DType) -> u32 {
    if dtype == DType::U8 { 128 } else { 0 }
}

#[inline(never)]
pub(super) fn multiply(job: &Job, dot: Dot, block: &Block, output: &mut Output, mut scratch: &mut [V]) {
    let (rows, panels) = (block.rows.len(), block.columns.len().div_ceil(PANEL));
    let weights = if let Right::Weights(weights) = &job.b { Some(weights) } else { None };
    let four_bit = weights.is_some_and(|weights| weights.blocks().bits == 4);
    let group = weights
        .filter(|_| job.a.domain == DType::F32)
        .map(|weights| (1 << weights.blocks().group_shift.min(7)).min(if four_bit { 32 } else { MAX_GROUP }));
    // One row uses each code once, so its kernel splits the nibbles itself.
    let nibbles = four_bit && rows == 1 && dot != Dot::Pairs;
    let most = DEPTHS[usize::from(rows < 4 && weights.is_some())];
    let a_pitch = most / 2 + 16;
    let offsets =
        weights.is_some_and(|weights| weights.blocks().zero != 0.0 || weights.blocks().second != Second::Absent);
    let sums = block.zeros(&mut scratch);
    let totals = carve(&mut scratch, rows.next_multiple_of(16) + block.pitch * 4);
    totals.fill(V::ZERO);
    let (column_sums, row_sums) = totals.split_at_mut(block.pitch);
    let row_sums = words_mut(row_sums);

    // Groups must be whole, so what is left after the last one is a block of its own.
    let (Range { start, end }, unit) = (block.depth.clone(), group.unwrap_or(MIN_GROUP));
    let whole = end.next_multiple_of(MIN_GROUP) / unit * unit;
    let rest = (whole < end).then_some(whole..end);
    for depth in depth_blocks(start..whole.min(end), most, unit).chain(rest) {
        let mut scratch = &mut *scratch;
        let padded = depth.len().next_multiple_of(MIN_GROUP);
        let span = group.map_or(padded, |group| group.min(padded));
        let groups = padded / span;
        let a = carve(&mut scratch, rows * a_pitch);
        let row_scales: &mut [[f32; 2]] = bytemuck::cast_slice_mut(carve(&mut scratch, rows * groups * 2));
        for (i, row) in a.chunks_mut(a_pitch / 4).enumerate() {
            let at = job.a_start(block) + i * job.a.operand.row_step() + depth.start * job.a.operand.step();
            if group.is_some() {
                // The four rows that share a kernel have their scales side by side.
                let (first, height) = if i < rows / 4 * 4 { (i / 4 * 4, 4) } else { (i, 1) };
                let scales = (&mut row_scales[first * groups + i - first..], height);
                let values = floats(&job.a, at, depth.len(), scratch);
                (if dot == Dot::Pairs { round_to_shorts } else { round_to_bytes })(values, span, row, scales);
            } else {
                row_sums[i] = row_sums[i].wrapping_add(recentre(&job.a, at, depth.len(), dot, row, scratch));
            }
        }

        let packed = carve(&mut scratch, if weights.is_some() { 0 } else { panels * padded * 2 });
        if let Right::Matrix(b) = &job.b {
            pack_bytes(b, job.b_start(b, block), &depth, block.columns.len(), column_sums, packed, scratch);
        }
        let staged = carve(&mut scratch, padded * 4).as_chunks_mut().0;
        let columns: &mut [[[V; 2]; 2]] =
            bytemuck::cast_slice_mut(carve(&mut scratch, group.map_or(0, |_| groups * 16)));
        for p in 0..panels {
            let panel = block.columns.start / PANEL + p;
            let codes = weights.map_or_else(
                || packed[p * padded / 2..][..padded / 2].as_chunks().0,
                |weights| weights.codes(panel, &depth),
            );
            if let (Some(weights), Some(_)) = (weights, group) {
                let (tables, bias) = (weights.tables(panel, &depth, scratch), V::float(dot.bias().into()));
                columns
                    .iter_mut()
                    .enumerate()
                    .for_each(|(g, column)| *column = tables.linear(depth.start + g * span, bias));
            }
            let b = if nibbles || !four_bit && dot == (Dot::Bytes { bias: 0 }) {
                codes
            } else {
                stage(codes, four_bit, dot, staged)
            };
            let mut i = 0;
            while i < rows {
                let height = if rows - i >= 4 { 4 } else { 1 };
                let (a, sums) = (&words(a)[i * a_pitch..], &mut sums[i * block.pitch + 2 * p..]);
                let (steps, rows) = (b.len() / groups, &row_scales[i * groups..]);
                dot.kernel(height, nibbles)(&mut Call {
                    a,
                    a_pitch,
                    b,
                    steps,
                    sums,
                    pitch: block.pitch,
                    columns,
                    rows,
                    offsets,
                });
                i += height;
            }
        }
    }
    output.store(0..rows, sums, Some((row_sums, column_sums)), scratch);
}

/// `len` floats of a row of A, then zeros up to a multiple of [`MIN_GROUP`].
#[inline]
fn floats<'a>(a: &'a Reader, at: usize, len: usize, scratch: &'a mut [V]) -> &'a [V] {
    if len.is_multiple_of(MIN_GROUP) {
        return a.run(at, a.operand.step(), len, scratch);
    }
    let values = &mut scratch[..len.next_multiple_of(MIN_GROUP) / 4];
    a.copy(at, a.operand.step(), len, values);
    words_mut(values)[len..].fill(0);
    values
}

/// Where the scale and the sum of each group of a row go, and how far apart.
type Scales<'a> = (&'a mut [[f32; 2]], usize);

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
fn round(values: &[V], (factor, scale): (V, f32), mut store: impl FnMut(usize, [V; 4])) -> [f32; 2] {
    let (rounder, mut sum) = (constant!(12_582_912f32), V::ZERO);
    for (i, block) in values.as_chunks::<4>().0.iter().enumerate() {
        let [a, b, c, d] = block.map(|x| x.madd(factor, rounder).isub(rounder));
        sum = sum.iadd(a.iadd(b).iadd(c.iadd(d)));
        store(i, [a, b, c, d]);
    }
    [scale, scale * sum.across(V::iadd).int_to_float().first()]
}

/// Rounds each group of `span` floats to codes within ±127.
#[inline(never)]
fn round_to_bytes(values: &[V], span: usize, codes: &mut [V], (scales, step): Scales) {
    for (g, (values, codes)) in values.chunks(span / 4).zip(codes.chunks_mut(span / 16)).enumerate() {
        let store = |i: usize, [a, b, c, d]: [V; 4]| codes[i] = a.narrow_ints(b).narrow_shorts(c.narrow_ints(d));
        scales[g * step] = round(values, scaling(values, 127.0), store);
    }
}

/// `Pairs` is no faster with bytes, so it gets 16-bit codes, for which one scale is enough.
#[inline(never)]
fn round_to_shorts(values: &[V], span: usize, codes: &mut [V], (scales, step): Scales) {
    let (scaling, narrow) = (scaling(values, 32767.0), |a: V, b: V| a.swap_middle().narrow_ints(b.swap_middle()));
    for (g, (values, codes)) in values.chunks(span / 4).zip(codes.as_chunks_mut().0.chunks_mut(span / 16)).enumerate() {
        scales[g * step] = round(values, scaling, |i, [a, b, c, d]| codes[i] = [narrow(a, b), narrow(c, d)]);
    }
}

/// Makes `len` bytes of a row of A into signed codes, with zeros up to a multiple of [`MIN_GROUP`], and sums them.
#[inline(never)]
fn recentre(a: &Reader, at: usize, len: usize, dot: Dot, codes: &mut [V], scratch: &mut [V]) -> u32 {
    let (from, step, flip) = (&a.region.view::<u8>()[at..], a.operand.step(), flip(a.operand.dtype) as u8);
    let in_place = if step == 1 { len / MIN_GROUP * MIN_GROUP } else { 0 };
    let gathered: &mut [u8] = bytemuck::cast_slice_mut(&mut scratch[..(len - in_place).div_ceil(MIN_GROUP)]);
    gathered.iter_mut().zip(in_place..).for_each(|(byte, i)| *byte = if i < len { from[i * step] } else { flip });
    let (flips, ones, mut sum) = (V::splat(u32::from_le_bytes([flip; 4])), constant!(SHORT_ONES), V::ZERO);
    for (bytes, first) in [(&from[..in_place], 0), (gathered, in_place / MIN_GROUP)] {
        for (block, i) in bytes.as_chunks::<MIN_GROUP>().0.iter().zip(first..) {
            let signed = bytemuck::pod_read_unaligned::<V>(block).xor(flips);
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

/// Turns a panel of codes into the words that the kernel multiplies by.
#[inline(never)]
fn stage<'a>(codes: &[[V; 2]], four_bit: bool, dot: Dot, into: &'a mut [[V; 2]]) -> &'a [[V; 2]] {
    #[inline(always)]
    fn expand<'a, const N: usize>(
        codes: &[[V; 2]],
        into: &'a mut [[V; 2]],
        rows: impl Fn([V; 2]) -> [[V; 2]; N],
    ) -> &'a [[V; 2]] {
        // There are two rows or more for each group.
        for (to, words) in into.as_chunks_mut::<N>().0.as_chunks_mut().0.iter_mut().zip(codes.as_chunks::<2>().0) {
            *to = words.map(&rows);
        }
        &into[..codes.len() * N]
    }
    let (low_halves, bias) = (constant!(0x0f0f_0f0f), V::splat(u32::from_le_bytes([dot.bias(); 4])));
    let split = |words: [V; 2]| [0, 4].map(|shift| words.map(|w| w.shift_right(shift).and(low_halves)));
    let widen = |words: [V; 2]| [words.map(V::even_bytes), words.map(V::odd_bytes)];
    match (four_bit, dot == Dot::Pairs) {
        (true, true) => expand::<4>(codes, into, |words| bytemuck::cast(split(words).map(widen))),
        (true, false) => expand(codes, into, split),
        (false, true) => expand(codes, into, widen),
        (false, false) => expand(codes, into, |words| [words.map(|w| w.add_bytes(bias))]),
    }
}

/// Packs a block of a byte matrix as 8-bit weights are packed, and adds up its columns.
#[inline(never)]
fn pack_bytes(
    b: &Reader,
    at: usize,
    depth: &Range<usize>,
    columns: usize,
    column_sums: &mut [V],
    into: &mut [V],
    mut scratch: &mut [V],
) {
    let word_rows = depth.len().next_multiple_of(MIN_GROUP) / 4;
    let (flip, byte) = (V::splat(flip(b.operand.dtype)), constant!(0xff));
    let packed = carve(&mut scratch, columns);
    for row in 0..word_rows {
        packed.fill(V::ZERO);
        for (e, k) in (depth.start + 4 * row..depth.end).take(4).enumerate() {
            let run = b.run(at + k * b.operand.row_step(), b.operand.step(), columns, scratch);
            for ((word, sum), x) in packed.iter_mut().zip(column_sums.iter_mut()).zip(run) {
                *word = word.or(x.isub(flip).and(byte).shift_left(8 * e as u32));
                *sum = sum.iadd(x.isub(flip));
            }
        }
        packed.iter().enumerate().for_each(|(j, &words)| into[(j / 2 * word_rows + row) * 2 + j % 2] = words);
    }
}
