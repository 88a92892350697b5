//! Kernels that move elements without arithmetic, one a unit.

use cubecl::prelude::*;
use webgemm_abi::codes::DType;

use crate::arguments::{CopyToPart, Embedding, Gather, View};
use crate::grid::global_unit;
use crate::lanes::U4;

/// It stores single words, so the part may start and end anywhere.
#[cube]
pub fn copy_to_part(args: CopyToPart, out: &mut [u32]) {
    let (unit, x) = (global_unit(), args.x());
    if unit < args.units() {
        let at = x.pick(args.shape().locate(unit));
        out[args.part().locate(unit) as usize] = x.read(U4::new(at)).extract(0usize);
    }
}

/// The index at `at`, wrapped if it is negative and clamped to `extent`.
#[cube]
fn read_index(indices: View, at: u32, extent: u32) -> u32 {
    let mut index = indices.fetch(U4::new(at)).extract(0usize);
    if indices.dtype().is(DType::I32) && i32::reinterpret(index) < 0 {
        index = i32::reinterpret(index + extent).max(0) as u32;
    }
    index.min(extent - 1)
}

#[cube]
pub fn gather(args: Gather, out: &mut [u32]) {
    let (unit, x, indices) = (global_unit(), args.x(), args.indices());
    if unit < args.units() {
        let at = args.shape().locate(unit);
        let index = read_index(indices, indices.pick(at), args.extent());
        out[unit as usize] = x.read(U4::new(x.pick(at) + index * args.stride())).extract(0usize);
    }
}

/// Fills the rows whose id is among this piece's columns.
#[cube]
pub fn embedding(args: Embedding, out: &mut [u32]) {
    let (unit, ids, weights) = (global_unit(), args.ids(), args.weights());
    let (row, k) = (unit / args.k(), unit % args.k());
    // An id before the piece wraps round, and so is beyond it too.
    let column = read_index(ids, ids.pick(args.rows().locate(row)), args.all_columns()) - args.first_column();
    if unit < args.units() && column < args.columns() {
        let first = column / 4 * 4;
        let values = weights.decode(0, k, first, weights.fetch(0, k, first));
        out[unit as usize] = values.extract_dynamic((column % 4) as usize);
    }
}
