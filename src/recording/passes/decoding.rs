//! Fusions for a step of decoding, whose time on a GPU goes by its count of dispatches. A product of one row by
//! weights takes in the norm or the gate that makes the row, and attention takes in the norms of its heads.

use crate::codes::{DType, Function, LONGEST_SUM, Normalization};
use crate::layout::{dims, restride, row_major};
use crate::op::{
    Argument, Attention, Epilogue, Keys, Map, MapStep, Normalize, Op, Operand, Product, Prologue, Rhs, RmsNorm, Source,
};
use crate::recording::program::{Program, Step};

/// The kernels that take a prologue do not sum in stretches, but at least four units share each sum.
const MAX_DEPTH: usize = 4 * LONGEST_SUM;

pub fn fuse(program: &mut Program) {
    let mut producers = Producers {
        steps: Vec::new(),
        readers: program.count_readers(),
        writers: vec![None; program.slot_bytes.len()],
    };
    for mut step in std::mem::take(&mut program.steps) {
        let mut labels = match &mut step.op {
            Op::Product(product) => take_prologue(product, &mut producers),
            Op::Attention(attention) => take_norms(attention, &mut producers),
            _ => Vec::new(),
        };
        labels.append(&mut step.labels);
        producers.writers[step.written_slot()] = Some(producers.steps.len());
        producers.steps.push(Some(Step { labels, ..step }));
    }
    program.steps = producers.steps.into_iter().flatten().collect();
}

/// The steps so far. One that is taken in by another leaves a gap.
struct Producers {
    steps: Vec<Option<Step>>,
    readers: Vec<usize>,
    /// For each slot, the last step that writes it.
    writers: Vec<Option<usize>>,
}

impl Producers {
    /// Takes away the step that makes all `len` elements of `x` for it alone, if `convert` can make something of that.
    fn take<T>(&mut self, x: &Operand, len: usize, convert: &dyn Fn(&Op) -> Option<T>) -> Option<(T, Step)> {
        let slot = x.value()?.slot().filter(|&slot| self.readers[slot] == 1)?;
        let place = &mut self.steps[self.writers[slot]?];
        let is_whole = |step: &&Step| step.out.part.is_none() && step.out.len == len && step.out.dtype == DType::F32;
        let converted = convert(&place.as_ref().filter(is_whole)?.op)?;
        Some((converted, place.take()?))
    }
}

type Labels = Vec<crate::profile::Label>;

fn take_prologue(product: &mut Product, producers: &mut Producers) -> Labels {
    let (k, is_float) = (product.k, matches!(product.epilogue, Epilogue::Float(_)));
    let is_one_row = product.shape[..product.shape.len() - 1].iter().all(|&extent| extent == 1);
    if !is_float || !is_one_row || k > MAX_DEPTH || product.a.step() != 1 || !matches!(product.b, Rhs::Packed { .. }) {
        return Vec::new();
    }
    let prologue_of = |op: &Op| match op {
        Op::Normalize(norm) => rms_norm(norm, &[1, k]).map(|(x, norm)| (x, Prologue::Norm(norm))),
        Op::Map(map) => gate(map),
        _ => None,
    };
    let Some(((row, mut prologue), step)) = producers.take(&product.a, k, &prologue_of) else { return Vec::new() };
    let (rank, operand) = (product.shape.len(), prologue.operand_mut());
    *operand = as_row(*operand, rank);
    (product.a, product.prologue) = (as_row(row, rank), Some(prologue));
    step.labels
}

/// An operand that moves along its last axis only, with `rank` axes.
fn as_row(x: Operand, rank: usize) -> Operand {
    Operand { strides: std::iter::repeat_n(0, rank - 1).chain([x.step()]).collect(), ..x }
}

/// The input, under `shape`, of an rmsNorm along its last axis that has no bias and the same scale for every row.
fn rms_norm(norm: &Normalize, shape: &[usize]) -> Option<(Operand, RmsNorm)> {
    let (length, outer) = norm.shape.split_last()?;
    let shares_scale = outer.iter().zip(&norm.scale.strides).all(|(&extent, &stride)| extent == 1 || stride == 0);
    let is_plain = norm.kind == Normalization::Rms && norm.bias.source == Source::Constant(0) && shares_scale;
    if !is_plain || Some(length) != shape.last() {
        return None;
    }
    let x = Operand { strides: restride(&norm.shape, &norm.x.strides, shape)?, ..norm.x };
    Some((x, RmsNorm { scale: Operand { strides: dims(&[norm.scale.step()]), ..norm.scale }, epsilon: norm.epsilon }))
}

/// The second factor of `activation(gate) * x`, along one axis.
fn gate(map: &Map) -> Option<(Operand, Prologue)> {
    let [first, MapStep { function: Function::Mul, arguments: factors }] = &map.steps[..] else { return None };
    let ([Argument::Step(0), Argument::Input(x)] | [Argument::Input(x), Argument::Step(0)]) = factors[..] else {
        return None;
    };
    let [Argument::Input(gate)] = first.arguments[..] else { return None };
    let (x, gate, activation) = (map.inputs[x], map.inputs[gate], first.function);
    let suits = activation.is_activation() && map.shape.len() == 1 && x.dtype.is_float() && gate.dtype.is_float();
    suits.then_some((x, Prologue::Gate { gate, activation }))
}

fn take_norms(attention: &mut Attention, producers: &mut Producers) -> Labels {
    if !attention.is_decoding_step() {
        return Vec::new();
    }
    let Attention { batch, heads, kv_heads, key_size, q, keys: Keys::Cached { append, norms }, .. } = attention else {
        unreachable!("a decoding step has a cache");
    };
    let mut labels = Vec::new();
    for ((x, heads), norm) in [(q, *heads), (&mut append.k, *kv_heads)].into_iter().zip(norms) {
        if let Some(((input, taken), step)) = take_head_norm(x, [*batch, heads, 1, *key_size], producers) {
            (*x, *norm) = (input, Some(taken));
            labels.extend(step.labels);
        }
    }
    labels
}

/// Takes away the norm that makes the heads `x`, if they are read in the order that it writes them.
fn take_head_norm(x: &Operand, shape: [usize; 4], producers: &mut Producers) -> Option<((Operand, RmsNorm), Step)> {
    let is_in_order = (0..shape.len()).all(|axis| shape[axis] == 1 || x.strides[axis] == row_major(&shape)[axis]);
    producers.take(x, shape.iter().product(), &|op| match op {
        Op::Normalize(norm) if is_in_order => rms_norm(norm, &shape),
        _ => None,
    })
}
