//! One pass of weighted sums along an axis, and the table of its taps.

use super::tables::tabulate;
use super::views::reshaped;
use crate::codes::{DType, LONGEST_SUM};
use crate::engine::Engine;
use crate::ensure;
use crate::error::{Result, TOO_LARGE};
use crate::layout::{dims, fold};
use crate::op::{Dims, Op, Resample};
use crate::tensor::Tensor;

/// It keeps a table within 128 MiB, which any device can hold.
const MAX_TABLE_WORDS: u64 = 1 << 25;

/// The table of an [`Op::Resample`], which is filled one sum at a time.
pub struct Taps {
    words: Vec<u32>,
    /// The sums that it will have, and those that are complete.
    sums: usize,
    done: usize,
}

impl Taps {
    /// Room for `sums` of up to `taps` each.
    pub fn new(engine: &mut Engine, sums: usize, taps: usize) -> Result<Self> {
        ensure!(
            taps <= LONGEST_SUM,
            TOO_LARGE,
            "a result would draw on {taps} positions of an axis, over {LONGEST_SUM}"
        );
        let size = sums as u64 * (2 * taps as u64 + 1) + 1;
        ensure!(
            size <= MAX_TABLE_WORDS,
            TOO_LARGE,
            "{sums} positions that draw on {taps} each need over 128 MiB of weights"
        );
        engine.require_list(size as usize, 4)?;
        let mut words = Vec::with_capacity(size as usize);
        words.resize(sums + 1, sums as u32 + 1);
        Ok(Self { words, sums, done: 0 })
    }

    fn of_open_sum(&mut self) -> &mut [[u32; 2]] {
        let start = self.words[self.done] as usize;
        self.words[start..].as_chunks_mut().0
    }

    /// Positions must not descend. A weight of 0 is left out, so that it never meets an infinity.
    pub fn add(&mut self, position: usize, weight: f64) {
        match self.of_open_sum().last_mut() {
            Some([last, bits]) if *last as usize == position => {
                *bits = (f32::from_bits(*bits) + weight as f32).to_bits()
            }
            _ if weight != 0.0 => self.words.extend([position as u32, (weight as f32).to_bits()]),
            _ => {}
        }
    }

    /// Ends a sum.
    pub fn close(&mut self) {
        self.done += 1;
        self.words[self.done] = self.words.len() as u32;
    }

    /// `x`, which is not empty, with these sums in the place of `axis`.
    pub fn apply(&self, engine: &mut Engine, x: &Tensor, axis: usize, dtype: DType) -> Result<Tensor> {
        let table = tabulate(engine, self.words.len(), DType::U32, &|i| self.words[i])?.operand();
        let result = x.narrowed(axis, 0, self.sums).shape;
        let inner: usize = x.shape[axis + 1..].iter().product();
        let merged: Dims = x.shape[..=axis].iter().copied().chain((inner > 1).then_some(inner)).collect();
        let x = reshaped(engine, x, merged)?;

        let (mut shape, mut input) = (dims(&x.shape), [x.operand()]);
        shape[axis] = self.sums;
        // Before the last axis, one counts the rows and at least one more the planes.
        if fold(&mut shape, &mut input, 0..axis) == 1 && inner == 1 {
            fold(&mut shape, &mut input, 0..0);
        }
        let reads = ((self.words.len() - self.sums) / 2).max(x.shape[axis]).div_ceil(self.sums);
        engine.run(
            Op::Resample(Resample { shape, x: input[0], is_horizontal: inner == 1, table, reads }),
            &result,
            dtype,
        )
    }
}
