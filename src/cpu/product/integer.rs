//! One tile of an 8-bit product: exact for `matmulInteger`, or with A rounded group by group for `compute: 'int8'`.
//!
//! For each block of K, all the tile's rows of A become codes. Then each panel of B is put in the form that the dot
//! product takes, and the micro-kernel runs down the rows against it.

use std::ops::Range;

use super::block::{Block, depth_blocks};
use super::dots::{ColumnScales, Dot, DotParams, NibbleKernel, NibbleParams, RowScale};
use super::epilogue::BlockOutput;
use super::integer_pack::{expand_codes, make_signed, pack_bytes, padded_floats, round_to_bytes, round_to_shorts};
use super::operands::{Operands, RhsReader};
use super::requantize::Totals;
use super::row_dots::{self, RowKernel, RowParams};
use crate::codes::{DType, MIN_GROUP, PANEL, ZeroMode};
use crate::cpu::scratch::carve;
use crate::cpu::simd::{V, words, words_mut};
use crate::cpu::tuning::LINE_WORDS;
use crate::cpu::tuning::product::integer::{DEPTH, KERNEL_ROWS, MAX_GROUP, MAX_GROUP_OF_SHORTS, STREAMING_DEPTH};
use crate::cpu::weights::WeightsReader;
use crate::op::Section;

#[inline(never)]
pub fn multiply(operands: &Operands, dot: Dot, block: &Block, output: &mut BlockOutput, mut scratch: &mut [V]) {
    let product = BlockProduct::new(operands, dot, block);
    let sums = block.zeros(&mut scratch);
    let totals = product.zero_totals(&mut scratch);
    for depth in product.depth_blocks() {
        let mut scratch = &mut *scratch;
        let a = match product.group {
            Some(group) => product.round_a(&depth, group, &mut scratch),
            None => product.copy_a(&depth, totals.rows, &mut scratch),
        };
        let packed_b = product.pack_matrix(&depth, totals.columns, &mut scratch);
        let one_row_meets = product.weights.filter(|_| block.rows.len() == 1 && product.group.is_some());
        if let Some(kernel) = one_row_meets.and_then(|weights| row_dots::kernel(dot, weights, depth.len())) {
            product.multiply_row(kernel, &depth, &a, sums);
        } else if let Some(kernel) = one_row_meets.and(dot.nibble_kernel()).filter(|_| product.is_four_bit) {
            product.multiply_nibbles(kernel, &depth, &a, sums, scratch);
        } else {
            product.multiply_panels(&depth, &a, packed_b, sums, scratch);
        }
    }
    output.store(0..block.rows.len(), sums, Some(&totals), scratch);
}

/// A block, and the form that its operands take.
struct BlockProduct<'a> {
    operands: &'a Operands<'a>,
    block: &'a Block,
    dot: Dot,
    /// B, unless it is a matrix of bytes.
    weights: Option<&'a WeightsReader<'a>>,
    is_four_bit: bool,
    /// If A is floats, how many of them share a scale once they are rounded.
    group: Option<usize>,
    /// The most of K in a block.
    max_depth: usize,
}

/// The tile's rows of A, as codes, over one block of K.
struct RowCodes<'a> {
    words: &'a [u32],
    /// The groups of each row. Exact codes are one group, with no scales.
    groups: usize,
    /// For each strip of rows that the micro-kernel takes: group by group, the scale of each of its rows.
    scales: &'a [RowScale],
}

impl<'a> BlockProduct<'a> {
    fn new(operands: &'a Operands<'a>, dot: Dot, block: &'a Block) -> Self {
        let weights = if let RhsReader::Weights(weights) = &operands.b { Some(weights) } else { None };
        let is_four_bit = weights.is_some_and(|weights| weights.blocks().bits == 4);
        // A group of A never straddles two of B.
        let max_group = if dot == Dot::Pairs { MAX_GROUP_OF_SHORTS } else { MAX_GROUP };
        let group = weights
            .filter(|_| operands.a.domain == DType::F32)
            .map(|weights| 1 << weights.blocks().group_shift.min(max_group.ilog2()));
        let max_depth = if weights.is_some() && block.rows.len() < KERNEL_ROWS { STREAMING_DEPTH } else { DEPTH };
        Self { operands, block, dot, weights, is_four_bit, group, max_depth }
    }

