//! Scatter. A task copies its part of each row, and applies those of the row's updates that fall in it.

use std::ops::Range;

use super::gather::resolve;
use super::grid::Grid;
use super::inputs::{InputList, Inputs};
use super::loops::update;
use super::ranges::pieces;
use super::scratch::carve;
use super::simd::{V, words, words_mut};
use super::store::store;
use super::tile::Tile;
use super::tuning::RUN;
use super::tuning::indexing::SCATTER_COLUMNS;
use super::workload::Workload;
use crate::codes::DType;
use crate::op::Scatter;

#[derive(Clone, Debug)]
pub struct ScatterKernel(pub Scatter);

impl ScatterKernel {
    pub fn grid(&self, len: usize, load: Workload) -> Grid {
        let rows = self.0.rows();
        Grid::new([1, rows, len / rows], [1, load.share(rows), SCATTER_COLUMNS])
    }

    pub fn inputs(&self) -> InputList {
        InputList::of(&[&self.0.x, &self.0.indices, &self.0.updates])
    }

    #[inline(never)]
    pub fn run(&self, inputs: &Inputs, tile: &mut Tile, mut scratch: &mut [V]) {
        let Scatter { shape, x, indices, updates, count, adds, .. } = &self.0;
        let ((&extent, outer), domain, dtype) = (shape.split_last().expect("an axis"), x.dtype.wide(), tile.dtype());
        let columns = tile.columns();
        let [part, places, values] = [columns.len(), RUN, RUN].map(|len| carve(&mut scratch, len));
        for row in tile.rows() {
            let read = |operand, domain, range: &Range<usize>, into: &mut [V]| {
                let reader = inputs.reader(operand, domain);
                reader.copy(
                    operand.locate(outer, row) + range.start * operand.step(),
                    operand.step(),
                    range.len(),
                    into,
                );
            };
            read(x, domain, &columns, part);
            for piece in pieces(0..*count, RUN) {
                read(indices, indices.dtype, &piece, places);
                read(updates, domain, &piece, values);
                update(&mut places[..piece.len().div_ceil(4)], |index| resolve(index, indices.dtype, extent));
                for (&place, &value) in words(places)[..piece.len()].iter().zip(words(values)) {
                    if let Some(target) = words_mut(part).get_mut((place as usize).wrapping_sub(columns.start)) {
                        *target = if *adds { add(*target, value, domain) } else { value };
                    }
                }
            }
            store(tile.run(0, row, columns.clone()), dtype, domain, part);
        }
    }
}

/// Of the bits of two numbers of `domain`.
fn add(a: u32, b: u32, domain: DType) -> u32 {
    if domain == DType::F32 { (f32::from_bits(a) + f32::from_bits(b)).to_bits() } else { a.wrapping_add(b) }
}
