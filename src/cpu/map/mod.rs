//! Elementwise expressions. A block of elements goes through all the steps while it is in the L1 cache.

mod expression;
mod streak;

use std::ops::Range;

use expression::{Expression, Place, Step};
use tinyvec::ArrayVec;

use super::functions::{apply_float, apply_integer};
use super::grid::Grid;
use super::inputs::{InputList, Inputs};
use super::matrix::{OVERRUN, Patch};
use super::ranges::{pieces, segments};
use super::reader::{Reader, is_in_place};
use super::scratch::carve;
use super::simd::V;
use super::store::{emit, store_rows};
use super::tile::Tile;
use super::tuning::RUN;
use super::tuning::map::{CHAIN_BLOCK, LONG_ROW, PATCH_SIDE};
use super::workload::Workload;
use crate::codes::{DType, Function, MAX_MAP_INPUTS, MAX_MAP_STEPS};
use crate::op::{Dims, Map, MapStep, Operand, Output};

#[derive(Clone, Debug)]
pub struct MapKernel {
    shape: Dims,
    domain: DType,
    inputs: ArrayVec<[Operand; MAX_MAP_INPUTS]>,
    expression: Expression,
    pub traversal: Traversal,
    /// Whether it only copies patches, which reading them does by itself.
    is_transposed_copy: bool,
    /// The columns of the grid.
    columns: usize,
    /// The most elements of a block.
    block: usize,
}

/// What a block of elements is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Traversal {
    /// A whole row of a tile, of any length, since it passes through no scratch.
    WholeRows,
    /// Some of a row of the grid, which is also a row of the inputs.
    Rows,
    /// Some of a row of the grid, which may cross rows of the inputs.
    Flat,
    /// Several short rows of the grid, which are stored apart.
    Scattered,
    /// Parts of several rows, for an input whose columns are contiguous.
    Patches,
}

impl MapKernel {
    pub fn new(op: &Map, out: &Output) -> Self {
        let (mut shape, mut inputs) = (op.shape, op.inputs);
        if let Some(part) = out.part.filter(|part| part.columns >= LONG_ROW) {
            cut_rows(&mut shape, &mut inputs, part.columns);
        }
        let (expression, input_columns) = (Expression::new(&op.steps, op.domain), shape[shape.len() - 1]);
        let has_long_rows = input_columns >= LONG_ROW;
        let columns = out.part.map_or(if has_long_rows { input_columns } else { out.len }, |part| part.columns);
        let traversal = if has_long_rows && columns == input_columns {
            let reads_in_place = inputs.iter().all(|input| is_in_place(input, op.domain));
            let stores_in_place = out.dtype == op.domain && columns.is_multiple_of(4);
            let needs_no_scratch = reads_in_place && stores_in_place && expression.registers == 0;
            match needs_no_scratch {
                true => Traversal::WholeRows,
                false if shape.len() > 1 && inputs.iter().any(|x| x.row_step() == 1 && x.step() > 1) => {
                    Traversal::Patches
                }
                false => Traversal::Rows,
            }
        } else if columns < LONG_ROW.min(out.len) {
            Traversal::Scattered
        } else {
            Traversal::Flat
        };
        let block = match traversal {
            Traversal::Patches => PATCH_SIDE * PATCH_SIDE,
            _ if op.steps.len() > 1 => CHAIN_BLOCK,
            _ => RUN,
        };
        let is_copy = matches!(op.steps[..], [MapStep { function: Function::Identity, .. }]);
        let is_transposed_copy = is_copy && traversal == Traversal::Patches;
        Self { shape, domain: op.domain, inputs, expression, traversal, is_transposed_copy, columns, block }
    }

