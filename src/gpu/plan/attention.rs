//! Plans for attention. Its pipelines depend on the tokens and the heads, but never on the number of keys.

use webgemm_abi::kernels::attention::{TILE_COLUMNS, TILE_QUERIES, TILE_UNITS};
use webgemm_abi::kernels::{Access, UNITS, shader};

use super::arguments::{
    self, Axes, Buffer, DecodingStep, HeadNorm, Heads, MaskedAttention, MergeSplits, Override, SharedLength, Slice,
    View,
};
use super::heuristics::attention::{MAX_ROW_QUERIES, MAX_SPLITS, MAX_UNSPLIT_ROW_KEYS, MIN_TILE_SPLIT_KEYS};
use super::planner::Planner;
use super::rope;
use crate::codes::{Function, SPLIT_STATE};
use crate::layout::dims;
use crate::op::{Append, Attention, Keys, Operand, Output, RmsNorm, Side, Value};

/// How the work is cut among workgroups.
struct Cut {
    /// Whether it is for the kernels of few queries.
    is_by_rows: bool,
    query_tiles: usize,
    column_tiles: usize,
    splits: usize,
}

impl Cut {
    fn of(op: &Attention, planner: &Planner) -> Self {
        let queries = op.tokens * op.group();
        let is_by_rows = op.tokens == 1 || queries <= MAX_ROW_QUERIES;
        let (tile_queries, units) = if is_by_rows { (4, UNITS) } else { (TILE_QUERIES as usize, TILE_UNITS) };
        let query_tiles = queries.div_ceil(tile_queries);
        let column_tiles = if is_by_rows { 1 } else { op.value_size.div_ceil(TILE_COLUMNS as usize) };
        let tiles = op.batch * op.kv_heads * query_tiles * column_tiles;
        let with_work = match op.most_visible() {
            ..=MAX_UNSPLIT_ROW_KEYS if is_by_rows => 1,
            keys if is_by_rows => keys.div_ceil(UNITS),
            keys => keys / MIN_TILE_SPLIT_KEYS,
        };
        // Half of the GPU's units are enough, since a second dispatch must repay the rest.
        let to_fill = planner.abilities.profile.busy_units() / 2 / units / tiles;
        Self { is_by_rows, query_tiles, column_tiles, splits: with_work.min(to_fill).clamp(1, MAX_SPLITS) }
    }
}

pub fn plan(planner: &mut Planner, op: &Attention, out: &Output) {
    let (cut, queries) = (Cut::of(op, planner), op.batch * op.tokens * op.heads);
    let op = if op.is_decoding_step() { *op } else { prepare_cache(planner, op) };
    if cut.splits == 1 {
        return attend(planner, &op, &cut, out.value);
    }
    let partials = planner.temporary(cut.splits * queries * (op.value_size + SPLIT_STATE));
    attend(planner, &op, &cut, partials);
    let args = MergeSplits { partials: Buffer(Some(partials)), splits: cut.splits, queries, size: op.value_size };
    planner.dispatch_units(shader::MERGE_SPLITS, &args, out.value, out.len);
}

/// Appends to the cache and turns the queries, as far as there is need. Gives what is left to do.
fn prepare_cache(planner: &mut Planner, op: &Attention) -> Attention {
    let Keys::Cached { append, .. } = &op.keys else { return *op };
    let query_rope = op.query_rope();
    // It takes the turned queries. Every dispatch binds an output, so the append binds it too, and stores nothing there.
    let temporary = planner.temporary(query_rope.map_or(1, |rope| rope.shape.iter().product()));
    if append.tokens > 0 {
        rope::append(planner, append, temporary);
    }
    let Some(query_rope) = query_rope else { return *op };
    rope::plan(planner, &query_rope, temporary);
    op.with_turned_queries(&query_rope, temporary)
}

fn attend(planner: &mut Planner, op: &Attention, cut: &Cut, output: Value) {
    let workgroups = op.batch * op.kv_heads * cut.query_tiles * cut.column_tiles * cut.splits;
    for slice in planner.slices(workgroups, planner.cost) {
        let count = slice.tiles();
        let attention = describe(planner, op, cut, slice);
        match op.keys {
            Keys::Cached { append, norms } if op.is_decoding_step() => {
                planner.variant = Some(shader::DECODING_STEP);
                planner.dispatch_updating(
                    shader::DECODING_STEP,
                    &describe_step(attention, &append, norms),
                    output,
                    count,
                );
            }
            _ => {
                let shader = if cut.is_by_rows { shader::ATTENTION_ROWS } else { shader::ATTENTION_TILE };
                planner.variant = Some(shader);
                planner.dispatch(shader, &describe_masked(attention, op), output, count);
            }
        }
    }
}

fn describe(planner: &Planner, op: &Attention, cut: &Cut, slice: Slice) -> arguments::Attention {
    arguments::Attention {
        batch: Axes::of(&[op.batch]),
        q: if op.is_decoding_step() { Heads::scattered(&op.q) } else { Heads::along_rows(&op.q) },
        key_size: Override(op.key_size),
        value_size: Override(op.value_size),
        unpacks_f16: planner.abilities.unpacks_f16,
        cap: if op.softcap.is_some() { Function::Tanh } else { Function::Identity },
        softcap: op.softcap.unwrap_or(1.0),
        scale: op.scale,
        batch_size: op.batch,
        heads: op.heads,
        kv_heads: op.kv_heads,
        group: op.group(),
        tokens: op.tokens,
        keys: op.key_count(),
        first_visible: op.first_view().start,
        end_visible: op.first_view().end,
        planes: op.batch * op.kv_heads,
        query_tiles: cut.query_tiles,
        column_tiles: cut.column_tiles,
        splits: cut.splits,
        slice,
    }
}

/// One side of a cache, as a tensor of keys or of values.
fn side_of(append: &Append, side: Side) -> Operand {
    let (layout, (offset, _)) = (&append.layout, append.layout.strides(side));
    Operand {
        offset,
        strides: dims(&[layout.heads * layout.plane_len(), layout.plane_len(), layout.pitch(), 1]),
        ..append.cache
    }
}

fn describe_masked(attention: arguments::Attention, op: &Attention) -> MaskedAttention {
    let [k, v] = match &op.keys {
        Keys::Tensors { k, v, .. } => [*k, *v],
        Keys::Cached { append, .. } => [Side::Keys, Side::Values].map(|side| side_of(append, side)),
    };
    MaskedAttention {
        attention,
        batch: Axes::of(&[op.batch]),
        k: Heads::along_rows(&k),
        v: Heads::along_rows(&v),
        mask: Heads::scattered(&op.mask.map_or(Operand::float(0.0, 4), |mask| mask.operand)),
        staged: SharedLength(4 * op.key_size.div_ceil(4)),
    }
}

fn describe_step(attention: arguments::Attention, append: &Append, norms: [Option<RmsNorm>; 2]) -> DecodingStep {
    let describe_norm = |norm: Option<RmsNorm>| HeadNorm {
        is_used: norm.is_some(),
        scale: norm.map_or_else(View::unused, |norm| View::scattered(&norm.scale)),
        epsilon: norm.map_or(0.0, |norm| norm.epsilon),
    };
    DecodingStep {
        attention,
        new_heads: rope::new_heads(append),
        staged: SharedLength(4 * append.layout.head_size.div_ceil(4) + 2 * append.layout.pitch() / 4),
        axes: Axes::of(&[]),
        norms: norms.map(describe_norm),
        cache: View::with_access(&side_of(append, Side::Keys), Access::Aligned),
    }
}
