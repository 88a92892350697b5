//! What happens to a tile's sums on their way to the result.

use std::ops::Range;

use super::block::{Block, BlockReader};
use super::operands::Operands;
use super::requantize::{IntegerReader, Totals};
use crate::codes::{DType, Function, MAX_EPILOGUE_TERMS};
use crate::cpu::functions::apply_float;
use crate::cpu::inputs::{InputList, Inputs};
use crate::cpu::loops::{copy_words, update, zip_blocks, zip_update};
use crate::cpu::simd::{V, words};
use crate::cpu::store::{emit, store};
use crate::cpu::tile::{Sums, Tile};
use crate::op::{Combine, Epilogue, FloatEpilogue, Requantize};

pub fn add_inputs(epilogue: &Epilogue, list: &mut InputList) {
    match epilogue {
        Epilogue::Float(epilogue) => epilogue.terms.iter().for_each(|term| list.add(&term.operand)),
        Epilogue::Integer(epilogue) => {
            let scaling: &[_] = match &epilogue.requantize {
                Requantize::None => &[],
                Requantize::FixedPoint { multiplier, exponent, .. } => &[multiplier, exponent],
                Requantize::Integer { offset, multiplier, .. } => &[offset, multiplier],
                Requantize::Float { scale, .. } => &[scale],
            };
            [&epilogue.a_zero, &epilogue.b_zero, &epilogue.bias].iter().chain(scaling).for_each(|x| list.add(x));
        }
    }
}

/// An epilogue with a reader for each of its operands.
pub enum EpilogueReader<'a> {
    Float(FloatReader<'a>),
    Integer(IntegerReader<'a>),
}

impl<'a> EpilogueReader<'a> {
    pub fn new(epilogue: &'a Epilogue, inputs: &Inputs<'a>) -> Self {
        match epilogue {
            Epilogue::Float(epilogue) => Self::Float(FloatReader::new(epilogue, inputs)),
            Epilogue::Integer(epilogue) => Self::Integer(IntegerReader::new(epilogue, inputs)),
        }
    }

    /// Whether the sums, as they are, make a result of `dtype`.
    #[inline]
    pub fn is_plain(&self, dtype: DType) -> bool {
        matches!(self, Self::Float(epilogue) if epilogue.is_identity) && dtype == DType::F32
    }

    /// Points the readers at a block.
    pub fn seek(&mut self, batch: &[usize], block: &Block) {
        match self {
            Self::Float(epilogue) => epilogue.terms.iter_mut().flatten().for_each(|term| term.0.seek(batch, block)),
            Self::Integer(epilogue) => epilogue.seek(batch, block),
        }
    }
}

pub struct FloatReader<'a> {
    alpha: f32,
    terms: [Option<(BlockReader<'a>, Combine)>; MAX_EPILOGUE_TERMS],
    activation: Function,
    /// Whether it leaves the sums as they are.
    is_identity: bool,
}

impl<'a> FloatReader<'a> {
    fn new(epilogue: &'a FloatEpilogue, inputs: &Inputs<'a>) -> Self {
        let FloatEpilogue { alpha, activation, .. } = *epilogue;
        let mut terms = [const { None }; MAX_EPILOGUE_TERMS];
        for (reader, term) in terms.iter_mut().zip(&epilogue.terms) {
            *reader = Some((BlockReader::new(inputs.reader(&term.operand, DType::F32)), term.combine));
        }
        let is_identity = alpha == 1.0 && epilogue.terms.is_empty() && activation == Function::Identity;
        Self { alpha, terms, activation, is_identity }
    }

    /// Takes the sums of one row to its `bytes` in the result.
    #[inline]
    fn finish_row(&self, row: usize, sums: &mut [V], bytes: &mut [u8], dtype: DType, scratch: &mut [V]) {
        if self.alpha != 1.0 {
            let alpha = V::float(self.alpha);
            update(sums, |sum| sum.fmul(alpha));
        }
        for (operand, combine) in self.terms.iter().map_while(Option::as_ref) {
            let values = operand.row(row, scratch);
            match *combine {
                Combine::Add { factor: 1.0 } => zip_blocks::<4, _>(sums, values, |sum, &x| sum.fadd(x)),
                Combine::Add { factor } => zip_blocks::<4, _>(sums, values, |sum, x| x.madd(V::float(factor), sum)),
                Combine::Multiply => zip_blocks::<4, _>(sums, values, |sum, &x| sum.fmul(x)),
            }
        }
        if self.activation == Function::Identity && dtype == DType::F32 {
            copy_words(words(sums), 1, bytemuck::cast_slice_mut(bytes));
        } else {
            emit(bytes, dtype, DType::F32, scratch, |out| apply_float(self.activation, [sums, &[], &[]], out));
        }
    }
}

/// The way from one block's sums to the result. Its `rows` count from the block's first.
pub struct BlockOutput<'a> {
    pub epilogue: &'a EpilogueReader<'a>,
    pub operands: &'a Operands<'a>,
    pub block: &'a Block,
    pub tile: &'a mut Tile,
    /// The sums of the earlier stretches of K. It is empty if there is only one.
    pub carried: &'a mut [V],
}

impl BlockOutput<'_> {
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.epilogue.is_plain(self.tile.dtype())
    }

    #[inline]
    fn in_result(&self, rows: Range<usize>) -> Range<usize> {
        self.block.rows.start + rows.start..self.block.rows.start + rows.end
    }

    /// Where plain sums for some rows belong.
    #[inline]
    pub fn in_place(&mut self, rows: Range<usize>) -> Sums<'_> {
        self.tile.sums(self.block.plane, self.in_result(rows))
    }

    /// Stores plain sums for the columns after the first `skip`.
    #[inline]
    pub fn copy(&mut self, rows: Range<usize>, skip: usize, sums: &[V]) {
        let columns = self.block.columns.start + skip..self.block.columns.end;
        self.tile.copy_rows(self.block.plane, self.in_result(rows), columns, words(sums), 4 * self.block.pitch);
    }

    /// Finishes some rows, the first of which `sums` starts with. An integer epilogue needs the `totals`.
    #[inline(never)]
    pub fn store(&mut self, rows: Range<usize>, sums: &mut [V], totals: Option<&Totals>, scratch: &mut [V]) {
        let block = self.block;
        if !self.carried.is_empty() {
            let carried = &mut self.carried[rows.start * block.pitch..rows.end * block.pitch];
            if block.depth.end < self.operands.k {
                return zip_update(carried, sums, V::fadd);
            }
            zip_update(sums, carried, V::fadd);
        }
        if self.is_plain() {
            return self.copy(rows, 0, sums);
        }
        let (rows, dtype) = (self.in_result(rows), self.tile.dtype());
        let runs = self.tile.runs(block.plane, rows.clone());
        for ((row, bytes), sums) in rows.zip(runs).zip(sums.chunks_mut(block.pitch)) {
            let sums = &mut sums[..block.columns.len().div_ceil(4)];
            match self.epilogue {
                EpilogueReader::Float(epilogue) => epilogue.finish_row(row, sums, bytes, dtype, scratch),
                EpilogueReader::Integer(epilogue) => {
                    let totals = totals.expect("from the integer kernel");
                    epilogue.remove_zero_points(self.operands, block, row, totals, sums, scratch);
                    epilogue.requantize(row, sums, dtype, scratch);
                    store(bytes, dtype, dtype.wide(), sums);
                }
            }
        }
    }
}
