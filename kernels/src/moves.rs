//! Kernels that move elements one a unit.

use cubecl::prelude::*;
use webgemm_abi::codes::DType;

use crate::arguments::{CopyToPart, Embedding, Gather, Scatter, View};
use crate::grid::global_unit;
use crate::lanes::U4;
use crate::scan::add;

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

/// Each unit looks through its row's updates for those of its own element, so they are applied in order.
#[cube]
pub fn scatter(args: Scatter, out: &mut [u32]) {
    let (unit, x, indices, updates, extent) = (global_unit(), args.x(), args.indices(), args.updates(), args.extent());
    if unit >= args.units() {
        terminate!();
    }
    let (starts, column) = (args.rows().locate(unit / extent), unit % extent);
    let mut next = 0u32;
    if args.are_sorted() {
        next = first_update_of(args, indices.pick(starts), column);
    }
    let mut value = x.read(U4::new(x.pick(starts) + column * x.step())).extract(0usize);
    while next < args.count() {
        if read_index(indices, indices.pick(starts) + next * indices.step(), extent) == column {
            let update = updates.read(U4::new(updates.pick(starts) + next * updates.step())).extract(0usize);
            value = select(args.adds(), add(value, update, args.domain()), update);
        } else if args.are_sorted() {
            break;
        }
        next += 1;
    }
    out[unit as usize] = value;
}

/// How many of a row's sorted indices are below `column`.
#[cube]
fn first_update_of(args: Scatter, start: u32, column: u32) -> u32 {
    let mut low = 0u32;
    let mut high = args.count();
    while low < high {
        let middle = (low + high) / 2;
        if read_index(args.indices(), start + middle * args.indices().step(), args.extent()) < column {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    low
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
