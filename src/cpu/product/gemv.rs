//! Products with few rows that are bound by reading B: one whose columns are contiguous, or weights.

use std::ops::Range;

use super::block::{Block, depth_blocks};
use super::epilogue::BlockOutput;
use super::operands::{Operands, RhsReader};
use crate::codes::{MIN_GROUP, PANEL};
use crate::cpu::halves::Halves;
use crate::cpu::reader::Reader;
use crate::cpu::scratch::carve;
use crate::cpu::simd::{V, constant, four_times, vectors, words};
use crate::cpu::tuning::product::gemv::DEPTH;
use crate::cpu::weights::{Tables, WeightsReader, code};
use crate::op::Section;

#[inline(never)]
pub fn multiply(operands: &Operands, block: &Block, output: &mut BlockOutput, mut scratch: &mut [V]) {
    let (a, sums) = (operands.a.operand, block.zeros(&mut scratch));
    for depth in depth_blocks(block.depth.clone(), DEPTH, MIN_GROUP) {
        let (padded, mut scratch) = (depth.len().next_multiple_of(MIN_GROUP), &mut *scratch);
        // The rows of A, as f32 and padded with zeros.
        let x = carve(&mut scratch, block.rows.len() * padded);
        x.fill(V::ZERO);
        for (row, x) in x.chunks_mut(padded / 4).enumerate() {
            let at = operands.a_start(block) + row * a.row_step() + depth.start * a.step();
            operands.a.copy(at, a.step(), depth.len(), x);
        }
        match &operands.b {
            RhsReader::Matrix(b) => {
                let at = operands.b_start(b, block) + depth.start * b.operand.row_step();
                by_columns(b, at, x, depth.len(), block, sums, scratch);
            }
            RhsReader::Weights(weights) if weights.is_quantized() => {
                quantized(weights, &depth, x, block, sums, scratch)
            }
            RhsReader::Weights(weights) => dense(weights, &depth, words(x), block, sums),
            RhsReader::Image(..) => unreachable!("images are packed"),
        }
    }
    output.store(0..block.rows.len(), sums, None, scratch);
}

/// B's columns are contiguous: take dot products with four of them at a time.
fn by_columns(b: &Reader, at: usize, x: &[V], depth: usize, block: &Block, sums: &mut [V], mut scratch: &mut [V]) {
    #[inline(never)]
    fn dots(columns: [&[V]; 4], x: &[V], depth: usize) -> V {
        let pairs = columns.map(|column| &column.as_chunks::<2>().0[..depth / 8]);
        let mut sums = [[V::ZERO; 2]; 4];
        for (i, x) in x.as_chunks::<2>().0[..depth / 8].iter().enumerate() {
            sums = [0, 1, 2, 3].map(|j| [0, 1].map(|h| pairs[j][i][h].madd(x[h], sums[j][h])));
        }
        let mut sums = sums.map(|[even, odd]| even.fadd(odd));
        for i in depth / 8 * 2..depth.div_ceil(4) {
            sums = [0, 1, 2, 3].map(|j| columns[j][i].and(V::leading(depth - 4 * i)).madd(x[i], sums[j]));
        }
        let [a, b, c, d] = V::transpose(sums);
        a.fadd(b).fadd(c.fadd(d))
    }
    let (count, step, row_step) = (block.columns.len(), b.operand.step(), b.operand.row_step());
    let mut buffers = [(); 4].map(|()| carve(&mut scratch, depth));
    for first in (0..count).step_by(4) {
        // Past the last column, the one before is repeated.
        let (mut j, mut previous): (_, &[V]) = (first..count, &[]);
        let columns = buffers.each_mut().map(|buffer| {
            previous = j.next().map_or(previous, |j| b.run(at + j * step, row_step, depth, buffer));
            previous
        });
        for (x, sums) in x.chunks(depth.next_multiple_of(MIN_GROUP) / 4).zip(sums.chunks_mut(block.pitch)) {
            sums[first / 4] = sums[first / 4].fadd(dots(columns, x, depth));
        }
    }
}

