//! Softmax of one row, in three passes: its greatest logit, the exponentials and their sum, and the division.

use std::ops::Range;

use super::row::{Buffers, RowInputs, fold};
use crate::codes::DType;
use crate::cpu::loops::update_blocks;
use crate::cpu::math;
use crate::cpu::ranges::pieces;
use crate::cpu::simd::V;
use crate::cpu::store::emit;
use crate::cpu::tuning::RUN;
use crate::cpu::tuning::normalize::VECTORS_AT_ONCE;

/// `scaled` and `spare` each have room for a piece.
#[inline(never)]
pub fn softmax(
    rows: &RowInputs,
    row: usize,
    out: &mut [u32],
    buffers: &mut Buffers,
    scaled: &mut [V],
    spare: &mut [V],
) {
    // Starting from the least finite value makes a row of -Infinity give zeros.
    let (mut top, least) = (f32::MIN, V::float(f32::MIN));
    for piece in pieces(0..out.len(), RUN) {
        let logits = logits(rows, row, &piece, false, buffers, scaled);
        top = top.max(fold(logits, piece.len(), least, least, V::at_least, V::at_least).across(V::at_least).first());
    }

    let mut sum = 0.0;
    for piece in pieces(0..out.len(), RUN) {
        let logits = logits(rows, row, &piece, out.len() <= RUN, buffers, scaled);
        emit(bytemuck::cast_slice_mut(&mut out[piece.clone()]), DType::F32, DType::F32, spare, |results| {
            sum += f64::from(exponentiate(logits, piece.len(), V::float(top), results));
        });
    }

    let inverse = if sum == 0.0 { 0.0 } else { (1.0 / sum) as f32 };
    let (whole, rest) = out.split_at_mut(out.len() / 4 * 4);
    update_blocks(bytemuck::cast_slice_mut(whole), |e| e.fmul(V::float(inverse)));
    bytemuck::cast_slice_mut::<u32, f32>(rest).iter_mut().for_each(|e| *e *= inverse);
}

/// A piece of a row, scaled and masked. With `is_kept`, `scaled` still holds it from the pass before.
#[inline]
fn logits<'a>(
    rows: &'a RowInputs,
    row: usize,
    piece: &Range<usize>,
    is_kept: bool,
    buffers: &'a mut Buffers,
    scaled: &'a mut [V],
) -> &'a [V] {
    if rows.is_plain {
        return rows.piece(&rows.x, row, piece, buffers.x);
    }
    if !is_kept {
        rows.combine(row, piece, buffers, scaled, V::madd);
    }
    &scaled[..piece.len().div_ceil(4)]
}

/// Stores the exponentials of `len` logits relative to `top`, and sums them.
#[inline(never)]
fn exponentiate(logits: &[V], len: usize, top: V, out: &mut [V]) -> f32 {
    let (mut sum, whole) = (V::ZERO, len / (4 * VECTORS_AT_ONCE) * VECTORS_AT_ONCE);
    for (out, logits) in out.as_chunks_mut::<VECTORS_AT_ONCE>().0.iter_mut().zip(logits[..whole].as_chunks().0) {
        let [a, b, c, d] = math::exp_differences(logits.map(|x| x.fsub(top)));
        (*out, sum) = ([a, b, c, d], sum.fadd(a.fadd(b).fadd(c.fadd(d))));
    }
    for (i, (out, x)) in out.iter_mut().zip(logits).enumerate().skip(whole) {
        *out = math::exp_differences([x.fsub(top)])[0].and(V::leading(len - 4 * i));
        sum = sum.fadd(*out);
    }
    sum.across(V::fadd).first()
}
