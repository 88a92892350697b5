//! The tiled float product. Slabs of A and B pass through shared memory, and each unit keeps a block of sums in
//! registers. The next slab is fetched while this one is multiplied.

use cubecl::prelude::*;
use webgemm_abi::codes::{STRETCH, Semiring};
use webgemm_abi::kernels::variants::Tile;
use webgemm_abi::kernels::{Access, RhsKind};

use super::sums::{carry, zeros};
use super::work::{Stored, Work, block_of_unit, store_block};
use crate::arguments::TiledProduct;
use crate::choice::Choice;
use crate::lanes::{F4, U4, below, floats, four, ramp};

/// With `extremes`, it serves the semirings that take those, and no other.
#[cube]
pub fn tiled<T: Stored>(args: TiledProduct, out: &mut [T], #[comptime] tile: Tile, #[comptime] extremes: bool) {
    if args.product().slice().is_beyond() {
        terminate!();
    }
    let depth = comptime!(tile.depth as u32);
    let count = comptime!(tile.rows * tile.quads);

    // A quad of A runs along K, and a quad of B along N.
    let mut a_slab = Shared::<[F4]>::new_slice(comptime!(tile.a_slab().quads));
    let mut b_slab = Shared::<[F4]>::new_slice(comptime!(tile.b_slab().quads));
    let mut a_next = Array::<U4>::new(comptime!(tile.a_slab().loads));
    let mut b_next = Array::<U4>::new(comptime!(tile.b_slab().loads));
    let mut sums = zeros(count);
    let mut carried = zeros(count);
    let mut identity = U4::new(0);
    if extremes {
        identity = U4::new(args.identity());
        #[unroll]
        for i in 0..count {
            sums[i] = floats(identity);
        }
    }

    let (y, x) = block_of_unit(comptime!(tile.units_across));
    let work = Work::of_workgroup(args.product());
    let loader = Loader::new(args, work, tile);

    // Turn n fetches and stages slab n, and multiplies slab n - 1.
    let slabs = (work.end_k - work.first_k + comptime!(depth - 1)) / depth;
    for turn in 0..slabs + 1 {
        let first_k = work.first_k + turn * depth;
        // Without a branch of their own, a compiler moves these loads down to their use, and their latency shows.
        if turn < slabs {
            loader.fetch_a(first_k, &mut a_next, tile);
            loader.fetch_b(first_k, &mut b_next, tile);
        }
        if turn > 0 {
            multiply(args.semiring(), &a_slab, &b_slab, y, x, &mut sums, tile, extremes);
        }
        if args.long_k() && (turn == slabs || turn % comptime!((STRETCH / tile.depth) as u32) == 0) {
            carry(&mut sums, &mut carried, turn == slabs, count);
        }
        if turn < slabs {
            sync_cube();
            loader.stage_a(first_k, &a_next, identity, &mut a_slab, tile);
            loader.stage_b(first_k, &b_next, &mut b_slab, tile);
            sync_cube();
        }
    }
    straighten(&mut sums, tile);
    store_block::<T>(args.product(), args.epilogue(), work, y, x, &mut sums, out, comptime!(tile.shape()));
}

/// Brings a workgroup's slabs to shared memory in two steps: it fetches them to registers, and later stages them.
///
/// Past the end of K, A's slab gets the semiring's identity and B's gets zeros, since 0 times a stale NaN is still NaN.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Loader {
    args: TiledProduct,
    /// Where A has the tile's first row, and its strides.
    a_start: u32,
    a_step: u32,
    a_row_step: u32,
    /// Where B has the plane.
    b_start: u32,
    first_column: u32,
    end_k: u32,
}

#[cube]
impl Loader {
    fn new(args: TiledProduct, work: Work, #[comptime] tile: Tile) -> Loader {
        let a = args.product().a();
        let starts = args.product().batch().locate(work.plane);
        let a_row_step = a.row_step();
        Loader {
            args,
            a_start: a.pick(starts) + work.row_tile * comptime!(tile.height() as u32) * a_row_step,
            // A constant simplifies the addresses in the loop.
            a_step: select(a.access().is(Access::Aligned), 1u32, a.step()),
            a_row_step,
            b_start: args.product().b().view().pick(starts),
            first_column: work.column_tile * comptime!(tile.width() as u32),
            end_k: work.end_k,
        }
    }

    /// The row, and the quad along K, of one of this unit's loads of A.
    fn a_position(self, #[comptime] load: usize, #[comptime] tile: Tile) -> (u32, u32) {
        let (height, quads) = (comptime!(tile.height() as u32), comptime!(tile.depth as u32 / 4));
        staging(load, self.args.a_transposed(), height, quads, comptime!(tile.units() as u32))
    }

    /// The K, and the quad along N, of one of this unit's loads of B.
    fn b_position(self, #[comptime] load: usize, #[comptime] tile: Tile) -> (u32, u32) {
        let (depth, quads) = (comptime!(tile.depth as u32), comptime!(tile.width() as u32 / 4));
        let n_is_faster = self.args.product().b().kind().is_any(comptime!(vec![RhsKind::Matrix, RhsKind::Image]));
        staging(load, !n_is_faster, depth, quads, comptime!(tile.units() as u32))
    }

