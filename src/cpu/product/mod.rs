//! Products. Each task computes the sums of one tile in its scratch, over the whole of K, then runs the epilogue.

mod dots;
mod epilogue;
mod float;
mod gemv;
mod integer;
mod micro;
mod pack;
mod plan;
mod weights;

use std::ops::Range;

use epilogue::Finisher;
use plan::Method;
pub use plan::{Traits, variants};
pub(super) use weights::WeightsReader;

use super::Planner;
use super::access::Reader;
use super::queue::carve;
use super::simd::V;
use super::tile::{Grid, Target, Tile};
use crate::codes::{DType, LONGEST_SUM, STRETCH};
use crate::op::{Dims, Epilogue, Product, Rhs, Window};
use crate::tensor::dims;

enum Right {
    Matrix(Reader),
    Weights(Box<WeightsReader>),
    Image(Reader, Window),
}

/// The operands of a product, or of its columns in one piece of weights.
struct Job {
    batch: Dims,
    k: usize,
    a: Reader,
    b: Right,
}

/// One tile of one product of the batch, over all of K or one stretch of it.
struct Block {
    plane: usize,
    rows: Range<usize>,
    columns: Range<usize>,
    depth: Range<usize>,
    /// The vectors of a row of sums, with room for the micro-kernels to overrun it.
    pitch: usize,
}

pub(super) fn plan(planner: &mut Planner, op: &Product, target: Target) {
    let domain = if matches!(op.epilogue, Epilogue::Integer(_)) { DType::I32 } else { DType::F32 };
    let mut add = |b: &dyn Fn(&Planner) -> Right, columns: Range<usize>| {
        let job = Job { batch: dims(op.batch()), k: op.k, a: planner.reader(&op.a, domain), b: b(planner) };
        let extents = [op.batch().iter().product(), op.m(), columns.len()];
        let method = plan::method(planner, op, &job);
        let tasks = planner.tasks().min(planner.threads.saturating_mul(method.most_tasks_each(op.m())));
        let tile = plan::tile(extents, op.k, method.limits(op.m(), op.k), tasks);
        let finisher = Finisher::new(planner, op, &method, columns.start);
        let grid = Grid { extents, tile, first_column: columns.start, row_length: op.n() };

        planner.stages.push(grid.stage(target, move |tile, scratch| {
            tile.planes().for_each(|plane| job.multiply(&method, &finisher, plane, tile, scratch));
        }));
    };
    match &op.b {
        Rhs::Matrix(b) => add(&|planner| Right::Matrix(planner.reader(b, domain)), 0..op.n()),
        Rhs::Image(x, window) => add(&|planner| Right::Image(planner.reader(x, domain), *window), 0..op.n()),
        Rhs::Packed { pieces, .. } => {
            for piece in pieces {
                let columns = piece.first_column..piece.first_column + piece.columns;
                add(&|planner| Right::Weights(Box::new(WeightsReader::new(planner, piece))), columns);
            }
        }
    }
}

impl Job {
    /// Computes one plane of a tile.
    fn multiply(&self, method: &Method, finisher: &Finisher, plane: usize, tile: &mut Tile, mut scratch: &mut [V]) {
        // An odd number of cache lines keeps the rows in different cache sets.
        let pitch = tile.columns().len().next_multiple_of(32) / 4 + 4;
        let mut block = Block { plane, rows: tile.rows(), columns: tile.columns(), depth: 0..0, pitch };
        let is_long = self.k > LONGEST_SUM && self.a.domain == DType::F32;
        let (stretch, carried) = if is_long { (STRETCH, block.zeros(&mut scratch)) } else { (self.k, &mut [][..]) };
        loop {
            block.depth = block.depth.end..self.k.min(block.depth.end + stretch);
            let output = &mut finisher.output(self, &block, tile, carried);
            match method {
                Method::Gemv => gemv::multiply(self, &block, output, scratch),
                Method::Float(blocking) => float::multiply(self, blocking, &block, output, scratch),
                Method::Integer(dot) => integer::multiply(self, *dot, &block, output, scratch),
            }
            if block.depth.end == self.k {
                return;
            }
        }
    }

    /// Where the block's first row of A starts.
    fn a_start(&self, block: &Block) -> usize {
        self.a.operand.locate(&self.batch, block.plane) + block.rows.start * self.a.operand.row_step()
    }

    /// Where the block's first column of the matrix `b` starts.
    fn b_start(&self, b: &Reader, block: &Block) -> usize {
        b.operand.locate(&self.batch, block.plane) + block.columns.start * b.operand.step()
    }
}

impl Block {
    /// Takes room for the sums of every row from `scratch`, and clears it.
    fn zeros<'a>(&self, scratch: &mut &'a mut [V]) -> &'a mut [V] {
        let sums = carve(scratch, self.rows.len() * self.pitch * 4);
        sums.fill(V::ZERO);
        sums
    }
}

/// Cuts part of K into equal blocks of at most `most`, each a multiple of `unit`, so that the last is no sliver.
fn depth_blocks(depth: Range<usize>, most: usize, unit: usize) -> impl Iterator<Item = Range<usize>> {
    let count = depth.len().div_ceil(most).max(1);
    super::access::pieces(depth.clone(), depth.len().div_ceil(count).max(1).next_multiple_of(unit))
}
