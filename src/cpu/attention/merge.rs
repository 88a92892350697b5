//! Joins the results that each split of the keys gave by itself.

use crate::codes::{DType, SPLIT_STATE};
use crate::cpu::grid::Grid;
use crate::cpu::inputs::{InputList, Inputs};
use crate::cpu::loops::{update, zip_update};
use crate::cpu::math::exp_differences;
use crate::cpu::scratch::carve;
use crate::cpu::simd::{V, vectors};
use crate::cpu::store::store;
use crate::cpu::tile::Tile;
use crate::op::Value;

#[derive(Clone, Debug)]
pub struct MergeSplitsKernel {
    /// For each split and each query: its result, its greatest logit, and its total.
    pub partials: Value,
    pub splits: usize,
    pub queries: usize,
    pub size: usize,
}

impl MergeSplitsKernel {
    /// Only few queries are ever split, so one task takes them all.
    pub fn grid(&self) -> Grid {
        Grid::new([1, self.queries, self.size], [1, self.queries, self.size])
    }

    pub fn inputs(&self) -> InputList {
        InputList::of_value(self.partials)
    }

    #[inline(never)]
    pub fn run(&self, inputs: &Inputs, tile: &mut Tile, mut scratch: &mut [V]) {
        let (words, sums, dtype) = (inputs.words(self.partials), carve(&mut scratch, self.size), tile.dtype());
        for query in tile.rows() {
            let starts = (0..self.splits).map(|split| (split * self.queries + query) * (self.size + SPLIT_STATE));
            let state = |start: usize, word: usize| V::splat(words[start + self.size + word]);
            let top = starts.clone().fold(V::float(f32::MIN), |top, start| top.at_least(state(start, 0)));
            let mut total = V::ZERO;
            sums.fill(V::ZERO);
            for start in starts {
                let weight = exp_differences([state(start, 0).fsub(top)])[0].fmul(state(start, 1));
                zip_update(sums, vectors(words, start, self.size), |sum, result| result.madd(weight, sum));
                total = total.fadd(weight);
            }
            let inverse = V::float(1.0).fdiv(total).and(total.fne(V::ZERO));
            update(sums, |sum| sum.fmul(inverse));
            store(tile.run(0, query, 0..self.size), dtype, DType::F32, sums);
        }
    }
}
