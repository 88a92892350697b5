//! Reductions: along rows or across them, with a long axis split among tasks whose partial results are then merged.

use std::ops::Range;

use super::fold::{Folder, State};
use super::grid::Grid;
use super::inputs::{InputList, Inputs};
use super::ranges::pieces;
use super::reader::Reader;
use super::scratch::carve;
use super::simd::{V, vectors, words_mut};
use super::store::store;
use super::tile::Tile;
use super::tuning::reduce::{MAX_WIDTH, MIN_SPAN_ACROSS, SHORT_ROW, SPAN_ALONG};
use super::tuning::{LINE_WORDS, RUN};
use super::workload::Workload;
use crate::codes::{DType, Reduction};
use crate::op::{Dims, Operand, Reduce, Value};

#[derive(Clone, Debug)]
pub struct ReduceKernel {
    x: Operand,
    kind: Reduction,
    /// The axes that count the rows. Each row of `length` elements gives one output.
    outer: Dims,
    outputs: usize,
    length: usize,
    /// Whether each lane takes a row of its own, rather than a share of one.
    pub across: bool,
    /// The most elements of a row that are folded into one partial result.
    span: usize,
    pub pass: Pass,
}

#[derive(Clone, Copy, Debug)]
pub enum Pass {
    /// Folds whole rows into results.
    Whole,
    /// Folds each span of the rows into states, which are a row of values and a row of companions.
    Partial,
    /// Merges the states that this value holds into results.
    Merge(Value),
}

/// The values and the companions of some outputs.
type States<'a> = [&'a mut [V]; 2];

impl ReduceKernel {
    /// The first pass, which is also the last unless the rows are split.
    pub fn new(op: &Reduce) -> Self {
        let (mut outer, x) = (op.shape, op.x);
        let length = outer.pop().expect("a reduced axis");
        let outputs: usize = outer.iter().product();
        let across = outputs >= 4 && (length < SHORT_ROW || x.step() != 1 && x.row_step() < x.step());
        // Across rows, the root of the length balances the error of folding against that of merging.
        let span = if across { length.isqrt().max(MIN_SPAN_ACROSS) } else { SPAN_ALONG };
        let pass = if length <= span { Pass::Whole } else { Pass::Partial };
        Self { x, kind: op.kind, outer, outputs, length, across, span, pass }
    }

    /// The pass that follows a partial one.
    pub fn merging(&self, partials: Value) -> Self {
        Self { pass: Pass::Merge(partials), ..*self }
    }

    fn splits(&self) -> usize {
        self.length.div_ceil(self.span)
    }

    pub fn grid(&self, load: Workload) -> Grid {
        let (outputs, splits) = (self.outputs, self.splits());
        let share = load.share(outputs * splits);
        // Across rows, a task reads whole cache lines. Along them, it takes four at a time if it has that many.
        let unit = match (self.across, share) {
            (true, _) => LINE_WORDS,
            (false, 5..) => 4,
            (false, _) => 1,
        };
        let width = share.next_multiple_of(unit).min(MAX_WIDTH);
        match self.pass {
            Pass::Whole => Grid::new([1, 1, outputs], [1, 1, width]),
            Pass::Partial => Grid::new([splits, 2, outputs], [share.div_ceil(outputs), 2, width]),
            Pass::Merge(_) => Grid::new([1, 1, outputs], [1, 1, MAX_WIDTH]),
        }
    }

    pub fn inputs(&self) -> InputList {
        let mut list = InputList::default();
        match self.pass {
            Pass::Whole | Pass::Partial => list.add(&self.x),
            Pass::Merge(partials) => list.add_value(partials),
        }
        list
    }

    #[inline(never)]
    pub fn run(&self, inputs: &Inputs, tile: &mut Tile, mut scratch: &mut [V]) {
        let (folder, rows) = (&Folder::new(self.kind, self.x.dtype.wide()), tile.columns());
        let mut states = [(); 2].map(|()| carve(&mut scratch, MAX_WIDTH));
        let reader = || RowReader { x: inputs.reader(&self.x, self.x.dtype.wide()), folder, kernel: self };
        match self.pass {
            Pass::Whole => {
                reader().fold(rows, 0..self.length, &mut states, scratch);
                self.finish(folder, states, tile);
            }
            Pass::Partial => {
                for split in tile.planes() {
                    let span = split * self.span..self.length.min((split + 1) * self.span);
                    reader().fold(rows.clone(), span, &mut states, scratch);
                    for (i, state) in states.iter_mut().enumerate() {
                        store(tile.run(split, i, rows.clone()), DType::U32, DType::U32, state);
                    }
                }
            }
            Pass::Merge(partials) => {
                self.merge(folder, inputs.words(partials), rows, &mut states);
                self.finish(folder, states, tile);
            }
        }
    }

    /// Leaves in `states` the merge of all the partial states of each of `rows`.
    fn merge(&self, folder: &Folder, partials: &[u32], rows: Range<usize>, [values, companions]: &mut States) {
        let partial =
            |split: usize, i: usize| vectors(partials, (2 * split + i) * self.outputs + rows.start, rows.len());
        let splits = self.splits();
        for i in 0..rows.len().div_ceil(4) {
            let states = (0..splits).map(|split| [partial(split, 0)[i], partial(split, 1)[i]]);
            [values[i], companions[i]] = states.fold(folder.start.map(V::splat), folder.merge);
        }
    }

