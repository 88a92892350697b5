//! The blocked f32 product of one tile. A block of B stays in the L2 cache, while strips of A's rows cross it.

use std::ops::Range;

use super::block::{Block, depth_blocks};
use super::epilogue::BlockOutput;
use super::method::Blocking;
use super::micro::{self, Columns, FloatParams, MAX_ROWS, Rows};
use super::operands::{Operands, RhsReader};
use super::pack::{Panels, Patches, pack_rows};
use crate::codes::{MIN_GROUP, PANEL};
use crate::cpu::ranges::pieces;
use crate::cpu::scratch::carve;
use crate::cpu::simd::{V, words};
use crate::cpu::tile::Sums;
use crate::cpu::tuning::product::float::PACKED_ROWS;

#[inline(never)]
pub fn multiply(
    operands: &Operands,
    blocking: &Blocking,
    block: &Block,
    output: &mut BlockOutput,
    mut scratch: &mut [V],
) {
    // If K is one block, each strip is finished before the next begins, and they can all use the same room.
    let kept_rows = if operands.k > blocking.depth { block.rows.len() } else { 0 };
    let sums = carve(&mut scratch, (kept_rows + MAX_ROWS) * block.pitch * 4);
    let (a_start, a_step, a_row_step) =
        (operands.a_start(block), operands.a.operand.step(), operands.a.operand.row_step());
    let sums_are_result = output.is_plain() && kept_rows == 0;

    for depth in depth_blocks(block.depth.clone(), blocking.depth, if blocking.packs_b { MIN_GROUP } else { 4 }) {
        let mut scratch = &mut *scratch;
        let b = columns(operands, blocking, block, &depth, &mut scratch);
        let accumulate = depth.start > block.depth.start;
        for chunk in pieces(0..block.rows.len(), PACKED_ROWS) {
            let (at, mut scratch) = (a_start + chunk.start * a_row_step + depth.start * a_step, &mut *scratch);
            let rows = if blocking.packs_a {
                pack_rows(&operands.a, at, chunk.len(), depth.len(), &mut scratch)
            } else {
                Rows { words: &operands.a.words[at..], pitch: a_row_step, count: chunk.len() }
            };
            let mut done = 0;
            while done < rows.count {
                let registers = blocking.registers_for(rows.count - done);
                let (kernel, count) =
                    (micro::kernel(registers, blocking.semiring), registers.rows.min(rows.count - done));
                let a = Rows { words: &rows.words[done * rows.pitch..], count, ..rows };
                let strip = chunk.start + done..chunk.start + done + count;

                // Sums that need nothing more go straight to the result, as far as the kernel's whole tiles fit it.
                let direct_panels = if sums_are_result && count == registers.rows {
                    block.columns.len() / (registers.panels * PANEL) * registers.panels
                } else {
                    0
                };
                if direct_panels > 0 {
                    let (b, sums) = (Columns { panels: direct_panels, ..b }, output.in_place(strip.clone()));
                    kernel(&mut FloatParams { a, b, depth: depth.len(), sums, accumulate });
                }
                // The other panels go through the scratch, which has room for the kernel to overrun them.
                if direct_panels < b.panels {
                    let b =
                        Columns { words: &b.words[direct_panels * b.pitch..], panels: b.panels - direct_panels, ..b };
                    let room = &mut sums[strip.start.min(kept_rows) * block.pitch..];
                    let sums = Sums::new(room, registers.rows, block.pitch);
                    kernel(&mut FloatParams { a, b, depth: depth.len(), sums, accumulate });
                    if direct_panels > 0 {
                        output.copy(strip, direct_panels * PANEL, room);
                    } else if depth.end == block.depth.end {
                        output.store(strip, room, None, scratch);
                    }
                }
                done += count;
            }
        }
    }
}

/// A block of B: in place, or packed into room that is taken from `scratch`.
fn columns<'a>(
    operands: &'a Operands,
    blocking: &Blocking,
    block: &Block,
    depth: &Range<usize>,
    scratch: &mut &'a mut [V],
) -> Columns<'a> {
    let shape = Panels { columns: block.columns.len(), depth: depth.len() };
    let (panels, first_panel) = (shape.count(), block.columns.start / PANEL);
    let packed = carve(scratch, if blocking.packs_b { panels * shape.pitch() } else { 0 });
    match &operands.b {
        RhsReader::Matrix(b) => {
            let step = b.operand.row_step();
            let at = operands.b_start(b, block) + depth.start * step;
            if !blocking.packs_b {
                return Columns { words: &b.words[at..], step, pitch: PANEL, panels };
            }
            shape.pack(b, at, packed, scratch);
        }
        RhsReader::Image(x, window) => {
            let at = x.operand.locate(operands.batch, block.plane);
            Patches { x, window, at, pixels: block.columns.clone() }.pack(&shape, depth.start, packed, scratch);
        }
        RhsReader::Weights(weights) if !blocking.packs_b => {
            let words = weights.dense_from(first_panel, depth.start);
            return Columns { words, step: PANEL, pitch: operands.k * PANEL, panels };
        }
        RhsReader::Weights(weights) => {
            for (p, panel) in (first_panel..).zip(packed.chunks_mut(shape.pitch() / 4)) {
                weights.unpack(p, depth.clone(), panel, scratch);
            }
        }
    }
    Columns { words: words(packed), step: PANEL, pitch: shape.pitch(), panels }
}
