//! Float products, and the shape rules that integer ones share.

use super::arguments::{float_or, require_float};
use super::elementwise::{cast, full};
use crate::backend::Backend;
use crate::codes::{DType, Function, Semiring};
use crate::engine::{Device, Engine};
use crate::ensure;
use crate::error::{Error, INVALID, List, MISMATCH, OUT_OF_MEMORY, Result};
use crate::layout::{common_shape, dims, fold};
use crate::lowering::{is_better_transposed, is_widened_beforehand};
use crate::op::{Combine, Dims, Epilogue, FloatEpilogue, Op, Operand, Product, Rhs, Term};
use crate::quant::Weights;
use crate::tensor::Tensor;

#[derive(Clone, Copy)]
pub enum TensorOrWeights<'a> {
    Tensor(&'a Tensor),
    Weights(&'a Weights),
}

/// The shapes of a product, by NumPy's rules.
pub(super) struct Geometry {
    /// The batch, m and n.
    pub full: Dims,
    /// `full` less the axes that 1-D operands lack.
    pub result: Dims,
    pub k: usize,
    /// Whether a is 1-D, and whether b is.
    vectors: [bool; 2],
    pub a: Operand,
    /// For weights, a constant.
    pub b: Operand,
}

impl Geometry {
    pub fn new(a: &Tensor, b: TensorOrWeights, transposed: [bool; 2]) -> Result<Self> {
        let b_shape = match b {
            TensorOrWeights::Tensor(b) => b.shape,
            TensorOrWeights::Weights(weights) => dims(&[weights.k, weights.n]),
        };
        let shapes = || format!("a has shape {} and b has {}", List(&a.shape), List(&b_shape));
        ensure!(a.rank() > 0 && !b_shape.is_empty(), MISMATCH, "{}, but each needs at least one axis", shapes());
        let vectors = [a.rank() == 1, b_shape.len() == 1];

        let left = as_matrix(a, 0, transposed[0]);
        let right = if let TensorOrWeights::Tensor(b) = b { Some(as_matrix(b, 1, transposed[1])) } else { None };
        let right_shape = right.as_ref().map_or(b_shape, |b| b.shape);
        let (a_batch, &[m, k]) = left.shape.split_last_chunk().expect("a matrix");
        let (b_batch, &[depth, n]) = right_shape.split_last_chunk().expect("a matrix");
        ensure!(k == depth, MISMATCH, "{}, whose inner extents {k} and {depth} differ", shapes());
        let batch = common_shape(a_batch, b_batch)
            .ok_or_else(|| Error::new(MISMATCH, format_args!("{}, whose batches do not broadcast", shapes())))?;

        let batched = |last: &[usize]| -> Dims { batch.iter().chain(last).copied().collect() };
        let own = [m, n];
        Ok(Self {
            full: batched(&own),
            result: batched(&own[usize::from(vectors[0])..2 - usize::from(vectors[1])]),
            k,
            vectors,
            a: left.broadcast("a", &batched(&[m, k]))?.operand(),
            b: match right {
                Some(b) => b.broadcast("b", &batched(&[k, n]))?.operand(),
                None => Operand::float(0.0, batch.len() + 2),
            },
        })
    }

    /// Gives an operand of `result` the axes of `full`.
    #[inline(never)]
    pub fn expand(&self, mut operand: Operand) -> Operand {
        for side in (0..2).filter(|&side| self.vectors[side]) {
            operand.strides.insert(self.full.len() - 2 + side, 0);
        }
        operand
    }

    /// Merges batch axes, with each other and into m. `operands` begins with a and b; the rest have the result's axes.
    pub fn fold(&self, operands: &mut [Operand]) -> Dims {
        let mut shape = self.full;
        let rows = shape.len() - 2;
        // While folding, b's axis stands for m, along which it does not move.
        let depth_step = std::mem::take(&mut operands[1].strides[rows]);
        let mut left = fold(&mut shape, operands, 0..rows + 1);
        let mut insert_unit_axis = |operands: &mut [Operand], axis| {
            shape.insert(axis, 1);
            operands.iter_mut().for_each(|operand| operand.strides.insert(axis, 0));
        };
        if operands[1].strides[left - 1] != 0 {
            insert_unit_axis(operands, left);
            left += 1;
        }
        operands[1].strides[left - 1] = depth_step;
        if left == 1 {
            insert_unit_axis(operands, 0);
        }
        shape
    }
}

#[inline(never)]
fn as_matrix(x: &Tensor, missing_axis: usize, transposed: bool) -> Tensor {
    if x.rank() == 1 {
        return x.unsqueezed(missing_axis);
    }
    let mut view = x.clone();
    if transposed {
        swap_last(&mut view.shape);
        swap_last(&mut view.strides);
    }
    view
}

#[inline(never)]
fn swap_last(dims: &mut Dims) {
    let rank = dims.len();
    dims.swap(rank - 2, rank - 1);
}

/// `addends` are factors and operands. A constant stands for one that was not given.
pub(super) fn float_epilogue(alpha: f32, addends: [(f32, Operand); 2], activation: Function) -> Epilogue {
    let given = addends.into_iter().filter(|(_, operand)| !operand.is_constant());
    let terms = given.map(|(factor, operand)| Term { operand, combine: Combine::Add { factor } }).collect();
    Epilogue::Float(FloatEpilogue { alpha, terms, activation })
}

pub struct MatmulOptions<'a> {
    pub transposed: [bool; 2],
    pub alpha: f32,
    pub beta: f32,
    pub c: Option<&'a Tensor>,
    pub bias: Option<&'a Tensor>,
    pub activation: Function,
    /// Allows A to be rounded to 8 bits, which only quantized weights gain by.
    pub round_a: bool,
    pub semiring: Semiring,
}

