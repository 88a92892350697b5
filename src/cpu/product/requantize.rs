//! The epilogue of an exact 8-bit product: zero points, bias, requantizing and the clamp.

use super::block::{Block, BlockReader};
use super::integer_pack::sign_offset;
use super::operands::{Operands, RhsReader};
use super::{fixed, tanh};
use crate::codes::{DType, PANEL};
use crate::cpu::inputs::Inputs;
use crate::cpu::loops::{update, zip_update};
use crate::cpu::scratch::carve;
use crate::cpu::simd::{V, words, words_mut};
use crate::op::{IntegerEpilogue, Operand, Requantize, Source, Tanh};

/// What the integer kernel knows of a block, beside its sums.
pub struct Totals<'a> {
    /// The sum of the signed codes in each row of A, and in each column of a matrix B.
    pub rows: &'a mut [u32],
    pub columns: &'a mut [V],
    /// What the kernel added to each of B's codes.
    pub code_bias: u32,
}

pub struct IntegerReader<'a> {
    a_zero: BlockReader<'a>,
    b_zero: BlockReader<'a>,
    /// `None` if it is zero.
    bias: Option<BlockReader<'a>>,
    scaling: Requantize<BlockReader<'a>>,
    tanh: Option<Tanh>,
    clamp: [u32; 2],
}

impl<'a> IntegerReader<'a> {
    pub fn new(epilogue: &'a IntegerEpilogue, inputs: &Inputs<'a>) -> Self {
        let integers = |x: &'a Operand| BlockReader::new(inputs.reader(x, DType::I32));
        let scaling = match epilogue.requantize {
            Requantize::None => Requantize::None,
            Requantize::FixedPoint { ref multiplier, ref exponent, zero_point } => {
                Requantize::FixedPoint { multiplier: integers(multiplier), exponent: integers(exponent), zero_point }
            }
            Requantize::Integer { ref offset, ref multiplier, shift } => {
                Requantize::Integer { offset: integers(offset), multiplier: integers(multiplier), shift }
            }
            Requantize::Float { ref scale, zero_point } => {
                Requantize::Float { scale: BlockReader::new(inputs.reader(scale, DType::F32)), zero_point }
            }
        };
        let bias = (epilogue.bias.source != Source::Constant(0)).then(|| integers(&epilogue.bias));
        let (a_zero, b_zero) = (integers(&epilogue.a_zero), integers(&epilogue.b_zero));
        Self { a_zero, b_zero, bias, scaling, tanh: epilogue.tanh, clamp: epilogue.clamp }
    }

    pub fn seek(&mut self, batch: &[usize], block: &Block) {
        let seek = |reader: &mut BlockReader| reader.seek(batch, block);
        [&mut self.a_zero, &mut self.b_zero].into_iter().chain(&mut self.bias).for_each(seek);
        match &mut self.scaling {
            Requantize::None => {}
            Requantize::FixedPoint { multiplier, exponent, .. } => [multiplier, exponent].into_iter().for_each(seek),
            Requantize::Integer { offset, multiplier, .. } => [offset, multiplier].into_iter().for_each(seek),
            Requantize::Float { scale, .. } => seek(scale),
        }
    }

    /// Σ(a - za)(b - zb) = Σab - zb Σa - za (Σb - K zb), where each side and its zero point have been made signed.
    pub fn remove_zero_points(
        &self,
        operands: &Operands,
        block: &Block,
        row: usize,
        totals: &Totals,
        sums: &mut [V],
        mut scratch: &mut [V],
    ) {
        let b_zeros = carve(&mut scratch, block.columns.len());
        let column_sums = match &operands.b {
            RhsReader::Weights(weights) => {
                let (column_sums, zeros) = weights.sums_and_zeros(block.columns.start / PANEL, block.columns.len());
                b_zeros.fill(V::splat(weights.blocks().zero as i32 as u32));
                zip_update(b_zeros, zeros.unwrap_or_default(), |_, zero| zero.float_to_int());
                column_sums
            }
            RhsReader::Matrix(b) | RhsReader::Image(b, _) => {
                let b_offset = V::splat(sign_offset(b.operand.dtype));
                zip_update(b_zeros, self.b_zero.row(row, scratch), |_, zero| zero.isub(b_offset));
                &*totals.columns
            }
        };
        let row_sum = V::splat(totals.rows[row - block.rows.start]);
        let [a_offset, bias, k] =
            [sign_offset(operands.a.operand.dtype), totals.code_bias, operands.k as u32].map(V::splat);
        let a_zeros = self.a_zero.row(row, scratch);
        for (((sum, za), zb), column_sum) in sums.iter_mut().zip(a_zeros).zip(&*b_zeros).zip(column_sums) {
            *sum = sum.isub(zb.iadd(bias).imul(row_sum)).isub(za.isub(a_offset).imul(column_sum.isub(k.imul(*zb))));
        }
    }

    /// Adds the bias, scales, takes any tanh and clamps. The sums end up in the wide form of `dtype`.
    pub fn requantize(&self, row: usize, sums: &mut [V], dtype: DType, mut scratch: &mut [V]) {
        if let Some(bias) = &self.bias {
            zip_update(sums, bias.row(row, scratch), V::iadd);
        }
        let (buffer, [low, high]) = (carve(&mut scratch, 4 * sums.len()), self.clamp.map(V::splat));
        match self.scaling {
            Requantize::None => {}
            Requantize::FixedPoint { ref multiplier, ref exponent, zero_point } => {
                let scale = |x, multiplier, exponent| fixed::scale(x, multiplier, exponent).wrapping_add(zero_point);
                update_lanes(sums, multiplier.row(row, buffer), exponent.row(row, scratch), scale);
            }
            Requantize::Integer { ref offset, ref multiplier, shift } => {
                update_lanes(sums, multiplier.row(row, buffer), offset.row(row, scratch), |x, multiplier, offset| {
                    fixed::rounding_shift(x.wrapping_add(offset).wrapping_mul(multiplier), shift as u32)
                });
            }
            Requantize::Float { ref scale, zero_point } => {
                let (scales, zero) = (scale.row(row, buffer), V::float(zero_point as f32));
                if dtype == DType::F32 && self.tanh.is_none() {
                    // A float result is not rounded.
                    zip_update(sums, scales, |x, scale| x.int_to_float().fmul(scale).fadd(zero));
                    return update(sums, |x| x.at_least(low).at_most(high));
                }
                zip_update(sums, scales, |x, scale| x.int_to_float().fmul(scale).nearest().fadd(zero).float_to_int());
            }
        }
        if let Some(stage) = &self.tanh {
            words_mut(sums).iter_mut().for_each(|x| *x = tanh::apply(stage, x.cast_signed()).cast_unsigned());
        }
        if dtype == DType::F32 {
            update(sums, |x| x.int_to_float().at_least(low).at_most(high));
        } else {
            update(sums, |x| x.imax(low).imin(high));
        }
    }
}

/// Replaces each sum by `function` of it and its two parameters, one lane at a time.
#[inline(always)]
fn update_lanes(sums: &mut [V], a: &[V], b: &[V], function: impl Fn(i32, i32, i32) -> i32) {
    for (sum, (&a, &b)) in words_mut(sums).iter_mut().zip(words(a).iter().zip(words(b))) {
        *sum = function(*sum as i32, a as i32, b as i32) as u32;
    }
}
