//! Reductions: along rows or across them, with a long axis split among tasks whose partial results are then merged.

use std::ops::Range;

use super::fold::{Folder, State, States};
use super::grid::Grid;
use super::inputs::{InputList, Inputs};
use super::loops::{prefetch, update_blocks};
use super::matrix::{Matrix, OVERRUN, Patch};
use super::ranges::{pieces, segments};
use super::reader::Reader;
use super::scratch::carve;
use super::simd::{V, vectors, vectors_mut, words, words_mut};
use super::store::store;
use super::tile::Tile;
use super::tuning::reduce::{
    BEYOND_CACHE, BLOCK, INTERLEAVED, MAX_WIDTH, MIN_SPAN_ACROSS, PAGE_WORDS, PREFETCHED, SHORT_ROW, SMALL_MATRIX,
    SPAN_ALONG,
};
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
    pub traversal: Traversal,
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

/// How the rows are given to the lanes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Traversal {
    /// Many lanes share each row.
    Along,
    /// Each lane has a row, and neighbouring rows are nearer in memory than a row's elements are.
    Across,
    /// Each lane has a row, after a transposition.
    ShortRows,
    /// Each lane has a row, after the rows of many small matrices have been copied side by side.
    Gathered,
}

impl Traversal {
    fn choose(x: &Operand, outer: &[usize], length: usize) -> Self {
        let neighbours = outer[outer.len() - 1];
        let is_across = neighbours > 1 && x.step() != 1 && x.row_step() < x.step();
        if outer.len() > 1 && neighbours.saturating_mul(length) < SMALL_MATRIX {
            Self::Gathered
        } else if is_across {
            Self::Across
        } else if length < SHORT_ROW {
            Self::ShortRows
        } else {
            Self::Along
        }
    }

    /// For profiles.
    pub fn name(self) -> &'static str {
        match self {
            Self::Along => "reduce-along",
            Self::Across => "reduce-across",
            Self::ShortRows => "reduce-short-rows",
            Self::Gathered => "reduce-gathered",
        }
    }
}

impl ReduceKernel {
    /// The first pass, which is also the last unless the rows are split.
    pub fn new(op: &Reduce) -> Self {
        let (mut outer, x) = (op.shape, op.x);
        let length = outer.pop().expect("a reduced axis");
        let outputs: usize = outer.iter().product();
        let traversal = Traversal::choose(&x, &outer, length);
        // Across rows, the root of the length balances the error of folding against that of merging.
        let span = if traversal == Traversal::Along { SPAN_ALONG } else { length.isqrt().max(MIN_SPAN_ACROSS) };
        let pass = if length <= span { Pass::Whole } else { Pass::Partial };
        Self { x, kind: op.kind, outer, outputs, length, traversal, span, pass }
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
        let unit = match (self.traversal, share) {
            (Traversal::Along, 5..) => 4,
            (Traversal::Along, _) => 1,
            _ => LINE_WORDS,
        };
        let width = share.next_multiple_of(unit);
        match self.pass {
            Pass::Whole => Grid::new([1, 1, outputs], [1, 1, width]),
            Pass::Partial => Grid::new([splits, 2, outputs], [share.div_ceil(outputs), 2, width]),
            Pass::Merge(_) => Grid::new([1, 1, outputs], [1, 1, MAX_WIDTH]),
        }
    }

    pub fn inputs(&self) -> InputList {
        match self.pass {
            Pass::Whole | Pass::Partial => InputList::of(&[&self.x]),
            Pass::Merge(partials) => InputList::of_value(partials),
        }
    }

    #[inline(never)]
    pub fn run(&self, inputs: &Inputs, tile: &mut Tile, mut scratch: &mut [V]) {
        let folder = &Folder::new(self.kind, self.x.dtype.wide());
        let mut states = [(); 2].map(|()| carve(&mut scratch, MAX_WIDTH + OVERRUN));
        let reader = || RowReader { x: inputs.reader(&self.x, self.x.dtype.wide()), folder, kernel: self };
        for rows in pieces(tile.columns(), MAX_WIDTH) {
            match self.pass {
                Pass::Whole => {
                    reader().fold(rows.clone(), 0..self.length, &mut states, scratch);
                    self.finish(folder, rows, &mut states, tile);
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
                    self.merge(folder, inputs.words(partials), rows.clone(), &mut states);
                    self.finish(folder, rows, &mut states, tile);
                }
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

    /// Turns the states of some rows into results, and stores them.
    fn finish(&self, folder: &Folder, rows: Range<usize>, [values, companions]: &mut States, tile: &mut Tile) {
        let (dtype, values) = (tile.dtype(), &mut values[..rows.len().div_ceil(4)]);
        folder.finish([values, companions], self.length);
        store(tile.run(0, 0, rows), dtype, dtype.wide(), values);
    }
}

/// The states of `len` outputs from `first` on. The lanes past them belong to later outputs, which are yet to be set.
fn some_of<'a>(states: &'a mut States, first: usize, len: usize) -> States<'a> {
    states.each_mut().map(|state| vectors_mut(words_mut(state), first, len))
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
        match self.kernel.traversal {
            Traversal::Along => self.fold_along(rows, span, states, scratch),
            Traversal::Across => self.fold_across(rows, span, states, scratch),
            Traversal::ShortRows => self.fold_short_rows(rows, states, scratch),
            Traversal::Gathered => self.fold_gathered(rows, states, scratch),
        }
    }

