//! Each case is a small program, and what a pass leaves of it.

use super::*;
use crate::codes::Function::{Abs, Add, Div, Exp, Gelu, Identity, Mul, Neg, Relu, Silu, Sub};
use crate::codes::{DType, Function, Normalization, Reduction};
use crate::layout::{dims, row_major};
use crate::op::fixtures::{F32, with_weights};
use crate::op::{Epilogue, FloatEpilogue, Normalize, Operand, Part, Product, Reduce, Rhs, Source};

const SHAPE: [usize; 3] = [1, 4, 4];
const LEN: usize = 16;

/// A value of [`SHAPE`].
#[derive(Clone, Copy)]
struct Matrix(Operand);

impl Matrix {
    fn transposed(self) -> Self {
        Self(Operand { strides: dims(&[16, 1, 4]), ..self.0 })
    }

    fn slot(self) -> usize {
        self.0.value().and_then(Value::slot).expect("a slot")
    }
}

fn number(value: f32) -> Matrix {
    Matrix(Operand::float(value, SHAPE.len()))
}

struct Builder(Program);

impl Builder {
    const INPUTS: usize = 8;

    fn new() -> Self {
        Self(Program { slot_bytes: vec![0; Self::INPUTS], inputs: Self::INPUTS, ..Program::default() })
    }

    fn view(slot: usize, dtype: DType) -> Matrix {
        Matrix(Operand { source: Source::Value(Value::Slot(slot)), dtype, offset: 0, strides: row_major(&SHAPE) })
    }

    fn push(&mut self, name: &str, op: Op, dtype: DType) -> Matrix {
        let slot = self.0.slot_bytes.len();
        self.0.slot_bytes.push(LEN * dtype.size());
        let out = Output { value: Value::Slot(slot), dtype, len: LEN, part: None };
        self.0.steps.push(Step { op, out, labels: vec![name.into()] });
        Self::view(slot, dtype)
    }

    fn typed(&mut self, function: Function, operands: &[Matrix], dtype: DType) -> Matrix {
        let operands: Vec<_> = operands.iter().map(|matrix| matrix.0).collect();
        self.push(function.name(), Op::Map(Map::new(dims(&SHAPE), function, dtype.wide(), &operands)), dtype)
    }

    fn map(&mut self, function: Function, operands: &[Matrix]) -> Matrix {
        self.typed(function, operands, DType::F32)
    }

    fn product(&mut self, dtype: DType) -> Matrix {
        let epilogue = FloatEpilogue { alpha: 1.0, terms: Default::default(), activation: Function::Identity };
        let (a, b, epilogue) = (input(0).0, Rhs::Matrix(input(1).0), Epilogue::Float(epilogue));
        self.push(
            "product",
            Op::Product(Product {
                shape: dims(&SHAPE),
                k: 4,
                a,
                prologue: None,
                b,
                semiring: crate::codes::Semiring::SumProduct,
                epilogue,
            }),
            dtype,
        )
    }

    /// Takes `x` as `rows` rows.
    fn times_weights(&mut self, x: Matrix, rows: usize) -> Matrix {
        let a = Operand { strides: row_major(&[1, rows, LEN / rows]), ..x.0 };
        let product = Product { a, ..with_weights([rows, LEN / rows, LEN / rows], F32, LEN, false) };
        self.push("product", Op::Product(product), DType::F32)
    }

    /// Takes `x` as `rows` rows.
    fn norm(&mut self, kind: Normalization, x: Matrix, rows: usize) -> Matrix {
        let (shape, [scale, bias]) = (dims(&[rows, LEN / rows]), [1.0, 0.0].map(|value| Operand::float(value, 2)));
        let x = Operand { strides: row_major(&shape), ..x.0 };
        self.push("norm", Op::Normalize(Normalize { shape, kind, x, scale, bias, epsilon: 1e-5 }), DType::F32)
    }

    /// A step that nothing fuses with.
    fn sum(&mut self, x: Matrix) -> Matrix {
        self.push("sum", Op::Reduce(Reduce { shape: dims(&SHAPE), kind: Reduction::Sum, x: x.0 }), DType::F32)
    }
}

fn input(index: usize) -> Matrix {
    Builder::view(index, DType::F32)
}

type Body = fn(&mut Builder) -> Vec<Matrix>;

fn program_of(body: Body) -> Program {
    let mut builder = Builder::new();
    builder.0.results = body(&mut builder).into_iter().map(Matrix::slot).collect();
    builder.0
}

