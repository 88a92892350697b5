//! Plans that move elements.

use webgemm_abi::kernels::shader;

use super::arguments::{self, Axes, Rhs, View};
use super::heuristics::scatter::{FEW_UPDATES, MANY_READS, MANY_UPDATES};
use super::planner::Planner;
use crate::layout::dims;
use crate::op::{Embedding, Gather, Operand, Output, Scatter};

pub fn gather(planner: &mut Planner, op: &Gather, out: &Output) {
    let args = arguments::Gather {
        shape: Axes(op.shape),
        x: View::singly(&op.x),
        indices: View::singly(&op.indices),
        extent: op.extent,
        stride: op.stride,
        units: out.len,
    };
    planner.dispatch_units(shader::GATHER, &args, out.value, out.len);
}

pub fn sorts_updates(count: usize, len: usize) -> bool {
    count > MANY_UPDATES || count > FEW_UPDATES && count as u64 * len as u64 > MANY_READS
}

pub fn scatter(planner: &mut Planner, op: &Scatter, out: &Output) {
    let (&extent, rows) = op.shape.split_last().expect("an axis");
    let args = arguments::Scatter {
        rows: Axes::of(rows),
        x: View::singly(&op.x),
        indices: View::singly(&op.indices),
        updates: View::singly(&op.updates),
        axes: Axes::of(&[]),
        span_totals: op.span_totals.map_or_else(View::unused, |totals| View::singly(&totals)),
        domain: op.x.dtype.wide(),
        adds: op.adds,
        are_sorted: op.are_sorted,
        extent,
        count: op.count,
        units: out.len,
    };
    planner.dispatch_units(shader::SCATTER, &args, out.value, out.len);
}

/// Each piece of the weights gets a pass over the whole result, which fills the rows whose ids it has.
pub fn embedding(planner: &mut Planner, op: &Embedding, out: &Output) {
    for piece in &op.pieces {
        let rows = [out.len / piece.k];
        let args = arguments::Embedding {
            rows: Axes::of(&rows),
            ids: View::singly(&Operand { strides: dims(&[1]), ..op.ids }),
            weights: Rhs::weights(piece, rows.len()),
            all_columns: op.columns,
            first_column: piece.first_column,
            columns: piece.columns,
            k: piece.k,
            units: out.len,
        };
        planner.dispatch_units(shader::EMBEDDING, &args, out.value, out.len);
    }
}
