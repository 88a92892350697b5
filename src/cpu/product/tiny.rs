//! The kernel for batches of tiny f32 products, which blocking and packing would cost more than they multiply.
#![allow(unsafe_code)]

use std::ops::Range;

use super::block::Block;
use super::epilogue::BlockOutput;
use super::operands::{Operands, RhsReader};
use crate::cpu::matrix::OVERRUN;
use crate::cpu::ranges::{pieces, segments};
use crate::cpu::reader::Reader;
use crate::cpu::simd::{V, copy_run, load_in_order, words, words_mut};
use crate::cpu::tile::Tile;
use crate::cpu::tuning::RUN;

/// One product, whose sums go through the epilogue.
pub fn multiply(operands: &Operands, block: &Block, output: &mut BlockOutput, scratch: &mut [V]) {
    let (sums, scratch) = scratch.split_at_mut(block.rows.len() * block.pitch);
    let extents = [block.rows.len(), block.columns.len()];
    Multiplier::new(operands, extents).compute(block.plane..block.plane + 1, words_mut(sums), 4 * block.pitch);
    output.store(0..block.rows.len(), sums, None, scratch);
}

/// All the products of a tile, whose sums are the result as they are.
#[inline(never)]
pub fn multiply_all(operands: &Operands, tile: &mut Tile, scratch: &mut [V]) {
    let (planes, extents @ [m, n]) = (tile.planes(), [tile.rows().len(), tile.columns().len()]);
    let (product, at_once) = (Multiplier::new(operands, extents), RUN.div_ceil(m * n));
    let out: &mut [u32] = bytemuck::cast_slice_mut(tile.bytes());
    for (planes, out) in pieces(planes, at_once).zip(out.chunks_mut(at_once * m * n)) {
        for neighbours in segments(planes.clone(), operands.batch[operands.batch.len() - 1]) {
            product.compute(
                neighbours.clone(),
                &mut words_mut(scratch)[(neighbours.start - planes.start) * m * n..],
                n,
            );
        }
        copy_run(words(scratch), out);
    }
}

#[derive(Clone, Copy)]
struct Multiplier<'a> {
    operands: &'a Operands<'a>,
    b: &'a Reader<'a>,
    extents: [usize; 2],
    /// The strides of A's rows and columns, and of B's.
    strides: [[usize; 2]; 2],
    /// The words that a matrix of A spans, and one of B.
    spans: [usize; 2],
}

impl<'a> Multiplier<'a> {
    fn new(operands: &'a Operands, extents @ [m, n]: [usize; 2]) -> Self {
        let RhsReader::Matrix(b) = &operands.b else { unreachable!("planned for matrices") };
        let strides = [operands.a.operand, b.operand].map(|x| [x.row_step(), x.step()]);
        let span = |[row_step, step]: [usize; 2], rows: usize, columns: usize| {
            (rows - 1) * row_step + (columns - 1) * step + 1 + OVERRUN
        };
        let spans = [span(strides[0], m, operands.k), span(strides[1], operands.k, n)];
        Self { operands, b, extents, strides, spans }
    }

    /// Stores the sums of neighbours along the last axis of the batch in rows that are `pitch` apart, and may overrun
    /// each.
    #[inline(never)]
    fn compute(&self, planes: Range<usize>, sums: &mut [u32], pitch: usize) {
        let ([_, n], [_, [_, b_step]]) = (self.extents, self.strides);
        // SAFETY: `compute_with` gives the start of four columns of a row of B, whose overrun it has checked.
        let adjacent = |b: *const u32, _| unsafe { load_in_order(b.cast()) };
        // Past the last column, that one is repeated.
        let apart = |b: *const u32, column: usize| {
            // SAFETY: as above.
            V::from_lanes([0, 1, 2, 3].map(|lane: usize| unsafe { *b.add(lane.min(n - 1 - column) * b_step) }))
        };
        // A loop over so short a K would cost more than its steps.
        match (b_step, self.operands.k) {
            (1, 2) => self.compute_with(planes, sums, pitch, 2, adjacent),
            (1, 3) => self.compute_with(planes, sums, pitch, 3, adjacent),
            (1, 4) => self.compute_with(planes, sums, pitch, 4, adjacent),
            (1, k) => self.compute_with(planes, sums, pitch, k, adjacent),
            (_, k) => self.compute_with(planes, sums, pitch, k, apart),
        }
    }

    /// `read` gets the address of an element of B and its column, and gives four columns from there on.
    #[inline(always)]
    fn compute_with(
        &self,
        planes: Range<usize>,
        sums: &mut [u32],
        pitch: usize,
        k: usize,
        read: impl Fn(*const u32, usize) -> V,
    ) {
        let Self { extents: [m, n], strides: [[a_row_step, a_step], [b_row_step, b_step]], .. } = *self;
        let batch = self.operands.batch;
        let [(mut a, a_plane_step), (mut b, b_plane_step)] = [(&self.operands.a, 0), (self.b, 1)].map(|(x, i)| {
            let plane_step = x.operand.strides[batch.len() - 1];
            let span = (planes.len() - 1) * plane_step + self.spans[i];
            (x.words[x.operand.locate(batch, planes.start)..][..span].as_ptr(), plane_step)
        });
        let mut sums = sums[..(planes.len() * m - 1) * pitch + n + OVERRUN].as_mut_ptr();
        for _ in planes {
            let mut row = a;
            for _ in 0..m {
                let mut column = 0;
                while column < n {
                    // SAFETY: all three were just cut to their matrices and the overrun of a vector.
                    unsafe {
                        let term = |i: usize| {
                            (V::splat(*row.add(i * a_step)), read(b.add(i * b_row_step + column * b_step), column))
                        };
                        *sums.add(column).cast() = (0..k).map(term).fold(V::ZERO, |sum, (x, y)| x.madd(y, sum));
                    }
                    column += 4;
                }
                (row, sums) = (row.wrapping_add(a_row_step), sums.wrapping_add(pitch));
            }
            (a, b) = (a.wrapping_add(a_plane_step), b.wrapping_add(b_plane_step));
        }
    }
}
