//! The tiled float product. Slabs of A and B pass through shared memory, and each unit keeps a block of sums in
//! registers. The next slab is fetched while this one is multiplied.

use cubecl::prelude::*;

use crate::abi::flag::product::{A_TRANSPOSED, LONG_K, RAGGED_K, RIGHT};
use crate::abi::word::COUNT;
use crate::abi::{Right, Tile};
use crate::codes::STRETCH;
use crate::epilogue::{Place, Stored, finish, is_inside, offsets, store_columns};
use crate::read::{
    F4, U4, below, decode_floats, fetch, floats, four, locate, named, row_steps, run, steps, unit_step, workgroup,
};
use crate::right::{decode_right, fetch_right};

#[cube]
pub fn zeros(#[comptime] count: usize) -> Array<F4> {
    let mut sums = Array::<F4>::new(count);
    #[unroll]
    for i in 0..count {
        sums[i] = F4::new(0.0f32);
    }
    sums
}

/// Ends a stretch of K: adds its sums to those carried so far. The last stretch leaves the total in `sums`.
#[cube]
pub fn carry(sums: &mut Array<F4>, carried: &mut Array<F4>, is_last: bool, #[comptime] count: usize) {
    #[unroll]
    for i in 0..count {
        carried[i] += sums[i];
        sums[i] = select(is_last, carried[i], F4::new(0.0f32));
    }
}

/// Which of `slow` by `fast` quads a unit stages. Neighbouring units move along whichever axis is nearer in memory.
#[cube]
fn staging(
    #[comptime] load: usize,
    swapped: bool,
    #[comptime] slow: u32,
    #[comptime] fast: u32,
    #[comptime] units: u32,
) -> (u32, u32) {
    // Written so that a unit's loads are constants apart, which spares a register for each address.
    let unit = UNIT_POS_X;
    let before = comptime!(load as u32 * units);
    (
        select(swapped, unit % slow + comptime!(before % slow), unit / fast + comptime!(before / fast)),
        select(swapped, unit / slow + comptime!(before / slow), unit % fast),
    )
}

#[cube]
fn reversed(quad: F4) -> F4 {
    four::<f32>(quad.extract(3usize), quad.extract(2usize), quad.extract(1usize), quad.extract(0usize))
}

/// Adds the product of the slabs to the block of the unit at `y` and `x`.
///
/// Odd rows are summed from right to left, and hold their quads reversed. Each multiply-add then shares an operand with
/// the one before it, which saves a read of the register file.
#[cube]
fn multiply(
    a_slab: &Shared<[F4]>,
    b_slab: &Shared<[F4]>,
    y: u32,
    x: u32,
    sums: &mut Array<F4>,
    #[comptime] tile: Tile,
) {
    #[unroll]
    for q in 0..comptime!(tile.depth / 4) {
        let mut left = Array::<F4>::new(tile.rows);
        #[unroll]
        for i in 0..tile.rows {
            left[i] = a_slab[(y + comptime!((q * tile.pitches()[0] + i * tile.units[0]) as u32)) as usize];
        }
        #[unroll]
        for e in 0..4usize {
            // The row of B, and then its mirror image.
            let mut right = Array::<F4>::new(comptime!(2 * tile.quads));
            #[unroll]
            for j in 0..tile.quads {
                let quad =
                    b_slab[(x + comptime!(((4 * q + e) * tile.pitches()[1] + j * tile.units[1]) as u32)) as usize];
                right[j] = quad;
                right[comptime!(2 * tile.quads - 1 - j)] = reversed(quad);
            }
            #[unroll]
            for i in 0..tile.rows {
                let factor = F4::new(left[i].extract(e));
                #[unroll]
                for j in 0..tile.quads {
                    let at = comptime!(i * tile.quads + if i % 2 == 0 { j } else { tile.quads - 1 - j });
                    sums[at] = fma(factor, right[comptime!(i % 2 * tile.quads + j)], sums[at]);
                }
            }
        }
    }
}