    /// The words from one row of A's codes to the next: room for 16-bit codes, and a cache line to spread the rows.
    fn a_pitch(&self) -> usize {
        self.max_depth / 2 + LINE_WORDS
    }

    fn panels(&self) -> usize {
        self.block.columns.len().div_ceil(PANEL)
    }

    /// The rows that the micro-kernel takes at once, in the strip that holds `row`.
    #[inline(always)]
    fn strip_height(&self, row: usize) -> usize {
        if row < self.block.rows.len() / KERNEL_ROWS * KERNEL_ROWS { KERNEL_ROWS } else { 1 }
    }

    fn zero_totals<'s>(&self, scratch: &mut &'s mut [V]) -> Totals<'s> {
        let room = carve(scratch, self.block.rows.len().next_multiple_of(LINE_WORDS) + self.block.pitch * 4);
        room.fill(V::ZERO);
        let (columns, rows) = room.split_at_mut(self.block.pitch);
        Totals { rows: words_mut(rows), columns, code_bias: self.dot.bias().into() }
    }

    /// Cuts K into blocks of whole groups. What is left after the last whole group is a block of its own.
    fn depth_blocks(&self) -> impl Iterator<Item = Range<usize>> {
        let (Range { start, end }, unit) = (self.block.depth.clone(), self.group.unwrap_or(MIN_GROUP));
        let whole = end.next_multiple_of(MIN_GROUP) / unit * unit;
        depth_blocks(start..whole.min(end), self.max_depth, unit).chain((whole < end).then_some(whole..end))
    }

    /// Where each row of A has the start of `depth`.
    fn row_starts(&self, depth: &Range<usize>) -> impl Iterator<Item = usize> {
        let a = self.operands.a.operand;
        let (first, row_step) = (self.operands.a_start(self.block) + depth.start * a.step(), a.row_step());
        (0..self.block.rows.len()).map(move |i| first + i * row_step)
    }

    /// Rounds floats to codes, with a scale for each group.
    fn round_a<'s>(&self, depth: &Range<usize>, group: usize, scratch: &mut &'s mut [V]) -> RowCodes<'s> {
        let (rows, padded) = (self.block.rows.len(), depth.len().next_multiple_of(MIN_GROUP));
        let group = group.min(padded);
        let groups = padded / group;
        let codes = carve(scratch, rows * self.a_pitch());
        let scales: &mut [RowScale] = bytemuck::cast_slice_mut(carve(scratch, rows * groups * 2));
        let round = if self.dot == Dot::Pairs { round_to_shorts } else { round_to_bytes };
        for (i, (row, at)) in codes.chunks_mut(self.a_pitch() / 4).zip(self.row_starts(depth)).enumerate() {
            let height = self.strip_height(i);
            let in_strip = i & (height - 1);
            let row_scales = &mut scales[(i - in_strip) * groups + in_strip..];
            round(padded_floats(&self.operands.a, at, depth.len(), scratch), group, row, (row_scales, height));
        }
        RowCodes { words: words(codes), groups, scales }
    }

    /// Copies bytes as signed codes, and adds each row's to its total.
    fn copy_a<'s>(&self, depth: &Range<usize>, totals: &mut [u32], scratch: &mut &'s mut [V]) -> RowCodes<'s> {
        let codes = carve(scratch, self.block.rows.len() * self.a_pitch());
        for ((row, at), total) in codes.chunks_mut(self.a_pitch() / 4).zip(self.row_starts(depth)).zip(totals) {
            *total = total.wrapping_add(make_signed(&self.operands.a, at, depth.len(), self.dot, row, scratch));
        }
        RowCodes { words: words(codes), groups: 1, scales: &[] }
    }

    /// Packs a matrix B into panels of codes, and adds each column's to its total. Weights are packed already.
    fn pack_matrix<'s>(&self, depth: &Range<usize>, totals: &mut [V], scratch: &mut &'s mut [V]) -> &'s [[V; 2]] {
        let RhsReader::Matrix(b) = &self.operands.b else { return &[] };
        let packed = carve(scratch, self.panels() * depth.len().next_multiple_of(MIN_GROUP) * PANEL / 4);
        pack_bytes(b, self.operands.b_start(b, self.block), depth, self.block.columns.len(), totals, packed, scratch);
        packed.as_chunks().0
    }

    /// Adds the products of one row with each panel of plain weights to `sums`.
    fn multiply_row(&self, kernel: RowKernel, depth: &Range<usize>, a: &RowCodes, sums: &mut [V]) {
        let weights = self.weights.expect("the kernel was chosen for weights");
        let (blocks, first_panel) = (weights.blocks(), self.block.columns.start / PANEL);
        let params = RowParams {
            a: a.words,
            row_scales: &a.scales[..a.groups],
            codes: weights.panel_rows(Section::Values, first_panel, depth.start * blocks.bits * PANEL / 8),
            scales: weights.panel_rows(Section::Scales, first_panel, (depth.start >> blocks.group_shift) * 2 * PANEL),
            bias: self.dot.bias(),
            zero: blocks.zero,
        };
        kernel(&params, &mut sums.as_chunks_mut().0[..self.panels()]);
    }

    /// As `multiply_row`, for 4-bit weights with any tables.
    fn multiply_nibbles(
        &self,
        kernel: NibbleKernel,
        depth: &Range<usize>,
        a: &RowCodes,
        sums: &mut [V],
        scratch: &mut [V],
    ) {
        let weights = self.weights.expect("only weights have 4 bits");
        for (panel, sums) in (self.block.columns.start / PANEL..).zip(&mut sums.as_chunks_mut().0[..self.panels()]) {
            let mut scratch = &mut *scratch;
            let (b, tables) = (weights.codes(panel, depth, &mut scratch), weights.tables(panel, depth, scratch));
            kernel(
                &NibbleParams { a: a.words, row_scales: &a.scales[..a.groups], b, tables, first_k: depth.start },
                sums,
            );
        }
    }

    /// Adds the products of `a` with each panel of B to `sums`.
    #[inline(always)]
    fn multiply_panels(
        &self,
        depth: &Range<usize>,
        a: &RowCodes,
        packed_b: &[[V; 2]],
        sums: &mut [V],
        mut scratch: &mut [V],
    ) {
        let (dot, rows, padded) = (self.dot, self.block.rows.len(), depth.len().next_multiple_of(MIN_GROUP));
        let reads_in_place = !self.is_four_bit && dot != Dot::Pairs && dot.bias() == 0;
        let has_offsets = self
            .weights
            .map(WeightsReader::blocks)
            .is_some_and(|blocks| blocks.zero != 0.0 || blocks.zero_mode != ZeroMode::Shared);
        let expanded = carve(&mut scratch, padded * 4).as_chunks_mut().0;
        let column_scales: &mut [ColumnScales] =
            bytemuck::cast_slice_mut(carve(&mut scratch, self.group.map_or(0, |_| a.groups * 2 * PANEL)));
        let (a_pitch, sums_pitch, group) = (self.a_pitch(), self.block.pitch, padded / a.groups);

        for p in 0..self.panels() {
            let (panel, mut scratch) = (self.block.columns.start / PANEL + p, &mut *scratch);
            let codes = match self.weights {
                Some(weights) => weights.codes(panel, depth, &mut scratch),
                None => &packed_b[p * padded / 4..][..padded / 4],
            };
            self.read_column_scales(panel, depth, group, column_scales, scratch);
            let b = if reads_in_place { codes } else { expand_codes(codes, self.is_four_bit, dot, expanded) };
            let (group_steps, mut i) = (b.len() / a.groups, 0);
            while i < rows {
                let height = self.strip_height(i);
                dot.kernel(height)(&mut DotParams {
                    a: &a.words[i * a_pitch..],
                    a_pitch,
                    b,
                    group_steps,
                    sums: &mut sums[i * sums_pitch + 2 * p..],
                    sums_pitch,
                    column_scales,
                    row_scales: a.scales.get(i * a.groups..).unwrap_or_default(),
                    has_offsets,
                });
                i += height;
            }
        }
    }

    /// Fills `into` with the scales of a panel for each `group` steps of `depth`, if A is rounded.
    #[inline(always)]
    fn read_column_scales(
        &self,
        panel: usize,
        depth: &Range<usize>,
        group: usize,
        into: &mut [ColumnScales],
        scratch: &mut [V],
    ) {
        let (Some(weights), Some(_)) = (self.weights, self.group) else { return };
        let (tables, bias) = (weights.tables(panel, depth, scratch), V::float(self.dot.bias().into()));
        into.iter_mut().enumerate().for_each(|(g, scales)| *scales = tables.linear(depth.start + g * group, bias));
    }
}
