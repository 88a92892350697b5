//! Depthwise convolution and max pooling.
//!
//! A tile's part of the image is staged with its padding, one phase of the stride at a time. Every tap is then the
//! staged plane at some offset, and the whole tile is one flat loop with its sums in registers.

use std::ops::Range;

use super::Planner;
use super::access::{Reader, emit, update_blocks};
use super::map::apply_float;
use super::queue::carve;
use super::simd::{V, copy_run, opaque, vectors, words, words_mut};
use super::tile::{Grid, Target, Tile};
use crate::codes::{DType, Function};
use crate::op::{Slide, Window};

/// How far apart, in outputs, the taps that share one staged plane may lie.
const REACH: usize = 8;
const MAX_WIDTH: usize = 256;
/// The outputs of one tile, so that it and its staged plane fit the L1 cache.
const TILE_OUTPUTS: usize = 2048;
/// The vectors of sums that the inner loop keeps.
const LANES: usize = 12;

/// Along one axis: taps `first`, `first + every` and so on, which lie `shift` outputs apart.
#[derive(Clone, Copy)]
struct Taps {
    first: usize,
    every: usize,
    count: usize,
    shift: usize,
}

impl Taps {
    fn reach(&self) -> usize {
        (self.count - 1) * self.shift
    }
}

fn tap_groups(window: &Window, axis: usize) -> impl Iterator<Item = Taps> + Clone {
    let (size, stride, dilation) = (window.size[axis], window.strides[axis], window.dilations[axis]);
    let (mut divisor, mut rest) = (stride, dilation);
    while rest != 0 {
        (divisor, rest) = (rest, divisor % rest);
    }
    let (every, shift) = (stride / divisor, dilation / divisor);
    let most = REACH / shift + 1;
    let starts = move |phase| (phase..size).step_by(every.saturating_mul(most));
    let group = move |first: usize| Taps { first, every, count: (size - first).div_ceil(every).min(most), shift };
    (0..every.min(size)).flat_map(starts).map(group)
}

/// Of `count` positions `stride` apart from `start` on, those inside an image of `extent`.
pub(super) fn inside(start: i64, stride: usize, count: usize, extent: usize) -> Range<usize> {
    let before = |limit: i64| ((limit - start).clamp(0, u32::MAX.into()) as usize).div_ceil(stride).min(count);
    before(0)..before(extent as i64)
}

struct Job {
    op: Slide,
    x: Reader,
    filter: Option<Reader>,
    bias: Reader,
}

pub(super) fn plan(planner: &mut Planner, mut op: Slide, target: Target) {
    // A window that never moves has no use for a stride, which would have each of its taps staged apart.
    (0..2).filter(|&axis| op.window.output[axis] == 1).for_each(|axis| op.window.strides[axis] = 1);
    let ([height, width], planes) = (op.window.output, op.planes.iter().product());
    let even = |extent: usize, most: usize| extent.div_ceil(extent.div_ceil(most));
    let columns = even(width, MAX_WIDTH);
    let tile = [planner.share(planes), even(height, TILE_OUTPUTS / columns.max(REACH)), columns];
    let reader = |operand| planner.reader(operand, DType::F32);
    let job = Job { x: reader(&op.x), filter: op.filter.as_ref().map(reader), bias: reader(&op.bias), op };
    planner.stages.push(Grid::new([planes, height, width], tile).stage(target, move |tile, scratch| {
        tile.planes().for_each(|plane| job.fill(plane, tile, scratch));
    }));
}

