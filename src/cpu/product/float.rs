//! The blocked f32 product of one tile. A block of B stays in the L2 cache, while strips of A's rows cross it.

use std::ops::Range;

use super::epilogue::Output;
use super::micro::{Call, Columns, MAX_ROWS, Rows};
use super::pack::{Panels, Patches, stage_rows};
use super::plan::Blocking;
use super::{Block, Job, Right, depth_blocks};
use crate::codes::{MIN_GROUP, PANEL};
use crate::cpu::access::pieces;
use crate::cpu::queue::carve;
use crate::cpu::simd::{V, words};
use crate::cpu::tile::Sums;

/// The rows of A that are staged at once, if it cannot be read in place. Every kernel's rows divide it.
const STAGED_ROWS: usize = 48;

#[inline(never)]
pub(super) fn multiply(job: &Job, blocking: &Blocking, block: &Block, output: &mut Output, mut scratch: &mut [V]) {
    // If K is one block, each strip is finished before the next begins, and they can all use the same room.
    let kept_rows = if job.k > blocking.depth { block.rows.len() } else { 0 };
    let (sums, a_start) = (carve(&mut scratch, (kept_rows + MAX_ROWS) * block.pitch * 4), job.a_start(block));
    let (a_step, a_row_step) = (job.a.operand.step(), job.a.operand.row_step());

    for depth in depth_blocks(block.depth.clone(), blocking.depth, if blocking.packs_b { MIN_GROUP } else { 4 }) {
        let mut scratch = &mut *scratch;
        let b = columns(job, blocking, block, &depth, &mut scratch);
        for chunk in pieces(0..block.rows.len(), STAGED_ROWS) {
            let (at, mut scratch) = (a_start + chunk.start * a_row_step + depth.start * a_step, &mut *scratch);
            let rows = if job.a.is_in_place() {
                Rows { words: &job.a.region.view()[at..], pitch: a_row_step, count: chunk.len() }
            } else {
                stage_rows(&job.a, at, chunk.len(), depth.len(), &mut scratch)
            };
            let mut done = 0;
            while done < rows.count {
                let (kernel, row) = (blocking.kernel(rows.count - done), chunk.start + done);
                let count = kernel.rows.min(rows.count - done);
                let a = Rows { words: &rows.words[done * rows.pitch..], count, ..rows };
                let (strip, accumulate) = (row..row + count, depth.start > block.depth.start);
                // Sums that need nothing more go straight to the result, as far as the kernel fits it.
                let fits = output.is_plain() && kept_rows == 0 && count == kernel.rows;
                let whole = if fits { block.columns.len() / (kernel.panels * PANEL) * kernel.panels } else { 0 };
                if whole > 0 {
                    let (b, sums) = (Columns { panels: whole, ..b }, output.in_place(strip.clone()));
                    (kernel.run)(&mut Call { a, b, depth: depth.len(), sums, accumulate });
                }
                if whole < b.panels {
                    let b = Columns { words: &b.words[whole * b.pitch..], panels: b.panels - whole, ..b };
                    let room = &mut sums[row.min(kept_rows) * block.pitch..];
                    let sums = Sums::new(room, kernel.rows, block.pitch);
                    (kernel.run)(&mut Call { a, b, depth: depth.len(), sums, accumulate });
                    if whole > 0 {
                        output.copy(strip, whole * PANEL, room);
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
    job: &'a Job,
    blocking: &Blocking,
    block: &Block,
    depth: &Range<usize>,
    scratch: &mut &'a mut [V],
) -> Columns<'a> {
    let shape = Panels { columns: block.columns.len(), depth: depth.len() };
    let (panels, first_panel) = (shape.count(), block.columns.start / PANEL);
    let packed = carve(scratch, if blocking.packs_b { panels * shape.pitch() } else { 0 });
    match &job.b {
        Right::Matrix(b) => {
            let step = b.operand.row_step();
            let at = job.b_start(b, block) + depth.start * step;
            if !blocking.packs_b {
                return Columns { words: &b.region.view()[at..], step, pitch: PANEL, panels };
            }
            shape.pack(b, at, packed, scratch);
        }
        Right::Image(x, window) => {
            let at = x.operand.locate(&job.batch, block.plane);
            Patches { x, window, at, pixels: block.columns.clone() }.pack(&shape, depth.start, packed, scratch);
        }
        Right::Weights(weights) if !blocking.packs_b => {
            let words = weights.dense_from(first_panel, depth.start);
            return Columns { words, step: PANEL, pitch: job.k * PANEL, panels };
        }
        Right::Weights(weights) => {
            for (p, panel) in (first_panel..).zip(packed.chunks_mut(shape.pitch() / 4)) {
                weights.unpack(p, depth.clone(), panel, scratch);
            }
        }
    }
    Columns { words: words(packed), step: PANEL, pitch: shape.pitch(), panels }
}
