//! The kernel for batches of tiny f32 products, which blocking and packing would cost more than they multiply.
#![allow(unsafe_code)]

use super::block::Block;
use super::epilogue::BlockOutput;
use super::operands::{Operands, RhsReader};
use crate::cpu::matrix::OVERRUN;
use crate::cpu::ranges::pieces;
use crate::cpu::reader::Reader;
use crate::cpu::simd::{V, copy_run, load_in_order, words, words_mut};
use crate::cpu::tile::Tile;
use crate::cpu::tuning::RUN;

/// One product, whose sums go through the epilogue.
pub fn multiply(operands: &Operands, block: &Block, output: &mut BlockOutput, scratch: &mut [V]) {
    let (sums, scratch) = scratch.split_at_mut(block.rows.len() * block.pitch);
    let extents = [block.rows.len(), block.columns.len()];
    Multiplier::new(operands, extents).compute(block.plane, words_mut(sums), 4 * block.pitch);
    output.store(0..block.rows.len(), sums, None, scratch);
}

/// All the products of a tile, whose sums are the result as they are.
#[inline(never)]
pub fn multiply_all(operands: &Operands, tile: &mut Tile, scratch: &mut [V]) {
    let (planes, extents @ [m, n]) = (tile.planes(), [tile.rows().len(), tile.columns().len()]);
    let (product, at_once) = (Multiplier::new(operands, extents), RUN.div_ceil(m * n));
    let out: &mut [u32] = bytemuck::cast_slice_mut(tile.bytes());
    for (planes, out) in pieces(planes, at_once).zip(out.chunks_mut(at_once * m * n)) {
        planes.enumerate().for_each(|(i, plane)| product.compute(plane, &mut words_mut(scratch)[i * m * n..], n));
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

    /// Stores the sums of one plane in rows that are `pitch` apart, and may overrun each.
    #[inline(always)]
    fn compute(&self, plane: usize, sums: &mut [u32], pitch: usize) {
        let (Self { extents: [m, n], strides: [[a_row_step, a_step], [b_row_step, b_step]], .. }, k) =
            (*self, self.operands.k);
        let [a, b] = [(&self.operands.a, 0), (self.b, 1)]
            .map(|(x, i)| x.words[x.operand.locate(self.operands.batch, plane)..][..self.spans[i]].as_ptr());
        let sums = sums[..(m - 1) * pitch + n + OVERRUN].as_mut_ptr();
        // SAFETY: all three were just cut to their matrices and the overrun of a vector.
        unsafe {
            for row in 0..m {
                for column in (0..n.div_ceil(4)).map(|quad| 4 * quad) {
                    let (a, b) = (a.add(row * a_row_step), b.add(column * b_step));
                    let steps = [a_step, b_row_step];
                    *sums.add(row * pitch + column).cast() = if b_step == 1 {
                        dot(a, b, steps, k, |b| load_in_order(b.cast()))
                    } else {
                        // Past the last column, that one is repeated.
                        let lanes = [0, 1, 2, 3].map(|lane: usize| lane.min(n - 1 - column) * b_step);
                        dot(a, b, steps, k, |b| V::from_lanes(lanes.map(|lane| *b.add(lane))))
                    };
                }
            }
        }
    }
}

/// A row of A times the four columns of B that `read` gives.
///
/// # Safety
/// `a` must have `k` words, and `read` must be sound at `k` places from `b` on. `steps` are the distances between them.
#[inline(always)]
unsafe fn dot(mut a: *const u32, mut b: *const u32, steps: [usize; 2], k: usize, read: impl Fn(*const u32) -> V) -> V {
    let mut sum = V::ZERO;
    for _ in 0..k {
        // SAFETY: the caller's promise.
        sum = V::splat(unsafe { *a }).madd(read(b), sum);
        (a, b) = (a.wrapping_add(steps[0]), b.wrapping_add(steps[1]));
    }
    sum
}