    /// Cuts `rows` into runs that are evenly spaced in memory.
    fn neighbours(&self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        segments(rows, self.kernel.outer[self.kernel.outer.len() - 1])
    }

    /// `span` of each of some neighbouring rows.
    fn patch(&self, rows: &Range<usize>, span: &Range<usize>) -> Patch {
        let x = self.x.operand;
        let at = x.locate(&self.kernel.outer, rows.start) + span.start * x.step();
        Patch { at, strides: [x.row_step(), x.step()], extents: [rows.len(), span.len()] }
    }

    fn empty_states<'a>(&self, states: &'a mut States, first: usize, len: usize) -> States<'a> {
        let mut states = some_of(states, first, len);
        states.iter_mut().zip(self.folder.start).for_each(|(state, start)| update_blocks(state, |_| V::splat(start)));
        states
    }

    /// Whether each step of `run` follows the last in memory, in the same page, and is unlikely to be in a cache.
    fn is_worth_prefetching(&self, run: &Range<usize>) -> bool {
        let ReduceKernel { outputs, length, x, .. } = *self.kernel;
        run.len() == x.step() && run.len() < PAGE_WORDS && outputs.saturating_mul(length) >= BEYOND_CACHE
    }

    fn fold_across(&self, rows: Range<usize>, span: Range<usize>, states: &mut States, scratch: &mut [V]) {
        let is_in_place = self.x.is_direct() && self.x.operand.row_step() == 1;
        for run in self.neighbours(rows.clone()) {
            let [values, companions] = self.empty_states(states, run.start - rows.start, run.len());
            let is_prefetched = is_in_place && self.is_worth_prefetching(&run);
            let depth = match (is_prefetched, is_in_place) {
                (true, _) => (PREFETCHED / run.len()).next_multiple_of(INTERLEAVED),
                (false, true) => span.len(),
                (false, false) => BLOCK.div_ceil(run.len()).next_multiple_of(4),
            };
            for span in pieces(span.clone(), depth) {
                let patch = self.patch(&run, &span).transposed();
                if is_prefetched {
                    prefetch(&self.x.words[patch.at..][..span.len() * run.len()]);
                }
                self.folder.fold_columns(self.x.matrix(patch, scratch), span.start, [values, companions]);
            }
        }
    }

    fn fold_short_rows(&self, rows: Range<usize>, states: &mut States, scratch: &mut [V]) {
        let span = 0..self.kernel.length;
        let height = if self.x.is_in_place() { rows.len() } else { BLOCK / span.len() };
        for run in self.neighbours(rows.clone()).flat_map(|run| pieces(run, height)) {
            let x = self.x.matrix(self.patch(&run, &span), scratch);
            (self.folder.short_rows)(self.folder.masks, x, some_of(states, run.start - rows.start, run.len()));
        }
    }

    fn fold_gathered(&self, rows: Range<usize>, states: &mut States, scratch: &mut [V]) {
        let ReduceKernel { outer, length, .. } = self.kernel;
        for run in pieces(rows.clone(), (BLOCK / length).next_multiple_of(LINE_WORDS)) {
            let pitch = run.len().div_ceil(4) + 1;
            // The copy jumps about in the block, so even one that is in a cache is read in order first.
            let [first, last] = [run.start, run.end - 1].map(|row| self.x.operand.locate(outer, row));
            if self.x.is_direct() && (first..first + PREFETCHED).contains(&last) {
                prefetch(&self.x.words[first..last]);
            }
            self.x.copy_across(outer, run.clone(), 0..*length, scratch, pitch);
            let x = Matrix::new(words(scratch), [*length, run.len()], 4 * pitch);
            self.folder.fold_columns(x, 0, self.empty_states(states, run.start - rows.start, run.len()));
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
