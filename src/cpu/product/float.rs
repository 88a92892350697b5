//! The blocked f32 product of one tile. A block of A stays in the L2 cache, and each panel of B in L1 while it is used.

use super::micro::{Call, MAX_PANELS};
use super::pack::{Panels, Patches};
use super::plan::Variant;
use super::{Block, Job, Right, depth_blocks};
use crate::codes::{MIN_GROUP, PANEL};
use crate::cpu::queue::carve;
use crate::cpu::simd::{V, words};

/// A matrix of at most this many words stays in the L1 cache, so packing it would gain nothing.
const IN_PLACE_WORDS: usize = 6 * 1024;

#[inline(never)]
pub(super) fn multiply(job: &Job, variant: &Variant, block: &mut Block, scratch: &mut [V]) {
    let kernel = variant.kernel;
    let (rows, columns) = (block.rows.len(), block.columns.len());
    if job.k == 0 {
        return block.clear();
    }
    // With few rows, weights stream from memory, which is faster in long runs.
    let streams = matches!(job.b, Right::Weights(_)) && rows <= 32;
    for depth in depth_blocks(job.k, if streams { variant.depth.max(1024) } else { variant.depth }, MIN_GROUP) {
        let mut scratch = &mut *scratch;
        let a_panels = Panels { lines: rows, depth: depth.len(), per_panel: kernel.rows, width: kernel.width };
        let b_panels = Panels { lines: columns, depth: depth.len(), per_panel: PANEL, width: PANEL };
        let (a, a_step) = (carve(&mut scratch, a_panels.count() * a_panels.pitch()), job.a.operand.step());
        a_panels.pack(&job.a, job.a_start(block) + depth.start * a_step, job.a.operand.row_step(), a_step, a, scratch);

        // The words of B, with the distances between its panels and between its steps.
        let (b, b_pitch, b_step): (&[u32], _, _) = match &job.b {
            Right::Matrix(b) => {
                let (step, row_step) = (b.operand.step(), b.operand.row_step());
                let at = job.b_start(b, block) + depth.start * row_step;
                if b.is_direct() && step == 1 && row_step.saturating_mul(depth.len()) <= IN_PLACE_WORDS {
                    (&b.region.view()[at..], PANEL, row_step)
                } else {
                    let packed = carve(&mut scratch, b_panels.count() * b_panels.pitch());
                    b_panels.pack(b, at, step, row_step, packed, scratch);
                    (words(packed), b_panels.pitch(), PANEL)
                }
            }
            Right::Image(x, window) => {
                let packed = carve(&mut scratch, b_panels.count() * b_panels.pitch());
                let patches =
                    Patches { x, window, at: x.operand.locate(&job.batch, block.plane), pixels: block.columns.clone() };
                patches.pack(&b_panels, depth.start, packed, scratch);
                (words(packed), b_panels.pitch(), PANEL)
            }
            Right::Weights(_) => (&[], 0, PANEL),
        };

        for first in (0..b_panels.count()).step_by(kernel.panels) {
            let (mut panels, mut scratch): ([&[u32]; MAX_PANELS], _) = ([&[]; MAX_PANELS], &mut *scratch);
            for (p, panel) in (first..).zip(&mut panels[..kernel.panels]) {
                // Past the last panel, the kernel repeats it into columns that are never stored.
                let p = p.min(b_panels.count() - 1);
                *panel = match &job.b {
                    Right::Weights(weights) => {
                        let buffer = carve(&mut scratch, depth.len().next_multiple_of(MIN_GROUP) * (PANEL + 1));
                        words(weights.floats(block.columns.start / PANEL + p, depth.clone(), buffer))
                    }
                    _ => &b[p * b_pitch..],
                };
            }
            (kernel.run)(Call {
                a: words(a),
                b: panels,
                b_step,
                depth: depth.len(),
                sums: &mut block.sums[2 * first..],
                pitch: block.pitch,
                strips: a_panels.count(),
                a_pitch: a_panels.pitch(),
                accumulate: depth.start > 0,
            });
        }
    }
}
