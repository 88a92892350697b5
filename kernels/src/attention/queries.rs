//! Four queries: their running softmax, and their sums of weighted values.

use cubecl::prelude::*;
use webgemm_abi::codes::{Function, SPLIT_STATE};

use super::work::{Work, visible};
use crate::arguments::{Attention, Heads};
use crate::functions::activate;
use crate::lanes::{B4, F4, U4, below, bits, equals, floats, never, ramp, store};
use crate::math::{NEGATIVE_INFINITY, exp_below};

/// Four queries, and the state of their softmax.
#[derive(CubeType, CubeTypeMut)]
pub struct Queries {
    pub tokens: U4,
    pub heads: U4,
    /// Which of them are queries at all, and do not just fill up a tile.
    exist: B4,
    /// The keys that each sees, within the workgroup's split.
    first_keys: U4,
    end_keys: U4,
    /// The greatest logits so far.
    pub top: F4,
    /// The sums of this unit's exponentials, relative to those.
    pub total: F4,
}

#[cube]
impl Queries {
    /// Those from `first` on, among the workgroup's.
    pub fn new(args: Attention, work: Work, first: u32) -> Queries {
        let numbers = ramp(work.first_query + first, 1);
        let edges =
            (ramp(work.kv_head, 1) * U4::new(args.heads()) + U4::new(args.kv_heads() - 1)) / U4::new(args.kv_heads());
        let (tokens, heads) =
            (numbers / U4::new(args.group()), U4::new(edges.extract(0usize)) + numbers % U4::new(args.group()));
        let exist = below(select_many(below(tokens, args.tokens()), heads, U4::new(u32::MAX)), edges.extract(1usize));
        let (first_keys, end_keys) = visible(args, tokens);
        let end_keys = select_many(exist, end_keys.min(U4::new(work.end_key)), U4::new(0));
        // With a finite top, a query that sees no key gives zeros.
        Queries { tokens, heads, exist, first_keys, end_keys, top: F4::new(f32::MIN), total: F4::new(0.0f32) }
    }

    /// Where the queries, or a mask, have their rows.
    pub fn starts(&self, x: Heads, sequence: u32) -> U4 {
        U4::new(x.start(sequence, 0)) + self.heads * U4::new(x.head_step()) + self.tokens * U4::new(x.view().row_step())
    }

    /// The bits of the logits of one key, with -Infinity where it is hidden. `mask` is the bits of what is added.
    pub fn logits(&self, args: Attention, dots: F4, key: u32, mask: U4) -> U4 {
        let mut scores = dots * F4::new(args.scale());
        if args.cap().is(Function::Tanh) {
            scores = floats(activate(scores / F4::new(args.softcap()), args.cap())) * F4::new(args.softcap());
        }
        let masked = select_many(equals(mask, NEGATIVE_INFINITY), mask, bits::<f32>(scores + floats(mask)));
        let after_first = select_many(self.first_keys.greater_than(&U4::new(key)), U4::new(NEGATIVE_INFINITY), masked);
        select_many(self.end_keys.greater_than(&U4::new(key)), after_first, U4::new(NEGATIVE_INFINITY))
    }

    /// The greater of `top` and each logit that is not hidden.
    pub fn raised(top: F4, logits: U4) -> F4 {
        select_many(equals(logits, NEGATIVE_INFINITY), top, top.max(floats(logits)))
    }

    /// Moves to a new top. It gives the factors that all sums so far must shrink by.
    pub fn raise(&mut self, top: F4) -> F4 {
        let shrinking = exp_below(self.top, top, never());
        self.top = top;
        self.total *= shrinking;
        shrinking
    }

    /// The weights of a key's value, which are added to the total.
    pub fn weigh(&mut self, logits: U4) -> F4 {
        let weights = exp_below(floats(logits), self.top, equals(logits, NEGATIVE_INFINITY));
        self.total += weights;
        weights
    }

    /// Stores a quad of the result of the query in `lane`. By now `total` must be that of the whole workgroup.
    pub fn store(&self, args: Attention, work: Work, lane: u32, column: u32, sums: F4, out: &mut [u32]) {
        let (lane, size, is_split) = (lane as usize, args.value_size(), args.splits() > 1);
        let token =
            (work.split * args.batch_size() + work.sequence) * args.tokens() + self.tokens.extract_dynamic(lane);
        let row = token * args.heads() + self.heads.extract_dynamic(lane);
        let start = row * (size + select(is_split, comptime!(SPLIT_STATE as u32), 0u32));
        let total = self.total.extract_dynamic(lane);
        if self.exist.extract_dynamic(lane) && column < size {
            store(out, start + column, 1, size - column, bits::<f32>(divided(sums, total)));
            if is_split && column == 0 {
                out[(start + size) as usize] = u32::reinterpret(self.top.extract_dynamic(lane));
                out[(start + size + 1) as usize] = u32::reinterpret(total);
            }
        }
    }
}

/// Zeros, if the total is.
#[cube]
pub fn divided(sums: F4, total: f32) -> F4 {
    select(u32::reinterpret(total) == 0, F4::new(0.0f32), sums / F4::new(total))
}

/// Adds a quad of a value to the sums of four queries, which are those from `first` on.
#[cube]
pub fn add_weighted(sums: &mut Array<F4>, #[comptime] first: usize, weights: F4, value: F4) {
    #[unroll]
    for lane in 0..4usize {
        sums[comptime!(first + lane)] = fma(F4::new(weights.extract(lane)), value, sums[comptime!(first + lane)]);
    }
}

/// Multiplies each of `count` sums by the factor of its query.
#[cube]
pub fn shrink(sums: &mut Array<F4>, factors: F4, #[comptime] count: usize) {
    #[unroll]
    for i in 0..count {
        sums[i] *= F4::new(factors.extract(comptime!(i % 4)));
    }
}
