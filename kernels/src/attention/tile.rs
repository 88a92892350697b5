//! Attention of a tile of queries. Slabs of the keys, and then of their values, pass through shared memory. Each unit
//! has four queries: their scores of four keys, and their sums of every eighth quad of columns.

use cubecl::prelude::*;
use webgemm_abi::kernels::attention::{TILE_COLUMNS, TILE_KEYS, TILE_QUERIES, TILE_UNITS};

use super::operands::{Matrix, quads_of};
use super::queries::{Queries, add_weighted, shrink};
use super::work::Work;
use crate::arguments::MaskedAttention;
use crate::lanes::{F4, U4, bits, four};
use crate::product::sums::{shift_down, zeros};
use crate::team::fold;

/// The units that share four queries.
const ACROSS: u32 = TILE_KEYS / 4;
/// The quads of each row of a slab. The padding of both pitches keeps neighbours in different banks.
const SLAB_QUADS: u32 = 16;
const SLAB_PITCH: u32 = SLAB_QUADS + 1;
const WEIGHTS_PITCH: u32 = TILE_QUERIES / 4 + 1;
/// The slabs of values in a tile's columns, and the quads that a unit has of each.
const VALUE_SLABS: u32 = TILE_COLUMNS / 4 / SLAB_QUADS;
const UNIT_QUADS: u32 = SLAB_QUADS / ACROSS;
const SUMS: usize = (4 * VALUE_SLABS * UNIT_QUADS) as usize;

#[cube]
pub fn tile(args: MaskedAttention, out: &mut [u32]) {
    let attention = args.attention();
    if attention.slice().is_beyond() {
        terminate!();
    }
    let work = Work::of_workgroup(attention, TILE_QUERIES, TILE_KEYS);
    let (y, x) = (UNIT_POS_X / ACROSS, UNIT_POS_X % ACROSS);
    let mut queries = Queries::new(attention, work, 4 * y);
    let (keys, values) = (args.keys(work), args.values(work));
    let first_quad = work.column_tile * comptime!(TILE_COLUMNS / 4);
    let mut slab = Shared::<[F4]>::new_slice(comptime!((TILE_KEYS * SLAB_PITCH) as usize));
    let mut weights = Shared::<[F4]>::new_slice(comptime!((TILE_KEYS * WEIGHTS_PITCH) as usize));
    let mut exchange = Shared::<[U4]>::new_slice(TILE_UNITS);
    let mut sums = zeros(SUMS);

    for first_key in range_stepped(work.first_key, work.end_key, TILE_KEYS) {
        let mut dots = zeros(4usize);
        for slab_quad in range_stepped(0, quads_of(keys.size), SLAB_QUADS) {
            stage(keys, first_key, work.end_key, slab_quad, &mut slab);
            add_dots(args, queries.starts(attention.q(), work.sequence), slab_quad, &slab, &mut dots);
        }

        let mut logits = Array::<U4>::new(4usize);
        let mut top = queries.top;
        #[unroll]
        for j in 0..4usize {
            let key = first_key + x + comptime!(j as u32 * ACROSS);
            logits[j] = queries.logits(attention, dots[j], key, args.mask_of(&queries, work, key));
            top = Queries::raised(top, logits[j]);
        }
        shrink(&mut sums, queries.raise(combine(top, &mut exchange, true)), SUMS);
        #[unroll]
        for j in 0..4usize {
            weights[((x + comptime!(j as u32 * ACROSS)) * WEIGHTS_PITCH + y) as usize] = queries.weigh(logits[j]);
        }

        #[unroll]
        for index in 0..VALUE_SLABS {
            if comptime!(index * SLAB_QUADS) < quads_of(values.size) {
                stage(values, first_key, work.end_key, first_quad + comptime!(index * SLAB_QUADS), &mut slab);
                add_values(&weights, &slab, values.size, &mut sums, index);
            }
        }
    }

    sync_cube();
    queries.total = combine(queries.total, &mut exchange, false);
    for index in 0..comptime!(SUMS as u32) {
        queries.store(attention, work, index % 4, 4 * (first_quad + index / 4 * ACROSS + x), sums[0], out);
        shift_down::<F4>(&mut sums, SUMS);
    }
}

