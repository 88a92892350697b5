//! Attention of four queries a workgroup. For the scores, each unit takes a key. For the sums, each takes a quad of
//! columns of every so many values.

use cubecl::prelude::*;
use webgemm_abi::kernels::UNITS;
use webgemm_abi::kernels::attention::ROW_KEY_MULTIPLE;

use super::operands::{Matrix, quads_of};
use super::queries::{Queries, add_weighted, shrink};
use super::work::Work;
use crate::arguments::{Attention, MaskedAttention};
use crate::lanes::{F4, U4, bits, floats, four};
use crate::product::sums::zeros;
use crate::team::Gathering;

/// The values that a unit loads before it uses any, so that their latencies overlap.
const VALUES_IN_FLIGHT: usize = 8;

#[cube]
pub fn rows(args: MaskedAttention, out: &mut [u32]) {
    let attention = args.attention();
    if attention.slice().is_beyond() {
        terminate!();
    }
    let work = Work::of_workgroup(attention, 4u32, ROW_KEY_MULTIPLE);
    let mut queries = Queries::new(attention, work, 0);
    let (keys, values) = (args.keys(work), args.values(work));
    let (q, quads) = (attention.q().view(), quads_of(attention.key_size()));
    let mut staged = args.staged().allocate::<F4>();
    if UNIT_POS_X < 4 * quads {
        let start = queries.starts(attention.q(), work.sequence).extract_dynamic((UNIT_POS_X / quads) as usize);
        let row = Matrix { view: q, start, size: attention.key_size(), unpacks_f16: false };
        staged[UNIT_POS_X as usize] = row.read(0, UNIT_POS_X % quads);
    }
    sync_cube();

    let mut sums = Sums::new();
    for first_key in range_stepped(work.first_key, work.end_key, comptime!(UNITS as u32)) {
        let key = first_key + UNIT_POS_X;
        let mut dots = F4::new(0.0f32);
        if key < work.end_key {
            dots = dots_with_key(&staged, keys, key);
        }
        let logits = queries.logits(attention, dots, key, args.mask_of(&queries, work, key));
        sums.weigh(&mut queries, logits);
        sums.add_values(values, first_key, work.end_key);
        sync_cube();
    }
    sums.store(attention, work, &mut queries, out);
}

/// The dot products of a key with the four queries that `staged` starts with.
#[cube]
pub fn dots_with_key(staged: &Shared<[F4]>, keys: Matrix, key: u32) -> F4 {
    let quads = quads_of(keys.size);
    let mut dots = F4::new(0.0f32);
    for quad in 0..quads {
        dots += dots_with_quad(staged, quads, quad, keys.read(key, quad));
    }
    dots
}

#[cube]
pub fn dots_with_quad(staged: &Shared<[F4]>, quads: u32, quad: u32, key: F4) -> F4 {
    four::<f32>(
        (staged[quad as usize] * key).vector_sum(),
        (staged[(quad + quads) as usize] * key).vector_sum(),
        (staged[(quad + 2 * quads) as usize] * key).vector_sum(),
        (staged[(quad + 3 * quads) as usize] * key).vector_sum(),
    )
}

/// A unit's sums of weighted values, one for each query, and the memory that the weights reach it through.
#[derive(CubeType)]
pub struct Sums {
    sums: Array<F4>,
    gathering: Gathering,
}

#[cube]
impl Sums {
    pub fn new() -> Sums {
        Sums { sums: zeros(4usize), gathering: Gathering::new() }
    }

    /// Shares the weights of each unit's key with the workgroup.
    pub fn weigh(&mut self, queries: &mut Queries, logits: U4) {
        let top = self.gathering.combine(Queries::raised(queries.top, logits), true);
        shrink(&mut self.sums, queries.raise(top), 4usize);
        self.gathering.slots[UNIT_POS_X as usize] = bits::<f32>(queries.weigh(logits));
        sync_cube();
    }

    /// Adds the values of the keys that were just weighed, as far as `end_key`.
    pub fn add_values(&mut self, values: Matrix, first_key: u32, end_key: u32) {
        let (quads, units) = (quads_of(values.size), comptime!(UNITS as u32));
        let (quad, share, shares) = (UNIT_POS_X % quads, UNIT_POS_X / quads, units / quads);
        let count = select(share < shares, (end_key - first_key).min(units), 0u32);
        for first in range_stepped(share, count, shares * comptime!(VALUES_IN_FLIGHT as u32)) {
            let mut raw = Array::<U4>::new(VALUES_IN_FLIGHT);
            #[unroll]
            for i in 0..VALUES_IN_FLIGHT {
                raw[i] = values.fetch(first_key + (first + comptime!(i as u32) * shares).min(count - 1), quad);
            }
            #[unroll]
            for i in 0..VALUES_IN_FLIGHT {
                let index = first + comptime!(i as u32) * shares;
                if index < count {
                    self.add_value(index, values.decode(first_key + index, quad, raw[i]));
                }
            }
        }
    }

    /// Adds this unit's quad of the value of the key that unit `index` weighed.
    pub fn add_value(&mut self, index: u32, value: F4) {
        let weights = floats(self.gathering.slots[index as usize]);
        add_weighted(&mut self.sums, 0usize, weights, value);
    }

    /// Adds up the units' sums. The first four shares of the units each store one query's.
    pub fn store(&mut self, args: Attention, work: Work, queries: &mut Queries, out: &mut [u32]) {
        queries.total = self.gathering.combine(queries.total, false);
        let quads = quads_of(args.value_size());
        let (quad, share) = (UNIT_POS_X % quads, UNIT_POS_X / quads);
        let mut total = F4::new(0.0f32);
        #[unroll]
        for lane in 0..4usize {
            self.gathering.slots[UNIT_POS_X as usize] = bits::<f32>(self.sums[lane]);
            sync_cube();
            if share == comptime!(lane as u32) {
                for other in 0..comptime!(UNITS as u32) / quads {
                    total += floats(self.gathering.slots[(other * quads + quad) as usize]);
                }
            }
            sync_cube();
        }
        if share < 4 {
            queries.store(args, work, share, 4 * quad, total, out);
        }
    }
}
