//! Attention. A task takes the queries of some tokens in heads that share their keys, and goes through those keys a
//! block at a time: one product gives the block's scores, and another adds its values to the sums.
//!
//! With few queries, the keys are split among tasks too, and [`merge`] joins what they found.

mod blocks;
mod half_micro;
mod merge;
mod queries;
mod softmax;

use std::ops::Range;

use blocks::Blocks;
pub use merge::MergeSplitsKernel;
use queries::{Queries, State};

use super::grid::Grid;
use super::inputs::{InputList, Inputs};
use super::product::{MAX_ROWS, Rows};
use super::simd::{V, words};
use super::store::store;
use super::tile::Tile;
use super::tuning::attention::{MAX_SPLIT_TASKS, TILE_QUERIES};
use super::tuning::tasks::MAX_COST;
use super::workload::Workload;
use crate::codes::{DType, SPLIT_STATE};
use crate::op::{Attention, CACHE_BLOCK, Keys, Side};

/// Its queries are turned already, and its cache has been appended to.
#[derive(Clone, Debug)]
pub struct AttentionKernel {
    op: Attention,
    pub splits: usize,
}

/// The heads of a tile, which all have one KV head.
fn tile_heads(op: &Attention) -> usize {
    let group = if op.heads.is_multiple_of(op.kv_heads) { op.group() } else { 1 };
    (1..=group.min(TILE_QUERIES)).rfind(|&heads| group.is_multiple_of(heads)).unwrap_or(1)
}

impl AttentionKernel {
    pub fn new(op: Attention, load: Workload) -> Self {
        let heads = tile_heads(&op);
        let tiles = op.batch * (op.heads / heads) * op.tokens.div_ceil(TILE_QUERIES / heads);
        let wanted = load.tasks().min(MAX_SPLIT_TASKS).div_ceil(tiles);
        Self { op, splits: wanted.min(op.most_visible() / CACHE_BLOCK).max(1) }
    }

    /// The columns that it stores for each head.
    fn head_columns(&self) -> usize {
        self.op.value_size + if self.splits > 1 { SPLIT_STATE } else { 0 }
    }

    pub fn grid(&self) -> Grid {
        let (op, heads) = (&self.op, tile_heads(&self.op));
        let query_cost = (op.most_visible() / self.splits + 1) as u64 * (op.key_size + op.value_size) as u64;
        let queries = ((MAX_COST / query_cost) as usize).clamp(MAX_ROWS, TILE_QUERIES);
        let extents = [self.splits * op.batch, op.tokens, op.heads * self.head_columns()];
        Grid::new(extents, [1, (queries / heads).max(1), heads * self.head_columns()])
    }

    pub fn inputs(&self) -> InputList {
        let mut list = match &self.op.keys {
            Keys::Tensors { k, v, .. } => InputList::of(&[&self.op.q, k, v]),
            Keys::Cached { append, .. } => InputList::of(&[&self.op.q, &append.cache]),
        };
        self.op.mask.iter().for_each(|mask| list.add(&mask.operand));
        list
    }

    #[inline(never)]
    pub fn run(&self, inputs: &Inputs, tile: &mut Tile, mut scratch: &mut [V]) {
        let (op, plane) = (&self.op, tile.planes().start);
        let heads = tile.columns().start / self.head_columns()..tile.columns().end / self.head_columns();
        let queries = Queries { sequence: plane % op.batch, tokens: tile.rows(), heads };
        let kv_head = queries.heads.start * op.kv_heads / op.heads;
        let blocks = Blocks::new(op, inputs, [queries.sequence, kv_head], queries.count());
        let q = queries.pack(&inputs.reader(&op.q, DType::F32), op.key_size, op.scale * blocks.gain(), &mut scratch);
        let mask = op.mask.as_ref().map(|mask| inputs.reader(&mask.operand, DType::F32));
        let mut state = State::new(op, queries, &mut scratch);

        for keys in self.key_blocks(tile.rows(), plane / op.batch) {
            blocks.multiply(Side::Keys, &keys, q, (state.scores, CACHE_BLOCK / 4), scratch);
            state.weigh(op, &keys, mask.as_ref(), blocks.gain(), scratch);
            let weights = Rows { words: words(state.scores), pitch: CACHE_BLOCK, count: q.count };
            blocks.multiply(Side::Values, &keys, weights, (state.sums, state.pitch), scratch);
        }
        self.store_heads(state, tile);
    }

    fn store_heads(&self, state: State, tile: &mut Tile) {
        let (plane, dtype, State { queries, softmaxes, sums, pitch, .. }) = (tile.planes().start, tile.dtype(), state);
        for (((token, head), softmax), sums) in queries.iter().zip(&softmaxes).zip(sums.chunks_mut(pitch)) {
            softmax.finish(sums, self.op.value_size);
            let columns = head * self.head_columns()..(head + 1) * self.head_columns();
            store(tile.run(plane, token, columns), dtype, DType::F32, sums);
        }
    }

    /// The blocks of one split of the keys that some tokens see. The first starts on a block's edge.
    fn key_blocks(&self, tokens: Range<usize>, split: usize) -> impl Iterator<Item = Range<usize>> {
        let visible = self.op.visible(tokens);
        let (first, end) = (visible.start / CACHE_BLOCK, visible.end.div_ceil(CACHE_BLOCK));
        let edge = |split: usize| first + (end - first) * split / self.splits;
        (edge(split)..edge(split + 1)).map(move |block| block * CACHE_BLOCK..visible.end.min((block + 1) * CACHE_BLOCK))
    }
}