/// Brings some quads of a tile's keys or values to the slab, between two barriers. Rows from `end_key` on are 0.
#[cube]
fn stage(rows: Matrix, first_key: u32, end_key: u32, first_quad: u32, slab: &mut Shared<[F4]>) {
    let at_once = comptime!(TILE_UNITS as u32 / SLAB_QUADS);
    let loads = comptime!((TILE_KEYS / at_once) as usize);
    let (row, quad) = (UNIT_POS_X / SLAB_QUADS, UNIT_POS_X % SLAB_QUADS);
    let mut raw = Array::<U4>::new(loads);
    #[unroll]
    for i in 0..loads {
        raw[i] = rows.fetch(first_key + row + comptime!(i as u32 * at_once), first_quad + quad);
    }
    sync_cube();
    #[unroll]
    for i in 0..loads {
        let own = row + comptime!(i as u32 * at_once);
        let value = rows.decode(first_key + own, first_quad + quad, raw[i]);
        slab[(own * SLAB_PITCH + quad) as usize] = select(first_key + own < end_key, value, F4::new(0.0f32));
    }
    sync_cube();
}

/// Adds the slab's part of the dot products of this unit's keys with its queries, which start at `starts`.
#[cube]
fn add_dots(args: MaskedAttention, starts: U4, first_quad: u32, slab: &Shared<[F4]>, dots: &mut Array<F4>) {
    let (view, size) = (args.attention().q().view(), args.attention().key_size());
    for quad in 0..(quads_of(size) - first_quad).min(SLAB_QUADS) {
        let mut rows = Array::<F4>::new(4usize);
        #[unroll]
        for lane in 0..4usize {
            let query = Matrix { view, start: starts.extract(lane), size, unpacks_f16: args.attention().unpacks_f16() };
            rows[lane] = query.read(0, first_quad + quad);
        }
        #[unroll]
        for j in 0..4usize {
            let key = slab[((UNIT_POS_X % ACROSS + comptime!(j as u32 * ACROSS)) * SLAB_PITCH + quad) as usize];
            #[unroll]
            for e in 0..4usize {
                let elements =
                    four::<f32>(rows[0].extract(e), rows[1].extract(e), rows[2].extract(e), rows[3].extract(e));
                dots[j] = fma(elements, F4::new(key.extract(e)), dots[j]);
            }
        }
    }
}

/// Adds slab `index` of the values, weighted, to this unit's sums.
#[cube]
fn add_values(weights: &Shared<[F4]>, slab: &Shared<[F4]>, size: u32, sums: &mut Array<F4>, #[comptime] index: u32) {
    for key in 0..TILE_KEYS {
        let own = weights[(key * WEIGHTS_PITCH + UNIT_POS_X / ACROSS) as usize];
        #[unroll]
        for quad in 0..UNIT_QUADS {
            if comptime!(index * SLAB_QUADS + quad * ACROSS) < quads_of(size) {
                let value = slab[(key * SLAB_PITCH + comptime!(quad * ACROSS) + UNIT_POS_X % ACROSS) as usize];
                add_weighted(sums, comptime!(4 * (index * UNIT_QUADS + quad) as usize), own, value);
            }
        }
    }
}

/// The greatest or the sum, among the units that share four queries. A barrier must come before the next call.
#[cube]
fn combine(own: F4, exchange: &mut Shared<[U4]>, #[comptime] finds_max: bool) -> F4 {
    exchange[UNIT_POS_X as usize] = bits::<f32>(own);
    sync_cube();
    fold(&*exchange, UNIT_POS_X / ACROSS * ACROSS, 1u32, ACROSS, finds_max)
}
