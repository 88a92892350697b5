//! Scaled dot-product attention.

use std::ops::Range;

use super::cache::Append;
use super::operand::{Operand, Source, Value};
use super::product::RmsNorm;
use super::rope::Rope;
use crate::codes::DType;
use crate::layout::{dims, row_major};

/// Its result is [batch, tokens, heads, value_size]. Operands have strides for the batch, the heads, then the tokens or
/// the keys, and then the elements.
#[derive(Clone, Copy, Debug)]
pub struct Attention {
    pub batch: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub tokens: usize,
    pub key_size: usize,
    pub value_size: usize,
    pub q: Operand,
    pub keys: Keys,
    pub mask: Option<Mask>,
    pub scale: f32,
    pub softcap: Option<f32>,
    /// If it is causal, the most positions that a query sees.
    pub window: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub enum Keys {
    Tensors {
        k: Operand,
        v: Operand,
        count: usize,
    },
    /// All that a cache holds after `append`, whose rotation also turns the queries.
    Cached {
        append: Append,
        /// Of the queries and of the new keys, before they turn. Only a decoding step may have these.
        norms: [Option<RmsNorm>; 2],
    },
}

/// Is added to the scores. Its last stride is for the keys.
#[derive(Clone, Copy, Debug)]
pub struct Mask {
    pub operand: Operand,
    /// The keys that it is for, or 1 if it is for any number.
    pub keys: usize,
}

impl Attention {
    pub fn key_count(&self) -> usize {
        match &self.keys {
            Keys::Tensors { count, .. } => *count,
            Keys::Cached { append, .. } => append.length(),
        }
    }

    /// The most heads that share a KV head.
    pub fn group(&self) -> usize {
        self.heads.div_ceil(self.kv_heads)
    }

    /// The heads that share one.
    pub fn heads_of(&self, kv_head: usize) -> Range<usize> {
        let first = |kv_head: usize| (kv_head * self.heads).div_ceil(self.kv_heads);
        first(kv_head)..first(kv_head + 1)
    }

    /// The position of the first query, which is negative if there are more queries than keys.
    fn first_position(&self) -> i32 {
        self.key_count() as i32 - self.tokens as i32
    }

    /// The keys that the first query sees, before they are clipped to those that exist. Each later query's are one on.
    pub fn first_view(&self) -> Range<i32> {
        let Some(window) = self.window else { return -(self.tokens as i32)..self.key_count() as i32 };
        let end = self.first_position() + 1;
        end - window as i32..end
    }

    /// The keys that any of some queries see.
    pub fn visible(&self, tokens: Range<usize>) -> Range<usize> {
        let (view, clip) = (self.first_view(), |key: i32| key.clamp(0, self.key_count() as i32) as usize);
        clip(view.start + tokens.start as i32)..clip(view.end + tokens.end as i32 - 1)
    }

    /// The most keys that one query sees.
    pub fn most_visible(&self) -> usize {
        self.key_count().min(self.window.unwrap_or(usize::MAX))
    }

    /// Whether it takes one token, and appends that token's keys and values.
    pub fn is_decoding_step(&self) -> bool {
        let appends_one = matches!(self.keys, Keys::Cached { append, .. } if append.tokens == 1);
        appends_one && self.tokens == 1 && self.mask.is_none()
    }

    /// The work of turning the queries, if that is yet to be done.
    pub fn query_rope(&self) -> Option<Rope> {
        let Keys::Cached { append: Append { rotation: Some(rotation), .. }, .. } = self.keys else { return None };
        let shape = dims(&[self.batch, self.heads, self.tokens, self.key_size]);
        let offset = Operand::constant(self.first_position().cast_unsigned(), DType::I32, shape.len());
        Some(Rope { shape, x: self.q, offset, rotation })
    }

    /// The same, with the queries that `rope` has left in `value`.
    pub fn with_turned_queries(&self, rope: &Rope, value: Value) -> Self {
        let q = Operand { source: Source::Value(value), dtype: DType::F32, offset: 0, strides: row_major(&rope.shape) };
        Self { q, ..*self }
    }

    /// The multiply-adds, at most.
    pub fn work(&self) -> u64 {
        // With as many queries as keys, a causal one sees half of them.
        let mean_causal = self.key_count() - self.tokens.min(self.key_count()) / 2;
        let visible = self.window.map_or(self.key_count(), |window| window.min(mean_causal));
        let queries = (self.batch * self.heads * self.tokens) as u64;
        queries * visible as u64 * (self.key_size + self.value_size) as u64
    }

    pub fn for_each_operand(&mut self, visit: &mut dyn FnMut(&mut Operand)) {
        visit(&mut self.q);
        self.mask.iter_mut().for_each(|mask| visit(&mut mask.operand));
        match &mut self.keys {
            Keys::Tensors { k, v, .. } => [k, v].into_iter().for_each(visit),
            Keys::Cached { append, norms } => {
                append.operands_mut().chain(norms.iter_mut().flatten().map(|norm| &mut norm.scale)).for_each(visit)
            }
        }
    }
}
