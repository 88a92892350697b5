//! softmax, layerNorm and rmsNorm. Each row is worked on in its place in the result, while it is in the cache.

use super::access::{RUN, Reader, emit, pieces};
use super::fold::Folder;
use super::queue::carve;
use super::simd::{V, words};
use super::tile::{Grid, Target};
use super::{Planner, math};
use crate::codes::{DType, Normalization, Reduction};
use crate::op::{Dims, Normalize};

struct Job {
    /// x, scale and bias.
    inputs: [Reader; 3],
    outer: Dims,
    sum: Folder,
    epsilon: f32,
}

pub(super) fn plan(planner: &mut Planner, op: Normalize, target: Target) {
    let mut outer = op.shape;
    let length = outer.pop().expect("a normalized axis");
    let rows = outer.iter().product();
    let inputs = op.inputs.map(|input| planner.reader(&input, DType::F32));
    let job = Job { inputs, outer, sum: Folder::new(Reduction::Sum, DType::F32), epsilon: op.epsilon };
    let grid = Grid::new([1, rows, length], [1, planner.share(rows), length]);
    planner.stages.push(grid.stage(target, move |tile, mut scratch| {
        let mut buffers = [(); 4].map(|()| carve(&mut scratch, RUN));
        for (input, buffer) in job.inputs.iter().zip(&mut buffers).filter(|input| input.0.operand.is_constant()) {
            input.run(0, 0, RUN.min(length), buffer);
        }
        for row in tile.rows() {
            let out = bytemuck::cast_slice_mut(tile.run(0, row, 0..length));
            match op.kind {
                Normalization::Softmax => job.softmax(row, out, &mut buffers),
                kind => job.norm(kind == Normalization::Layer, row, out, &mut buffers),
            }
        }
    }));
}

/// Replaces each vector of a row. A last, partial one is filled up with `padding`.
#[inline(always)]
fn rewrite(row: &mut [u32], padding: f32, mut function: impl FnMut(V) -> V) {
    let (whole, rest) = row.as_chunks_mut();
    bytemuck::cast_slice_mut::<[u32; 4], V>(whole).iter_mut().for_each(|x| *x = function(*x));
    if !rest.is_empty() {
        let last = [function(V::from_lanes([0, 1, 2, 3].map(|i| rest.get(i).copied().unwrap_or(padding.to_bits()))))];
        rest.iter_mut().zip(words(&last)).for_each(|(to, from)| *to = *from);
    }
}

/// Replaces each value with its exponential relative to `top`, and sums those.
#[inline(never)]
fn exponentiate(piece: &mut [u32], top: V) -> f32 {
    let mut sum = V::ZERO;
    rewrite(piece, f32::NEG_INFINITY, |x| {
        let e = math::exp_negative(x.fsub(top));
        sum = sum.fadd(e);
        e
    });
    sum.across(V::fadd).first()
}

/// Folds `len` values in four chains. Lanes past them count as `padding`.
#[inline(always)]
fn fold(run: &[V], len: usize, padding: V, start: V, step: impl Fn(V, V) -> V, merge: impl Fn(V, V) -> V) -> f32 {
    let (blocks, rest) = run[..len / 4].as_chunks::<4>();
    let [a, b, c, d] = blocks.iter().fold([start; 4], |chains, block| [0, 1, 2, 3].map(|i| step(chains[i], block[i])));
    let last = run.get(len / 4).map(|&x| V::leading(len % 4).select(x, padding));
    rest.iter().copied().chain(last).fold(merge(merge(a, b), merge(c, d)), step).across(merge).first()
}

impl Job {
    /// A piece of one row of an input. The buffer of a constant is already filled.
    #[inline]
    fn run<'a>(&'a self, input: usize, row: usize, piece: &std::ops::Range<usize>, buffer: &'a mut [V]) -> &'a [V] {
        let reader = &self.inputs[input];
        if reader.operand.is_constant() {
            return buffer;
        }
        let step = reader.operand.step();
        reader.run(reader.operand.locate(&self.outer, row) + piece.start * step, step, piece.len(), buffer)
    }

    /// Stores `function` of x, scale and bias, and shows each piece of that to `then`.
    #[inline(always)]
    fn transform(&self, row: usize, out: &mut [u32], buffers: &mut Buffers, function: impl Fn(V, V, V) -> V, mut then: impl FnMut(&[V], usize)) {
        let [x, scale, bias, spare] = buffers;
        for piece in pieces(0..out.len(), RUN) {
            let inputs = self.run(0, row, &piece, x).iter().zip(self.run(1, row, &piece, scale)).zip(self.run(2, row, &piece, bias));
            emit(bytemuck::cast_slice_mut(&mut out[piece.clone()]), DType::F32, DType::F32, spare, |results| {
                results.iter_mut().zip(inputs).for_each(|(to, ((&x, &scale), &bias))| *to = function(x, scale, bias));
                then(results, piece.len());
            });
        }
    }

    #[inline(never)]
    fn softmax(&self, row: usize, out: &mut [u32], buffers: &mut Buffers) {
        // Starting from the least finite value makes a row of -Infinity give zeros.
        let (mut top, least) = (f32::MIN, V::float(f32::MIN));
        self.transform(row, out, buffers, V::madd, |run, len| top = top.max(fold(run, len, least, least, V::at_least, V::at_least)));
        let sum: f64 = out.chunks_mut(RUN).map(|piece| f64::from(exponentiate(piece, V::float(top)))).sum();
        let inverse = V::float(if sum == 0.0 { 0.0 } else { (1.0 / sum) as f32 });
        rewrite(out, 0.0, |e| e.fmul(inverse));
    }

    #[inline(never)]
    fn norm(&self, centred: bool, row: usize, out: &mut [u32], buffers: &mut Buffers) {
        let length = out.len();
        let mut average = |total: &dyn Fn(&[V], usize) -> f32| {
            let totals = pieces(0..length, RUN).map(|piece| total(self.run(0, row, &piece, buffers[0]), piece.len()));
            totals.map(f64::from).sum::<f64>() / length as f64
        };
        let sum = |run: &[V], len| (self.sum.along)(self.sum.masks, [V::ZERO; 2], run, len, 0)[0].first();
        let mean = V::float(if centred { average(&sum) as f32 } else { 0.0 });
        let square = |sum: V, x: V| x.fsub(mean).madd(x.fsub(mean), sum);
        let variance = average(&|run, len| fold(run, len, mean, V::ZERO, square, V::fadd));
        let inverse = V::float((1.0 / (variance + f64::from(self.epsilon)).sqrt()) as f32);
        self.transform(row, out, buffers, |x, scale, bias| x.fsub(mean).fmul(inverse).madd(scale, bias), |_, _| {});
    }
}

type Buffers<'a> = [&'a mut [V]; 4];