/// Each case gives the calls that each step stands for, once the program is optimised.
fn assert_steps(cases: &[(&str, Body)]) {
    for &(expected, body) in cases {
        let mut program = program_of(body);
        optimise(&mut program, |op| matches!(op, Op::Map(_)), true);
        let steps: Vec<_> = program.steps.iter().map(|step| step.labels.join("+")).collect();
        assert_eq!(steps.join(" "), expected);
    }
}

#[test]
fn unused_work_is_dropped() {
    assert_steps(&[
        ("", |b| {
            b.product(DType::F32);
            vec![input(0)]
        }),
        ("neg", |b| {
            let kept = b.map(Neg, &[input(0)]);
            let unused = b.sum(kept);
            b.map(Exp, &[unused]);
            vec![kept]
        }),
    ]);
}

/// A product, then each function in turn, with the next input as its second operand if it takes one.
fn after_product(b: &mut Builder, functions: &[Function]) -> Vec<Matrix> {
    let start = b.product(DType::F32);
    vec![chain(b, start, functions)]
}

fn chain(b: &mut Builder, start: Matrix, functions: &[Function]) -> Matrix {
    let steps = functions.iter().zip(1..);
    steps.fold(start, |x, (&function, index)| b.map(function, &[x, input(index % Builder::INPUTS)][..function.arity()]))
}

#[test]
fn a_product_takes_in_three_terms_and_then_an_activation() {
    assert_steps(&[
        ("product+mul+add+sub+gelu", |b| after_product(b, &[Mul, Add, Sub, Gelu])),
        ("product+add+add+add add+relu", |b| after_product(b, &[Add, Add, Add, Add, Relu])),
        ("product+relu add", |b| after_product(b, &[Relu, Add])),
        ("product+relu relu", |b| after_product(b, &[Relu, Relu])),
        ("product exp+add", |b| after_product(b, &[Exp, Add])),
        ("product div", |b| after_product(b, &[Div])),
    ]);
}

#[test]
fn a_product_keeps_apart_what_its_epilogue_cannot_say() {
    fn then(b: &mut Builder, function: Function, operands: fn(Matrix) -> [Matrix; 2]) -> Vec<Matrix> {
        let product = b.product(DType::F32);
        vec![b.map(function, &operands(product))]
    }
    assert_steps(&[
        ("product+div", |b| then(b, Div, |x| [x, number(8.0)])),
        ("product div", |b| then(b, Div, |x| [x, number(0.0)])),
        ("product div", |b| then(b, Div, |x| [number(8.0), x])),
        ("product sub", |b| then(b, Sub, |x| [input(2), x])),
        ("product mul", |b| then(b, Mul, |x| [x, x])),
        ("product add", |b| then(b, Add, |x| [x.transposed(), input(2)])),
        ("product+add", |b| then(b, Add, |x| [input(2).transposed(), x])),
    ]);
}

#[test]
fn a_value_that_is_read_elsewhere_is_stored() {
    assert_steps(&[
        ("product relu", |b| {
            let product = b.product(DType::F32);
            vec![product, b.map(Relu, &[product])]
        }),
        ("neg abs sum", |b| {
            let shared = b.map(Neg, &[input(0)]);
            vec![b.map(Abs, &[shared]), b.sum(shared)]
        }),
        ("neg add", |b| {
            let x = b.map(Neg, &[input(0)]);
            vec![b.map(Add, &[x, x.transposed()])]
        }),
    ]);
}

#[test]
fn a_chain_takes_eight_steps_and_six_inputs() {
    assert_steps(&[
        ("neg+neg+neg+neg+neg+neg+neg+neg neg", |b| vec![chain(b, input(0), &[Neg; 9])]),
        ("add+add+add+add+add add", |b| vec![chain(b, input(0), &[Add; 6])]),
        ("neg+abs+mul", |b| {
            let sides = [b.map(Neg, &[input(0)]), b.map(Abs, &[input(1)])];
            vec![b.map(Mul, &sides)]
        }),
        ("exp+abs+mul", |b| {
            let shared = b.map(Exp, &[input(0)]);
            let other = b.map(Abs, &[shared]);
            vec![b.map(Mul, &[shared, other])]
        }),
    ]);
}

#[test]
fn a_chain_skips_only_a_rounding_to_f16_that_nobody_asked_for() {
    fn through(b: &mut Builder, function: Function, dtype: DType) -> Vec<Matrix> {
        let narrow = b.typed(function, &[input(0)], dtype);
        vec![b.typed(Abs, &[narrow], dtype)]
    }
    assert_steps(&[
        ("neg+abs", |b| through(b, Neg, DType::F16)),
        ("identity abs", |b| through(b, Identity, DType::F16)),
        ("neg abs", |b| through(b, Neg, DType::I8)),
        ("neg+abs", |b| through(b, Neg, DType::I32)),
        ("neg less", |b| {
            let half = b.typed(Neg, &[input(0)], DType::F16);
            vec![b.map(Function::Less, &[half, input(1)])]
        }),
        ("neg identity", |b| {
            let half = b.typed(Neg, &[input(0)], DType::F16);
            let cast = Map::new(dims(&SHAPE), Identity, DType::F32, &[half.0]);
            vec![b.push("identity", Op::Map(cast), DType::I32)]
        }),
    ]);
}

