//! softmax, layerNorm and rmsNorm. Each row is worked on in its place in the result, while it is in the cache.

use std::ops::Range;

use super::access::{RUN, Reader, emit, pieces, update_blocks};
use super::queue::carve;
use super::simd::V;
use super::tile::{Grid, Target};
use super::{Planner, math};
use crate::codes::{DType, Normalization};
use crate::op::{Dims, Normalize, Source};

struct Job {
    /// x, scale and bias.
    inputs: [Reader; 3],
    outer: Dims,
    epsilon: f32,
    /// Whether there is neither a scale nor a bias.
    plain: bool,
}

pub(super) fn plan(planner: &mut Planner, op: Normalize, target: Target) {
    let mut outer = op.shape;
    let length = outer.pop().expect("a normalized axis");
    let rows = outer.iter().product();
    let inputs = op.inputs.map(|input| planner.reader(&input, DType::F32));
    let plain =
        [op.inputs[1].source, op.inputs[2].source] == [1f32, 0.0].map(|value| Source::Constant(value.to_bits()));
    let job = Job { plain, inputs, outer, epsilon: op.epsilon };
    let grid = Grid::new([1, rows, length], [1, planner.share(rows), length]);
    planner.stages.push(grid.stage(target, move |tile, mut scratch| {
        let mut buffers = [(); 4].map(|()| carve(&mut scratch, RUN));
        for (input, buffer) in job.inputs.iter().zip(&mut buffers).filter(|input| input.0.operand.is_constant()) {
            input.run(0, 0, RUN.min(length), buffer);
        }
        for row in tile.rows() {
            let out = bytemuck::cast_slice_mut(tile.run(0, row, 0..length));
            match op.kind {
                Normalization::Softmax => job.softmax(row, out, &mut buffers, scratch),
                kind => job.norm(kind == Normalization::Layer, row, out, &mut buffers),
            }
        }
    }));
}

/// Stores the exponentials of `len` logits relative to `top`, and sums them.
#[inline(never)]
fn exponentiate(logits: &[V], len: usize, top: V, out: &mut [V]) -> f32 {
    const AT_ONCE: usize = 4;
    let (mut sum, whole) = (V::ZERO, len / (4 * AT_ONCE) * AT_ONCE);
    for (out, logits) in out.as_chunks_mut::<AT_ONCE>().0.iter_mut().zip(logits[..whole].as_chunks().0) {
        let [a, b, c, d] = math::exp_differences(logits.map(|x| x.fsub(top)));
        (*out, sum) = ([a, b, c, d], sum.fadd(a.fadd(b).fadd(c.fadd(d))));
    }
    for (i, (out, x)) in out.iter_mut().zip(logits).enumerate().skip(whole) {
        *out = math::exp_differences([x.fsub(top)])[0].and(V::leading(len - 4 * i));
        sum = sum.fadd(*out);
    }
    sum.across(V::fadd).first()
}

/// Folds `len` values in four chains, lane by lane. Lanes past them count as `padding`.
#[inline(always)]
fn fold<T: Copy>(
    run: &[V],
    len: usize,
    padding: V,
    start: T,
    step: impl Fn(T, V) -> T,
    merge: impl Fn(T, T) -> T,
) -> T {
    let (blocks, rest) = run[..len / 4].as_chunks::<4>();
    let [a, b, c, d] = blocks.iter().fold([start; 4], |chains, block| [0, 1, 2, 3].map(|i| step(chains[i], block[i])));
    let last = run.get(len / 4).map(|&x| V::leading(len % 4).select(x, padding));
    rest.iter().copied().chain(last).fold(merge(merge(a, b), merge(c, d)), step)
}

fn total(lanes: V) -> f64 {
    lanes.across(V::fadd).first().into()
}

impl Job {
    /// A piece of one row of an input. The buffer of a constant is already filled.
    #[inline]
    fn run<'a>(&'a self, input: usize, row: usize, piece: &Range<usize>, buffer: &'a mut [V]) -> &'a [V] {
        let reader = &self.inputs[input];
        if reader.operand.is_constant() {
            return buffer;
        }
        let step = reader.operand.step();
        reader.run(reader.operand.locate(&self.outer, row) + piece.start * step, step, piece.len(), buffer)
    }

    /// `function` of x, scale and bias, for a piece of a row.
    #[inline(always)]
    fn combine(
        &self,
        row: usize,
        piece: &Range<usize>,
        [x, scale, bias]: [&mut [V]; 3],
        out: &mut [V],
        function: impl Fn(V, V, V) -> V,
    ) {
        let inputs =
            self.run(0, row, piece, x).iter().zip(self.run(1, row, piece, scale)).zip(self.run(2, row, piece, bias));
        out.iter_mut().zip(inputs).for_each(|(to, ((&x, &scale), &bias))| *to = function(x, scale, bias));
    }

