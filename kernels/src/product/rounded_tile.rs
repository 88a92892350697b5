//! Rows that `round_rows` has rounded, times quantized weights. Each slab's dot products are exact, and are then scaled
//! and added to float sums.

use cubecl::prelude::*;
use webgemm_abi::kernels::variants::{DOT_DEPTH, DotTile, ROUNDED_QUADS};

use super::dots::{ONES, Staging, add_dots, columns_of};
use super::rhs::TableWords;
use super::sums::zeros;
use super::work::{Work, block_of_unit, store_block};
use crate::arguments::RoundedProduct;
use crate::lanes::{F4, I4, U4, floats};

#[cube]
pub fn rounded_tile(args: RoundedProduct, out: &mut [u32], #[comptime] tile: DotTile) {
    let product = args.product();
    if product.slice().is_beyond() {
        terminate!();
    }
    let (size, depth, quads) = (comptime!(tile.size as u32), comptime!(DOT_DEPTH as u32), comptime!(tile.size / 4));
    let mut a_slab = Shared::<[U4]>::new_slice(comptime!(2 * tile.a_pitch()));
    let mut b_slab = Shared::<[U4]>::new_slice(comptime!(8 * tile.b_pitch()));
    // For each row: its scale, and the sums that its halves stand for.
    // For each half: the scales of the columns, then their offsets.
    let mut a_table = Shared::<[F4]>::new_slice(comptime!(tile.size));
    let mut b_table = Shared::<[F4]>::new_slice(comptime!(4 * quads));
    let (work, staging, b) = (Work::of_workgroup(product), Staging::of_unit(tile), product.b());
    let (y, x) = block_of_unit(comptime!(tile.shape().units_across));
    let all_rows = product.planes() * product.result().rows();
    let staged_row = work.plane * product.result().rows() + work.row_tile * size + staging.row;
    let staged_column = work.column_tile * size + 4 * staging.quad;
    let mut sums = zeros(comptime!(tile.shape().rows));

    // Turn n fetches and stages slab n, and multiplies slab n - 1.
    let slabs = (work.end_k - work.first_k + comptime!(depth - 1)) / depth;
    for turn in 0..slabs + 1 {
        let first_k = work.first_k + turn * depth;
        // Beyond K the codes of A are 0, so B may have any, but its scales must be real ones.
        let k = (first_k + 4 * staging.word).min((product.k() - 1) / 4 * 4);
        let mut a_words = U4::new(0);
        let mut a_entry = U4::new(0);
        let mut b_words = U4::new(0);
        let mut b_entries = TableWords::unread();
        if turn < slabs {
            let at = ROUNDED_QUADS * (first_k / depth) * all_rows + staged_row;
            a_words = product.a().buffer().quad(at + staging.half * all_rows);
            a_entry = product.a().buffer().quad(at + 2 * all_rows);
            b_words = b.code_words(k, 0, staged_column);
            b.fetch_tables(k, staged_column, &mut b_entries);
        }
        if turn > 0 {
            multiply(args, &a_slab, &b_slab, &a_table, &b_table, y, x, &mut sums, tile);
        }
        if turn < slabs {
            sync_cube();
            a_slab[staging.a_place] = a_words;
            b_slab[staging.b_place] = centre(args, b.as_bytes(b_words, k));
            if staging.half == 0 {
                a_table[staging.row as usize] = floats(a_entry);
            }
            if staging.word % 4 == 0 {
                let scaling = b.decode_tables(k, staged_column, &b_entries);
                let place = (staging.word / 4 * comptime!(2 * quads as u32) + staging.quad) as usize;
                b_table[place] = scaling.scale;
                b_table[place + quads] = scaling.apply(F4::new(0.0f32), 1.0f32);
            }
            sync_cube();
        }
    }
    store_block::<u32>(product, args.epilogue(), work, y, x, &mut sums, out, comptime!(tile.shape()));
}

/// Takes the zero from codes that need no offset then. They and it are under 128, so no byte carries into the next.
#[cube]
fn centre(args: RoundedProduct, codes: U4) -> U4 {
    let zero = args.product().b().tables().shared_zero() as u32;
    let centred = (codes + U4::new((128 - zero) * ONES)) ^ U4::new(comptime!(128 * ONES));
    select(args.centres_codes(), centred, codes)
}

/// Adds the product of the slabs to the block of the unit at `y` and `x`.
#[cube]
#[expect(clippy::too_many_arguments, reason = "CubeCL cannot keep references to shared memory in a struct")]
fn multiply(
    args: RoundedProduct,
    a_slab: &Shared<[U4]>,
    b_slab: &Shared<[U4]>,
    a_table: &Shared<[F4]>,
    b_table: &Shared<[F4]>,
    y: u32,
    x: u32,
    sums: &mut Array<F4>,
    #[comptime] tile: DotTile,
) {
    let (quads, short_groups, right) = (comptime!(tile.size / 4), args.short_groups(), columns_of(b_slab, x, tile));
    let (low, high) = (x as usize, x as usize + comptime!(2 * quads));
    let (low_scale, low_offset) = (b_table[low], b_table[low + quads]);
    let (high_scale, high_offset) = (b_table[high], b_table[high + quads]);
    #[unroll]
    for i in 0..comptime!(tile.shape().rows) {
        let row = (y + comptime!((i * tile.shape().units_down) as u32)) as usize;
        let entry = a_table[row];
        let (scale, low_total, high_total) = (entry.extract(0usize), entry.extract(1usize), entry.extract(2usize));
        let mut products = add_dots(I4::new(0), a_slab[row], &right, 0usize, true);
        // The halves share a group of B unless those are short.
        if short_groups {
            sums[i] = fma(F4::cast_from(products), low_scale * F4::new(scale), sums[i]);
            products = I4::new(0);
        }
        products = add_dots(products, a_slab[row + comptime!(tile.a_pitch())], &right, 4usize, true);
        sums[i] = fma(F4::cast_from(products), high_scale * F4::new(scale), sums[i]);
        if args.has_offsets() {
            let with_low = fma(low_offset, F4::new(low_total), sums[i]);
            let total = select(short_groups, high_total, low_total + high_total);
            sums[i] = fma(high_offset, F4::new(total), select(short_groups, with_low, sums[i]));
        }
    }
}
