//! The part of a product that a kernel is asked for, and how it cuts K.

use std::ops::Range;

use crate::cpu::ranges::pieces;
use crate::cpu::reader::Reader;
use crate::cpu::scratch::carve;
use crate::cpu::simd::V;
use crate::cpu::tuning::LINE_WORDS;

/// One tile of one product of the batch, over all of K or one stretch of it.
pub struct Block {
    pub plane: usize,
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    pub depth: Range<usize>,
    /// The vectors of a row of sums, with room for the micro-kernels to overrun it.
    pub pitch: usize,
}

impl Block {
    /// It has none of K yet.
    pub fn new(plane: usize, rows: Range<usize>, columns: Range<usize>) -> Self {
        // An odd number of cache lines keeps the rows in different cache sets.
        let pitch = columns.len().next_multiple_of(2 * LINE_WORDS) / 4 + LINE_WORDS / 4;
        Self { plane, rows, columns, depth: 0..0, pitch }
    }

    /// Takes room for the sums of every row from `scratch`, and clears it.
    pub fn zeros<'a>(&self, scratch: &mut &'a mut [V]) -> &'a mut [V] {
        let sums = carve(scratch, self.rows.len() * self.pitch * 4);
        sums.fill(V::ZERO);
        sums
    }
}

/// Cuts part of K into equal blocks of at most `most`, each a multiple of `unit`, so that the last is no sliver.
pub fn depth_blocks(depth: Range<usize>, most: usize, unit: usize) -> impl Iterator<Item = Range<usize>> {
    let count = depth.len().div_ceil(most).max(1);
    pieces(depth.clone(), depth.len().div_ceil(count).max(1).next_multiple_of(unit))
}

/// Reads an operand that has the axes of the result, in the columns of one block.
#[derive(Clone, Copy)]
pub struct BlockReader<'a> {
    reader: Reader<'a>,
    /// Where row 0 of the block's plane has the block's first column.
    start: usize,
    len: usize,
}

impl<'a> BlockReader<'a> {
    pub fn new(reader: Reader<'a>) -> Self {
        Self { reader, start: 0, len: 0 }
    }

    pub fn seek(&mut self, batch: &[usize], block: &Block) {
        let x = self.reader.operand;
        self.len = block.columns.len();
        if !x.is_constant() {
            self.start = x.locate(batch, block.plane) + block.columns.start * x.step();
        }
    }

    #[inline]
    pub fn row<'b>(&'b self, row: usize, scratch: &'b mut [V]) -> &'b [V] {
        let x = self.reader.operand;
        self.reader.run(self.start + row * x.row_step(), x.step(), self.len, scratch)
    }
}
