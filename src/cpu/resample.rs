//! Weighted sums along one axis. A vector's lanes lie along the other, so all of them share each tap.

use std::ops::Range;

use super::grid::Grid;
use super::inputs::{InputList, Inputs};
use super::matrix::{OVERRUN, Patch, copy_patch};
use super::ranges::pieces;
use super::reader::Reader;
use super::scratch::carve;
use super::simd::{V, vectors, words, words_mut};
use super::tile::Tile;
use super::tuning::resample::{COLUMNS, ROWS, STAGED, SUMS};
use super::workload::Workload;
use crate::codes::DType;
use crate::op::Resample;

/// A position of the input, and the bits of its weight.
type Tap = [u32; 2];

#[derive(Clone, Debug)]
pub struct ResampleKernel(pub Resample);

impl ResampleKernel {
    pub fn grid(&self, len: usize, load: Workload) -> Grid {
        let ((_, [rows, columns]), share) = (self.0.planes(), load.share(len));
        let height = share.div_ceil(columns).next_multiple_of(ROWS).min(rows);
        let tile = [share.div_ceil(rows * columns), height, share.div_ceil(height).next_multiple_of(COLUMNS)];
        Grid::new([len / (rows * columns), rows, columns], tile)
    }

    pub fn inputs(&self) -> InputList {
        InputList::of(&[&self.0.x, &self.0.table])
    }

    #[inline(never)]
    pub fn run(&self, inputs: &Inputs, tile: &mut Tile, mut scratch: &mut [V]) {
        let Resample { x, table, is_horizontal, .. } = &self.0;
        let (all_positions, all_lanes, strides, most_lanes) = match is_horizontal {
            true => (tile.columns(), tile.rows(), [x.step(), x.row_step()], ROWS),
            // Rows that interleave are transposed all at once, so as many of their sums as can be are made together.
            false if x.row_step() < x.step() => {
                let lanes = (SUMS / tile.rows().len() / ROWS * ROWS).clamp(ROWS, COLUMNS);
                (tile.rows(), tile.columns(), [x.row_step(), x.step()], lanes)
            }
            false => (tile.rows(), tile.columns(), [x.row_step(), x.step()], COLUMNS),
        };
        let source = Source { x: inputs.reader(x, DType::F32), table: inputs.reader(table, DType::U32).words, strides };
        let (sums, most_lanes) = (carve(&mut scratch, SUMS + OVERRUN), most_lanes.min(all_lanes.len()));
        for plane in tile.planes() {
            let start = x.locate(self.0.planes().0, plane);
            for lanes in pieces(all_lanes.clone(), most_lanes) {
                let pitch = lanes.len().next_multiple_of(4);
                for positions in pieces(all_positions.clone(), SUMS / pitch) {
                    source.sum(start + lanes.start * strides[1], positions.clone(), lanes.len(), sums, scratch);
                    if *is_horizontal {
                        let patch = Patch { at: 0, strides: [1, pitch], extents: [lanes.len(), positions.len()] };
                        copy_patch(words(sums), patch, words_mut(scratch), positions.len());
                        tile.copy_rows(plane, lanes.clone(), positions.clone(), words(scratch), positions.len());
                    } else {
                        tile.copy_rows(plane, positions, lanes.clone(), words(sums), pitch);
                    }
                }
            }
        }
    }
}

struct Source<'a> {
    x: Reader<'a>,
    table: &'a [u32],
    /// From one position to the next, and from one lane to the next.
    strides: [usize; 2],
}

impl Source<'_> {
    #[inline(always)]
    fn taps(&self, position: usize) -> &[Tap] {
        self.table[self.table[position] as usize..self.table[position + 1] as usize].as_chunks().0
    }

    /// Fills a row of `sums` for each of `positions`, from the lanes that start at `at`.
    #[inline(never)]
    fn sum(&self, at: usize, positions: Range<usize>, lanes: usize, sums: &mut [V], scratch: &mut [V]) {
        let width = lanes.div_ceil(4);
        let sums = &mut sums[..positions.len() * width];
        let (mut first, mut end) = (usize::MAX, 0);
        for taps in positions.clone().map(|position| self.taps(position)).filter(|taps| !taps.is_empty()) {
            (first, end) = (first.min(taps[0][0] as usize), end.max(taps[taps.len() - 1][0] as usize + 1));
        }
        sums.fill(V::ZERO);
        let is_in_place = self.x.is_direct() && self.strides[1] == 1;
        for read in pieces(first..end, if is_in_place { end.max(1) } else { STAGED / lanes }) {
            let patch =
                Patch { at: at + read.start * self.strides[0], strides: self.strides, extents: [read.len(), lanes] };
            let (rows, pitch) = if is_in_place {
                (&self.x.words[patch.at..], self.strides[0])
            } else {
                self.x.copy_matrix(patch, scratch);
                (words(scratch), lanes)
            };
            for (position, sums) in positions.clone().zip(sums.chunks_exact_mut(width)) {
                let mut taps = self.taps(position);
                if read.len() < end - first {
                    let before = |limit: usize| taps.iter().take_while(|tap| (tap[0] as usize) < limit).count();
                    taps = &taps[before(read.start)..before(read.end)];
                }
                let (blocks, rest) = sums.as_chunks_mut::<4>();
                add_taps(rows, pitch, read.start, taps, blocks);
                add_taps::<1>(&rows[16 * blocks.len()..], pitch, read.start, taps, rest.as_chunks_mut().0);
            }
        }
    }
}

/// Adds to `sums` each tap's share of its row. `rows` are `pitch` apart, and start with that of the position `first`.
#[inline(always)]
fn add_taps<const N: usize>(rows: &[u32], pitch: usize, first: usize, taps: &[Tap], sums: &mut [[V; N]]) {
    for (i, block) in sums.iter_mut().enumerate() {
        let mut held = *block;
        for &[position, weight] in taps {
            let (run, weight) =
                (vectors(rows, (position as usize - first) * pitch + 4 * N * i, 4 * N), V::splat(weight));
            held = std::array::from_fn(|j| run[j].madd(weight, held[j]));
        }
        *block = held;
    }
}
