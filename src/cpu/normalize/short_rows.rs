//! Softmax and the norms of short rows. A block of them is laid side by side, so that each row has a lane.

use std::array::from_fn;

use super::row::RowInputs;
use crate::codes::Normalization;
use crate::cpu::math;
use crate::cpu::matrix::{OVERRUN, Patch, copy_patch};
use crate::cpu::ranges::pieces;
use crate::cpu::scratch::carve;
use crate::cpu::simd::{V, constant, copy_run, words, words_mut};
use crate::cpu::tile::Tile;
use crate::cpu::tuning::normalize::{BLOCK, VECTORS_AT_ONCE};

/// One element of each of the rows that are computed together.
type Lanes = [V; VECTORS_AT_ONCE];
const ROWS_AT_ONCE: usize = 4 * VECTORS_AT_ONCE;

/// The rows that are computed together, in a block that has `groups` of them for each element.
struct Group<'a> {
    x: &'a mut [Lanes],
    groups: usize,
    length: usize,
}

#[inline(never)]
pub fn normalize(inputs: &RowInputs, kind: Normalization, epsilon: f32, tile: &mut Tile, mut scratch: &mut [V]) {
    let (length, all_rows) = (tile.columns().len(), tile.rows());
    let groups = (BLOCK / length / ROWS_AT_ONCE).min(all_rows.len().div_ceil(ROWS_AT_ONCE));
    // The extra group takes what the copies overrun.
    let (height, pitch) = (groups * ROWS_AT_ONCE, (groups + 1) * VECTORS_AT_ONCE);
    let [x, scale, bias, results] = [(); 4].map(|()| carve(&mut scratch, 4 * length * pitch + OVERRUN));
    let out: &mut [u32] = bytemuck::cast_slice_mut(tile.bytes());

    for (rows, out) in pieces(all_rows.clone(), height).zip(out.chunks_mut(height * length)) {
        inputs.x.copy_across(inputs.outer, rows.clone(), 0..length, x, pitch);
        for (input, room) in [(&inputs.scale, &mut *scale), (&inputs.bias, &mut *bias)] {
            // One that is the same for every row is still there from the first block.
            let varies = input.operand.strides[..inputs.outer.len()].iter().any(|&stride| stride != 0);
            if !inputs.is_plain && (varies || rows.start == all_rows.start) {
                input.copy_across(inputs.outer, rows.clone(), 0..length, room, pitch);
            }
        }
        if kind == Normalization::Softmax && !inputs.is_plain {
            scale_and_shift(x, scale, bias);
        }
        for first in 0..rows.len().div_ceil(ROWS_AT_ONCE) {
            let mut group = Group { x: &mut x.as_chunks_mut().0[first..], groups: groups + 1, length };
            match kind {
                Normalization::Softmax => group.softmax(),
                Normalization::Layer => group.norm(true, epsilon),
                Normalization::Rms => group.norm(false, epsilon),
            }
        }
        if kind != Normalization::Softmax && !inputs.is_plain {
            scale_and_shift(x, scale, bias);
        }
        let as_rows = Patch { at: 0, strides: [1, 4 * pitch], extents: [rows.len(), length] };
        copy_patch(words(x), as_rows, words_mut(results), length);
        copy_run(words(results), out);
    }
}

#[inline(never)]
fn scale_and_shift(x: &mut [V], scale: &[V], bias: &[V]) {
    let operands = scale.as_chunks::<4>().0.iter().zip(bias.as_chunks::<4>().0);
    for (x, (scale, bias)) in x.as_chunks_mut::<4>().0.iter_mut().zip(operands) {
        *x = from_fn(|i| x[i].madd(scale[i], bias[i]));
    }
}

impl Group<'_> {
    /// Folds each row by `step`, which is also given the place of the vector in its `Lanes`.
    #[inline(always)]
    fn fold(&self, start: V, step: impl Fn(V, V, usize) -> V) -> Lanes {
        (0..self.length).fold([start; VECTORS_AT_ONCE], |so_far, j| {
            let x = &self.x[j * self.groups];
            from_fn(|i| step(so_far[i], x[i], i))
        })
    }

    #[inline(always)]
    fn update(&mut self, mut function: impl FnMut(Lanes) -> Lanes) {
        (0..self.length).for_each(|j| self.x[j * self.groups] = function(self.x[j * self.groups]));
    }

    #[inline(never)]
    fn softmax(&mut self) {
        // Starting from the least finite value makes a row of -Infinity give zeros.
        let top = self.fold(constant!(f32::MIN), |top, x, _| top.at_least(x));
        self.update(|x| math::exp_differences(from_fn(|i| x[i].fsub(top[i]))));
        // The greatest element gives 1, so only the sum of such a row is less.
        let one = constant!(1f32);
        let inverse = self.fold(V::ZERO, |sum, e, _| sum.fadd(e)).map(|sum| one.fdiv(sum.at_least(one)));
        self.update(|e| from_fn(|i| e[i].fmul(inverse[i])));
    }

    /// Only layerNorm `is_centred`.
    #[inline(never)]
    fn norm(&mut self, is_centred: bool, epsilon: f32) {
        let count = V::float(self.length as f32);
        // A sum in f32 gives only a rough mean of a row that lies far from zero. The mean of what is left corrects it.
        for _ in 0..if is_centred { 2 } else { 0 } {
            let mean = self.fold(V::ZERO, |sum, x, _| sum.fadd(x)).map(|sum| sum.fdiv(count));
            self.update(|x| from_fn(|i| x[i].fsub(mean[i])));
        }
        let squares = self.fold(V::ZERO, |sum, x, _| x.madd(x, sum));
        let inverse = squares.map(|sum| constant!(1f32).fdiv(sum.fdiv(count).fadd(V::float(epsilon)).sqrt()));
        self.update(|x| from_fn(|i| x[i].fmul(inverse[i])));
    }
}
