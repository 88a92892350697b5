//! Depthwise convolution and max pooling.
//!
//! The pixels under a tile are packed with their padding, one stride apart. Each tap then reads that packed plane at
//! some offset, so the whole tile is one flat loop with its sums in registers. Taps that fall between those pixels, or
//! far from the others, form another group with a packed plane of its own.

use super::functions::apply_float;
use super::grid::Grid;
use super::inputs::{InputList, Inputs};
use super::loops::update_blocks;
use super::ranges::inside;
use super::reader::Reader;
use super::scratch::carve;
use super::simd::{V, copy_run, opaque, vectors, words, words_mut};
use super::store::emit;
use super::tile::Tile;
use super::tuning::depthwise::{MAX_WIDTH, REACH, SUM_VECTORS, TILE_OUTPUTS};
use super::workload::Workload;
use crate::codes::{DType, Function};
use crate::op::{Depthwise, DepthwiseKind, Window};

#[derive(Clone, Debug)]
pub struct DepthwiseKernel(Depthwise);

impl DepthwiseKernel {
    pub fn new(op: &Depthwise) -> Self {
        let mut window = op.window;
        // A window that never moves has no use for a stride, which would put each of its taps in a group of its own.
        (0..2).filter(|&axis| op.window.output[axis] == 1).for_each(|axis| window.strides[axis] = 1);
        Self(Depthwise { window, ..op.clone() })
    }

    pub fn grid(&self, load: Workload) -> Grid {
        let ([height, width], planes) = (self.0.window.output, self.0.planes.iter().product());
        let even = |extent: usize, most: usize| extent.div_ceil(extent.div_ceil(most));
        let columns = even(width, MAX_WIDTH);
        let rows = even(height, TILE_OUTPUTS / columns.max(REACH));
        Grid::new([planes, height, width], [load.share(planes), rows, columns])
    }

    pub fn inputs(&self) -> InputList {
        match &self.0.kind {
            DepthwiseKind::Convolution { filter, bias, .. } => InputList::of(&[&self.0.x, filter, bias]),
            DepthwiseKind::MaxPool => InputList::of(&[&self.0.x]),
        }
    }

    #[inline(never)]
    pub fn run(&self, inputs: &Inputs, tile: &mut Tile, scratch: &mut [V]) {
        let Depthwise { planes, x, window, kind } = &self.0;
        let reader = |operand| inputs.reader(operand, DType::F32);
        let (filter, activation) = match kind {
            DepthwiseKind::Convolution { filter, bias, activation } => {
                (Some(Filter { weights: reader(filter), bias: reader(bias) }), *activation)
            }
            DepthwiseKind::MaxPool => (None, Function::Identity),
        };
        let filler = PlaneFiller { planes, window, x: reader(x), filter, activation };
        tile.planes().for_each(|plane| filler.fill(plane, tile, scratch));
    }
}

/// Along one axis: taps `first`, `first + every` and so on, which lie `shift` outputs apart.
#[derive(Clone, Copy)]
struct TapGroup {
    first: usize,
    every: usize,
    count: usize,
    shift: usize,
}

impl TapGroup {
    /// How many outputs lie between its first tap and its last.
    fn reach(&self) -> usize {
        (self.count - 1) * self.shift
    }
}

/// Sorts the taps of one axis into groups, within which they are whole strides apart and within [`REACH`].
fn tap_groups(window: &Window, axis: usize) -> impl Iterator<Item = TapGroup> + Clone {
    let (size, stride, dilation) = (window.size[axis], window.strides[axis], window.dilations[axis]);
    let divisor = greatest_common_divisor(stride, dilation);
    let (every, shift) = (stride / divisor, dilation / divisor);
    let most = REACH / shift + 1;
    let starts = move |first| (first..size).step_by(every.saturating_mul(most));
    let group = move |first: usize| TapGroup { first, every, count: (size - first).div_ceil(every).min(most), shift };
    (0..every.min(size)).flat_map(starts).map(group)
}

fn greatest_common_divisor(mut a: usize, mut b: usize) -> usize {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

/// A tap's weight, and then its offset in the packed plane, each in four lanes.
type Tap = [[u32; 4]; 2];

struct Filter<'a> {
    weights: Reader<'a>,
    bias: Reader<'a>,
}

/// An operation with a reader for each of its operands.
struct PlaneFiller<'a> {
    planes: &'a [usize; 3],
    window: &'a Window,
    x: Reader<'a>,
    /// Max pooling has none.
    filter: Option<Filter<'a>>,
    activation: Function,
}

