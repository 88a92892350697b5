//! layerNorm and rmsNorm of one row: its moments, and then one pass that rescales it.

use super::row::{Buffers, RowInputs, fold};
use crate::codes::DType;
use crate::cpu::ranges::pieces;
use crate::cpu::simd::V;
use crate::cpu::store::emit;
use crate::cpu::tuning::RUN;

/// Only layerNorm `is_centred`. `spare` has room for a piece.
#[inline(never)]
pub fn norm(
    rows: &RowInputs,
    row: usize,
    is_centred: bool,
    epsilon: f32,
    out: &mut [u32],
    buffers: &mut Buffers,
    spare: &mut [V],
) {
    let length = out.len();
    let [mean, variance] = match is_centred {
        true => mean_and_variance(rows, row, length, buffers.x),
        false => [0.0, moments(rows, row, length, 0.0, buffers.x)[1]],
    };
    let inverse = 1.0 / (variance + f64::from(epsilon)).sqrt();
    // The part of the mean that f32 cannot hold is taken off after the rest, when the values are small.
    let remainder = (f64::from(mean as f32) - mean) * inverse;
    let [mean, inverse, remainder] = [mean, inverse, remainder].map(|value| V::float(value as f32));
    for piece in pieces(0..length, RUN) {
        emit(bytemuck::cast_slice_mut(&mut out[piece.clone()]), DType::F32, DType::F32, spare, |results| {
            rows.combine(row, &piece, buffers, results, |x, scale, bias| {
                x.fsub(mean).madd(inverse, remainder).madd(scale, bias)
            });
        });
    }
}

/// A sum in f32 gives only a rough mean of a row that lies far from zero. The differences from that correct it.
fn mean_and_variance(rows: &RowInputs, row: usize, length: usize, buffer: &mut [V]) -> [f64; 2] {
    let sums = pieces(0..length, RUN).map(|piece| {
        total(fold(rows.piece(&rows.x, row, &piece, buffer), piece.len(), V::ZERO, V::ZERO, V::fadd, V::fadd))
    });
    let rough = (sums.sum::<f64>() / length as f64) as f32;
    let [error, square] = moments(rows, row, length, rough, buffer);
    [f64::from(rough) + error, (square - error * error).clamp(0.0, f64::INFINITY)]
}

/// The mean of a row's differences from `centre`, and that of their squares.
fn moments(rows: &RowInputs, row: usize, length: usize, centre: f32, buffer: &mut [V]) -> [f64; 2] {
    let (centre, mut totals) = (V::float(centre), [0.0; 2]);
    let step = |[sum, squares]: [V; 2], x: V| {
        let difference = x.fsub(centre);
        [sum.fadd(difference), difference.madd(difference, squares)]
    };
    for piece in pieces(0..length, RUN) {
        let run = rows.piece(&rows.x, row, &piece, buffer);
        let sums = fold(run, piece.len(), centre, [V::ZERO; 2], step, |a, b| [a[0].fadd(b[0]), a[1].fadd(b[1])]);
        totals = [0, 1].map(|i| totals[i] + total(sums[i]));
    }
    totals.map(|total| total / length as f64)
}

fn total(lanes: V) -> f64 {
    lanes.across(V::fadd).first().into()
}
