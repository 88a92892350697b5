//! Operations that move elements without arithmetic: gather, concat and embedding.

use super::Planner;
use super::access::{RUN, pieces, store};
use super::product::WeightsReader;
use super::queue::carve;
use super::simd::{words, words_mut};
use super::tile::{Grid, Target};
use crate::codes::{DType, PANEL};
use crate::op::{Embedding, Gather, Part};

/// An index, wrapped if it is negative and clamped to `extent`.
fn resolve(bits: u32, dtype: DType, extent: usize) -> usize {
    let index =
        if dtype == DType::I32 && (bits as i32) < 0 { (bits as i32 + extent as i32).max(0) as u32 } else { bits };
    (index as usize).min(extent - 1)
}

/// A grid over `rows` of `columns`, whose tiles are whole rows where those are short.
fn row_grid(planner: &Planner, rows: usize, columns: usize) -> Grid {
    let share = planner.share(rows * columns);
    Grid::new([1, rows, columns], [1, share.div_ceil(columns), share.next_multiple_of(16)])
}

pub(super) fn gather(planner: &mut Planner, op: Gather, target: Target) {
    let Gather { shape, extent, stride, .. } = op;
    let (domain, columns) = (target.dtype.wide(), shape[shape.len() - 1]);
    let (x, indices) = (planner.reader(&op.x, domain), planner.reader(&op.indices, op.indices.dtype));
    let grid = row_grid(planner, shape.iter().product::<usize>() / columns, columns);
    planner.stages.push(grid.stage(target, move |tile, scratch| {
        let (step, index_step) = (x.operand.step(), indices.operand.step());
        for row in tile.rows() {
            for piece in pieces(tile.columns(), RUN) {
                let [at, index_at] =
                    [&x, &indices].map(|input| input.operand.locate(&shape, row * columns + piece.start));
                let shift = |i: usize| {
                    resolve(indices.region.view()[index_at + i * index_step], indices.domain, extent) * stride
                };
                let run = &mut scratch[..piece.len().div_ceil(4)];
                // One index often serves the whole run.
                let span = if index_step == 0 { piece.len() } else { 1 };
                for (i, into) in words_mut(run)[..piece.len()].chunks_mut(span).enumerate() {
                    x.copy_raw(at + i * step + shift(i), step, into);
                }
                x.widen(run);
                store(tile.run(0, row, piece), target.dtype, domain, run);
            }
        }
    }));
}

pub(super) fn insert(planner: &mut Planner, part: Part, target: Target) {
    let Part { shape, first_column, columns, row_length, .. } = part;
    let (domain, rows) = (target.dtype.wide(), shape.iter().product::<usize>() / columns);
    let x = planner.reader(&part.x, domain);
    let grid = Grid { first_column, row_length, ..row_grid(planner, rows, columns) };
    planner.stages.push(grid.stage(target, move |tile, mut scratch| {
        let spare = carve(&mut scratch, RUN);
        for row in tile.rows() {
            for piece in pieces(tile.columns(), RUN) {
                let run = x.read(&shape, row * columns + piece.start..row * columns + piece.end, 0, scratch);
                let bytes = tile.run(0, row, piece);
                super::access::emit(bytes, target.dtype, domain, spare, |out| out.copy_from_slice(run));
            }
        }
    }));
}

pub(super) fn embedding(planner: &mut Planner, op: Embedding, target: Target, len: usize) {
    let (k, ids) = (op.pieces[0].k, planner.reader(&op.ids, op.ids.dtype));
    let weights: Vec<_> = op.pieces.iter().map(|piece| WeightsReader::new(planner, piece)).collect();
    let grid = Grid::new([1, len / k, k], [1, planner.share(len / k).min(64), k]);
    planner.stages.push(grid.stage(target, move |tile, mut scratch| {
        let panel = carve(&mut scratch, RUN / 4 * PANEL);
        for row in tile.rows() {
            let id = resolve(ids.get(ids.operand.offset + row), ids.domain, op.columns);
            let piece = weights.iter().rfind(|piece| piece.packed.first_column <= id).expect("the first starts at 0");
            let column = id - piece.packed.first_column;
            for depth in pieces(0..k, RUN / 4) {
                piece.unpack(column / PANEL, depth.clone(), panel, scratch);
                let out = bytemuck::cast_slice_mut(tile.run(0, row, depth));
                super::access::copy_words(&words(panel)[column % PANEL..], PANEL, out);
            }
        }
    }));
}
