//! The keys and values of one KV head, as the right sides of products.

use std::ops::Range;

use super::half_micro;
use crate::codes::{DType, PANEL};
use crate::cpu::halves::Widener;
use crate::cpu::inputs::Inputs;
use crate::cpu::product::{Columns, Panels, Rows, multiply_strips};
use crate::cpu::reader::Reader;
use crate::cpu::scratch::carve;
use crate::cpu::simd::{V, vectors, words};
use crate::cpu::tuning::attention::MAX_QUERIES_OF_HALVES;
use crate::layout::dims;
use crate::op::{Attention, CACHE_BLOCK, CacheLayout, Keys, Operand, Side};

pub struct Blocks<'a> {
    op: &'a Attention,
    source: Source<'a>,
}

enum Source<'a> {
    /// The keys and the values, and the sequence and the head that are wanted of them.
    Tensors([Reader<'a>; 2], [usize; 2]),
    /// A plane of a cache, which is in panels already.
    Cache { plane: &'a [u32], layout: &'a CacheLayout, form: Form },
}

/// How the blocks of a cache are read.
#[derive(PartialEq)]
enum Form {
    Floats,
    /// For few queries, f16 is widened as it is multiplied. For more, that is done once.
    Halves,
    WidenedHalves,
}

impl<'a> Blocks<'a> {
    /// `head` is a sequence and a KV head, which `queries` will meet.
    pub fn new(op: &'a Attention, inputs: &Inputs<'a>, head: [usize; 2], queries: usize) -> Self {
        let source = match &op.keys {
            Keys::Tensors { k, v, .. } => Source::Tensors([k, v].map(|x| inputs.reader(x, DType::F32)), head),
            Keys::Cached { append, .. } => {
                let (layout, dtype) = (&append.layout, append.cache.dtype);
                let start = (head[0] * layout.heads + head[1]) * layout.plane_len() * dtype.size() / 4;
                let form = match dtype {
                    DType::F16 if queries <= MAX_QUERIES_OF_HALVES => Form::Halves,
                    DType::F16 => Form::WidenedHalves,
                    _ => Form::Floats,
                };
                Source::Cache { plane: &inputs.reader(&append.cache, DType::F32).words[start..], layout, form }
            }
        };
        Self { op, source }
    }

    /// What the left side of each product must be multiplied by.
    pub fn gain(&self) -> f32 {
        if matches!(self.source, Source::Cache { form: Form::Halves, .. }) { half_micro::GAIN } else { 1.0 }
    }

    /// Stores the products of `a` with some keys, or adds those with their values. `sums` has rows of `pitch` vectors.
    #[inline(never)]
    pub fn multiply(
        &self,
        side: Side,
        keys: &Range<usize>,
        a: Rows,
        (sums, pitch): (&mut [V], usize),
        mut scratch: &mut [V],
    ) {
        let shape = match side {
            Side::Keys => Panels { depth: self.op.key_size, columns: keys.len() },
            Side::Values => Panels { depth: keys.len(), columns: self.op.value_size },
        };
        let (accumulate, panels) = (side == Side::Values, shape.count());
        let b = match &self.source {
            Source::Tensors(readers, head) => {
                pack(&readers[side as usize], *head, side, keys.start, shape, &mut scratch)
            }
            Source::Cache { plane, layout, form } => {
                let (start, strides) = layout.strides(side);
                let at = start + keys.start / CACHE_BLOCK * strides[0];
                let panel_len = strides[if side == Side::Keys { 1 } else { 3 }];
                let halves = || vectors(plane, at / 2, panels * panel_len / 2);
                let floats = match form {
                    Form::Floats => &plane[at..],
                    Form::WidenedHalves => words(Widener::of_f16().widen_all(halves(), scratch)),
                    Form::Halves => {
                        return half_micro::multiply(a, halves(), panels, shape.depth, (sums, pitch), accumulate);
                    }
                };
                Columns { words: floats, step: PANEL, pitch: panel_len, panels }
            }
        };
        multiply_strips(a, b, shape.depth, (sums, pitch), accumulate);
    }
}

/// Packs a block of a tensor of keys or values, from `first_key` on.
fn pack<'a>(
    x: &Reader,
    [sequence, head]: [usize; 2],
    side: Side,
    first_key: usize,
    shape: Panels,
    scratch: &mut &'a mut [V],
) -> Columns<'a> {
    let strides = &x.operand.strides;
    let at = x.operand.offset + sequence * strides[0] + head * strides[1] + first_key * strides[2];
    let as_matrix = if side == Side::Keys { [strides[3], strides[2]] } else { [strides[2], strides[3]] };
    let matrix = Operand { strides: dims(&as_matrix), ..*x.operand };
    let packed = carve(scratch, shape.count() * shape.pitch());
    shape.pack(&Reader::new(x.words, &matrix, DType::F32), at, packed, scratch);
    Columns { words: words(packed), step: PANEL, pitch: shape.pitch(), panels: shape.count() }
}
