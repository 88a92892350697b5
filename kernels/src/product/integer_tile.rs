//! The exact 8-bit product. Shared memory holds words of four signed bytes along K, and the sums of rows and columns
//! are taken as those are staged, so zero points stay out of the inner loop.

use cubecl::prelude::*;
use webgemm_abi::codes::{DType, ZeroMode};
use webgemm_abi::kernels::RhsKind;
use webgemm_abi::kernels::variants::{DOT_DEPTH, DotTile};

use super::dots::{ONES, Staging, add_dots, columns_of, dots};
use super::rhs::in_panels;
use super::sums::shift_down;
use super::work::{Work, block_of_unit, store_columns};
use crate::arguments::{IntegerProduct, Product, View};
use crate::lanes::{F4, I4, U4, below, bits, floats, pack_bytes, push, ramp};

#[cube]
pub fn integer(args: IntegerProduct, out: &mut [u32], #[comptime] tile: DotTile) {
    let product = args.product();
    if product.slice().is_beyond() {
        terminate!();
    }
    let (size, depth) = (comptime!(tile.size as u32), comptime!(DOT_DEPTH as u32));
    let mut a_slab = Shared::<[U4]>::new_slice(comptime!(2 * tile.a_pitch()));
    let mut b_slab = Shared::<[U4]>::new_slice(comptime!(8 * tile.b_pitch()));
    let (work, staging) = (Work::of_workgroup(product), Staging::of_unit(tile));
    let (y, x) = block_of_unit(comptime!(tile.shape().units_across));
    let (a, b, starts) = (product.a(), product.b().view(), product.batch().locate(work.plane));
    let a_start = a.pick(starts) + (work.row_tile * size + staging.row) * a.row_step();
    let staged_column = work.column_tile * size + 4 * staging.quad;

    let rows = comptime!(tile.shape().rows);
    let mut sums = Array::<I4>::new(rows);
    #[unroll]
    for i in 0..rows {
        sums[i] = I4::new(0);
    }
    let mut row_sums = I4::new(0);
    let mut column_sums = I4::new(0);
    // Turn n fetches and stages slab n, and multiplies slab n - 1.
    let slabs = (product.k() + comptime!(depth - 1)) / depth;
    for turn in 0..slabs + 1 {
        let mut a_words = U4::new(0);
        let mut b_words = U4::new(0);
        let (a_k, b_k) = (turn * depth + 16 * staging.half, turn * depth + 4 * staging.word);
        if a_k < product.k() {
            a_words = fetch_a(args, a_start, a_k);
        }
        if b_k < product.k() {
            b_words = fetch_b(product, b.pick(starts), b_k, staged_column);
        }
        if turn > 0 {
            multiply(&a_slab, &b_slab, y, x, &mut sums, tile);
        }
        if args.a_in_quads() && a_k < product.k() {
            a_words ^= signing_offset(a) * U4::new(ONES);
        }
        row_sums += dots(ONES, a_words, comptime!(tile.packed_dot));
        column_sums += dots(ONES, b_words, comptime!(tile.packed_dot));
        // Each unit has summed only the bytes that it staged, so at the end the slabs carry those sums to the others.
        sync_cube();
        a_slab[staging.a_place] = select(turn < slabs, a_words, bits::<i32>(row_sums));
        b_slab[staging.b_place] = select(turn < slabs, b_words, bits::<i32>(column_sums));
        sync_cube();
    }

    let zero_starts = args.batch().locate(work.plane);
    let requantize_starts = args.requantize().batch().locate(work.plane);
    let column = work.column_tile * size + 4 * x;
    let mut column_sum = U4::new(0);
    for word in 0..8u32 {
        column_sum += b_slab[(word * comptime!(tile.b_pitch() as u32) + x) as usize];
    }
    for i in 0..comptime!(rows as u32) {
        let row_in_tile = y + i * comptime!(tile.shape().units_down as u32);
        let row = work.row_tile * size + row_in_tile;
        if product.result().contains(row, column) {
            let halves = a_slab[row_in_tile as usize] + a_slab[row_in_tile as usize + comptime!(tile.a_pitch())];
            let at = args.batch().in_plane(zero_starts, row, column);
            let (a_zero, b_zero) = zero_points(args, at, column);
            // Σ(a - a_zero)(b - b_zero) = Σab - b_zero Σa - a_zero (Σb - K b_zero)
            let exact = bits::<i32>(sums[0])
                - b_zero * U4::new(halves.vector_sum())
                - a_zero * (column_sum - b_zero * U4::new(product.k()));
            let biased = exact + args.bias().read(args.bias().along_row(at));
            let value = args.requantize().apply(requantize_starts, row, column, biased);
            store_columns::<u32>(product.result(), out, work.output_plane, row, column, value);
        }
        shift_down::<I4>(&mut sums, rows);
    }
}

