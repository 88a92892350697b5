//! Kernels that move elements without arithmetic, one a unit: gather, which also serves concat, and embedding.

use cubecl::prelude::*;

use crate::abi::word::gather::{EXTENT, STRIDE};
use crate::abi::word::{COLUMNS, COUNT, DEPTH, FIRST_COLUMN, ROW_LENGTH};
use crate::codes::DType;
use crate::read::{U4, global_unit, locate, named, quad};
use crate::right::{decode_right, fetch_right};

/// The index at `at`, wrapped if it is negative and clamped to the extent.
#[cube]
fn index_at(parameters: &[U4], indices: &[U4], at: u32, how: u32) -> u32 {
    let extent = named(parameters, EXTENT);
    let mut index = crate::read::fetch(indices, U4::new(at), how).extract(0usize);
    if how % 8 == comptime!(DType::I32 as u32) && i32::reinterpret(index) < 0 {
        index = i32::reinterpret(index + extent).max(0) as u32;
    }
    index.min(extent - 1)
}

#[cube]
pub fn gather(flags: &[u32], parameters: &[U4], x: &[U4], indices: &[U4], out: &mut [u32]) {
    let unit = global_unit();
    if unit < named(parameters, COUNT) {
        let (at, columns) = (locate(parameters, 0usize, unit), named(parameters, COLUMNS));
        let shift = index_at(parameters, indices, at.extract(1usize), flags[1]) * named(parameters, STRIDE);
        let place = unit / columns * named(parameters, ROW_LENGTH) + named(parameters, FIRST_COLUMN) + unit % columns;
        out[place as usize] = quad(x, U4::new(at.extract(0usize) + shift), flags[0]).extract(0usize);
    }
}

/// Fills the rows whose id is among this piece's columns.
#[cube]
pub fn embedding(flags: &[u32], parameters: &[U4], ids: &[U4], weights: &[U4], out: &mut [u32]) {
    let (unit, depth) = (global_unit(), named(parameters, DEPTH));
    let at = locate(parameters, 0usize, unit / depth).extract(0usize);
    let column = index_at(parameters, ids, at, flags[0]) - named(parameters, FIRST_COLUMN);
    if unit < named(parameters, COUNT) && column < named(parameters, COLUMNS) {
        let raw = fetch_right(flags, parameters, weights, 0, unit % depth, column / 4 * 4);
        let values = decode_right(flags, parameters, weights, 0, unit % depth, column / 4 * 4, raw);
        out[unit as usize] = values.extract_dynamic((column % 4) as usize);
    }
}
