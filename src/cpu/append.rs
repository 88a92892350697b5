//! Appends to a cache. A task owns whole blocks of some planes, and stores only their new positions.

use super::grid::Grid;
use super::inputs::{InputList, Inputs};
use super::loops::update;
use super::math::to_f16;
use super::rope::Turner;
use super::scratch::carve;
use super::simd::{V, words, words_mut};
use super::tile::Tile;
use super::workload::Workload;
use crate::codes::{DType, PANEL};
use crate::op::{Append, CACHE_BLOCK, Side};

#[derive(Clone, Debug)]
pub struct AppendKernel(pub Append);

impl AppendKernel {
    /// The elements of a block, with its keys and its values.
    fn block_len(&self) -> usize {
        2 * CACHE_BLOCK * self.0.layout.pitch()
    }

    /// Its columns are the blocks that have new positions.
    pub fn grid(&self, load: Workload) -> Grid {
        let (layout, first) = (&self.0.layout, self.0.past / CACHE_BLOCK);
        let blocks = self.0.length().div_ceil(CACHE_BLOCK) - first;
        let share = load.share(layout.planes() * blocks);
        Grid {
            extents: [layout.planes(), 1, blocks * self.block_len()],
            tile: [share.div_ceil(blocks), 1, share.min(blocks) * self.block_len()],
            first_column: first * self.block_len(),
            row_length: layout.plane_len(),
        }
    }

    pub fn inputs(&self) -> InputList {
        let mut list = InputList::of(&[&self.0.k, &self.0.v]);
        self.0.rotation.iter().for_each(|rotation| list.add(&rotation.frequencies));
        list
    }

    #[inline(never)]
    pub fn run(&self, inputs: &Inputs, tile: &mut Tile, mut scratch: &mut [V]) {
        let Append { cache, layout, past, k, v, rotation, .. } = &self.0;
        let columns = tile.columns();
        let [first, end] =
            [columns.start, columns.end].map(|column| (past / CACHE_BLOCK + column / self.block_len()) * CACHE_BLOCK);
        let mut turner = rotation.as_ref().map(|rotation| Turner::new(rotation, inputs, &mut scratch));
        let head = carve(&mut scratch, layout.pitch());
        for (side, x) in [(Side::Keys, k), (Side::Values, v)] {
            let reader = inputs.reader(x, DType::F32);
            for plane in tile.planes() {
                let (start, bytes) =
                    (x.locate(&[layout.batch, layout.heads], plane), tile.run(plane, 0, columns.clone()));
                for position in first.max(*past)..end.min(self.0.length()) {
                    reader.copy(start + (position - past) * x.row_step(), x.step(), layout.head_size, head);
                    words_mut(head)[layout.head_size..].fill(0);
                    if let (Some(turner), Side::Keys) = (&mut turner, side) {
                        turner.turn(head, position as u32);
                    }
                    place(head, layout.strides(side), position - first, bytes, cache.dtype);
                }
            }
        }
    }
}

/// Stores a key or a value among some blocks, by its side's start and strides.
fn place(head: &mut [V], (start, strides): (usize, [usize; 5]), position: usize, blocks: &mut [u8], dtype: DType) {
    let in_block = position % CACHE_BLOCK;
    let first =
        start + position / CACHE_BLOCK * strides[0] + in_block / PANEL * strides[1] + in_block % PANEL * strides[2];
    let places = (0..).map(|element| first + element / PANEL * strides[3] + element % PANEL * strides[4]);
    if dtype == DType::F16 {
        update(head, to_f16);
        let elements: &mut [u16] = bytemuck::cast_slice_mut(blocks);
        words(head).iter().zip(places).for_each(|(&half, at)| elements[at] = half as u16);
    } else {
        let elements: &mut [u32] = bytemuck::cast_slice_mut(blocks);
        words(head).iter().zip(places).for_each(|(&bits, at)| elements[at] = bits);
    }
}
