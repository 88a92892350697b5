//! Gathers and scatters, in which a unit makes one element.

use cubecl::prelude::*;
use webgemm_abi::codes::{DType, SCAN_SPAN};

use crate::arguments::{CopyToPart, Embedding, Gather, Scatter, View};
use crate::grid::global_unit;
use crate::lanes::{U4, add_bits};

/// It stores single words, so the part may start and end anywhere.
#[cube]
pub fn copy_to_part(args: CopyToPart, out: &mut [u32]) {
    let (unit, x) = (global_unit(), args.x());
    if unit < args.units() {
        let at = x.pick(args.shape().locate(unit));
        out[args.part().locate(unit) as usize] = word(x, at);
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
        out[unit as usize] = word(x, x.pick(at) + index * args.stride());
    }
}

/// Each unit looks through its row's updates for those of its own element, so they are applied in order.
#[cube]
pub fn scatter(args: Scatter, out: &mut [u32]) {
    let (unit, x, extent, span) = (global_unit(), args.x(), args.extent(), comptime!(SCAN_SPAN as u32));
    if unit >= args.units() {
        terminate!();
    }
    let (row, column) = (unit / extent, unit % extent);
    let starts = args.rows().locate(row);
    let (indices, updates) = (args.indices().pick(starts), args.updates().pick(starts));
    let mut value = word(x, x.pick(starts) + column * x.step());
    let mut next = 0u32;
    let mut end = args.count();
    if args.are_sorted() {
        next = first_update_of(args, indices, column);
        end = first_update_of(args, indices, column + 1);
        // Unless they are added, only the last counts.
        next = select(args.adds(), next, next.max(end.max(1) - 1));
    }
    while next < end {
        if args.are_sorted() && next % span == 0 && next + span <= end {
            let at = args.span_totals().offset() + row * ((args.count() + span - 1) / span) + next / span;
            value = add_bits(value, word(args.span_totals(), at), args.domain());
            next += span;
        } else {
            if args.are_sorted() || read_index(args.indices(), indices + next * args.indices().step(), extent) == column
            {
                let update = word(args.updates(), updates + next * args.updates().step());
                value = select(args.adds(), add_bits(value, update, args.domain()), update);
            }
            next += 1;
        }
    }
    out[unit as usize] = value;
}

/// One element, widened.
#[cube]
fn word(view: View, at: u32) -> u32 {
    view.read(U4::new(at)).extract(0usize)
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