    fn a_places(self, row: u32, k: u32) -> U4 {
        ramp(self.a_start + row * self.a_row_step + k * self.a_step, self.a_step)
    }

    fn fetch_a(self, first_k: u32, fetched: &mut Array<U4>, #[comptime] tile: Tile) {
        #[unroll]
        for load in 0..comptime!(tile.a_slab().loads) {
            let (row, quad) = self.a_position(load, tile);
            fetched[load] = self.args.product().a().fetch(self.a_places(row, first_k + 4 * quad));
        }
    }

    fn fetch_b(self, first_k: u32, fetched: &mut Array<U4>, #[comptime] tile: Tile) {
        let b = self.args.product().b();
        #[unroll]
        for load in 0..comptime!(tile.b_slab().loads) {
            let (row, quad) = self.b_position(load, tile);
            let (k, column) = (first_k + row, self.first_column + 4 * quad);
            if b.kind().is(RhsKind::Image) {
                fetched[load] = self.args.patches().read(b.view(), self.b_start, k, column);
            } else {
                fetched[load] = b.fetch(self.b_start, k, column);
            }
        }
    }

    fn stage_a(self, first_k: u32, fetched: &Array<U4>, padding: U4, slab: &mut Shared<[F4]>, #[comptime] tile: Tile) {
        #[unroll]
        for load in 0..comptime!(tile.a_slab().loads) {
            let (row, quad) = self.a_position(load, tile);
            let k = first_k + 4 * quad;
            let product = self.args.product();
            let value = product.a().decode_floats(fetched[load], self.a_places(row, k), product.b().unpacks_f16());
            let padded = select_many(below(ramp(k, 1), self.end_k), value, padding);
            let at = quad * comptime!(tile.a_slab().pitch as u32) + row;
            slab[at as usize] = floats(select(self.args.ragged_k(), padded, value));
        }
    }

    fn stage_b(self, first_k: u32, fetched: &Array<U4>, slab: &mut Shared<[F4]>, #[comptime] tile: Tile) {
        #[unroll]
        for load in 0..comptime!(tile.b_slab().loads) {
            let (row, quad) = self.b_position(load, tile);
            let k = first_k + row;
            let value = self.args.product().b().decode(self.b_start, k, self.first_column + 4 * quad, fetched[load]);
            let padded = select(k < self.end_k, value, U4::new(0));
            let at = row * comptime!(tile.b_slab().pitch as u32) + quad;
            slab[at as usize] = floats(select(self.args.ragged_k(), padded, value));
        }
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
#[expect(clippy::too_many_arguments, reason = "CubeCL cannot keep references in a struct")]
fn multiply(
    semiring: Choice<Semiring>,
    a_slab: &Shared<[F4]>,
    b_slab: &Shared<[F4]>,
    y: u32,
    x: u32,
    sums: &mut Array<F4>,
    #[comptime] tile: Tile,
    #[comptime] extremes: bool,
) {
    #[unroll]
    for q in 0..comptime!(tile.depth / 4) {
        let mut left = Array::<F4>::new(tile.rows);
        #[unroll]
        for i in 0..tile.rows {
            left[i] = a_slab[(y + comptime!((q * tile.a_slab().pitch + i * tile.units_down) as u32)) as usize];
        }
        #[unroll]
        for e in 0..4usize {
            // The row of B, and then its mirror image.
            let mut right = Array::<F4>::new(comptime!(2 * tile.quads));
            #[unroll]
            for j in 0..tile.quads {
                let quad = b_slab
                    [(x + comptime!(((4 * q + e) * tile.b_slab().pitch + j * tile.units_across) as u32)) as usize];
                right[j] = quad;
                right[comptime!(2 * tile.quads - 1 - j)] = reversed(quad);
            }
            #[unroll]
            for i in 0..tile.rows {
                let factor = F4::new(left[i].extract(e));
                #[unroll]
                for j in 0..tile.quads {
                    let is_odd = comptime!(i % 2 == 1);
                    let sum = comptime!(i * tile.quads + if is_odd { tile.quads - 1 - j } else { j });
                    let operand = comptime!(if is_odd { tile.quads + j } else { j });
                    if extremes {
                        let (best, next) = (sums[sum], factor + right[operand]);
                        sums[sum] = select(semiring.is(Semiring::MinSum), best.min(next), best.max(next));
                    } else {
                        sums[sum] = fma(factor, right[operand], sums[sum]);
                    }
                }
            }
        }
    }
}

/// Undoes the order that `multiply` keeps the odd rows in.
#[cube]
fn straighten(sums: &mut Array<F4>, #[comptime] tile: Tile) {
    #[unroll]
    for at in 0..comptime!(tile.rows * tile.quads) {
        if comptime!(at / tile.quads % 2 == 1) {
            sums[at] = reversed(sums[at]);
        }
    }
}
