//! Has a product or a convolution take in the bias, residual, scale or activation that follows it, and a norm
//! its bias or residual.

use crate::codes::{DType, Function, Normalization};
use crate::layout::{dims, fold_all, refine, restride};
use crate::op::{Argument, Combine, Depthwise, DepthwiseKind, Dims, Epilogue, FloatEpilogue, MAX_RANK, Map, Op};
use crate::op::{Normalize, Operand, Output, Product, Source, Term};
use crate::recording::program::Step;

/// What an elementwise step does to a sum.
enum Follower {
    Activation(Function),
    /// Its operand has this shape.
    Term(Term, Dims),
}

pub fn absorb(producer: &Step, consumer: &Map, out: &Output) -> Option<Op> {
    if out.part.is_some() || !out.dtype.is_float() || consumer.domain != DType::F32 {
        return None;
    }
    match &producer.op {
        Op::Product(product) => into_product(product.clone(), follower(producer, consumer)?),
        Op::Depthwise(depthwise) => into_depthwise(depthwise.clone(), follower(producer, consumer)?),
        Op::Normalize(norm) => into_norm(norm.clone(), follower(producer, consumer)?),
        _ => None,
    }
}

fn follower(producer: &Step, map: &Map) -> Option<Follower> {
    let [step] = &map.steps[..] else { return None };
    if step.function.is_activation() {
        return Some(Follower::Activation(step.function));
    }
    let is_sum = |argument| matches!(argument, Argument::Input(i) if map.inputs[i].value() == Some(producer.out.value));
    let (other, sum_is_first) = match step.arguments[..] {
        [a, b] if is_sum(a) != is_sum(b) => (if is_sum(a) { b } else { a }, is_sum(a)),
        _ => return None,
    };
    let (combine, other) = match (step.function, other) {
        (Function::Add, _) => (Combine::Add { factor: 1.0 }, other),
        (Function::Sub, _) if sum_is_first => (Combine::Add { factor: -1.0 }, other),
        (Function::Mul, _) => (Combine::Multiply, other),
        (Function::Div, Argument::Number(bits)) if sum_is_first => (Combine::Multiply, reciprocal(bits)?),
        _ => return None,
    };
    let mut operand = [match other {
        Argument::Input(index) => map.inputs[index],
        Argument::Number(bits) => Operand::constant(bits, DType::F32, map.shape.len()),
        Argument::Step(_) => return None,
    }];
    let shape = fold_all(&map.shape, &mut operand);
    Some(Follower::Term(Term { operand: operand[0], combine }, shape))
}

/// Unless it would lose precision.
fn reciprocal(bits: u32) -> Option<Argument> {
    let number = f32::from_bits(bits);
    (number.is_normal() && number.recip().is_normal()).then(|| Argument::Number(number.recip().to_bits()))
}

/// The epilogue of a float product, if more can follow in it.
fn open_epilogue(op: &mut Op) -> Option<&mut FloatEpilogue> {
    let Op::Product(Product { epilogue: Epilogue::Float(epilogue), .. }) = op else { return None };
    (epilogue.activation == Function::Identity).then_some(epilogue)
}

fn into_product(product: Product, follower: Follower) -> Option<Op> {
    let old_shape = product.shape;
    let mut op = Op::Product(product);
    match follower {
        Follower::Activation(function) => open_epilogue(&mut op)?.activation = function,
        Follower::Term(mut term, term_shape) => {
            let shape = with_finer_batch(&old_shape, &term_shape)?;
            term.operand.strides = restride(&term_shape, &term.operand.strides, &shape)?;
            split_batch(&mut op, &old_shape, shape);
            if open_epilogue(&mut op)?.terms.try_push(term).is_some() {
                return None;
            }
        }
    }
    Some(op)
}

/// A product's shape, with its batch axes cut wherever `other` has an edge. A mask that all heads share needs that.
fn with_finer_batch(shape: &[usize], other: &[usize]) -> Option<Dims> {
    let (_, matrix) = shape.split_last_chunk::<2>()?;
    let mut batch = refine(shape, other)?;
    let mut inner = 1;
    while inner < matrix[0] * matrix[1] {
        inner *= batch.pop()?;
    }
    if batch.is_empty() {
        batch.push(1);
    }
    (batch.len() + 2 <= MAX_RANK).then(|| batch.iter().chain(matrix).copied().collect())
}

/// Gives a product, and each of its operands, the batch axes of `shape`.
fn split_batch(op: &mut Op, old_shape: &[usize], shape: Dims) {
    let (old_batch, batch) = (&old_shape[..old_shape.len() - 2], &shape[..shape.len() - 2]);
    op.for_each_operand(&mut |operand| {
        let (outer, inner) = operand.strides.split_at(old_batch.len());
        let outer = restride(old_batch, outer, batch).expect("each new axis lies within an old one");
        operand.strides = outer.iter().chain(inner).copied().collect();
    });
    if let Op::Product(product) = op {
        product.shape = shape;
    }
}

/// A depthwise convolution has room for a bias with one value a plane, and for an activation.
fn into_depthwise(mut depthwise: Depthwise, follower: Follower) -> Option<Op> {
    let ([images, channels, multiplier], [height, width]) = (depthwise.planes, depthwise.window.output);
    let DepthwiseKind::Convolution { bias, activation, .. } = &mut depthwise.kind else { return None };
    if *activation != Function::Identity {
        return None;
    }
    match follower {
        Follower::Activation(function) => *activation = function,
        Follower::Term(Term { operand, combine }, shape) => {
            let strides = restride(&shape, &operand.strides, &[images, channels, multiplier, height * width])?;
            let is_per_plane = strides[3] == 0 || height * width == 1;
            let has_bias = bias.source != Source::Constant(0);
            if has_bias || !is_per_plane || combine != (Combine::Add { factor: 1.0 }) {
                return None;
            }
            *bias = Operand { strides: dims(&[strides[0], strides[1], strides[2], 0]), ..operand };
        }
    }
    Some(Op::Depthwise(depthwise))
}

/// A norm that has no bias has room for an addend.
fn into_norm(norm: Normalize, follower: Follower) -> Option<Op> {
    let Follower::Term(Term { operand, combine: Combine::Add { factor: 1.0 } }, shape) = follower else { return None };
    let has_room = norm.kind != Normalization::Softmax && norm.bias.source == Source::Constant(0);
    let bias = Operand { strides: restride(&shape, &operand.strides, &norm.shape)?, ..operand };
    has_room.then_some(Op::Normalize(Normalize { bias, ..norm }))
}
