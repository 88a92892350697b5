//! A and B: as a stage names them, and as a task reads them.

use std::ops::Range;

use super::block::Block;
use crate::codes::DType;
use crate::cpu::inputs::Inputs;
use crate::cpu::reader::Reader;
use crate::cpu::weights::{Weights, WeightsReader};
use crate::op::{Operand, Rhs, Window};

/// As [`Rhs`], with just one piece of weights.
#[derive(Clone, Debug)]
pub enum RhsPiece {
    Matrix(Operand),
    Weights(Weights),
    Image(Operand, Window),
}

pub enum RhsReader<'a> {
    Matrix(Reader<'a>),
    Weights(WeightsReader<'a>),
    Image(Reader<'a>, &'a Window),
}

impl RhsPiece {
    pub fn new(b: &Rhs, piece: usize) -> Self {
        match b {
            Rhs::Matrix(b) => Self::Matrix(*b),
            Rhs::Packed { pieces, .. } => Self::Weights(Weights::new(&pieces[piece])),
            Rhs::Image(x, window) => Self::Image(*x, *window),
        }
    }

    /// Which of the result's `n` columns it gives.
    pub fn columns(&self, n: usize) -> Range<usize> {
        match self {
            Self::Weights(Weights { packed, .. }) => packed.first_column..packed.first_column + packed.columns,
            Self::Matrix(_) | Self::Image(..) => 0..n,
        }
    }

    pub fn operand(&self) -> &Operand {
        match self {
            Self::Matrix(b) | Self::Image(b, _) | Self::Weights(Weights { floats: b, .. }) => b,
        }
    }

    pub fn reader<'a>(&'a self, inputs: &Inputs<'a>, domain: DType) -> RhsReader<'a> {
        match self {
            Self::Matrix(b) => RhsReader::Matrix(inputs.reader(b, domain)),
            Self::Weights(weights) => RhsReader::Weights(weights.reader(inputs)),
            Self::Image(x, window) => RhsReader::Image(inputs.reader(x, domain), window),
        }
    }
}

pub struct Operands<'a> {
    pub batch: &'a [usize],
    pub k: usize,
    pub a: Reader<'a>,
    pub b: RhsReader<'a>,
}

impl Operands<'_> {
    /// Where the block's first row of A starts.
    pub fn a_start(&self, block: &Block) -> usize {
        self.a.operand.locate(self.batch, block.plane) + block.rows.start * self.a.operand.row_step()
    }

    /// Where the block's first column of the matrix `b` starts.
    pub fn b_start(&self, b: &Reader, block: &Block) -> usize {
        b.operand.locate(self.batch, block.plane) + block.columns.start * b.operand.step()
    }
}
