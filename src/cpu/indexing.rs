//! Operations that pick elements by index: gather and embedding.

use super::grid::Grid;
use super::inputs::{InputList, Inputs};
use super::loops::copy_words;
use super::ranges::pieces;
use super::scratch::carve;
use super::simd::{V, words, words_mut};
use super::store::store;
use super::tile::Tile;
use super::tuning::RUN;
use super::tuning::indexing::EMBEDDING_ROWS;
use super::weights::Weights;
use super::workload::Workload;
use crate::codes::{DType, PANEL};
use crate::op::{Embedding, Gather, Operand, Packed};

/// An index, wrapped if it is negative and clamped to `extent`.
fn resolve(bits: u32, dtype: DType, extent: usize) -> usize {
    let index =
        if dtype == DType::I32 && (bits as i32) < 0 { (bits as i32 + extent as i32).max(0) as u32 } else { bits };
    (index as usize).min(extent - 1)
}

#[derive(Clone, Debug)]
pub struct GatherKernel(pub Gather);

impl GatherKernel {
    pub fn grid(&self, len: usize, load: Workload) -> Grid {
        let columns = self.0.shape[self.0.shape.len() - 1];
        Grid::of_rows(len / columns, columns, load.share(len))
    }

    pub fn inputs(&self) -> InputList {
        InputList::of(&[&self.0.x, &self.0.indices])
    }

    #[inline(never)]
    pub fn run(&self, inputs: &Inputs, tile: &mut Tile, scratch: &mut [V]) {
        let Gather { ref shape, ref x, ref indices, extent, stride } = self.0;
        let (dtype, domain, columns) = (tile.dtype(), tile.dtype().wide(), shape[shape.len() - 1]);
        let (x, indices) = (inputs.reader(x, domain), inputs.reader(indices, indices.dtype));
        let (step, index_step) = (x.operand.step(), indices.operand.step());
        for row in tile.rows() {
            for piece in pieces(tile.columns(), RUN) {
                let [at, index_at] =
                    [&x, &indices].map(|input| input.operand.locate(shape, row * columns + piece.start));
                let shift =
                    |i: usize| resolve(indices.words[index_at + i * index_step], indices.domain, extent) * stride;
                let run = &mut scratch[..piece.len().div_ceil(4)];
                // One index often serves the whole run.
                let span = if index_step == 0 { piece.len() } else { 1 };
                for (i, into) in words_mut(run)[..piece.len()].chunks_mut(span).enumerate() {
                    x.copy_raw(at + i * step + shift(i), step, into);
                }
                x.widen(run);
                store(tile.run(0, row, piece), dtype, domain, run);
            }
        }
    }
}

/// Fills the rows whose ids are columns of one piece of the weights.
#[derive(Clone, Debug)]
pub struct EmbeddingKernel {
    weights: Weights,
    /// The columns of all the pieces.
    columns: usize,
    ids: Operand,
}

impl EmbeddingKernel {
    pub fn new(op: &Embedding, piece: &Packed) -> Self {
        Self { weights: Weights::new(piece), columns: op.columns, ids: op.ids }
    }

    pub fn grid(&self, len: usize, load: Workload) -> Grid {
        let k = self.weights.packed.k;
        Grid::new([1, len / k, k], [1, load.share(len / k).min(EMBEDDING_ROWS), k])
    }

    pub fn inputs(&self) -> InputList {
        InputList::of(&[&self.ids, &self.weights.floats])
    }

    #[inline(never)]
    pub fn run(&self, inputs: &Inputs, tile: &mut Tile, mut scratch: &mut [V]) {
        const DEPTH: usize = RUN / 4;
        let (ids, weights) = (inputs.reader(&self.ids, self.ids.dtype), self.weights.reader(inputs));
        let Packed { k, first_column, columns, .. } = self.weights.packed;
        let panel = carve(&mut scratch, DEPTH * PANEL);
        for row in tile.rows() {
            let id = resolve(ids.get(self.ids.offset + row), ids.domain, self.columns);
            let Some(column) = id.checked_sub(first_column).filter(|&column| column < columns) else { continue };
            for depth in pieces(0..k, DEPTH) {
                weights.unpack(column / PANEL, depth.clone(), panel, scratch);
                copy_words(&words(panel)[column % PANEL..], PANEL, bytemuck::cast_slice_mut(tile.run(0, row, depth)));
            }
        }
    }
}
