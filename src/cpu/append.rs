//! Appends to a cache. A task owns whole planes of it, and stores only their new positions.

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
    pub fn grid(&self, load: Workload) -> Grid {
        let (planes, len) = (self.0.layout.planes(), self.0.layout.plane_len());
        Grid::new([planes, 1, len], [load.share(planes), 1, len])
    }

    pub fn inputs(&self) -> InputList {
        let mut list = InputList::of(&[&self.0.k, &self.0.v]);
        self.0.rotation.iter().for_each(|rotation| list.add(&rotation.frequencies));
        list
    }

    #[inline(never)]
    pub fn run(&self, inputs: &Inputs, tile: &mut Tile, mut scratch: &mut [V]) {
        let Append { cache, layout, past, tokens, k, v, rotation } = &self.0;
        let mut turner = rotation.as_ref().map(|rotation| Turner::new(rotation, inputs, &mut scratch));
        let head = carve(&mut scratch, layout.pitch());
        for (side, x) in [(Side::Keys, k), (Side::Values, v)] {
            let reader = inputs.reader(x, DType::F32);
            for plane in tile.planes() {
                let (start, bytes) =
                    (x.locate(&[layout.batch, layout.heads], plane), tile.run(plane, 0, 0..layout.plane_len()));
                for token in 0..*tokens {
                    reader.copy(start + token * x.row_step(), x.step(), layout.head_size, head);
                    words_mut(head)[layout.head_size..].fill(0);
                    if let (Some(turner), Side::Keys) = (&mut turner, side) {
                        turner.turn(head, (past + token) as u32);
                    }
                    place(head, layout.strides(side), past + token, bytes, cache.dtype);
                }
            }
        }
    }
}

/// Stores a key or a value in its plane, by its side's start and strides.
fn place(head: &mut [V], (start, strides): (usize, [usize; 5]), position: usize, plane: &mut [u8], dtype: DType) {
    let in_block = position % CACHE_BLOCK;
    let first =
        start + position / CACHE_BLOCK * strides[0] + in_block / PANEL * strides[1] + in_block % PANEL * strides[2];
    let places = (0..).map(|element| first + element / PANEL * strides[3] + element % PANEL * strides[4]);
    if dtype == DType::F16 {
        update(head, to_f16);
        let plane: &mut [u16] = bytemuck::cast_slice_mut(plane);
        words(head).iter().zip(places).for_each(|(&half, at)| plane[at] = half as u16);
    } else {
        let plane: &mut [u32] = bytemuck::cast_slice_mut(plane);
        words(head).iter().zip(places).for_each(|(&bits, at)| plane[at] = bits);
    }
}
