//! Where a workgroup's part of a product lies, and what happens to float sums on their way to the result.

use cubecl::prelude::*;

use crate::abi::access;
use crate::abi::flag::product::FINISH;
use crate::abi::word::product::{ALPHA, BETA, COLUMN_TILES, PLANES, ROW_TILES};
use crate::abi::word::{COLUMNS, COUNT, DEPTH, FIRST_COLUMN, ROW_LENGTH, ROWS, SPAN};
use crate::math::activate;
use crate::read::{
    F4, U4, bits, float_quad, floats, global_unit, locate, named, named_float, row_steps, run, steps, store, workgroup,
};

/// Tiles are taken in bands of this many rows, so that those running together share both operands in the cache.
const BAND: u32 = 16;

/// One workgroup's tile of one product, over part of K.
#[derive(CubeType)]
pub struct Place {
    /// The plane of the result. With K split, each split has a set of planes of its own.
    pub layer: u32,
    pub plane: u32,
    pub row_tile: u32,
    pub column_tile: u32,
    pub first_k: u32,
    pub end_k: u32,
}

#[cube]
impl Place {
    pub fn of_workgroup(parameters: &[U4]) -> Place {
        let (down, across) = (named(parameters, ROW_TILES), named(parameters, COLUMN_TILES));
        let (layer, tile) = (workgroup() / (down * across), workgroup() % (down * across));
        let band_start = tile / (BAND * across) * BAND;
        let (height, in_band) = ((down - band_start).min(BAND), tile - band_start * across);
        let first_k = layer / named(parameters, PLANES) * named(parameters, SPAN);
        Place {
            layer,
            plane: layer % named(parameters, PLANES),
            row_tile: band_start + in_band % height,
            column_tile: in_band / height,
            first_k,
            end_k: named(parameters, DEPTH).min(first_k + named(parameters, SPAN)),
        }
    }
}

/// Where each operand of a table has the element at `row` and `column`, given where their plane starts.
#[cube]
pub fn offsets(parameters: &[U4], #[comptime] table: usize, start: U4, row: u32, column: u32) -> U4 {
    start + row_steps(parameters, table) * U4::new(row) + steps(parameters, table) * U4::new(column)
}

#[cube]
pub fn is_inside(parameters: &[U4], row: u32, column: u32) -> bool {
    row < named(parameters, ROWS) && column < named(parameters, COLUMNS)
}

/// The element of a result's buffer. Quads are the faster, but a store to one lane may write all four.
#[cube]
pub trait Stored: CubePrimitive {
    /// Stores at least the first `count` lanes, from word `at` on.
    fn store(out: &mut [Self], at: u32, count: u32, value: U4);
}

#[cube]
impl Stored for u32 {
    fn store(out: &mut [u32], at: u32, count: u32, value: U4) {
        store(out, at, 1, count, value);
    }
}

#[cube]
impl Stored for U4 {
    fn store(out: &mut [U4], at: u32, _count: u32, value: U4) {
        out[(at / 4) as usize] = value;
    }
}

/// Stores up to four columns, which start inside the result.
#[cube]
pub fn store_columns<T: Stored>(parameters: &[U4], out: &mut [T], layer: u32, row: u32, column: u32, value: U4) {
    let at = (layer * named(parameters, ROWS) + row) * named(parameters, ROW_LENGTH) + named(parameters, FIRST_COLUMN);
    T::store(out, at + column, named(parameters, COLUMNS) - column, value);
}

/// `activation(alpha * sums + beta * c + bias)`, where `at` is from `offsets` for table 1.
#[cube]
pub fn finish(flags: &[u32], parameters: &[U4], c: &[U4], bias: &[U4], at: U4, sums: F4) -> U4 {
    let step = steps(parameters, 1usize);
    let mut value = sums * F4::new(named_float(parameters, ALPHA));
    if flags[2] >= access::ALIGNED {
        value += float_quad(c, run(at.extract(0usize), step.extract(0usize)), flags[2])
            * F4::new(named_float(parameters, BETA));
    }
    if flags[3] >= access::ALIGNED {
        value += float_quad(bias, run(at.extract(1usize), step.extract(1usize)), flags[3]);
    }
    bits::<f32>(activate(value, flags[FINISH]))
}

/// The second pass of a split product. It adds the `SPAN` splits in order, so the result is the same each time.
#[cube]
pub fn add_splits(
    flags: &[u32],
    parameters: &[U4],
    partials: &[U4],
    _unused: &[U4],
    c: &[U4],
    bias: &[U4],
    out: &mut [u32],
) {
    let (unit, count) = (global_unit(), named(parameters, COUNT));
    if unit < count {
        let mut sums = F4::new(0.0f32);
        for split in 0..named(parameters, SPAN) {
            sums += floats(partials[(split * count + unit) as usize]);
        }
        let (quads, rows) = ((named(parameters, COLUMNS) + 3) / 4, named(parameters, ROWS));
        let (plane, row, column) = (unit / quads / rows, unit / quads % rows, unit % quads * 4);
        let at = offsets(parameters, 1usize, locate(parameters, 1usize, plane), row, column);
        store_columns::<u32>(parameters, out, plane, row, column, finish(flags, parameters, c, bias, at, sums));
    }
}
