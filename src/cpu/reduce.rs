//! Reductions: along rows or across them, with a long axis split among tasks whose partial results are then merged.

use std::ops::Range;

use super::Planner;
use super::access::{RUN, Reader, pieces, store};
use super::fold::{Folder, State};
use super::queue::carve;
use super::simd::{V, vectors, words_mut};
use super::tile::{Grid, Target, Tile};
use crate::codes::DType;
use crate::error::Result;
use crate::op::{Dims, Reduce};

/// The outputs whose states a task keeps at once.
const WIDTH: usize = 4096;
/// Rows shorter than this are gathered side by side, so that every lane has work.
const SHORT_ROW: usize = 8;

#[derive(Clone)]
struct Job {
    x: Reader,
    folder: Folder,
    outer: Dims,
    length: usize,
    across: bool,
}

pub(super) fn plan(planner: &mut Planner, op: &Reduce, target: Target) -> Result<()> {
    let (mut outer, domain) = (op.shape, op.x.dtype.wide());
    let length = outer.pop().expect("a reduced axis");
    let outputs: usize = outer.iter().product();
    let across = outputs >= 4 && (length < SHORT_ROW || op.x.step() != 1 && op.x.row_step() < op.x.step());
    let job = Job { x: planner.reader(&op.x, domain), folder: Folder::new(op.kind, domain), outer, length, across };

    // No lane sums more than a few thousand values in a row, which bounds the rounding error.
    let span = if across { length.isqrt().max(512) } else { 1 << 16 };
    let splits = length.div_ceil(span);
    let share = planner.share(outputs * splits);
    let width = share
        .next_multiple_of(if across {
            16
        } else if share > 4 {
            4
        } else {
            1
        })
        .min(WIDTH);
    if splits == 1 {
        let grid = Grid::new([1, 1, outputs], [1, 1, width]);
        let finish = move |tile: &mut Tile, scratch: &mut [V]| {
            job.finish(tile, scratch, &|at, states, scratch| job.fold(at, 0..length, states, scratch))
        };
        planner.stages.push(grid.stage(target, finish));
        return Ok(());
    }

    let partials = planner.temporary(splits * 2 * outputs)?;
    let (grid, first) = (Grid::new([splits, 2, outputs], [share.div_ceil(outputs), 2, width]), job.clone());
    planner.stages.push(grid.stage(partials, move |tile, mut scratch| {
        let mut states = [(); 2].map(|()| carve(&mut scratch, WIDTH));
        let at = tile.columns();
        for split in tile.planes() {
            first.fold(at.clone(), split * span..length.min((split + 1) * span), &mut states, scratch);
            for (row, state) in states.iter_mut().enumerate() {
                store(tile.run(split, row, at.clone()), DType::U32, DType::U32, state);
            }
        }
    }));
    let grid = Grid::new([1, 1, outputs], [1, 1, WIDTH]);
    planner.stages.push(grid.stage(target, move |tile, scratch| {
        job.finish(tile, scratch, &|at, [values, companions], _| {
            let partial = |split: usize, row: usize| {
                vectors(partials.region.view(), (2 * split + row) * outputs + at.start, at.len())
            };
            for i in 0..at.len().div_ceil(4) {
                let states = (0..splits).map(|split| [partial(split, 0)[i], partial(split, 1)[i]]);
                [values[i], companions[i]] = states.fold(job.folder.start.map(V::splat), job.folder.merge);
            }
        });
    }));
    Ok(())
}

type States<'a> = [&'a mut [V]; 2];
/// Fills the states of some outputs, given scratch.
type Fold<'a> = &'a dyn Fn(Range<usize>, &mut States, &mut [V]);