#[cube]
pub fn tiled<T: Stored>(
    flags: &[u32],
    parameters: &[U4],
    a: &[U4],
    b: &[U4],
    c: &[U4],
    bias: &[U4],
    out: &mut [T],
    #[comptime] tile: Tile,
) {
    if workgroup() >= named(parameters, COUNT) {
        terminate!();
    }
    let down = comptime!(tile.units[0] as u32);
    let across = comptime!(tile.units[1] as u32);
    let height = comptime!(tile.size()[0] as u32);
    let width = comptime!(tile.size()[1] as u32 / 4);
    let depth = comptime!(tile.depth as u32);
    let a_pitch = comptime!(tile.pitches()[0] as u32);
    let b_pitch = comptime!(tile.pitches()[1] as u32);
    let a_loads = comptime!((height * depth / 4 / (down * across)) as usize);
    let b_loads = comptime!((width * depth / (down * across)) as usize);
    let units = comptime!(down * across);
    let count = comptime!(tile.rows * tile.quads);

    // A quad of A runs along K, and a quad of B along N.
    let mut a_slab = Shared::<[F4]>::new_slice(comptime!(tile.slab_quads()[0]));
    let mut b_slab = Shared::<[F4]>::new_slice(comptime!(tile.slab_quads()[1]));
    let mut a_next = Array::<U4>::new(a_loads);
    let mut b_next = Array::<U4>::new(b_loads);
    let mut sums = zeros(count);
    let mut carried = zeros(count);

    // Each 32 units cover 4 by 8 blocks, and each four of them 2 by 2, so that neighbours share reads of both slabs.
    let unit = UNIT_POS_X;
    let y = unit / comptime!(4 * across) * 4 + unit % 32 / 16 * 2 + unit % 2;
    let x = unit / 32 % comptime!(across / 8) * 8 + unit / 2 % 8;
    let place = Place::of_workgroup(parameters);
    let (first_row, first_column) = (place.row_tile * height, place.column_tile * comptime!(4 * width));
    let starts = locate(parameters, 0usize, place.plane);
    let (a_step, a_row_step) =
        (unit_step(steps(parameters, 0usize).extract(0usize), flags[0]), row_steps(parameters, 0usize).extract(0usize));
    let (a_start, b_start) = (starts.extract(0usize) + first_row * a_row_step, starts.extract(1usize));
    let ragged = flags[RAGGED_K] != 0;
    let a_swapped = flags[A_TRANSPOSED] != 0;
    let b_swapped = flags[RIGHT] != comptime!(Right::Matrix as u32) && flags[RIGHT] != comptime!(Right::Image as u32);

    // Turn n fetches and stages slab n, and multiplies slab n - 1.
    let slabs = (place.end_k - place.first_k + comptime!(depth - 1)) / depth;
    for turn in 0..slabs + 1 {
        let first_k = place.first_k + turn * depth;
        // Without a branch of their own, a compiler moves these loads down to their use, and their latency shows.
        if turn < slabs {
            #[unroll]
            for i in 0..a_loads {
                let (row, k) = staging(i, a_swapped, height, comptime!(depth / 4), units);
                a_next[i] = fetch(a, run(a_start + row * a_row_step + (first_k + 4 * k) * a_step, a_step), flags[0]);
            }
            #[unroll]
            for i in 0..b_loads {
                let (k, column) = staging(i, b_swapped, depth, width, units);
                b_next[i] = fetch_right(flags, parameters, b, b_start, first_k + k, first_column + 4 * column);
            }
        }
        if turn > 0 {
            multiply(&a_slab, &b_slab, y, x, &mut sums, tile);
        }
        if flags[LONG_K] != 0 && (turn == slabs || turn % comptime!((STRETCH / tile.depth) as u32) == 0) {
            carry(&mut sums, &mut carried, turn == slabs, count);
        }
        if turn < slabs {
            sync_cube();

            // Past the end of K both sides become zero, since 0 times a stale NaN would still be NaN.
            #[unroll]
            for i in 0..a_loads {
                let (row, k) = staging(i, a_swapped, height, comptime!(depth / 4), units);
                let value = decode_floats(
                    a_next[i],
                    run(a_start + row * a_row_step + (first_k + 4 * k) * a_step, a_step),
                    flags[0],
                );
                let kept = select_many(below(run(first_k + 4 * k, 1), place.end_k), value, U4::new(0));
                a_slab[(k * a_pitch + row) as usize] = floats(select(ragged, kept, value));
            }
            #[unroll]
            for i in 0..b_loads {
                let (k, column) = staging(i, b_swapped, depth, width, units);
                let value =
                    decode_right(flags, parameters, b, b_start, first_k + k, first_column + 4 * column, b_next[i]);
                let kept = select(first_k + k < place.end_k, value, U4::new(0));
                b_slab[(k * b_pitch + column) as usize] = floats(select(ragged, kept, value));
            }
            sync_cube();
        }
    }

    #[unroll]
    for at in 0..count {
        if comptime!(at / tile.quads % 2 == 1) {
            sums[at] = reversed(sums[at]);
        }
    }
    // The sums shift down a register each time round, so the epilogue's text appears once and no index is dynamic.
    let addends = locate(parameters, 1usize, place.plane);
    for i in 0..comptime!(count as u32) {
        let row = first_row + y + i / comptime!(tile.quads as u32) * down;
        let column = first_column + 4 * (x + i % comptime!(tile.quads as u32) * across);
        if is_inside(parameters, row, column) {
            let value = finish(flags, parameters, c, bias, offsets(parameters, 1usize, addends, row, column), sums[0]);
            store_columns::<T>(parameters, out, place.layer, row, column, value);
        }
        #[unroll]
        for j in 1..count {
            sums[comptime!(j - 1)] = sums[j];
        }
    }
}
