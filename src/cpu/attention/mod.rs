//! Attention. A task takes the queries of some tokens in heads that share their keys, and goes through those keys a
//! block at a time: one product gives the block's scores, and another adds its values to the sums.
//!
//! With few queries, the keys are split among tasks too, and [`merge`] joins what they found.

mod blocks;
mod half_micro;
mod merge;
mod softmax;

use std::ops::Range;

use blocks::Blocks;
pub use merge::MergeSplitsKernel;
use softmax::RunningSoftmax;

use super::grid::Grid;
use super::inputs::{InputList, Inputs};
use super::loops::update;
use super::product::{MAX_ROWS, Rows};
use super::reader::Reader;
use super::scratch::carve;
use super::simd::{V, words, words_mut};
use super::store::store;
use super::tile::Tile;
use super::tuning::attention::{MAX_SPLIT_TASKS, TILE_QUERIES};
use super::tuning::tasks::MAX_COST;
use super::workload::Workload;
use crate::codes::{DType, PANEL, SPLIT_STATE};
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

        // The micro-kernels overrun the rows and the columns that they are asked for.
        let (room_rows, pitch) =
            (queries.count() + MAX_ROWS, (op.value_size + SPLIT_STATE).next_multiple_of(4 * PANEL) / 4);
        let (scores, sums) = (carve(&mut scratch, room_rows * CACHE_BLOCK), carve(&mut scratch, room_rows * pitch * 4));
        sums.fill(V::ZERO);
        let mut states = [RunningSoftmax::EMPTY; TILE_QUERIES];

        for keys in self.key_blocks(&queries, plane / op.batch) {
            blocks.multiply(Side::Keys, &keys, q, (scores, CACHE_BLOCK / 4), scratch);
            let rows = scores.as_chunks_mut().0.iter_mut().zip(sums.chunks_mut(pitch));
            for (((token, head), state), (scores, sums)) in queries.iter().zip(&mut states).zip(rows) {
                let addends = mask.as_ref().map(|mask| {
                    let at = queries.locate(mask, token, head) + keys.start * mask.operand.step();
                    mask.run(at, mask.operand.step(), keys.len(), scratch)
                });
                softmax::make_logits(scores, op.softcap, addends, &keys, op.visible(token..token + 1));
                state.weigh(scores, sums, blocks.gain());
            }
            let weights = Rows { words: words(scores), pitch: CACHE_BLOCK, count: queries.count() };
            blocks.multiply(Side::Values, &keys, weights, (sums, pitch), scratch);
        }

        let dtype = tile.dtype();
        for (((token, head), state), sums) in queries.iter().zip(&states).zip(sums.chunks_mut(pitch)) {
            state.finish(sums, op.value_size);
            let columns = head * self.head_columns()..(head + 1) * self.head_columns();
            store(tile.run(plane, token, columns), dtype, DType::F32, sums);
        }
    }

    /// The blocks of one split of the keys that some queries see. The first starts on a block's edge.
    fn key_blocks(&self, queries: &Queries, split: usize) -> impl Iterator<Item = Range<usize>> {
        let visible = self.op.visible(queries.tokens.clone());
        let (first, end) = (visible.start / CACHE_BLOCK, visible.end.div_ceil(CACHE_BLOCK));
        let edge = |split: usize| first + (end - first) * split / self.splits;
        (edge(split)..edge(split + 1)).map(move |block| block * CACHE_BLOCK..visible.end.min((block + 1) * CACHE_BLOCK))
    }
}

/// The queries of one task. As rows of its products, they go through the heads of each token in turn.
struct Queries {
    sequence: usize,
    tokens: Range<usize>,
    heads: Range<usize>,
}

impl Queries {
    fn count(&self) -> usize {
        self.tokens.len() * self.heads.len()
    }

    /// The token and the head of each.
    fn iter(&self) -> impl Iterator<Item = (usize, usize)> {
        let heads = self.heads.len();
        (0..self.count()).map(move |row| (self.tokens.start + row / heads, self.heads.start + row % heads))
    }

    /// Where the queries, or the mask, have the row of one.
    fn locate(&self, x: &Reader, token: usize, head: usize) -> usize {
        let strides = &x.operand.strides;
        x.operand.offset + self.sequence * strides[0] + head * strides[1] + token * strides[2]
    }

    /// Copies them, times `factor`, and padded with zeros to whole panels.
    fn pack<'a>(&self, q: &Reader, size: usize, factor: f32, scratch: &mut &'a mut [V]) -> Rows<'a> {
        let pitch = size.next_multiple_of(PANEL);
        let packed = carve(scratch, self.count() * pitch);
        for ((token, head), row) in self.iter().zip(packed.chunks_mut(pitch / 4)) {
            q.copy(self.locate(q, token, head), q.operand.step(), size, row);
            update(row, |x| x.fmul(V::float(factor)));
            words_mut(row)[size..].fill(0);
        }
        Rows { words: words(packed), pitch, count: self.count() }
    }
}
