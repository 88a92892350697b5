//! Embedding: columns of packed weights, as rows of f32.

use super::gather::resolve;
use super::grid::Grid;
use super::inputs::{InputList, Inputs};
use super::loops::copy_words;
use super::ranges::pieces;
use super::scratch::carve;
use super::simd::{V, words};
use super::tile::Tile;
use super::tuning::RUN;
use super::tuning::indexing::EMBEDDING_ROWS;
use super::weights::Weights;
use super::workload::Workload;
use crate::codes::PANEL;
use crate::op::{Embedding, Operand, Packed};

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
            let id = resolve(V::splat(ids.get(self.ids.offset + row)), ids.domain, self.columns).lanes()[0] as usize;
            let Some(column) = id.checked_sub(first_column).filter(|&column| column < columns) else { continue };
            for depth in pieces(0..k, DEPTH) {
                weights.unpack(column / PANEL, depth.clone(), panel, scratch);
                copy_words(&words(panel)[column % PANEL..], PANEL, bytemuck::cast_slice_mut(tile.run(0, row, depth)));
            }
        }
    }
}
