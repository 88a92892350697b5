//! The softmax of one query's scores, which come a block at a time.

use std::ops::Range;

use crate::cpu::loops::{update, zip_update};
use crate::cpu::math::{exp_differences, tanh};
use crate::cpu::simd::{V, constant, words_mut};
use crate::op::CACHE_BLOCK;

pub type Scores = [V; CACHE_BLOCK / 4];

/// Caps the scores of `keys`, adds the mask, and leaves -Infinity for all but the `visible` ones.
#[inline]
pub fn make_logits(
    scores: &mut Scores,
    softcap: Option<f32>,
    mask: Option<&[V]>,
    keys: &Range<usize>,
    visible: Range<usize>,
) {
    if let Some(cap) = softcap {
        update(scores, |score| tanh(score.fdiv(V::float(cap))).fmul(V::float(cap)));
    }
    if let Some(mask) = mask {
        zip_update(scores, mask, |score, addend| {
            addend.feq(constant!(f32::NEG_INFINITY)).select(addend, score.fadd(addend))
        });
    }
    let [first, end] = [visible.start, visible.end].map(|key| key.clamp(keys.start, keys.end) - keys.start);
    if end - first < CACHE_BLOCK {
        words_mut(scores)[..first].fill(f32::NEG_INFINITY.to_bits());
        words_mut(scores)[end..].fill(f32::NEG_INFINITY.to_bits());
    }
}

#[derive(Clone, Copy)]
pub struct RunningSoftmax {
    /// The greatest logit so far.
    top: f32,
    /// The sum of the exponentials relative to it, lane by lane.
    total: V,
}

impl RunningSoftmax {
    /// With a finite top, logits of -Infinity give zeros.
    pub const EMPTY: Self = Self { top: f32::MIN, total: V::ZERO };

    /// Turns logits into the weights of their values, times `gain`. If they raise the top, it shrinks `sums` to match.
    #[inline(never)]
    pub fn weigh(&mut self, logits: &mut Scores, sums: &mut [V], gain: f32) {
        let fours = logits.as_chunks_mut::<4>().0;
        let greatest =
            fours.iter().fold([V::float(self.top); 4], |tops, four| [0, 1, 2, 3].map(|i| tops[i].at_least(four[i])));
        let top = greatest[0].at_least(greatest[1]).at_least(greatest[2].at_least(greatest[3])).across(V::at_least);
        if top.first() > self.top {
            let [shrinking] = exp_differences([V::float(self.top).fsub(top)]);
            update(sums, |sum| sum.fmul(shrinking));
            (self.top, self.total) = (top.first(), self.total.fmul(shrinking));
        }
        let mut total = self.total;
        for four in fours {
            let [a, b, c, d] = exp_differences(four.map(|logit| logit.fsub(top)));
            total = total.fadd(a.fadd(b).fadd(c.fadd(d)));
            *four = [a, b, c, d].map(|weight| weight.fmul(V::float(gain)));
        }
        self.total = total;
    }

    /// Divides the `size` sums by the total, and leaves the top and the total after them, for a merge of splits.
    pub fn finish(&self, sums: &mut [V], size: usize) {
        let total = self.total.across(V::fadd).first();
        let inverse = V::float(if total == 0.0 { 0.0 } else { 1.0 / total });
        update(sums, |sum| sum.fmul(inverse));
        (words_mut(sums)[size], words_mut(sums)[size + 1]) = (self.top.to_bits(), total.to_bits());
    }
}
