//! Steps of about one instruction that each take the result of the one before. A store and a load would cost more
//! than such a step, so the processor holds a few vectors through the whole streak.

use crate::codes::Function;
use crate::cpu::math;
use crate::cpu::simd::{SIGN, V, constant};
use crate::cpu::tuning::map::HELD_VECTORS;

/// What a step does to the held value. Each gives the same bits as its function does in `functions.rs`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Update {
    #[default]
    Neg,
    Abs,
    Relu,
    Add,
    Sub,
    SubFrom,
    Mul,
    Div,
    Maximum,
    Minimum,
}

impl Update {
    /// For a float function whose argument at `position` is the held value, if there is one.
    pub fn of(function: Function, position: usize) -> Option<Self> {
        Some(match (function, position) {
            (Function::Neg, _) => Self::Neg,
            (Function::Abs, _) => Self::Abs,
            (Function::Relu, _) => Self::Relu,
            (Function::Add, _) => Self::Add,
            (Function::Sub, 0) => Self::Sub,
            (Function::Sub, _) => Self::SubFrom,
            (Function::Mul, _) => Self::Mul,
            (Function::Div, 0) => Self::Div,
            (Function::Maximum, _) => Self::Maximum,
            (Function::Minimum, _) => Self::Minimum,
            _ => return None,
        })
    }
}

/// Fills `out` with `start` after all the updates. Each comes with its other argument, which a unary one ignores.
#[inline(never)]
pub fn apply(start: &[V], updates: &[(Update, &[V])], out: &mut [V]) {
    let (groups, rest) = out.as_chunks_mut::<HELD_VECTORS>();
    for (i, group) in groups.iter_mut().enumerate() {
        *group = evaluate(start, updates, i * HELD_VECTORS);
    }
    for (i, vector) in rest.iter_mut().enumerate() {
        [*vector] = evaluate(start, updates, groups.len() * HELD_VECTORS + i);
    }
}

#[inline(always)]
fn evaluate<const N: usize>(start: &[V], updates: &[(Update, &[V])], at: usize) -> [V; N] {
    let mut held = *group_at(start, at);
    for &(update, other) in updates {
        held = match update {
            Update::Neg => held.map(|x| x.xor(constant!(SIGN))),
            Update::Abs => held.map(math::abs),
            Update::Relu => held.map(|x| x.at_least(V::ZERO)),
            Update::Add => zip(held, group_at(other, at), V::fadd),
            Update::Sub => zip(held, group_at(other, at), V::fsub),
            Update::SubFrom => zip(held, group_at(other, at), |x, y| y.fsub(x)),
            Update::Mul => zip(held, group_at(other, at), V::fmul),
            Update::Div => zip(held, group_at(other, at), V::fdiv),
            Update::Maximum => zip(held, group_at(other, at), V::fmax),
            Update::Minimum => zip(held, group_at(other, at), V::fmin),
        };
    }
    held
}

#[inline(always)]
fn group_at<const N: usize>(run: &[V], at: usize) -> &[V; N] {
    run[at..at + N].try_into().expect("N vectors")
}

#[inline(always)]
fn zip<const N: usize>(held: [V; N], other: &[V; N], function: impl Fn(V, V) -> V) -> [V; N] {
    std::array::from_fn(|i| function(held[i], other[i]))
}