impl Default for MatmulOptions<'_> {
    fn default() -> Self {
        let (activation, semiring) = (Function::Identity, Semiring::SumProduct);
        Self {
            transposed: [false; 2],
            alpha: 1.0,
            beta: 1.0,
            c: None,
            bias: None,
            activation,
            round_a: false,
            semiring,
        }
    }
}

pub fn matmul(engine: &mut Engine, a: &Tensor, b: TensorOrWeights, options: &MatmulOptions) -> Result<Tensor> {
    let semiring = options.semiring;
    require_float("a", a)?;
    match b {
        TensorOrWeights::Tensor(b) => require_float("b", b)?,
        TensorOrWeights::Weights(_) => {
            ensure!(
                semiring == Semiring::SumProduct,
                INVALID,
                "b is weights, but semiring '{semiring}' needs a tensor"
            );
            ensure!(
                !options.transposed[1],
                INVALID,
                "transposeB is true, but weights are always [k, n]; set their layout"
            );
        }
    }
    let mut geometry = Geometry::new(a, b, options.transposed)?;
    engine.check_size(&geometry.result, a.dtype)?;

    // JavaScript has refused the options of the epilogue beside these.
    if geometry.k == 0 && semiring != Semiring::SumProduct {
        return full(engine, &geometry.result, semiring.identity().into(), a.dtype);
    }
    let addend = |name, x| float_or(name, x, 0.0, &geometry.result).map(|x| geometry.expand(x));
    let (c, bias) = (addend("c", options.c)?, addend("bias", options.bias)?);
    let c = if options.beta == 0.0 { addend("c", None)? } else { c };
    let &[m, n] = geometry.full.last_chunk().expect("a matrix");
    let wide_a = widened(engine, a, &geometry, n)?;
    let wide_b = if let TensorOrWeights::Tensor(b) = b { widened(engine, b, &geometry, m)? } else { None };
    if wide_a.is_some() || wide_b.is_some() {
        let b = wide_b.as_ref().map_or(b, TensorOrWeights::Tensor);
        geometry = Geometry::new(wide_a.as_ref().unwrap_or(a), b, options.transposed)?;
    }
    let mut operands = [geometry.a, geometry.b, c, bias];
    let swapped =
        matches!(b, TensorOrWeights::Tensor(_)) && is_better_transposed([m, n], geometry.k, Device::FEW_COLUMNS);
    // A single column lies in memory as a single row does.
    let viewed_back = swapped && n > 1;
    if viewed_back {
        swap_last(&mut geometry.result);
    }
    if swapped {
        operands.swap(0, 1);
        operands.iter_mut().for_each(|operand| swap_last(&mut operand.strides));
        swap_last(&mut geometry.full);
    }
    let shape = geometry.fold(&mut operands);
    let [left, right, c, bias] = operands;
    let b = match b {
        TensorOrWeights::Tensor(_) => Rhs::Matrix(right),
        TensorOrWeights::Weights(weights) => {
            Rhs::Packed { pieces: weights.pieces.clone(), round_a: options.round_a && weights.is_quantized() }
        }
    };
    let epilogue = float_epilogue(options.alpha, [(options.beta, c), (1.0, bias)], options.activation);
    let product = Product { shape, k: geometry.k, a: left, prologue: None, b, semiring, epilogue };
    let result = engine.run(Op::Product(product), &geometry.result, a.dtype)?;
    Ok(if viewed_back { as_matrix(&result, 0, true) } else { result })
}

/// An f32 copy of `x`, if that is the faster way to multiply each of its elements `uses` times.
fn widened(engine: &mut Engine, x: &Tensor, geometry: &Geometry, uses: usize) -> Result<Option<Tensor>> {
    let is_slow = Device::WIDENS_F16_SLOWLY && x.dtype == DType::F16 && !geometry.full.contains(&0);
    let is_broadcast = x.shape.iter().zip(&x.strides).any(|(&extent, &stride)| extent > 1 && stride == 0);
    let is_worth_it = is_slow && !is_broadcast && is_widened_beforehand(x.count(), uses);
    match is_worth_it.then(|| cast(engine, x, DType::F32)).transpose() {
        // The product can do without the copy.
        Err(error) if error.code == OUT_OF_MEMORY => Ok(None),
        copy => copy,
    }
}