impl PlaneFiller<'_> {
    /// Computes one plane of a tile.
    fn fill(&self, plane: usize, tile: &mut Tile, mut scratch: &mut [V]) {
        let (window, rows, columns) = (self.window, tile.rows(), tile.columns());
        // Rows of sums are as long as packed rows, so one offset serves a tap everywhere. The excess is not stored.
        let pitch = columns.len() + tap_groups(window, 1).next().map_or(0, |group| group.reach());
        let flat = (rows.len() * pitch).next_multiple_of(4 * SUM_VECTORS);
        let sums = carve(&mut scratch, flat + 4);
        let packed = carve(&mut scratch, flat + (REACH + 1) * pitch);
        let taps: &mut [Tap] = bytemuck::cast_slice_mut(carve(&mut scratch, 8 * (REACH + 1) * (REACH + 1)));
        let mut start = Some(V::splat(match &self.filter {
            Some(Filter { bias, .. }) => bias.get(bias.operand.locate(self.planes, plane)),
            None => f32::NEG_INFINITY.to_bits(),
        }));

        let groups = tap_groups(window, 0).flat_map(|down| tap_groups(window, 1).map(move |along| (down, along)));
        for (down, along) in groups {
            let first_pixel = |axis: usize, output: usize, group: TapGroup| {
                (output * window.strides[axis] + group.first * window.dilations[axis]) as i64
                    - window.before[axis] as i64
            };
            let corner = [first_pixel(0, rows.start, down), first_pixel(1, columns.start, along)];
            let taps = &mut taps[..down.count * along.count];
            // If one group has every tap, the plane before has left its padding in place.
            let is_padded = taps.len() == window.taps() && plane > tile.planes().start && self.x.is_direct();
            self.pack(plane, corner, [rows.len() + down.reach(), pitch], is_padded, packed);
            self.list_taps(plane, [down, along], pitch, taps, scratch);
            let sums = sums[..flat / 4].as_chunks_mut().0;
            match self.filter {
                Some(_) => fold_taps(words(packed), taps, start.take(), sums, |sum, x, weight| x.madd(weight, sum)),
                None => fold_taps(words(packed), taps, start.take(), sums, |best, x, _| best.fmax(x)),
            }
        }
        self.store(plane, words(sums), pitch, tile, scratch);
    }

    /// Copies the pixels that lie one stride apart from `corner` on, and pads where they leave the image.
    #[inline(never)]
    fn pack(&self, plane: usize, corner: [i64; 2], [height, pitch]: [usize; 2], is_padded: bool, packed: &mut [V]) {
        let (window, x) = (self.window, self.x.operand);
        let packed = &mut packed[..(height * pitch).div_ceil(4)];
        if !is_padded {
            let padding = self.raw_padding();
            update_blocks(packed, |_| V::splat(padding));
        }
        let [rows, columns] =
            [(0, height), (1, pitch)].map(|(i, count)| inside(corner[i], window.strides[i], count, window.image[i]));
        let position = |axis: usize, i: usize| (corner[axis] + i as i64 * window.strides[axis] as i64) as usize;
        if !columns.is_empty() && !rows.is_empty() {
            let first = x.locate(self.planes, plane) + position(1, columns.start) * x.step();
            let step = if columns.len() > 1 { window.strides[1] * x.step() } else { 1 };
            let (first, down) =
                (first + position(0, rows.start) * x.row_step(), window.strides[0].wrapping_mul(x.row_step()));
            let rows = words_mut(packed)[rows.start * pitch..rows.end * pitch].chunks_exact_mut(pitch).enumerate();
            if step == 1 && self.x.is_direct() {
                let image = self.x.words;
                rows.for_each(|(i, row)| copy_run(&image[first + i * down..], &mut row[columns.clone()]));
            } else {
                rows.for_each(|(i, row)| self.x.copy_raw(first + i * down, step, &mut row[columns.clone()]));
            }
        }
        self.x.widen(packed);
    }

    /// What lies outside the image, in the image's own dtype, since it is widened along with the pixels.
    fn raw_padding(&self) -> u32 {
        match self.x.operand.dtype {
            _ if self.filter.is_some() => 0,
            DType::F32 => f32::NEG_INFINITY.to_bits(),
            DType::F16 => half::f16::NEG_INFINITY.to_bits().into(),
            DType::I32 | DType::U32 | DType::I16 | DType::I8 | DType::U8 | DType::Bf16 => {
                unreachable!("images are f32 or f16")
            }
        }
    }

    /// Lists the taps that two groups have in common, row by row.
    #[inline(always)]
    fn list_taps(&self, plane: usize, [down, along]: [TapGroup; 2], pitch: usize, taps: &mut [Tap], scratch: &mut [V]) {
        for (i, row) in taps.chunks_mut(along.count).enumerate() {
            let weights = self.filter.as_ref().map_or(&[][..], |Filter { weights, .. }| {
                let (tap, step) =
                    ((down.first + i * down.every) * self.window.size[1] + along.first, weights.operand.step());
                let at = weights.operand.locate(self.planes, plane) + tap * step;
                words(weights.run(at, along.every.wrapping_mul(step), along.count, scratch))
            });
            for (j, tap) in row.iter_mut().enumerate() {
                let offset = i * down.shift * pitch + j * along.shift;
                *tap = [[weights.get(j).copied().unwrap_or(0); 4], [offset as u32; 4]];
            }
        }
    }

    /// Applies the activation to sums whose rows are `pitch` apart, and stores them.
    #[inline(always)]
    fn store(&self, plane: usize, sums: &[u32], pitch: usize, tile: &mut Tile, scratch: &mut [V]) {
        let (rows, columns, dtype) = (tile.rows(), tile.columns().len(), tile.dtype());
        if self.activation == Function::Identity && dtype == DType::F32 {
            return tile.copy_rows(plane, rows, tile.columns(), sums, pitch);
        }
        for (i, bytes) in tile.runs(plane, rows).enumerate() {
            let run = vectors(sums, i * pitch, columns);
            emit(bytes, dtype, DType::F32, scratch, |out| apply_float(self.activation, [run, &[], &[]], out));
        }
    }
}

/// Folds each tap into `sums`, which first take the value `start` if there is one.
#[inline(never)]
fn fold_taps(
    packed: &[u32],
    taps: &[Tap],
    start: Option<V>,
    sums: &mut [[V; SUM_VECTORS]],
    fold: impl Fn(V, V, V) -> V,
) {
    for (i, block) in sums.iter_mut().enumerate() {
        let (mut lanes, packed) = (start.map_or(*block, |start| [start; SUM_VECTORS]), &packed[i * 4 * SUM_VECTORS..]);
        for [weight, [offset, ..]] in taps {
            let (weight, pixels) = (opaque(weight), vectors(packed, *offset as usize, 4 * SUM_VECTORS));
            lanes = std::array::from_fn(|j| fold(lanes[j], pixels[j], weight));
        }
        *block = lanes;
    }
}
