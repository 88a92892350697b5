//! One tile of an 8-bit product: exact for `matmulInteger`, or with A rounded group by group for `compute: 'int8'`.

use std::ops::Range;

use super::dots::{A_PITCH, Call, Dot};
use super::{Block, Job, Right, depth_blocks};
use crate::codes::{DType, MIN_GROUP, PANEL};
use crate::cpu::access::{Reader, update};
use crate::cpu::math::abs;
use crate::cpu::queue::carve;
use crate::cpu::simd::{V, constant, words, words_mut};

/// The K of a block for the four-row kernel, and for fewer rows, where B streams from memory.
const DEPTHS: [usize; 2] = [512, 4096];
/// The most values of A that share a scale.
const MAX_GROUP: usize = 128;

/// What is taken from each element to make it a signed byte.
pub fn flip(dtype: DType) -> u32 {
    if dtype == DType::U8 { 128 } else { 0 }
}

#[inline(never)]
pub(super) fn multiply(job: &Job, dot: Dot, block: &mut Block, scratch: &mut [V]) {
    let (rows, panels) = (block.rows.len(), block.columns.len().div_ceil(PANEL));
    let weights = if let Right::Weights(weights) = &job.b { Some(weights) } else { None };
    let four_bit = weights.is_some_and(|weights| weights.blocks().bits == 4);
    let group = weights
        .filter(|_| job.a.domain == DType::F32)
        .map(|weights| (1 << weights.blocks().group_shift.min(7)).min(if four_bit { 32 } else { MAX_GROUP }));
    // One row uses each code once, so its kernel splits the nibbles itself.
    let nibbles = four_bit && rows == 1 && dot != Dot::Pairs;
    let most = DEPTHS[usize::from(rows < 4)];
    let a_pitch = if rows < 4 { most / 2 } else { A_PITCH };
    block.clear();
    block.row_sums.fill(0);
    block.column_sums.fill(V::ZERO);

    // Groups must be whole, so what is left after the last one is a block of its own.
    let whole = job.k.next_multiple_of(MIN_GROUP) / group.unwrap_or(MIN_GROUP) * group.unwrap_or(MIN_GROUP);
    let rest = (whole < job.k).then_some(whole..job.k);
    for depth in depth_blocks(whole.min(job.k), most, group.unwrap_or(MIN_GROUP)).chain(rest) {
        let mut scratch = &mut *scratch;
        let padded = depth.len().next_multiple_of(MIN_GROUP);
        let span = group.map_or(padded, |group| group.min(padded));
        let groups = padded / span;
        let a = carve(&mut scratch, rows * a_pitch);
        let row_scales: &mut [[f32; 2]] = bytemuck::cast_slice_mut(carve(&mut scratch, rows * groups * 2));
        for (i, row) in a.chunks_mut(a_pitch / 4).enumerate() {
            let (step, values) = (job.a.operand.step(), &mut scratch[..padded / 4]);
            let at = job.a_start(block) + i * job.a.operand.row_step() + depth.start * step;
            job.a.copy_raw(at, step, &mut words_mut(values)[..depth.len()]);
            words_mut(values)[depth.len()..].fill(flip(job.a.operand.dtype));
            job.a.widen(values);
            if group.is_some() {
                values
                    .chunks_mut(span / 4)
                    .zip(&mut row_scales[i * groups..])
                    .for_each(|(values, scale)| *scale = round(values));
            } else {
                block.row_sums[i] = block.row_sums[i].wrapping_add(recentre(values, job.a.operand.dtype).lanes()[0]);
            }
            narrow(values, dot, row);
        }

        let packed = carve(&mut scratch, if weights.is_some() { 0 } else { panels * padded * 2 });
        if let Right::Matrix(b) = &job.b {
            pack_bytes(b, job.b_start(b, block), &depth, block, packed, scratch);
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
                let (a, sums) = (&words(a)[i * a_pitch..], &mut block.sums[i * block.pitch + 2 * p..]);
                let (steps, rows) = (b.len() / groups, &row_scales[i * groups..]);
                dot.kernel(height, nibbles)(&mut Call { a, b, steps, sums, pitch: block.pitch, columns, rows });
                i += height;
            }
        }
    }
}

/// Rounds floats to integers within ±127. Returns their scale, and the sum of what they then stand for.
#[inline]
fn round(values: &mut [V]) -> [f32; 2] {
    // As integers, magnitudes keep their order and NaN is the greatest, so it reaches the result.
    let extreme = values.iter().fold(V::ZERO, |most, &x| most.imax(abs(x))).across(V::imax).first();
    let (factor, rounder) = (V::float((127.0 / extreme).min(f32::MAX)), constant(&12_582_912f32));
    update(values, |x| x.madd(factor, rounder).isub(rounder));
    let (scale, sum) = (extreme / 127.0, values.iter().fold(V::ZERO, |sum, &x| sum.iadd(x)).across(V::iadd));
    [scale, scale * sum.int_to_float().first()]
}

/// Makes bytes signed, and sums them.
fn recentre(values: &mut [V], dtype: DType) -> V {
    let flip = V::splat(flip(dtype));
    update(values, |x| x.isub(flip));
    values.iter().fold(V::ZERO, |sum, &x| sum.iadd(x)).across(V::iadd)
}

/// Narrows a row of A for its kernel. `Pairs` takes the even bytes of each word of B first.
fn narrow(values: &[V], dot: Dot, into: &mut [V]) {
    if dot == Dot::Pairs {
        into.iter_mut()
            .zip(values.as_chunks().0)
            .for_each(|(to, [a, b])| *to = a.swap_middle().narrow_ints(b.swap_middle()));
    } else {
        let quads = values.as_chunks().0;
        into.iter_mut()
            .zip(quads)
            .for_each(|(to, [a, b, c, d])| *to = a.narrow_ints(*b).narrow_shorts(c.narrow_ints(*d)));
    }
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
        into.as_chunks_mut().0.iter_mut().zip(codes).for_each(|(to, &words)| *to = rows(words));
        &into[..codes.len() * N]
    }
    let (low_halves, bias) = (constant(&0x0f0f_0f0f), V::splat(u32::from_le_bytes([dot.bias(); 4])));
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
fn pack_bytes(b: &Reader, at: usize, depth: &Range<usize>, block: &mut Block, into: &mut [V], mut scratch: &mut [V]) {
    let (columns, word_rows) = (block.columns.len(), depth.len().next_multiple_of(MIN_GROUP) / 4);
    let (flip, byte) = (V::splat(flip(b.operand.dtype)), constant(&0xff));
    let packed = carve(&mut scratch, columns);
    for row in 0..word_rows {
        packed.fill(V::ZERO);
        for (e, k) in (depth.start + 4 * row..depth.end).take(4).enumerate() {
            let run = b.run(at + k * b.operand.row_step(), b.operand.step(), columns, scratch);
            for ((word, sum), x) in packed.iter_mut().zip(block.column_sums.iter_mut()).zip(run) {
                *word = word.or(x.isub(flip).and(byte).shift_left(8 * e as u32));
                *sum = sum.iadd(x.isub(flip));
            }
        }
        packed.iter().enumerate().for_each(|(j, &words)| into[(j / 2 * word_rows + row) * 2 + j % 2] = words);
    }
}
