//! What happens to a tile's sums on their way to the result.

use std::ops::Range;

use super::integer::flip;
use super::plan::Method;
use super::{Block, Job, Right};
use crate::codes::{DType, Function, PANEL, Requantize};
use crate::cpu::Planner;
use crate::cpu::access::{Reader, copy_words, emit, store, update, zip_blocks};
use crate::cpu::map::apply_float;
use crate::cpu::queue::carve;
use crate::cpu::simd::{V, words, words_mut};
use crate::cpu::tile::{Sums, Tile};
use crate::op::{Epilogue, FloatEpilogue, IntegerEpilogue, Operand, Product};
use crate::quant::fixed;

pub(super) struct Finisher {
    epilogue: Epilogue,
    /// c and bias, or the five operands of an integer epilogue.
    readers: Vec<Reader>,
    /// What the kernel added to each of B's codes.
    code_bias: u32,
    /// Whether float sums are the result as they are.
    plain: bool,
}

#[inline(always)]
fn combine(sums: &mut [V], other: &[V], function: impl Fn(V, V) -> V) {
    sums.iter_mut().zip(other).for_each(|(sum, &x)| *sum = function(*sum, x));
}

impl Finisher {
    pub fn new(planner: &Planner, op: &Product, method: &Method, first_column: usize) -> Self {
        let reader = |x: Operand| {
            planner.reader(&x.skip_columns(first_column), if x.dtype.is_float() { DType::F32 } else { DType::I32 })
        };
        let readers = match op.epilogue {
            Epilogue::Float(FloatEpilogue { c, bias, .. }) => [c, bias].map(reader).into(),
            Epilogue::Integer(IntegerEpilogue { a_zero, b_zero, bias, factor, term, .. }) => {
                [a_zero, b_zero, bias, factor, term].map(reader).into()
            }
        };
        let code_bias = if let Method::Integer(dot) = method { dot.bias().into() } else { 0 };
        let plain = matches!(&op.epilogue, Epilogue::Float(FloatEpilogue { alpha: 1.0, c, bias, activation: Function::Identity, .. })
            if c.is_constant() && bias.is_constant());
        Self { epilogue: op.epilogue.clone(), readers, code_bias, plain }
    }

    /// Prepares to store one block.
    pub fn output<'a>(
        &'a self,
        job: &'a Job,
        block: &'a Block,
        tile: &'a mut Tile,
        carried: &'a mut [V],
    ) -> Output<'a> {
        let mut starts = [0; 5];
        for (start, x) in starts.iter_mut().zip(&self.readers).filter(|input| !input.1.operand.is_constant()) {
            *start = x.operand.locate(&job.batch, block.plane) + block.columns.start * x.operand.step();
        }
        Output { finisher: self, job, block, tile, starts, carried }
    }
}

/// The way from one block's sums to the result.
pub(super) struct Output<'a> {
    finisher: &'a Finisher,
    job: &'a Job,
    block: &'a Block,
    tile: &'a mut Tile,
    /// Where each of the epilogue's operands has the block's first column.
    starts: [usize; 5],
    /// The sums of the earlier stretches of K. It is empty if there is only one.
    carried: &'a mut [V],
}

/// For an integer product: the sums of A's rows and of B's columns.
pub type Totals<'a> = (&'a [u32], &'a [V]);

impl Output<'_> {
    /// Whether the sums are the result as they are.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.finisher.plain && self.tile.dtype() == DType::F32
    }

    #[inline]
    fn in_result(&self, rows: Range<usize>) -> Range<usize> {
        self.block.rows.start + rows.start..self.block.rows.start + rows.end
    }

    /// Where plain sums for some of the block's rows belong.
    #[inline]
    pub fn in_place(&mut self, rows: Range<usize>) -> Sums<'_> {
        self.tile.sums(self.block.plane, self.in_result(rows))
    }

    /// Stores plain sums for the columns after the first `skip`.
    #[inline]
    pub fn copy(&mut self, rows: Range<usize>, skip: usize, sums: &[V]) {
        self.tile.copy_rows(self.block.plane, self.in_result(rows), skip, words(sums), 4 * self.block.pitch);
    }

    /// Finishes some of the block's rows, the first of which `sums` starts with.
    #[inline(never)]
    pub fn store(&mut self, rows: Range<usize>, sums: &mut [V], totals: Option<Totals>, scratch: &mut [V]) {
        if !self.carried.is_empty() {
            let carried = &mut self.carried[rows.start * self.block.pitch..rows.end * self.block.pitch];
            if self.block.depth.end < self.job.k {
                return combine(carried, sums, V::fadd);
            }
            combine(sums, carried, V::fadd);
        }
        if self.is_plain() {
            return self.copy(rows, 0, sums);
        }
        let (Block { plane, columns, pitch, .. }, dtype) = (self.block, self.tile.dtype());
        let (Finisher { epilogue, readers, code_bias, .. }, first) = (self.finisher, self.block.rows.start);
        let rows = self.in_result(rows);
        for ((row, bytes), sums) in rows.clone().zip(self.tile.runs(*plane, rows)).zip(sums.chunks_mut(*pitch)) {
            let sums = &mut sums[..columns.len().div_ceil(4)];
            let inputs = Row { readers, starts: &self.starts, row, len: columns.len() };
            match epilogue {
                Epilogue::Float(epilogue) => finish_floats(epilogue, &inputs, sums, bytes, dtype, scratch),
                Epilogue::Integer(epilogue) => {
                    let (row_sums, column_sums) = totals.expect("from the integer kernel");
                    let totals = (row_sums[row - first], column_sums);
                    remove_zeros(self.job, &inputs, totals, columns.start, *code_bias, sums, scratch);
                    requantize(epilogue, &inputs, sums, dtype, scratch);
                    store(bytes, dtype, dtype.wide(), sums);
                }
            }
        }
    }
}