#[test]
fn fusing_keeps_no_large_input_alive_for_long() {
    /// Adds a chain on two temporaries to a value that comes `distance` steps later.
    fn added_late(b: &mut Builder, distance: usize) -> Vec<Matrix> {
        let temporaries = [b.sum(input(0)), b.sum(input(1))];
        let early = b.map(Mul, &temporaries);
        let late = (0..distance).fold(input(2), |x, _| b.sum(x));
        vec![b.map(Add, &[early, late])]
    }
    assert_steps(&[
        ("product+relu sum", |b| {
            let (product, other) = (b.product(DType::F32), b.sum(input(2)));
            vec![other, b.map(Relu, &[product])]
        }),
        ("sum sum sum mul+add", |b| added_late(b, 1)),
        ("sum sum mul sum sum sum sum sum sum sum sum add", |b| added_late(b, 8)),
    ]);
}

#[test]
fn a_value_written_in_parts_is_not_fused_away() {
    assert_steps(&[("neg abs", |b| {
        let whole = b.map(Neg, &[input(0)]);
        b.0.steps[0].out.part = Some(Part { first_column: 0, columns: 4, row_length: 4 });
        vec![b.map(Abs, &[whole])]
    })]);
}

#[test]
fn one_row_times_weights_takes_in_its_rms_norm_or_its_gate() {
    fn normed(b: &mut Builder, kind: Normalization, rows: usize) -> Vec<Matrix> {
        let x = b.norm(kind, input(0), rows);
        vec![b.times_weights(x, rows)]
    }
    fn gated(b: &mut Builder, activation: Function) -> Vec<Matrix> {
        let gate = b.map(activation, &[input(0)]);
        let x = b.map(Mul, &[gate, input(1)]);
        vec![b.times_weights(x, 1)]
    }
    assert_steps(&[
        ("norm+product", |b| normed(b, Normalization::Rms, 1)),
        ("norm product", |b| normed(b, Normalization::Rms, 2)),
        ("norm product", |b| normed(b, Normalization::Layer, 1)),
        ("norm product product", |b| {
            let shared = b.norm(Normalization::Rms, input(0), 1);
            vec![b.times_weights(shared, 1), b.times_weights(shared, 1)]
        }),
        ("silu+mul+product", |b| gated(b, Silu)),
        ("exp+mul product", |b| gated(b, Exp)),
    ]);
}

#[test]
fn a_narrow_result_is_converted_after_fusing() {
    assert_steps(&[("product+relu product+relu", |b| {
        let product = b.product(DType::F16);
        vec![b.typed(Relu, &[product], DType::F16)]
    })]);
}

#[test]
fn temporaries_share_buffers_by_lifetime() {
    let cases: [(&[Option<usize>], Body); 3] = [
        // A step never writes the buffer that it reads.
        (&[Some(0), Some(1), Some(0), None], |b| vec![(0..4).fold(input(0), |x, _| b.sum(x))]),
        (&[Some(0), Some(1), Some(2), Some(1), None], |b| {
            let residual = b.sum(input(0));
            let branch = (0..3).fold(residual, |x, _| b.sum(x));
            vec![b.map(Add, &[residual, branch])]
        }),
        (&[None, Some(0), None], |b| {
            let result = b.sum(input(0));
            vec![result, (0..2).fold(result, |x, _| b.sum(x))]
        }),
    ];
    for (expected, body) in cases {
        let sharing = share_buffers(&program_of(body));
        assert_eq!(sharing.buffer_of[..Builder::INPUTS], [None; Builder::INPUTS]);
        assert_eq!(sharing.buffer_of[Builder::INPUTS..], *expected);
    }
}

#[test]
fn a_shared_buffer_grows_to_its_largest_value_and_is_not_wasted_on_a_tiny_one() {
    let mut program = program_of(|b| vec![(0..6).fold(input(0), |x, _| b.sum(x))]);
    program.slot_bytes[Builder::INPUTS..].copy_from_slice(&[1000, 2000, 4000, 4, 1000, 4]);
    assert_eq!(share_buffers(&program).buffer_bytes, [4000, 2000, 4]);
}
