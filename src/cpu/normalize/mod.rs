//! softmax, layerNorm and rmsNorm. A long row is worked on in its place in the result, while it is in the cache.

mod norm;
mod row;
mod short_rows;
mod softmax;

use row::RowInputs;

use super::grid::Grid;
use super::inputs::{InputList, Inputs};
use super::scratch::carve;
use super::simd::V;
use super::tile::Tile;
use super::tuning::RUN;
use super::tuning::normalize::{MIN_SHORT_ROWS, SHORT_ROW};
use super::workload::Workload;
use crate::codes::{DType, Normalization};
use crate::op::{Normalize, Source};

#[derive(Clone, Debug)]
pub struct NormalizeKernel(pub Normalize);

impl NormalizeKernel {
    pub fn grid(&self, len: usize, load: Workload) -> Grid {
        let length = self.0.shape[self.0.shape.len() - 1];
        Grid::new([1, len / length, length], [1, load.share(len / length), length])
    }

    pub fn inputs(&self) -> InputList {
        InputList::of(&[&self.0.x, &self.0.scale, &self.0.bias])
    }

    #[inline(never)]
    pub fn run(&self, inputs: &Inputs, tile: &mut Tile, mut scratch: &mut [V]) {
        let Normalize { shape, kind, x, scale, bias, epsilon } = &self.0;
        let (&length, outer) = shape.split_last().expect("a normalized axis");
        let is_plain = [scale.source, bias.source] == [1f32, 0.0].map(|value| Source::Constant(value.to_bits()));
        let [x, scale, bias] = [x, scale, bias].map(|operand| inputs.reader(operand, DType::F32));
        let rows = RowInputs { x, scale, bias, outer, is_plain };
        if length <= SHORT_ROW && outer.iter().product::<usize>() >= MIN_SHORT_ROWS {
            return short_rows::normalize(&rows, *kind, *epsilon, tile, scratch);
        }
        let mut buffers = rows.buffers(length, &mut scratch);
        let spare = carve(&mut scratch, RUN);
        for row in tile.rows() {
            let out = bytemuck::cast_slice_mut(tile.run(0, row, 0..length));
            match kind {
                Normalization::Softmax => softmax::softmax(&rows, row, out, &mut buffers, spare, scratch),
                Normalization::Layer => norm::norm(&rows, row, true, *epsilon, out, &mut buffers, spare),
                Normalization::Rms => norm::norm(&rows, row, false, *epsilon, out, &mut buffers, spare),
            }
        }
    }
}
