//! Products. Each task computes the sums of one tile in its scratch, over the whole of K, then runs the epilogue.
//!
//! `method` chooses among `float`, `gemv`, `integer` and `tiny`, and `tiling` cuts the result.

mod block;
mod dots;
mod epilogue;
mod fixed;
mod float;
mod gemv;
mod integer;
mod integer_pack;
mod method;
mod micro;
mod operands;
mod pack;
mod requantize;
mod tanh;
mod tiling;
mod tiny;

use block::Block;
use epilogue::{BlockOutput, EpilogueReader};

pub use method::{Machine, Method, variants};
pub use micro::{Columns, MAX_ROWS, Rows, multiply_strips};
use operands::{Operands, RhsPiece};
pub use pack::Panels;

use super::grid::Grid;
use super::inputs::{InputList, Inputs};
use super::simd::V;
use super::tile::Tile;
use super::workload::Workload;
use crate::codes::{DType, LONGEST_SUM, STRETCH};
use crate::layout::dims;
use crate::op::{Dims, Epilogue, Operand, Product};
use crate::tuning::Choices;

/// A product, or its columns in one piece of weights.
#[derive(Clone, Debug)]
pub struct ProductKernel {
    batch: Dims,
    k: usize,
    a: Operand,
    b: RhsPiece,
    /// Its operands start at the piece's first column.
    epilogue: Epilogue,
    pub method: Method,
}

impl ProductKernel {
    /// `piece` counts the pieces of weights, and is otherwise 0.
    pub fn new(op: &Product, piece: usize, machine: Machine, choices: &Choices) -> Self {
        let (b, mut epilogue) = (RhsPiece::new(&op.b, piece), op.epilogue.clone());
        let first_column = b.columns(op.n()).start;
        let skip = |operand: &mut Operand| *operand = operand.skip_columns(first_column);
        match &mut epilogue {
            _ if first_column == 0 => {}
            Epilogue::Float(epilogue) => epilogue.terms.iter_mut().map(|term| &mut term.operand).for_each(skip),
            Epilogue::Integer(epilogue) => epilogue.operands_mut().for_each(skip),
        }
        let method = Method::choose(op, &b, machine, choices);
        Self { batch: dims(op.batch()), k: op.k, a: op.a, b, epilogue, method }
    }

    pub fn grid(&self, op: &Product, load: Workload) -> Grid {
        let columns = self.b.columns(op.n());
        let extents = [self.batch.iter().product(), op.m(), columns.len()];
        let tile = tiling::tile(&self.method, extents, self.k, load);
        Grid { extents, tile, first_column: columns.start, row_length: op.n() }
    }

    pub fn inputs(&self) -> InputList {
        let mut list = InputList::of(&[&self.a, self.b.operand()]);
        epilogue::add_inputs(&self.epilogue, &mut list);
        list
    }

    #[inline(never)]
    pub fn run(&self, inputs: &Inputs, tile: &mut Tile, scratch: &mut [V]) {
        let domain = if matches!(self.epilogue, Epilogue::Integer(_)) { DType::I32 } else { DType::F32 };
        let (a, b) = (inputs.reader(&self.a, domain), self.b.reader(inputs, domain));
        let operands = Operands { batch: &self.batch, k: self.k, a, b };
        let mut epilogue = EpilogueReader::new(&self.epilogue, inputs);
        if self.method == Method::Tiny && epilogue.is_plain(tile.dtype()) {
            return tiny::multiply_all(&operands, tile, scratch);
        }
        for plane in tile.planes() {
            let block = Block::new(plane, tile.rows(), tile.columns());
            epilogue.seek(&self.batch, &block);
            self.multiply(&operands, &epilogue, block, tile, scratch);
        }
    }

    /// Computes one plane of a tile. A long float sum is taken in stretches, which bounds its rounding error.
    fn multiply(
        &self,
        operands: &Operands,
        epilogue: &EpilogueReader,
        mut block: Block,
        tile: &mut Tile,
        mut scratch: &mut [V],
    ) {
        let is_long = self.k > LONGEST_SUM && operands.a.domain == DType::F32 && self.method.is_sum();
        let (stretch, carried) = if is_long { (STRETCH, block.zeros(&mut scratch)) } else { (self.k, &mut [][..]) };
        loop {
            block.depth = block.depth.end..self.k.min(block.depth.end + stretch);
            let output = &mut BlockOutput { epilogue, operands, block: &block, tile, carried };
            match &self.method {
                Method::Gemv => gemv::multiply(operands, &block, output, scratch),
                Method::Tiny => tiny::multiply(operands, &block, output, scratch),
                Method::Float(blocking) => float::multiply(operands, blocking, &block, output, scratch),
                Method::Integer(dot) => integer::multiply(operands, *dot, &block, output, scratch),
            }
            if block.depth.end == self.k {
                return;
            }
        }
    }
}
