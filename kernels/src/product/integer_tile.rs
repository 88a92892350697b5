//! The tiled exact 8-bit product. Shared memory holds words of four signed bytes along K, and the sums of rows and
//! columns are taken as those are staged.

use cubecl::prelude::*;
use webgemm_abi::kernels::variants::{DOT_DEPTH, DotTile};

use super::dots::{ONES, Staging, add_dots, columns_of, dots};
use super::integer::{ByteSums, fetch_a, fetch_b, signed_a, store_results};
use super::sums::shift_down;
use super::work::{Work, block_of_unit};
use crate::arguments::IntegerProduct;
use crate::lanes::{I4, U4, bits};

#[cube]
pub fn integer_tile(args: IntegerProduct, out: &mut [u32], #[comptime] tile: DotTile) {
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
        if a_k < product.k() {
            a_words = signed_a(args, a_words);
        }
        row_sums += dots(ONES, a_words, comptime!(tile.packed_dot));
        column_sums += dots(ONES, b_words, comptime!(tile.packed_dot));
        // Each unit has summed only the bytes that it staged, so at the end the slabs carry those sums to the others.
        sync_cube();
        a_slab[staging.a_place] = select(turn < slabs, a_words, bits::<i32>(row_sums));
        b_slab[staging.b_place] = select(turn < slabs, b_words, bits::<i32>(column_sums));
        sync_cube();
    }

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
            let sums = ByteSums { products: bits::<i32>(sums[0]), row: halves.vector_sum(), columns: column_sum };
            store_results(args, work, row, column, sums, out);
        }
        shift_down::<I4>(&mut sums, rows);
    }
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