    /// A piece of a row, scaled and masked. With `again`, it is the piece that was asked for last.
    #[inline]
    fn logits<'a>(
        &'a self,
        row: usize,
        piece: &Range<usize>,
        again: bool,
        [x, scale, mask, logits]: &'a mut Buffers,
    ) -> &'a [V] {
        if self.plain {
            return self.run(0, row, piece, x);
        }
        if !again {
            self.combine(row, piece, [x, scale, mask], logits, V::madd);
        }
        &logits[..piece.len().div_ceil(4)]
    }

    #[inline(never)]
    fn softmax(&self, row: usize, out: &mut [u32], buffers: &mut Buffers, spare: &mut [V]) {
        // Starting from the least finite value makes a row of -Infinity give zeros.
        let (mut top, least, mut sum) = (f32::MIN, V::float(f32::MIN), 0.0);
        for piece in pieces(0..out.len(), RUN) {
            let logits = self.logits(row, &piece, false, buffers);
            top =
                top.max(fold(logits, piece.len(), least, least, V::at_least, V::at_least).across(V::at_least).first());
        }
        for piece in pieces(0..out.len(), RUN) {
            let logits = self.logits(row, &piece, out.len() <= RUN, buffers);
            emit(bytemuck::cast_slice_mut(&mut out[piece.clone()]), DType::F32, DType::F32, spare, |results| {
                sum += f64::from(exponentiate(logits, piece.len(), V::float(top), results));
            });
        }
        let inverse = if sum == 0.0 { 0.0 } else { (1.0 / sum) as f32 };
        let (whole, rest) = out.split_at_mut(out.len() / 4 * 4);
        update_blocks(bytemuck::cast_slice_mut(whole), |e| e.fmul(V::float(inverse)));
        bytemuck::cast_slice_mut::<u32, f32>(rest).iter_mut().for_each(|e| *e *= inverse);
    }

    /// The mean of a row's differences from `centre`, and that of their squares.
    fn moments(&self, row: usize, length: usize, centre: f32, buffer: &mut [V]) -> [f64; 2] {
        let (centre, mut totals) = (V::float(centre), [0.0; 2]);
        let step = |[sum, squares]: [V; 2], x: V| {
            let difference = x.fsub(centre);
            [sum.fadd(difference), difference.madd(difference, squares)]
        };
        for piece in pieces(0..length, RUN) {
            let run = self.run(0, row, &piece, buffer);
            let sums = fold(run, piece.len(), centre, [V::ZERO; 2], step, |a, b| [a[0].fadd(b[0]), a[1].fadd(b[1])]);
            totals = [0, 1].map(|i| totals[i] + total(sums[i]));
        }
        totals.map(|total| total / length as f64)
    }

    /// A sum in f32 gives only a rough mean of a row that lies far from zero. The differences from that correct it.
    fn mean_and_variance(&self, row: usize, length: usize, buffer: &mut [V]) -> [f64; 2] {
        let sums = pieces(0..length, RUN).map(|piece| {
            total(fold(self.run(0, row, &piece, buffer), piece.len(), V::ZERO, V::ZERO, V::fadd, V::fadd))
        });
        let rough = (sums.sum::<f64>() / length as f64) as f32;
        let [error, square] = self.moments(row, length, rough, buffer);
        [f64::from(rough) + error, (square - error * error).clamp(0.0, f64::INFINITY)]
    }

    #[inline(never)]
    fn norm(&self, centred: bool, row: usize, out: &mut [u32], buffers: &mut Buffers) {
        let length = out.len();
        let [mean, variance] = match centred {
            true => self.mean_and_variance(row, length, buffers[0]),
            false => [0.0, self.moments(row, length, 0.0, buffers[0])[1]],
        };
        let inverse = 1.0 / (variance + f64::from(self.epsilon)).sqrt();
        // The part of the mean that f32 cannot hold is taken off after the rest, when the values are small.
        let remainder = (f64::from(mean as f32) - mean) * inverse;
        let [mean, inverse, remainder] = [mean, inverse, remainder].map(|value| V::float(value as f32));
        let [x, scale, bias, spare] = buffers;
        for piece in pieces(0..length, RUN) {
            emit(bytemuck::cast_slice_mut(&mut out[piece.clone()]), DType::F32, DType::F32, spare, |results| {
                self.combine(row, &piece, [x, scale, bias], results, |x, scale, bias| {
                    x.fsub(mean).madd(inverse, remainder).madd(scale, bias)
                });
            });
        }
    }
}

type Buffers<'a> = [&'a mut [V]; 4];