/// One row times dense weights. It takes one panel after another, which is a single stream of memory.
fn dense(weights: &WeightsReader, depth: &Range<usize>, x: &[u32], block: &Block, sums: &mut [V]) {
    let panels = &mut sums.as_chunks_mut::<2>().0[..block.columns.len().div_ceil(PANEL)];
    for (panel, sums) in (block.columns.start / PANEL..).zip(panels) {
        let halves = || weights.half_rows(Section::Values, panel, depth.clone());
        // Each arm gets a loop of its own.
        let dots = match weights.halves {
            Some(Halves::Bf16) => half_dots(Halves::Bf16, halves(), x),
            Some(Halves::Scaled) => half_dots(Halves::Scaled, halves(), x),
            None => dense_dots(
                vectors(weights.dense_from(panel, depth.start), 0, depth.len() * PANEL).as_chunks().0,
                x,
                |row| row,
            ),
        };
        *sums = [0, 1].map(|h| sums[h].fadd(dots[h]));
    }
}

#[inline(always)]
fn half_dots(halves: Halves, rows: &[V], x: &[u32]) -> [V; 2] {
    let widener = halves.widener();
    let [even, odd] = dense_dots(rows, x, |row| widener.widen(row));
    even.interleave(odd)
}

/// The dot products of `x` with the columns of one panel, whose rows `widen` makes f32.
#[inline(always)]
fn dense_dots<Row: Copy>(rows: &[Row], x: &[u32], widen: impl Fn(Row) -> [V; 2]) -> [V; 2] {
    let add = |sums: [V; 2], row: Row, x: u32| {
        let values = widen(row);
        [0, 1].map(|h| values[h].madd(V::splat(x), sums[h]).pinned())
    };
    let ((fours, rest), mut chains) = (rows.as_chunks::<4>(), [[V::ZERO; 2]; 4]);
    for (rows, x) in fours.iter().zip(x.as_chunks::<4>().0) {
        four_times!(k => { chains[k] = add(chains[k], rows[k], x[k]) });
    }
    let sums = [0, 1].map(|h| chains[0][h].fadd(chains[1][h]).fadd(chains[2][h].fadd(chains[3][h])));
    rest.iter().zip(&x[4 * fours.len()..]).fold(sums, |sums, (&row, &x)| add(sums, row, x))
}

/// One row times quantized weights. Codes are summed as they are, and scaled once a group.
fn quantized(
    weights: &WeightsReader,
    depth: &Range<usize>,
    x: &[V],
    block: &Block,
    sums: &mut [V],
    mut scratch: &mut [V],
) {
    let blocks = weights.blocks();
    // A span never straddles a group, since blocks of K start on a multiple of the shortest one.
    let span = if blocks.group_shift >= 5 && depth.start.is_multiple_of(32) && x.len().is_multiple_of(8) {
        32
    } else {
        MIN_GROUP
    };
    // The sum of each span of A, which the zeros and offsets are multiplied by.
    let totals = carve(&mut scratch, x.len() * 16 / span);
    for (total, x) in totals.iter_mut().zip(x.chunks(span / 4)) {
        *total = x.iter().fold(V::ZERO, |sum, x| sum.fadd(*x)).across(V::fadd);
    }
    let kernel = if blocks.bits == 4 { panel_dots::<4> } else { panel_dots::<8> };
    for (p, sums) in sums.as_chunks_mut().0[..block.columns.len().div_ceil(PANEL)].iter_mut().enumerate() {
        let (panel, mut scratch) = (block.columns.start / PANEL + p, &mut *scratch);
        kernel(
            weights.codes(panel, depth, &mut scratch),
            &weights.tables(panel, depth, scratch),
            depth.start,
            span,
            words(x),
            totals,
            sums,
        );
    }
}

/// Adds `scale * (Σ code x - zero Σx) + offset Σx` to the sums of one panel, for each span of `x`.
#[inline(never)]
fn panel_dots<const BITS: usize>(
    codes: &[[V; 2]],
    tables: &Tables,
    first_k: usize,
    span: usize,
    x: &[u32],
    totals: &[V],
    sums: &mut [V; 2],
) {
    let (per_word, nibble) = (32 / BITS, constant!(15));
    for (i, ((codes, x), total)) in
        codes.chunks_exact(span / per_word).zip(x.chunks_exact(span)).zip(totals).enumerate()
    {
        let mut chains = [[V::ZERO; 2]; 2];
        for (words, x) in codes.iter().zip(x.chunks_exact(per_word)) {
            for (e, &x) in x.iter().enumerate() {
                chains[e % 2] = [0, 1].map(|h| code::<BITS>(words[h], e, nibble).madd(V::splat(x), chains[e % 2][h]));
            }
        }
        let dots = [0, 1].map(|h| chains[0][h].fadd(chains[1][h]));
        *sums = tables.add_scaled(first_k + i * span, dots, *total, *sums);
    }
}
