//! Reading and folding the rows that softmax and the norms work on, a piece at a time.

use std::ops::Range;

use crate::cpu::reader::Reader;
use crate::cpu::scratch::carve;
use crate::cpu::simd::V;
use crate::cpu::tuning::RUN;

pub struct RowInputs<'a> {
    pub x: Reader<'a>,
    pub scale: Reader<'a>,
    pub bias: Reader<'a>,
    /// The axes that count the rows.
    pub outer: &'a [usize],
    /// Whether there is neither a scale nor a bias.
    pub is_plain: bool,
}

/// Room for a piece of each input. That of a constant is filled once.
pub struct Buffers<'a> {
    pub x: &'a mut [V],
    scale: &'a mut [V],
    bias: &'a mut [V],
}

impl RowInputs<'_> {
    pub fn buffers<'a>(&self, length: usize, scratch: &mut &'a mut [V]) -> Buffers<'a> {
        let [x, scale, bias] = [&self.x, &self.scale, &self.bias].map(|input| {
            let buffer = carve(scratch, RUN);
            if input.operand.is_constant() {
                input.copy(0, 0, RUN.min(length), buffer);
            }
            buffer
        });
        Buffers { x, scale, bias }
    }

    /// A piece of one row of an input.
    #[inline]
    pub fn piece<'a>(&self, input: &'a Reader, row: usize, piece: &Range<usize>, buffer: &'a mut [V]) -> &'a [V] {
        if input.operand.is_constant() {
            return buffer;
        }
        let step = input.operand.step();
        input.run(input.operand.locate(self.outer, row) + piece.start * step, step, piece.len(), buffer)
    }

    /// `function` of x, scale and bias, for a piece of a row.
    #[inline(always)]
    pub fn combine(
        &self,
        row: usize,
        piece: &Range<usize>,
        buffers: &mut Buffers,
        out: &mut [V],
        function: impl Fn(V, V, V) -> V,
    ) {
        let x = self.piece(&self.x, row, piece, buffers.x);
        let scale = self.piece(&self.scale, row, piece, buffers.scale);
        let bias = self.piece(&self.bias, row, piece, buffers.bias);
        let inputs = x.iter().zip(scale).zip(bias);
        out.iter_mut().zip(inputs).for_each(|(to, ((&x, &scale), &bias))| *to = function(x, scale, bias));
    }
}

/// Folds `len` values in four chains, lane by lane. Lanes past them count as `padding`.
#[inline(always)]
pub fn fold<T: Copy>(
    run: &[V],
    len: usize,
    padding: V,
    start: T,
    step: impl Fn(T, V) -> T,
    merge: impl Fn(T, T) -> T,
) -> T {
    let (blocks, rest) = run[..len / 4].as_chunks::<4>();
    let [a, b, c, d] = blocks.iter().fold([start; 4], |chains, block| [0, 1, 2, 3].map(|i| step(chains[i], block[i])));
    let partial = run.get(len / 4).map(|&x| V::leading(len % 4).select(x, padding));
    rest.iter().copied().chain(partial).fold(merge(merge(a, b), merge(c, d)), step)
}
