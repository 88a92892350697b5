//! Plans that turn heads: rope, and appending to a cache.

use webgemm_abi::kernels::{UNITS, shader};

use super::arguments::{self, Axes, Buffer, CachePlace, Heads, NewHeads, View};
use super::planner::Planner;
use crate::codes::{DType, PANEL};
use crate::op::{Append, Rope, Rotation, Value};

pub fn plan(planner: &mut Planner, op: &Rope, output: Value) {
    let (&head_size, rows) = op.shape.split_last().expect("an axis");
    let units = rows.iter().product::<usize>() * head_size.div_ceil(4);
    let args = arguments::Rope {
        rows: Axes::of(rows),
        x: View::scattered(&op.x),
        offset: View::singly(&op.offset),
        rotation: describe(Some(op.rotation)),
        tokens: rows[rows.len() - 1],
        head_size,
        units,
    };
    planner.dispatch_units(shader::ROPE, &args, output, units);
}

/// Nothing is stored in `output`.
pub fn append(planner: &mut Planner, op: &Append, output: Value) {
    let units = op.layout.planes() * op.tokens * (op.layout.pitch() / PANEL);
    let args = arguments::Append {
        new_heads: new_heads(op),
        heads: op.layout.heads,
        head_size: op.layout.head_size,
        tokens: op.tokens,
        units,
        cache: Buffer(op.cache.value()),
    };
    planner.dispatch_updating(shader::APPEND, &args, output, units.div_ceil(UNITS));
}

pub fn new_heads(op: &Append) -> NewHeads {
    NewHeads {
        batch: Axes::of(&[op.layout.batch]),
        k: Heads::scattered(&op.k),
        v: Heads::scattered(&op.v),
        rotation: describe(op.rotation),
        place: CachePlace { is_half: op.cache.dtype == DType::F16, plane_length: op.layout.plane_len(), past: op.past },
    }
}

fn describe(rotation: Option<Rotation>) -> arguments::Rotation {
    arguments::Rotation {
        is_used: rotation.is_some(),
        frequencies: rotation.map_or_else(View::unused, |rotation| View::scattered(&rotation.frequencies)),
        size: rotation.map_or(0, |rotation| rotation.size),
        interleaved: rotation.is_some_and(|rotation| rotation.interleaved),
    }
}