impl Job {
    fn fill(&self, plane: usize, tile: &mut Tile, mut scratch: &mut [V]) {
        let (Slide { window, planes, activation, .. }, dtype) = (&self.op, tile.dtype());
        let (rows, columns) = (tile.rows(), tile.columns());
        let pitch = columns.len() + tap_groups(window, 1).next().map_or(0, |taps| taps.reach());
        let flat = (rows.len() * pitch).next_multiple_of(4 * LANES);
        let sums = carve(&mut scratch, flat + 4);
        let staged = carve(&mut scratch, flat + (REACH + 1) * pitch);
        let mut start = Some(V::splat(match self.filter {
            Some(_) => self.bias.get(self.bias.operand.locate(planes, plane)),
            None => f32::NEG_INFINITY.to_bits(),
        }));

        // Each tap's weight in four lanes, then its offset.
        let taps: &mut [[[u32; 4]; 2]] = bytemuck::cast_slice_mut(carve(&mut scratch, 8 * (REACH + 1) * (REACH + 1)));
        for (down, along) in
            tap_groups(window, 0).flat_map(|down| tap_groups(window, 1).map(move |along| (down, along)))
        {
            let corner = |axis: usize, output: usize, taps: Taps| {
                (output * window.strides[axis] + taps.first * window.dilations[axis]) as i64
                    - window.before[axis] as i64
            };
            let corner = [corner(0, rows.start, down), corner(1, columns.start, along)];
            // If one staging serves every tap, the plane before has left its padding in place.
            let padded = down.count * along.count == window.taps() && plane > tile.planes().start && self.x.is_direct();
            self.stage(plane, corner, [rows.len() + down.reach(), pitch], padded, staged);

            let taps = &mut taps[..down.count * along.count];
            for (i, row) in taps.chunks_mut(along.count).enumerate() {
                let weights = self.filter.as_ref().map_or(&[][..], |filter| {
                    let (tap, step) =
                        ((down.first + i * down.every) * window.size[1] + along.first, filter.operand.step());
                    words(filter.run(
                        filter.operand.locate(planes, plane) + tap * step,
                        along.every.wrapping_mul(step),
                        along.count,
                        scratch,
                    ))
                });
                for (j, tap) in row.iter_mut().enumerate() {
                    *tap = [
                        [weights.get(j).copied().unwrap_or(0); 4],
                        [(i * down.shift * pitch + j * along.shift) as u32; 4],
                    ];
                }
            }
            let sums = sums[..flat / 4].as_chunks_mut().0;
            match self.filter {
                Some(_) => apply(words(staged), taps, start.take(), sums, |sum, x, weight| x.madd(weight, sum)),
                None => apply(words(staged), taps, start.take(), sums, |best, x, _| best.fmax(x)),
            }
        }
        if *activation == Function::Identity && dtype == DType::F32 {
            return tile.copy_rows(plane, rows, 0, words(sums), pitch);
        }
        for (i, bytes) in tile.runs(plane, rows).enumerate() {
            let run = vectors(words(sums), i * pitch, columns.len());
            emit(bytes, dtype, DType::F32, scratch, |out| apply_float(*activation, [run, &[], &[]], out));
        }
    }

    /// Copies the pixels that lie one stride apart from `corner` on, and pads where they leave the image.
    #[inline(never)]
    fn stage(&self, plane: usize, corner: [i64; 2], [height, pitch]: [usize; 2], padded: bool, staged: &mut [V]) {
        let (window, x) = (&self.op.window, &self.x.operand);
        let padding = match (&self.filter, x.dtype) {
            (Some(_), _) => 0,
            (None, DType::F16) => half::f16::NEG_INFINITY.to_bits().into(),
            (None, _) => f32::NEG_INFINITY.to_bits(),
        };
        let staged = &mut staged[..(height * pitch).div_ceil(4)];
        if !padded {
            update_blocks(staged, |_| V::splat(padding));
        }
        let [rows, columns] =
            [(0, height), (1, pitch)].map(|(i, count)| inside(corner[i], window.strides[i], count, window.image[i]));
        let position = |axis: usize, i: usize| (corner[axis] + i as i64 * window.strides[axis] as i64) as usize;
        if !columns.is_empty() && !rows.is_empty() {
            let first = x.locate(&self.op.planes, plane) + position(1, columns.start) * x.step();
            let step = if columns.len() > 1 { window.strides[1] * x.step() } else { 1 };
            let (first, down) =
                (first + position(0, rows.start) * x.row_step(), window.strides[0].wrapping_mul(x.row_step()));
            let rows = words_mut(staged)[rows.start * pitch..rows.end * pitch].chunks_exact_mut(pitch).enumerate();
            if step == 1 && self.x.is_direct() {
                let image = self.x.region.view();
                rows.for_each(|(i, row)| copy_run(&image[first + i * down..], &mut row[columns.clone()]));
            } else {
                rows.for_each(|(i, row)| self.x.copy_raw(first + i * down, step, &mut row[columns.clone()]));
            }
        }
        self.x.widen(staged);
    }
}

/// Folds each tap, an offset and a weight, into `sums`, which first take the value `start` if there is one.
#[inline(never)]
fn apply(
    staged: &[u32],
    taps: &[[[u32; 4]; 2]],
    start: Option<V>,
    sums: &mut [[V; LANES]],
    fold: impl Fn(V, V, V) -> V,
) {
    for (i, block) in sums.iter_mut().enumerate() {
        let (mut lanes, staged) = (start.map_or(*block, |start| [start; LANES]), &staged[i * 4 * LANES..]);
        for [weight, [offset, ..]] in taps {
            let (weight, pixels) = (opaque(weight), vectors(staged, *offset as usize, 4 * LANES));
            lanes = std::array::from_fn(|j| fold(lanes[j], pixels[j], weight));
        }
        *block = lanes;
    }
}