    pub fn grid(&self, out: &Output, load: Workload) -> Grid {
        let (rows, share) = (out.len / self.columns, load.share(out.len));
        let mut grid = Grid::of_rows(rows, self.columns, share);
        match self.traversal {
            Traversal::Scattered => grid.tile[2] = self.columns,
            Traversal::Patches => {
                let height = grid.tile[1].next_multiple_of(PATCH_SIDE).min(rows);
                grid.tile = [1, height, share.div_ceil(height).next_multiple_of(PATCH_SIDE)];
            }
            Traversal::WholeRows | Traversal::Rows | Traversal::Flat => {}
        }
        out.part.map_or(grid, |part| Grid { first_column: part.first_column, row_length: part.row_length, ..grid })
    }

    pub fn inputs(&self) -> InputList {
        let mut list = InputList::default();
        self.inputs.iter().for_each(|input| list.add(input));
        list
    }

    #[inline(never)]
    pub fn run(&self, inputs: &Inputs, tile: &mut Tile, mut scratch: &mut [V]) {
        let mut evaluator = Evaluator::new(self, inputs, tile.rows().len() * tile.columns().len(), &mut scratch);
        match self.traversal {
            Traversal::WholeRows => self.run_by_rows(&mut evaluator, self.columns, tile, scratch),
            Traversal::Rows | Traversal::Flat => self.run_by_rows(&mut evaluator, self.block, tile, scratch),
            Traversal::Scattered => {
                for rows in pieces(tile.rows(), self.block / self.columns) {
                    self.run_block(&mut evaluator, rows, 0..self.columns, tile, scratch);
                }
            }
            Traversal::Patches => {
                // A patch stays within one matrix of the inputs.
                let matrices = segments(tile.rows(), self.shape[self.shape.len() - 2]);
                for rows in matrices.flat_map(|rows| pieces(rows, PATCH_SIDE)) {
                    for columns in pieces(tile.columns(), self.block / rows.len() / 4 * 4) {
                        self.run_block(&mut evaluator, rows.clone(), columns, tile, scratch);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn run_by_rows(&self, evaluator: &mut Evaluator, block: usize, tile: &mut Tile, scratch: &mut [V]) {
        let dtype = tile.dtype();
        for row in tile.rows() {
            for columns in pieces(tile.columns(), block) {
                let bytes = tile.run(0, row, columns.clone());
                emit(bytes, dtype, self.domain, scratch, |results| evaluator.evaluate(row..row + 1, columns, results));
            }
        }
    }

    /// Computes a block of several rows in the scratch, and stores them apart.
    fn run_block(
        &self,
        evaluator: &mut Evaluator,
        rows: Range<usize>,
        columns: Range<usize>,
        tile: &mut Tile,
        scratch: &mut [V],
    ) {
        let vectors = (rows.len() * columns.len()).div_ceil(4);
        match &evaluator.inputs[0] {
            Some((x, _)) if self.is_transposed_copy => _ = self.read(x, &rows, &columns, scratch),
            _ => evaluator.evaluate(rows.clone(), columns.clone(), &mut scratch[..vectors]),
        }
        store_rows(tile, rows, columns, self.domain, &mut scratch[..vectors]);
    }

    /// One input's elements in a block. A patch is always copied to `room`, and the others only if need be.
    #[inline(always)]
    fn read<'a>(&self, x: &'a Reader, rows: &Range<usize>, columns: &Range<usize>, room: &'a mut [V]) -> &'a [V] {
        let (outer, step) = (&self.shape[..self.shape.len() - 1], x.operand.step());
        let corner = || x.operand.locate(outer, rows.start) + columns.start * step;
        match self.traversal {
            Traversal::WholeRows | Traversal::Rows => x.run(corner(), step, columns.len(), room),
            Traversal::Patches => {
                let (strides, extents) = ([x.operand.row_step(), step], [rows.len(), columns.len()]);
                x.copy_matrix(Patch { at: corner(), strides, extents }, room)
            }
            Traversal::Flat | Traversal::Scattered => {
                let start = rows.start * self.columns + columns.start;
                x.read(&self.shape, start..start + rows.len() * columns.len(), room)
            }
        }
    }

    /// Computes one step, or a streak of them, on the runs that `find` gives.
    #[inline(always)]
    fn apply<'a>(&self, steps: &[Step], find: impl Fn(Place) -> &'a [V], results: &mut [V]) {
        match steps {
            [step] if self.domain == DType::F32 => apply_float(step.function, step.arguments.map(find), results),
            [step] => apply_integer(step.function, self.domain == DType::U32, step.arguments.map(find), results),
            _ => {
                let updates = steps.iter().map(Step::as_update).map(|(update, other)| (update, find(other)));
                let updates: ArrayVec<[_; MAX_MAP_STEPS]> = updates.collect();
                streak::apply(find(steps[0].arguments[0]), &updates, results);
            }
        }
    }
}

/// Cuts each row of the inputs into rows of `columns`, if it is several of those.
fn cut_rows(shape: &mut Dims, inputs: &mut [Operand], columns: usize) {
    let axis = shape.len() - 1;
    if shape[axis] > columns && shape[axis].is_multiple_of(columns) {
        shape.insert(axis, shape[axis] / columns);
        shape[axis + 1] = columns;
        inputs.iter_mut().for_each(|input| input.strides.insert(axis, input.step() * columns));
    }
}

/// What one task needs to evaluate blocks.
struct Evaluator<'a> {
    kernel: &'a MapKernel,
    /// Each input, with room for a block of it in case it cannot be read in place.
    inputs: [Option<(Reader<'a>, &'a mut [V])>; MAX_MAP_INPUTS],
    registers: &'a mut [V],
}

impl<'a> Evaluator<'a> {
    /// Fills the registers that hold numbers, as far as a tile of `elements` reads them.
    fn new<'s: 'a>(kernel: &'a MapKernel, inputs: &Inputs<'a>, elements: usize, scratch: &mut &'s mut [V]) -> Self {
        let MapKernel { expression, block, .. } = kernel;
        let mut readers = [const { None }; MAX_MAP_INPUTS];
        for (reader, operand) in readers.iter_mut().zip(&kernel.inputs) {
            *reader = Some((inputs.reader(operand, kernel.domain), carve(scratch, block + OVERRUN)));
        }
        let registers = carve(scratch, expression.registers * block);
        for (i, &bits) in expression.numbers.iter().enumerate() {
            registers[i * block / 4..][..elements.min(*block).div_ceil(4)].fill(V::splat(bits));
        }
        Self { kernel, inputs: readers, registers }
    }

    /// Computes a block of the grid, with no gaps between its rows.
    #[inline(never)]
    fn evaluate(&mut self, rows: Range<usize>, columns: Range<usize>, results: &mut [V]) {
        let (kernel, pitch) = (self.kernel, self.kernel.block / 4);
        let mut runs: [&[V]; MAX_MAP_INPUTS] = [&[]; MAX_MAP_INPUTS];
        for (run, (x, room)) in runs.iter_mut().zip(self.inputs.iter_mut().map_while(Option::as_mut)) {
            *run = kernel.read(x, &rows, &columns, room);
        }

        let mut streaks = kernel.expression.steps.split_inclusive(|step| step.result.is_some());
        let final_streak = streaks.next_back().expect("a map has a step");
        for steps in streaks {
            // It writes one register, and may read those on either side of it.
            let result = steps[steps.len() - 1].result.expect("what ends a streak");
            let (before, rest) = self.registers.split_at_mut(usize::from(result) * pitch);
            let (register, after) = rest.split_at_mut(pitch);
            let find = |place| match place {
                Place::Input(i) => runs[usize::from(i)],
                Place::Register(i) if i < result => &before[usize::from(i) * pitch..],
                Place::Register(i) => &after[usize::from(i - result - 1) * pitch..],
                Place::Held => unreachable!(),
            };
            kernel.apply(steps, find, &mut register[..results.len()]);
        }
        let find = |place| match place {
            Place::Input(i) => runs[usize::from(i)],
            Place::Register(i) => &self.registers[usize::from(i) * pitch..],
            Place::Held => unreachable!(),
        };
        kernel.apply(final_streak, find, results);
    }
}