impl Job {
    /// Leaves in `states` the fold of `part` of each of the rows `at`.
    fn fold(&self, at: Range<usize>, part: Range<usize>, [values, companions]: &mut States, mut scratch: &mut [V]) {
        let (Folder { masks, start, merge, across, .. }, step) = (self.folder, self.x.operand.step());
        if self.across {
            let count = at.len().div_ceil(4);
            values[..count].fill(V::splat(start[0]));
            companions[..count].fill(V::splat(start[1]));
            let mut buffers = [(); 4].map(|()| carve(&mut scratch, at.len()));
            let fours = part.start..part.start + part.len() / 4 * 4;
            for first in fours.clone().step_by(4) {
                let mut shifts = (first..).map(|j| j * step);
                let runs = buffers
                    .each_mut()
                    .map(|buffer| self.x.read(&self.outer, at.clone(), shifts.next().unwrap_or(0), buffer));
                (self.folder.across_four)(masks, [values, companions], runs, first);
            }
            for j in fours.end..part.end {
                across(masks, [values, companions], [self.x.read(&self.outer, at.clone(), j * step, scratch)], j);
            }
            return;
        }
        let (values, companions) = (words_mut(values), words_mut(companions));
        let start_of = |row: usize| self.x.operand.locate(&self.outer, at.start + row) + part.start * step;
        // Rows that are far apart make long streams from memory.
        let quarter = at.len() / 4;
        for i in 0..quarter {
            let rows = [0, 1, 2, 3].map(|lane| i + lane * quarter);
            let state =
                self.fold_four(rows.map(start_of), part.len(), V::splat(part.start as u32), scratch).map(V::lanes);
            rows.iter()
                .enumerate()
                .for_each(|(lane, &row)| (values[row], companions[row]) = (state[0][lane], state[1][lane]));
        }
        // Each row that is left over is cut in four, and what is left of that is folded four times over.
        for row in 4 * quarter..at.len() {
            let (len, first) = (part.len() / 4, start_of(row));
            let cuts = [0, 1, 2, 3].map(|lane| lane * len);
            let mut state = self.fold_four(
                cuts.map(|cut| first + cut * step),
                len,
                V::from_lanes(cuts.map(|cut| (part.start + cut) as u32)),
                scratch,
            );
            state = merge(state, state.map(V::swap_halves));
            state = merge(state, state.map(V::swap_neighbours));
            let rest = self.fold_four(
                [first + 4 * len * step; 4],
                part.len() % 4,
                V::splat((part.start + 4 * len) as u32),
                scratch,
            );
            [values[row], companions[row]] = merge(state, rest).map(|lanes| lanes.lanes()[0]);
        }
    }

    /// Folds `len` elements from each of four places, whose indices are `first`, into a lane each.
    fn fold_four(&self, starts: [usize; 4], len: usize, first: V, mut scratch: &mut [V]) -> State {
        let (folder, step) = (&self.folder, self.x.operand.step());
        let mut buffers = [(); 4].map(|()| carve(&mut scratch, RUN));
        let size = if step == 1 && self.x.is_direct() { 4 * RUN } else { RUN };
        pieces(0..len, size).fold(folder.start.map(V::splat), |state, piece| {
            let mut starts = starts.iter().map(|start| start + piece.start * step);
            let runs =
                buffers.each_mut().map(|buffer| self.x.run(starts.next().unwrap_or(0), step, piece.len(), buffer));
            folder.extend(
                state,
                (folder.along)(folder.masks, runs, piece.len()),
                first.iadd(V::splat(piece.start as u32)),
            )
        })
    }

    /// Stores the results of the states that `fold` gives for a tile.
    fn finish(&self, tile: &mut Tile, mut scratch: &mut [V], fold: Fold) {
        let (mut states, dtype) = ([(); 2].map(|()| carve(&mut scratch, WIDTH)), tile.dtype());
        let at = tile.columns();
        fold(at.clone(), &mut states, scratch);
        let [values, companions] = &mut states;
        let values = &mut values[..at.len().div_ceil(4)];
        for (value, companion) in values.iter_mut().zip(companions.iter()) {
            *value = self.folder.finish([*value, *companion], self.length);
        }
        store(tile.run(0, 0, at), dtype, dtype.wide(), values);
    }
}
