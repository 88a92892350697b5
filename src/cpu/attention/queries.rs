//! The queries of one task, and what has been found for them so far.

use std::ops::Range;

use super::softmax::{RunningSoftmax, make_logits};
use crate::codes::{PANEL, SPLIT_STATE};
use crate::cpu::loops::update;
use crate::cpu::product::{MAX_ROWS, Rows};
use crate::cpu::reader::Reader;
use crate::cpu::scratch::carve;
use crate::cpu::simd::{V, words, words_mut};
use crate::cpu::tuning::attention::TILE_QUERIES;
use crate::op::{Attention, CACHE_BLOCK};

/// As rows of the task's products, they go through the heads of each token in turn.
pub struct Queries {
    pub sequence: usize,
    pub tokens: Range<usize>,
    pub heads: Range<usize>,
}

impl Queries {
    pub fn count(&self) -> usize {
        self.tokens.len() * self.heads.len()
    }

    /// The token and the head of each.
    pub fn iter(&self) -> impl Iterator<Item = (usize, usize)> {
        let heads = self.heads.len();
        (0..self.count()).map(move |row| (self.tokens.start + row / heads, self.heads.start + row % heads))
    }

    /// Where the queries, or the mask, have the row of one.
    fn locate(&self, x: &Reader, token: usize, head: usize) -> usize {
        let strides = &x.operand.strides;
        x.operand.offset + self.sequence * strides[0] + head * strides[1] + token * strides[2]
    }

    /// Copies them, times `factor`, and padded with zeros to whole panels.
    pub fn pack<'a>(&self, q: &Reader, size: usize, factor: f32, scratch: &mut &'a mut [V]) -> Rows<'a> {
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

/// Each query has a row of `scores`, for the block in hand, and `pitch` vectors of `sums` of weighted values.
pub struct State<'a> {
    pub queries: Queries,
    pub softmaxes: [RunningSoftmax; TILE_QUERIES],
    pub scores: &'a mut [V],
    pub sums: &'a mut [V],
    pub pitch: usize,
}

impl<'a> State<'a> {
    #[inline]
    pub fn new(op: &Attention, queries: Queries, scratch: &mut &'a mut [V]) -> Self {
        // The micro-kernels overrun the rows and the columns that they are asked for.
        let (rows, columns) = (queries.count() + MAX_ROWS, (op.value_size + SPLIT_STATE).next_multiple_of(4 * PANEL));
        let (scores, sums) = (carve(scratch, rows * CACHE_BLOCK), carve(scratch, rows * columns));
        sums.fill(V::ZERO);
        Self { queries, softmaxes: [RunningSoftmax::EMPTY; TILE_QUERIES], scores, sums, pitch: columns / 4 }
    }

    /// Turns the scores of `keys` into the weights of their values, times `gain`.
    #[inline]
    pub fn weigh(&mut self, op: &Attention, keys: &Range<usize>, mask: Option<&Reader>, gain: f32, scratch: &mut [V]) {
        let rows = self.scores.as_chunks_mut().0.iter_mut().zip(self.sums.chunks_mut(self.pitch));
        for (((token, head), softmax), (scores, sums)) in self.queries.iter().zip(&mut self.softmaxes).zip(rows) {
            let addends = mask.map(|mask| {
                let at = self.queries.locate(mask, token, head) + keys.start * mask.operand.step();
                mask.run(at, mask.operand.step(), keys.len(), scratch)
            });
            make_logits(scores, op.softcap, addends, keys, op.visible(token..token + 1));
            softmax.weigh(scores, sums, gain);
        }
    }
}