    /// Turns the states of a tile into results, and stores them.
    fn finish(&self, folder: &Folder, [values, companions]: States, tile: &mut Tile) {
        let (dtype, values) = (tile.dtype(), &mut values[..tile.columns().len().div_ceil(4)]);
        for (value, companion) in values.iter_mut().zip(companions.iter()) {
            *value = folder.finish([*value, *companion], self.length);
        }
        store(tile.run(0, 0, tile.columns()), dtype, dtype.wide(), values);
    }
}

/// Feeds the rows of the input to a [`Folder`].
struct RowReader<'a> {
    x: Reader<'a>,
    folder: &'a Folder,
    kernel: &'a ReduceKernel,
}

impl RowReader<'_> {
    /// Leaves in `states` the fold of `span` of each of `rows`.
    fn fold(&self, rows: Range<usize>, span: Range<usize>, states: &mut States, scratch: &mut [V]) {
        if self.kernel.across {
            self.fold_across(rows, span, states, scratch);
        } else {
            self.fold_along(rows, span, states, scratch);
        }
    }

    /// Each lane has a row. Element j of all the rows is one run, and four runs are folded at a time.
    fn fold_across(&self, rows: Range<usize>, span: Range<usize>, states: &mut States, mut scratch: &mut [V]) {
        let ([values, companions], Folder { masks, start, across, across_four, .. }) = (states, *self.folder);
        let (outer, step, count) = (&self.kernel.outer, self.x.operand.step(), rows.len().div_ceil(4));
        values[..count].fill(V::splat(start[0]));
        companions[..count].fill(V::splat(start[1]));
        let mut buffers = [(); 4].map(|()| carve(&mut scratch, rows.len()));
        let fours = span.start..span.start + span.len() / 4 * 4;
        for first in fours.clone().step_by(4) {
            let mut shifts = (first..).map(|j| j * step);
            let runs =
                buffers.each_mut().map(|buffer| self.x.read(outer, rows.clone(), shifts.next().unwrap_or(0), buffer));
            across_four(masks, [values, companions], runs, first);
        }
        for j in fours.end..span.end {
            across(masks, [values, companions], [self.x.read(outer, rows.clone(), j * step, scratch)], j);
        }
    }

    /// Four rows are folded at a time. They are a quarter of the tile apart, which makes long streams from memory.
    fn fold_along(&self, rows: Range<usize>, span: Range<usize>, states: &mut States, scratch: &mut [V]) {
        let [values, companions] = states.each_mut().map(|state| words_mut(state));
        let x = self.x.operand;
        let start_of = |row: usize| x.locate(&self.kernel.outer, rows.start + row) + span.start * x.step();
        let quarter = rows.len() / 4;
        for i in 0..quarter {
            let four = [0, 1, 2, 3].map(|lane| i + lane * quarter);
            let state = self.fold_four(four.map(start_of), span.len(), V::splat(span.start as u32), scratch);
            let state = state.map(V::lanes);
            for (lane, row) in four.into_iter().enumerate() {
                (values[row], companions[row]) = (state[0][lane], state[1][lane]);
            }
        }
        for row in 4 * quarter..rows.len() {
            [values[row], companions[row]] = self.fold_one(start_of(row), &span, scratch);
        }
    }

    /// Folds the span of a single row that starts at `at`, as four quarters and then the elements that are left.
    fn fold_one(&self, at: usize, span: &Range<usize>, scratch: &mut [V]) -> [u32; 2] {
        let (merge, step, quarter) = (self.folder.merge, self.x.operand.step(), span.len() / 4);
        let cuts = [0, 1, 2, 3].map(|lane| lane * quarter);
        let indices = V::from_lanes(cuts.map(|cut| (span.start + cut) as u32));
        let mut state = self.fold_four(cuts.map(|cut| at + cut * step), quarter, indices, scratch);
        state = merge(state, state.map(V::swap_halves));
        state = merge(state, state.map(V::swap_neighbours));
        let done = 4 * quarter;
        let rest = self.fold_four([at + done * step; 4], span.len() % 4, V::splat((span.start + done) as u32), scratch);
        merge(state, rest).map(|lanes| lanes.lanes()[0])
    }

    /// Folds `len` elements from each of four places, whose indices are `first`, into a lane each.
    fn fold_four(&self, starts: [usize; 4], len: usize, first: V, mut scratch: &mut [V]) -> State {
        let (folder, step) = (self.folder, self.x.operand.step());
        let mut buffers = [(); 4].map(|()| carve(&mut scratch, RUN));
        // Elements that are read in place need no buffer, so their pieces can be longer.
        let size = if self.x.is_in_place() { 4 * RUN } else { RUN };
        pieces(0..len, size).fold(folder.start.map(V::splat), |state, piece| {
            let mut starts = starts.iter().map(|start| start + piece.start * step);
            let runs =
                buffers.each_mut().map(|buffer| self.x.run(starts.next().unwrap_or(0), step, piece.len(), buffer));
            let folded = (folder.along)(folder.masks, runs, piece.len());
            folder.extend(state, folded, first.iadd(V::splat(piece.start as u32)))
        })
    }
}
