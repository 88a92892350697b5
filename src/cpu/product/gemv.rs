//! Products that pack nothing: those with few rows, which are bound by reading B, and tiny ones.

use super::weights::{Tables, WeightsReader, code};
use super::{Block, Job, Right, depth_blocks};
use crate::codes::{MIN_GROUP, PANEL};
use crate::cpu::access::Reader;
use crate::cpu::queue::carve;
use crate::cpu::simd::{V, constant, words};

const DEPTH: usize = 4096;
pub const MAX_ROWS: usize = 8;

#[inline(never)]
pub(super) fn multiply(job: &Job, block: &mut Block, mut scratch: &mut [V]) {
    block.clear();
    let a = &job.a.operand;
    let mut x = [(); MAX_ROWS].map(|()| carve(&mut scratch, DEPTH));
    for depth in depth_blocks(job.k, DEPTH, MIN_GROUP) {
        let padded = depth.len().next_multiple_of(MIN_GROUP);
        for (row, x) in x.iter_mut().enumerate().take(block.rows.len()) {
            let (at, x) = (job.a_start(block) + row * a.row_step() + depth.start * a.step(), &mut x[..padded / 4]);
            x.fill(V::ZERO);
            job.a.copy_raw(at, a.step(), &mut bytemuck::cast_slice_mut(x)[..depth.len()]);
            job.a.widen(x);
        }
        let x = x.each_ref().map(|x| &x[..padded / 4]);
        let x = &x[..block.rows.len()];
        match &job.b {
            Right::Matrix(b) => {
                let at = job.b_start(b, block) + depth.start * b.operand.row_step();
                let along_k = runs_along_k(b) || block.columns.len() == 1;
                (if along_k { by_columns } else { by_rows })(b, at, x, depth.len(), block, scratch);
            }
            Right::Weights(weights) => quantized(weights, &depth, x[0], block, scratch),
            Right::Image(..) => unreachable!("images are packed"),
        }
    }
}

pub(super) fn runs_along_k(b: &Reader) -> bool {
    b.operand.row_step() < b.operand.step()
}

/// B's rows are contiguous: add four of them at a time to the sums.
fn by_rows(b: &Reader, at: usize, x: &[&[V]], depth: usize, block: &mut Block, mut scratch: &mut [V]) {
    #[inline(never)]
    fn add_rows([a, b, c, d]: [&[V]; 4], x: V, sums: &mut [V]) {
        let x = x.lanes().map(V::splat);
        for (sum, (((a, b), c), d)) in sums.iter_mut().zip(a.iter().zip(b).zip(c).zip(d)) {
            *sum = d.madd(x[3], c.madd(x[2], b.madd(x[1], a.madd(x[0], *sum))));
        }
    }
    let (len, step, row_step) = (block.columns.len(), b.operand.step(), b.operand.row_step());
    let mut buffers = [(); 4].map(|()| carve(&mut scratch, len));
    for first in (0..depth).step_by(4) {
        let mut k = first..depth;
        let rows = buffers.each_mut().map(|buffer| match k.next() {
            Some(k) => b.run(at + k * row_step, step, len, buffer),
            None => {
                buffer.fill(V::ZERO);
                buffer
            }
        });
        x.iter().zip(block.sums.chunks_mut(block.pitch)).for_each(|(x, sums)| add_rows(rows, x[first / 4], sums));
    }
}

/// B's columns are contiguous: take dot products with four of them at a time.
fn by_columns(b: &Reader, at: usize, x: &[&[V]], depth: usize, block: &mut Block, mut scratch: &mut [V]) {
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
        let (mut j, mut last): (_, &[V]) = (first..count, &[]);
        let columns = buffers.each_mut().map(|buffer| {
            last = j.next().map_or(last, |j| b.run(at + j * step, row_step, depth, buffer));
            last
        });
        for (x, sums) in x.iter().zip(block.sums.chunks_mut(block.pitch)) {
            sums[first / 4] = sums[first / 4].fadd(dots(columns, x, depth));
        }
    }
}

/// One row times quantized weights. Codes are summed as they are, and scaled once a group.
fn quantized(
    weights: &WeightsReader,
    depth: &std::ops::Range<usize>,
    x: &[V],
    block: &mut Block,
    mut scratch: &mut [V],
) {
    let blocks = weights.blocks();
    // A span never straddles a group, since blocks of K start on a multiple of the shortest one.
    let span = if blocks.group_shift >= 5 && depth.start.is_multiple_of(32) && x.len().is_multiple_of(8) {
        32
    } else {
        MIN_GROUP
    };
    let totals = carve(&mut scratch, x.len() * 16 / span);
    for (total, x) in totals.iter_mut().zip(x.chunks(span / 4)) {
        *total = x.iter().fold(V::ZERO, |sum, x| sum.fadd(*x)).across(V::fadd);
    }
    let kernel = if blocks.bits == 4 { panel_dots::<4> } else { panel_dots::<8> };
    for (p, sums) in block.sums.as_chunks_mut().0[..block.columns.len().div_ceil(PANEL)].iter_mut().enumerate() {
        let panel = block.columns.start / PANEL + p;
        kernel(
            weights.codes(panel, depth),
            &weights.tables(panel, depth, scratch),
            depth.start,
            span,
            words(x),
            totals,
            sums,
        );
    }
}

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
    let (per_word, nibble) = (32 / BITS, constant(&15));
    for (i, ((codes, x), total)) in
        codes.chunks_exact(span / per_word).zip(x.chunks_exact(span)).zip(totals).enumerate()
    {
        let mut chains = [[V::ZERO; 2]; 2];
        for (words, x) in codes.iter().zip(x.chunks_exact(per_word)) {
            for (e, &x) in x.iter().enumerate() {
                chains[e % 2] = [0, 1].map(|h| code::<BITS>(words[h], e, nibble).madd(V::splat(x), chains[e % 2][h]));
            }
        }
        let [scales, zeros, offsets] = tables.at(first_k + i * span);
        let dot = [0, 1].map(|h| chains[0][h].fadd(chains[1][h]).fsub(zeros[h].fmul(*total)));
        *sums = [0, 1].map(|h| offsets[h].madd(*total, scales[h].madd(dot[h], sums[h])));
    }
}

/// A product of at most 8 in every extent.
pub(super) fn tiny(job: &Job, block: &mut Block, mut scratch: &mut [V]) {
    let Right::Matrix(b) = &job.b else { unreachable!("planned for a matrix") };
    let (a, columns, a_start, b_start) = (&job.a, block.columns.len(), job.a_start(block), job.b_start(b, block));
    let buffer = carve(&mut scratch, 8);
    block.sums.chunks_mut(block.pitch).take(block.rows.len()).for_each(|sums| sums[..2].fill(V::ZERO));
    for k in 0..job.k {
        let row = b.run(b_start + k * b.operand.row_step(), b.operand.step(), columns, buffer);
        let column = a.run(a_start + k * a.operand.step(), a.operand.row_step(), block.rows.len(), scratch);
        for (sums, &x) in block.sums.chunks_mut(block.pitch).zip(&words(column)[..block.rows.len()]) {
            sums.iter_mut().zip(row).for_each(|(sum, b)| *sum = b.madd(V::splat(x), *sum));
        }
    }
}