/// What is taken from each element of an operand, and from its zero point, to make it a signed byte.
#[cube]
fn signing_offset(view: View) -> U4 {
    U4::new(select(view.dtype().is(DType::U8), 128u32, 0u32))
}

/// Sixteen bytes of a row of A from `first_k` on, and zeros beyond K. They are signed, unless A is read in quads: that
/// load is left in flight.
#[cube]
fn fetch_a(args: IntegerProduct, start: u32, first_k: u32) -> U4 {
    let a = args.product().a();
    let mut words = U4::new(0);
    if args.a_in_quads() {
        words = a.buffer().quad((start + first_k) / 16);
    } else {
        for word in 0..4u32 {
            let k = first_k + 4 * word;
            let bytes = a.read(ramp(start + k * a.step(), a.step())) - signing_offset(a);
            words = push(words, pack_bytes(select_many(below(ramp(k, 1), args.product().k()), bytes, U4::new(0))));
        }
    }
    words
}

/// Four signed bytes of each of four columns of B from `first_k` on, and zeros beyond K.
#[cube]
fn fetch_b(product: Product, start: u32, first_k: u32, column: u32) -> U4 {
    let b = product.b().view();
    let mut words = U4::new(0);
    if product.b().kind().is(RhsKind::EightBitWeights) {
        // Weights are stored as such words already.
        words = b.buffer().quad(in_panels(first_k / 4, column, product.b().panel_step()) / 4);
    } else {
        for e in 0..(product.k() - first_k).min(4u32) {
            let at = start + (first_k + e) * b.row_step() + column * b.step();
            words |= ((b.read(ramp(at, b.step())) - signing_offset(b)) & U4::new(0xff)) << U4::new(8 * e);
        }
    }
    words
}

/// Adds the product of the slabs to the block of the unit at `y` and `x`.
#[cube]
fn multiply(
    a_slab: &Shared<[U4]>,
    b_slab: &Shared<[U4]>,
    y: u32,
    x: u32,
    sums: &mut Array<I4>,
    #[comptime] tile: DotTile,
) {
    let right = columns_of(b_slab, x, tile);
    #[unroll]
    for i in 0..comptime!(tile.shape().rows) {
        #[unroll]
        for half in 0..2usize {
            let left = a_slab[(y + comptime!((half * tile.a_pitch() + i * tile.shape().units_down) as u32)) as usize];
            sums[i] = add_dots(sums[i], left, &right, comptime!(4 * half), comptime!(tile.packed_dot));
        }
    }
}

/// The zero points of A and B, as signed bytes, for four columns. Weights bring their own.
#[cube]
fn zero_points(args: IntegerProduct, at: U4, column: u32) -> (U4, U4) {
    let (a, b) = (args.product().a(), args.product().b());
    let a_zero = args.a_zero().read(args.a_zero().along_row(at)) - signing_offset(a);
    let mut b_zero = args.b_zero().read(args.b_zero().along_row(at)) - signing_offset(b.view());
    if b.kind().is(RhsKind::EightBitWeights) {
        let tables = b.tables();
        let entry = tables.zeros() + in_panels(0, column, tables.panel_step());
        let from_table = floats(b.view().buffer().quad(entry / 4));
        let zeros = select(tables.zero_mode().is(ZeroMode::ZeroPoints), from_table, F4::new(tables.shared_zero()));
        b_zero = bits::<i32>(I4::cast_from(zeros));
    }
    (a_zero, b_zero)
}
