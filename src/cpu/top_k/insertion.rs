//! Top-k of short rows: an insertion sort with no branches, in which each row has a lane.

use super::ranking;
use crate::cpu::fold::Folder;
use crate::cpu::grid::Grid;
use crate::cpu::inputs::{InputList, Inputs};
use crate::cpu::matrix::{OVERRUN, Patch, copy_patch};
use crate::cpu::ranges::pieces;
use crate::cpu::scratch::carve;
use crate::cpu::simd::{V, copy_run, words, words_mut};
use crate::cpu::tile::Tile;
use crate::cpu::tuning::top_k::{BLOCK, SHORT_ROW};
use crate::cpu::workload::Workload;
use crate::op::TopK;

#[derive(Clone, Debug)]
pub struct InsertionKernel(TopK);

impl InsertionKernel {
    /// There is none for long rows.
    pub fn new(op: &TopK) -> Option<Self> {
        (op.shape[op.shape.len() - 1] <= SHORT_ROW).then(|| Self(op.clone()))
    }

    pub fn grid(&self, len: usize, load: Workload) -> Grid {
        let (rows, k) = (len / self.0.k, self.0.k);
        Grid::new([1, rows, k], [1, load.share(rows).next_multiple_of(4), k])
    }

    pub fn inputs(&self) -> InputList {
        InputList::of(&[&self.0.x])
    }

    #[inline(never)]
    pub fn run(&self, inputs: &Inputs, tile: &mut Tile, mut scratch: &mut [V]) {
        let (op, k) = (&self.0, self.0.k);
        let (&length, outer) = op.shape.split_last().expect("an axis");
        let (x, folder, all_rows) = (inputs.reader(&op.x, op.x.dtype.wide()), ranking(op), tile.rows());
        let quads = (BLOCK / length).min(all_rows.len()).div_ceil(4);
        let (height, pitch) = (4 * quads, quads + 1);
        let [elements, indices, results] = [(); 3].map(|()| carve(&mut scratch, 4 * length * pitch + OVERRUN));
        let best = carve(&mut scratch, 8 * k).as_chunks_mut().0;
        let out: &mut [u32] = bytemuck::cast_slice_mut(tile.bytes());

        for (rows, out) in pieces(all_rows, height).zip(out.chunks_mut(height * k)) {
            x.copy_across(outer, rows.clone(), 0..length, elements, pitch);
            for quad in 0..rows.len().div_ceil(4) {
                keep_best(&folder, (0..length).map(|j| elements[j * pitch + quad]), best);
                best.iter().enumerate().for_each(|(place, &[_, index])| indices[place * pitch + quad] = index);
            }
            let as_rows = Patch { at: 0, strides: [1, 4 * pitch], extents: [rows.len(), k] };
            copy_patch(words(indices), as_rows, words_mut(results), k);
            copy_run(words(results), out);
        }
    }
}

/// Leaves in `best` the keys and indices of the best of four rows, in order.
#[inline(always)]
fn keep_best(folder: &Folder, elements: impl Iterator<Item = V>, best: &mut [[V; 2]]) {
    for (j, x) in elements.enumerate() {
        let key = folder.key(x);
        let mut carried = [key, V::splat(j as u32)];
        let (filled, empty) = best.split_at_mut(j.min(best.len()));
        // From the first place that the new key beats, each passes what it held on to the next.
        for place in filled {
            let (moves, held) = (key.igt(place[0]), *place);
            *place = [held[0].imax(carried[0]), moves.select(carried[1], held[1])];
            carried = [held[0].imin(carried[0]), moves.select(held[1], carried[1])];
        }
        if let Some(place) = empty.first_mut() {
            *place = carried;
        }
    }
}