/// Σ(a - za)(b - zb) = Σab - zb Σa - za (Σb - K zb), where each side and its zero have been made signed.
fn remove_zeros(
    job: &Job,
    inputs: &Row,
    totals: (u32, &[V]),
    first_column: usize,
    code_bias: u32,
    sums: &mut [V],
    mut scratch: &mut [V],
) {
    let (row_sum, mut column_sums) = (V::splat(totals.0), totals.1);
    let b_zeros = carve(&mut scratch, inputs.len);
    match &job.b {
        Right::Weights(weights) => {
            let zeros;
            (column_sums, zeros) = weights.sums_and_zeros(first_column / PANEL, inputs.len);
            b_zeros.fill(V::splat(weights.blocks().zero as i32 as u32));
            combine(b_zeros, zeros.unwrap_or_default(), |_, zero| zero.float_to_int());
        }
        Right::Matrix(b) | Right::Image(b, _) => {
            let flip = V::splat(flip(b.operand.dtype));
            combine(b_zeros, inputs.get(1, scratch), |_, zero| zero.isub(flip));
        }
    }
    let [a_flip, bias, k] = [flip(job.a.operand.dtype), code_bias, job.k as u32].map(V::splat);
    for (((sum, za), zb), column_sum) in sums.iter_mut().zip(inputs.get(0, scratch)).zip(&*b_zeros).zip(column_sums) {
        *sum = sum.isub(zb.iadd(bias).imul(row_sum)).isub(za.isub(a_flip).imul(column_sum.isub(k.imul(*zb))));
    }
}

/// The epilogue's operands, in one row of a tile.
struct Row<'a> {
    readers: &'a [Reader],
    starts: &'a [usize; 5],
    row: usize,
    len: usize,
}

impl Row<'_> {
    #[inline]
    fn get<'a>(&'a self, input: usize, scratch: &'a mut [V]) -> &'a [V] {
        let x = &self.readers[input];
        x.run(self.starts[input] + self.row * x.operand.row_step(), x.operand.step(), self.len, scratch)
    }
}

#[inline]
fn finish_floats(
    epilogue: &FloatEpilogue,
    inputs: &Row,
    sums: &mut [V],
    bytes: &mut [u8],
    dtype: DType,
    scratch: &mut [V],
) {
    let (alpha, beta) = (V::float(epilogue.alpha), V::float(epilogue.beta));
    if epilogue.alpha != 1.0 {
        update(sums, |sum| sum.fmul(alpha));
    }
    if !epilogue.c.is_constant() {
        zip_blocks::<4, _>(sums, inputs.get(0, scratch), |sum, c| c.madd(beta, sum));
    }
    if !epilogue.bias.is_constant() {
        zip_blocks::<4, _>(sums, inputs.get(1, scratch), |sum, &bias| sum.fadd(bias));
    }
    match (epilogue.activation, dtype) {
        (Function::Identity, DType::F32) => copy_words(words(sums), 1, bytemuck::cast_slice_mut(bytes)),
        (activation, _) => {
            emit(bytes, dtype, DType::F32, scratch, |out| apply_float(activation, [sums, &[], &[]], out))
        }
    }
}

/// Bias, requantizing and the clamp. The sums end up in the wide form of `dtype`.
fn requantize(epilogue: &IntegerEpilogue, inputs: &Row, sums: &mut [V], dtype: DType, mut scratch: &mut [V]) {
    let IntegerEpilogue { mode, last, clamp, .. } = *epilogue;
    if !epilogue.bias.is_constant() {
        combine(sums, inputs.get(2, scratch), V::iadd);
    }
    let (buffer, zero) = (carve(&mut scratch, inputs.len), V::float(last as f32));
    match mode {
        Requantize::None => {}
        Requantize::Float if dtype == DType::F32 => {
            combine(sums, inputs.get(3, buffer), |x, scale| x.int_to_float().fmul(scale).fadd(zero));
        }
        Requantize::Float => {
            combine(sums, inputs.get(3, buffer), |x, scale| {
                x.int_to_float().fmul(scale).nearest().fadd(zero).float_to_int()
            });
        }
        Requantize::FixedPoint | Requantize::Integer => {
            let parameters = words(inputs.get(3, buffer)).iter().zip(words(inputs.get(4, scratch)));
            for (sum, (&factor, &term)) in words_mut(sums).iter_mut().zip(parameters) {
                let [x, factor, term] = [*sum, factor, term].map(u32::cast_signed);
                *sum = match mode {
                    Requantize::FixedPoint => fixed::scale(x, factor, term).wrapping_add(last),
                    _ => fixed::rounding_shift(x.wrapping_add(term).wrapping_mul(factor), last as u32),
                } as u32;
            }
        }
    }
    let [low, high] = clamp.map(V::splat);
    match (dtype, mode) {
        (DType::F32, Requantize::Float) => update(sums, |x| x.at_least(low).at_most(high)),
        (DType::F32, _) => update(sums, |x| x.int_to_float().at_least(low).at_most(high)),
        _ => update(sums, |x| x.imax(low).imin(high)),
    }
}
