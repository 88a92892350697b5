//! Reading the queries, the keys, the values and the mask.

use cubecl::prelude::*;

use super::queries::Queries;
use super::work::Work;
use crate::arguments::{Heads, HeadsExpand, MaskedAttention, MaskedAttentionExpand, View};
use crate::lanes::{F4, U4, below, floats, ramp};

#[cube]
impl Heads {
    /// Where a head of a sequence starts.
    pub fn start(self, sequence: u32, head: u32) -> u32 {
        self.view().start_of(sequence) + head * self.head_step()
    }
}

/// Rows of keys or of values, or the rows of queries.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Matrix {
    pub view: View,
    pub start: u32,
    pub size: u32,
    pub unpacks_f16: bool,
}

#[cube]
impl Matrix {
    fn places(self, row: u32, quad: u32) -> U4 {
        ramp(self.start + row * self.view.row_step() + 4 * quad * self.view.step(), self.view.step())
    }

    /// The first half of `read`. It leaves a load in flight.
    pub fn fetch(self, row: u32, quad: u32) -> U4 {
        self.view.fetch(self.places(row, quad))
    }

    /// The second half.
    pub fn decode(self, row: u32, quad: u32, raw: U4) -> F4 {
        let values = self.view.decode_floats(raw, self.places(row, quad), self.unpacks_f16);
        let padded = select_many(below(ramp(4 * quad, 1), self.size), values, U4::new(0));
        floats(select(self.size % 4 == 0, values, padded))
    }

    /// A quad that starts within a row. Its lanes beyond the row's end are 0.
    pub fn read(self, row: u32, quad: u32) -> F4 {
        self.decode(row, quad, self.fetch(row, quad))
    }
}

#[cube]
impl MaskedAttention {
    pub fn keys(self, work: Work) -> Matrix {
        let (start, attention) = (self.k().start(work.sequence, work.kv_head), self.attention());
        Matrix { view: self.k().view(), start, size: attention.key_size(), unpacks_f16: attention.unpacks_f16() }
    }

    pub fn values(self, work: Work) -> Matrix {
        let (start, attention) = (self.v().start(work.sequence, work.kv_head), self.attention());
        Matrix { view: self.v().view(), start, size: attention.value_size(), unpacks_f16: attention.unpacks_f16() }
    }

    /// The bits of what is added to four queries' scores of a key.
    pub fn mask_of(self, queries: &Queries, work: Work, key: u32) -> U4 {
        let view = self.mask().view();
        view.read_float_bits(queries.starts(self.mask(), work.sequence) + U4::new(key * view.step()))
    }
}

#[cube]
pub fn quads_of(size: u32) -> u32 {
    (size + 3) / 4
}
