//! Cumulative sums, a span at a time.

use super::grid::Grid;
use super::inputs::{InputList, Inputs};
use super::ranges::pieces;
use super::scratch::carve;
use super::simd::{V, words_mut};
use super::store::store;
use super::tile::Tile;
use super::workload::Workload;
use crate::codes::{DType, SCAN_SPAN};
use crate::op::{Scan, ScanOutput};

#[derive(Clone, Debug)]
pub struct ScanKernel(pub Scan);

impl ScanKernel {
    /// The columns of the result for each span.
    fn span_columns(&self) -> usize {
        if self.0.output == ScanOutput::Totals { 1 } else { SCAN_SPAN }
    }

    pub fn grid(&self, len: usize, load: Workload) -> Grid {
        let (rows, spans) = (self.0.rows(), self.0.spans());
        let share = load.share(rows * spans);
        Grid::new([1, rows, len / rows], [1, share.div_ceil(spans), share.min(spans) * self.span_columns()])
    }

    pub fn inputs(&self) -> InputList {
        let mut list = InputList::of(&[&self.0.x]);
        self.0.carried.iter().for_each(|carried| list.add(carried));
        list
    }

    #[inline(never)]
    pub fn run(&self, inputs: &Inputs, tile: &mut Tile, mut scratch: &mut [V]) {
        let Scan { shape, x, output, carried, .. } = &self.0;
        let (domain, dtype, outer) = (x.dtype.wide(), tile.dtype(), &shape[..shape.len() - 1]);
        let (values, carried) = (inputs.reader(x, domain), carried.as_ref().map(|sums| inputs.reader(sums, domain)));
        let room = carve(&mut scratch, SCAN_SPAN);
        for row in tile.rows() {
            for columns in pieces(tile.columns(), self.span_columns()) {
                let span = columns.start / self.span_columns();
                let len = SCAN_SPAN.min(self.0.length() - span * SCAN_SPAN);
                values.copy(x.locate(outer, row) + span * SCAN_SPAN * x.step(), x.step(), len, room);
                let start = carried.map_or(0, |sums| sums.get(row * self.0.spans() + span));
                let total = self.accumulate(&mut words_mut(room)[..len], start, domain);
                if *output == ScanOutput::Totals {
                    room[0] = V::splat(total);
                }
                store(tile.run(0, row, columns.clone()), dtype, domain, &mut room[..columns.len().div_ceil(4)]);
            }
        }
    }

    /// Replaces each of `run` by its sum, and gives the last sum. Floats are summed in f64, at no cost.
    fn accumulate(&self, run: &mut [u32], start: u32, domain: DType) -> u32 {
        let (mut sum, mut wide_sum) = (start, f64::from(f32::from_bits(start)));
        for step in 0..run.len() {
            let at = if self.0.reverse { run.len() - 1 - step } else { step };
            let next = if domain == DType::F32 {
                wide_sum += f64::from(f32::from_bits(run[at]));
                (wide_sum as f32).to_bits()
            } else {
                sum.wrapping_add(run[at])
            };
            (run[at], sum) = (if self.0.output == ScanOutput::Exclusive { sum } else { next }, next);
        }
        sum
    }
}
