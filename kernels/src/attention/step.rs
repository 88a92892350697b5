//! A step of decoding, in one dispatch: it norms and turns the token's queries and key, appends to the cache, and attends.
//!
//! Every workgroup keeps the new key and value in its own memory, so none reads what another writes.

use cubecl::prelude::*;
use webgemm_abi::codes::PANEL;
use webgemm_abi::kernels::UNITS;
use webgemm_abi::kernels::attention::ROW_KEY_MULTIPLE;

use super::append::{as_stored, store_eight};
use super::operands::{Matrix, quads_of};
use super::queries::Queries;
use super::rows::{Sums, dots_with_key, dots_with_quad};
use super::work::Work;
use crate::arguments::{DecodingStep, HeadNorm, HeadNormExpand};
use crate::lanes::{F4, U4, ramp};
use crate::rope::Head;

#[cube]
pub fn step(args: DecodingStep, out: &mut [u32]) {
    let (attention, place) = (args.attention(), args.new_heads().place());
    if attention.slice().is_beyond() {
        terminate!();
    }
    let work = Work::of_workgroup(attention, 4u32, ROW_KEY_MULTIPLE);
    let mut queries = Queries::new(attention, work, 0);
    let (size, past) = (attention.key_size(), place.past());
    // The four queries, and then the new key and value, which are padded as in the cache.
    let mut staged = args.staged().allocate::<F4>();
    let (quads, eights) = (quads_of(size), (size + comptime!(PANEL as u32 - 1)) / comptime!(PANEL as u32));
    let (key_start, value_start) = (4 * quads, 4 * quads + 2 * eights);
    stage_queries(args, work, &queries, &mut staged);
    stage_new_heads(args, work, key_start, 2 * eights, &mut staged);
    sync_cube();

    let plane = (work.sequence * attention.kv_heads() + work.kv_head) * place.plane_length();
    if work.first_query == 0 && work.split == 0 && UNIT_POS_X < 2 * eights {
        let side = select(UNIT_POS_X < eights, 0u32, place.plane_length() / 2);
        let at = plane + side + (past * eights + UNIT_POS_X % eights) * comptime!(PANEL as u32);
        let first = (key_start + 2 * UNIT_POS_X) as usize;
        store_eight(place, args.cache().buffer(), at, staged[first], staged[first + 1]);
    }

    let keys = Matrix { view: args.cache(), start: plane, size, unpacks_f16: attention.unpacks_f16() };
    let values = Matrix {
        view: args.cache(),
        start: plane + place.plane_length() / 2,
        size,
        unpacks_f16: attention.unpacks_f16(),
    };
    let end_cached = work.end_key.min(past);
    let mut sums = Sums::new();
    for first_key in range_stepped(work.first_key, work.end_key, comptime!(UNITS as u32)) {
        let key = first_key + UNIT_POS_X;
        let mut dots = F4::new(0.0f32);
        if key < end_cached {
            dots = dots_with_key(&staged, keys, key);
        } else if key == past {
            for quad in 0..quads {
                dots += dots_with_quad(&staged, quads, quad, staged[(key_start + quad) as usize]);
            }
        }
        let logits = queries.logits(attention, dots, key, U4::new(0));
        sums.weigh(&mut queries, logits);
        sums.add_values(values, first_key, end_cached);
        if UNIT_POS_X < quads && past < work.end_key.min(first_key + comptime!(UNITS as u32)) {
            sums.add_value(past - first_key, staged[(value_start + UNIT_POS_X) as usize]);
        }
        sync_cube();
    }
    sums.store(attention, work, &mut queries, out);
}

#[cube]
fn stage_queries(args: DecodingStep, work: Work, queries: &Queries, staged: &mut Shared<[F4]>) {
    let (q, size) = (args.attention().q(), args.attention().key_size());
    let quads = quads_of(size);
    if UNIT_POS_X < 4 * quads {
        let start = queries.starts(q, work.sequence).extract_dynamic((UNIT_POS_X / quads) as usize);
        let head = Head { view: q.view(), start, size };
        staged[UNIT_POS_X as usize] = turned(args, args.norms().at(0usize), head, UNIT_POS_X % quads * 4);
    }
}

/// The last units do it, which the queries leave idle unless heads are large.
#[cube]
fn stage_new_heads(args: DecodingStep, work: Work, first: u32, quads: u32, staged: &mut Shared<[F4]>) {
    let (new, size, quad) = (args.new_heads(), args.attention().key_size(), comptime!(UNITS as u32 - 1) - UNIT_POS_X);
    if quad < quads {
        let key = Head { view: new.k().view(), start: new.k().start(work.sequence, work.kv_head), size };
        let value = Head { view: new.v().view(), start: new.v().start(work.sequence, work.kv_head), size };
        staged[(first + quads + quad) as usize] = as_stored(new.place(), value.read(ramp(4 * quad, 1)));
        staged[(first + quad) as usize] = as_stored(new.place(), turned(args, args.norms().at(1usize), key, 4 * quad));
    }
}

/// The four elements of a head from `first` on, normed and turned.
#[cube]
fn turned(args: DecodingStep, norm: HeadNorm, head: Head, first: u32) -> F4 {
    let (rotation, elements) = (args.new_heads().rotation(), ramp(first, 1));
    let others = rotation.partners(elements);
    let mut own = head.read(elements);
    let mut partners = head.read(others);
    if norm.is_used() {
        let (scale, factor) = (norm.scale_head(head.size), norm.factor(head));
        own *= factor * scale.read(elements);
        partners *= factor * scale.read(others);
    }
    rotation.turn(elements, own, partners, args.new_heads().place().past())
}

#[cube]
impl HeadNorm {
    fn scale_head(self, size: u32) -> Head {
        Head { view: self.scale(), start: self.scale().offset(), size }
    }

    /// Each unit reads the whole head, which is short, and so needs no barrier.
    fn factor(self, head: Head) -> F4 {
        let mut squares = F4::new(0.0f32);
        for quad in 0..quads_of(head.size) {
            let values = head.read(ramp(4 * quad, 1));
            squares = fma(values, values, squares);
        }
        F4::new(1.0f32 / (squares.vector_sum() / head.size as f32 + self.epsilon()).sqrt())
    }
}
