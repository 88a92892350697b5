//! Gather. Elements are moved as they are stored, whatever their dtype.

use std::ops::Range;

use super::grid::Grid;
use super::inputs::{InputList, Inputs};
use super::matrix::OVERRUN;
use super::ranges::{pieces, segments};
use super::reader::Reader;
use super::scratch::carve;
use super::simd::{SIGN, V, constant, copy_run, vectors_mut, words, words_mut};
use super::tile::Tile;
use super::tuning::RUN;
use super::tuning::indexing::LONG_ROW;
use super::workload::Workload;
use crate::codes::DType;
use crate::op::Gather;

/// Indices, wrapped if they are negative and clamped to `extent`.
#[inline(always)]
pub fn resolve(indices: V, dtype: DType, extent: usize) -> V {
    // A u32 that looks negative is past any extent.
    let is_negative = indices.shift_signed(31);
    let wrapped = if dtype == DType::I32 { indices.iadd(V::splat(extent as u32)) } else { constant!(!SIGN) };
    is_negative.select(wrapped, indices).imax(V::ZERO).imin(V::splat(extent as u32 - 1))
}

#[derive(Clone, Debug)]
pub struct GatherKernel(pub Gather);

impl GatherKernel {
    fn columns(&self) -> usize {
        self.0.shape[self.0.shape.len() - 1]
    }

    /// Whether each index picks a whole row, which is worth copying as one.
    fn copies_rows(&self) -> bool {
        let Gather { shape, x, indices, .. } = &self.0;
        shape.len() > 1 && indices.step() == 0 && x.step() == 1 && self.columns() >= LONG_ROW
    }

    /// Whether all rows share at most `RUN` indices, so that the places of the first rows serve the rest, shifted.
    fn repeats_places(&self) -> bool {
        self.0.shape.len() == 2 && self.0.indices.row_step() == 0 && self.columns() <= RUN
    }

    pub fn grid(&self, len: usize, load: Workload) -> Grid {
        let (columns, share) = (self.columns(), load.share(len));
        if self.repeats_places() {
            return Grid::of_rows(len / columns, columns, share.max(columns));
        }
        let columns = if self.copies_rows() { columns } else { len };
        Grid::of_rows(len / columns, columns, share)
    }

    pub fn inputs(&self) -> InputList {
        InputList::of(&[&self.0.x, &self.0.indices])
    }

    #[inline(never)]
    pub fn run(&self, inputs: &Inputs, tile: &mut Tile, scratch: &mut [V]) {
        let Gather { x, indices, shape, .. } = &self.0;
        let (x, indices) = (inputs.reader(x, x.dtype), inputs.reader(indices, indices.dtype));
        if self.repeats_places() {
            let (rows, height) = (tile.rows(), RUN / self.columns());
            let places = self.locate(&indices, shape, 0..height.min(rows.len()) * self.columns(), scratch);
            let blocks = tile.bytes().chunks_mut(places.len() * x.operand.dtype.size());
            for (row, bytes) in rows.step_by(height).zip(blocks) {
                pick(&x, row * x.operand.row_step(), places, bytes);
            }
        } else if self.copies_rows() {
            let skip = tile.columns().start;
            for rows in pieces(tile.rows(), RUN) {
                let places = self.locate(&indices, &shape[..shape.len() - 1], rows.clone(), scratch);
                for (bytes, &place) in tile.runs(0, rows).zip(places) {
                    copy_row(&x, place as usize + skip, bytes);
                }
            }
        } else {
            for elements in pieces(tile.columns(), RUN) {
                pick(&x, 0, self.locate(&indices, shape, elements.clone(), scratch), tile.run(0, 0, elements));
            }
        }
    }

    /// Where `x` has some elements of `shape`, which may be the leading axes only.
    #[inline(never)]
    fn locate<'a>(&self, indices: &Reader, shape: &[usize], range: Range<usize>, mut room: &'a mut [V]) -> &'a [u32] {
        let Gather { extent, stride, .. } = &self.0;
        let places = carve(&mut room, range.len() + OVERRUN);
        self.list_unmoved(shape, range.clone(), words_mut(places));
        for (place, &index) in places.iter_mut().zip(indices.read(shape, range.clone(), room)) {
            *place = place.iadd(resolve(index, indices.domain, *extent).imul(V::splat(*stride as u32)));
        }
        &words(places)[..range.len()]
    }

    /// Lists where those elements would lie if every index were 0. It may overrun `places`.
    #[inline(always)]
    fn list_unmoved(&self, shape: &[usize], range: Range<usize>, places: &mut [u32]) {
        let (x, last) = (&self.0.x, shape.len() - 1);
        let (columns, step) = (shape[last], V::splat(x.strides[last] as u32));
        let (rows, row_step) = if last > 0 { (shape[last - 1], x.strides[last - 1]) } else { (1, 0) };
        let (ramp, four_steps) = (V::LANE_INDICES.imul(step), step.shift_left(2));
        for matrix in segments(range.clone(), rows * columns) {
            let mut row_start = x.locate(shape, matrix.start / columns * columns);
            let (mut done, mut column) = (matrix.start - range.start, matrix.start % columns);
            while done < matrix.end - range.start {
                let len = (columns - column).min(matrix.end - range.start - done);
                let mut next = V::splat((row_start + column * x.strides[last]) as u32).iadd(ramp);
                for place in vectors_mut(places, done, len) {
                    (*place, next) = (next, next.iadd(four_steps));
                }
                (row_start, done, column) = (row_start + row_step, done + len, 0);
            }
        }
    }
}

#[inline(always)]
fn copy_row(x: &Reader, at: usize, bytes: &mut [u8]) {
    match x.operand.dtype.size() {
        4 => copy_run(&x.words[at..], bytemuck::cast_slice_mut(bytes)),
        size => bytes.copy_from_slice(&x.view()[at * size..][..bytes.len()]),
    }
}

/// Fills `bytes` with the elements at `places`, each moved on by `shift`.
fn pick(x: &Reader, shift: usize, places: &[u32], bytes: &mut [u8]) {
    #[inline(never)]
    fn pick_as<T: bytemuck::Pod>(x: &[T], places: &[u32], bytes: &mut [u8]) {
        bytemuck::cast_slice_mut(bytes).iter_mut().zip(places).for_each(|(out, &place)| *out = x[place as usize]);
    }
    match x.operand.dtype.size() {
        4 => pick_as::<u32>(&x.view()[shift..], places, bytes),
        2 => pick_as::<u16>(&x.view()[shift..], places, bytes),
        _ => pick_as::<u8>(&x.view()[shift..], places, bytes),
    }
}
