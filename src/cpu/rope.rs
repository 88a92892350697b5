//! Rotary position embedding, a head at a time.

use super::angles::cos_and_sin;
use super::grid::Grid;
use super::inputs::{InputList, Inputs};
use super::scratch::carve;
use super::simd::{V, words_mut};
use super::store::store;
use super::tile::Tile;
use super::workload::Workload;
use crate::codes::DType;
use crate::op::{Rope, Rotation, STEPS_PER_RADIAN};

/// A rotation, with room for its angles at one position.
pub struct Turner<'a> {
    rotation: &'a Rotation,
    /// Each pair's angle for one position, in 2⁻³² of a turn.
    steps: &'a [V],
    cosines: &'a mut [V],
    sines: &'a mut [V],
}

impl<'a> Turner<'a> {
    #[inline(never)]
    pub fn new<'s: 'a>(rotation: &'a Rotation, inputs: &Inputs, scratch: &mut &'s mut [V]) -> Self {
        let (table, pairs) = (&rotation.frequencies, rotation.size / 2);
        let [steps, cosines, sines] = [(); 3].map(|()| carve(scratch, pairs));
        inputs.reader(table, table.dtype.wide()).copy(table.offset, table.step(), pairs, steps);
        if table.dtype.is_float() {
            for step in words_mut(steps) {
                *step = (f64::from(f32::from_bits(*step)) * STEPS_PER_RADIAN).round_ties_even() as i64 as u32;
            }
        }
        Self { rotation, steps, cosines, sines }
    }

    /// `position` is the bits of an i32. Its product with a step wraps as the angle does.
    #[inline(never)]
    pub fn turn(&mut self, head: &mut [V], position: u32) {
        for ((step, cosine), sine) in self.steps.iter().zip(&mut *self.cosines).zip(&mut *self.sines) {
            [*cosine, *sine] = cos_and_sin(step.imul(V::splat(position)));
        }
        let (head, pairs) = (bytemuck::cast_slice_mut::<V, f32>(head), self.rotation.size / 2);
        let (spacing, distance) = if self.rotation.interleaved { (2, 1) } else { (1, pairs) };
        let angles =
            bytemuck::cast_slice::<V, f32>(self.cosines).iter().zip(bytemuck::cast_slice::<V, f32>(self.sines));
        for (pair, (cosine, sine)) in angles.take(pairs).enumerate() {
            let (first, second) = (pair * spacing, pair * spacing + distance);
            let (x, y) = (head[first], head[second]);
            (head[first], head[second]) = (x * cosine - y * sine, y * cosine + x * sine);
        }
    }
}

#[derive(Clone, Debug)]
pub struct RopeKernel(pub Rope);

impl RopeKernel {
    pub fn grid(&self, load: Workload) -> Grid {
        let (&head_size, outer) = self.0.shape.split_last().expect("an axis");
        let heads = outer.iter().product();
        Grid::new([1, heads, head_size], [1, load.share(heads), head_size])
    }

    pub fn inputs(&self) -> InputList {
        InputList::of(&[&self.0.x, &self.0.offset, &self.0.rotation.frequencies])
    }

    #[inline(never)]
    pub fn run(&self, inputs: &Inputs, tile: &mut Tile, mut scratch: &mut [V]) {
        let Rope { shape, x, offset, rotation } = &self.0;
        let (&head_size, outer) = shape.split_last().expect("an axis");
        let (values, offsets) = (inputs.reader(x, DType::F32), inputs.reader(offset, offset.dtype.wide()));
        let (mut turner, head) = (Turner::new(rotation, inputs, &mut scratch), carve(&mut scratch, head_size));
        let (tokens, dtype) = (outer[outer.len() - 1], tile.dtype());
        for row in tile.rows() {
            values.copy(x.locate(outer, row), x.step(), head_size, head);
            turner.turn(head, offsets.get(offset.locate(outer, row)).wrapping_add((row % tokens) as u32));
            store(tile.run(0, row, 0..head_size), dtype, DType::F32, head);
        }
    }
}
