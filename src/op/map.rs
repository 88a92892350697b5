//! Elementwise work: a short expression, which is computed in one pass.

use tinyvec::ArrayVec;

use super::dims::Dims;
use super::operand::{Operand, Source, Value};
use crate::codes::{DType, Function, MAX_MAP_INPUTS, MAX_MAP_STEPS};

#[derive(Clone, Debug, PartialEq)]
pub struct Map {
    pub shape: Dims,
    /// f32, i32 or u32. Each input is converted to it, and the result from it.
    pub domain: DType,
    /// None is a constant, and there may be none at all.
    pub inputs: ArrayVec<[Operand; MAX_MAP_INPUTS]>,
    /// At least one. The last gives the result.
    pub steps: ArrayVec<[MapStep; MAX_MAP_STEPS]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MapStep {
    pub function: Function,
    /// As many as the function's arity.
    pub arguments: ArrayVec<[Argument; Function::MAX_ARITY]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Argument {
    Input(usize),
    /// The result of an earlier step.
    Step(usize),
    /// The bits of a number of the map's domain.
    Number(u32),
}

impl Map {
    /// One function of `operands`, which have `shape`. Constants must be of the domain.
    #[inline(never)]
    pub fn new(shape: Dims, function: Function, domain: DType, operands: &[Operand]) -> Self {
        let mut map = Self::empty(shape, domain);
        let arguments: ArrayVec<[_; Function::MAX_ARITY]> = operands.iter().map(|x| map.read(x)).collect();
        map.apply(function, &arguments);
        map
    }

    /// One that is yet to get its steps.
    #[inline(never)]
    pub fn empty(shape: Dims, domain: DType) -> Self {
        Self { shape, domain, inputs: ArrayVec::new(), steps: ArrayVec::new() }
    }

    /// Makes an operand an input, unless it is a constant.
    #[inline(never)]
    pub fn read(&mut self, operand: &Operand) -> Argument {
        if let Source::Constant(bits) = operand.source {
            return Argument::Number(bits);
        }
        self.inputs.push(*operand);
        Argument::Input(self.inputs.len() - 1)
    }

    /// Adds a step, and gives its result.
    #[inline(never)]
    pub fn apply(&mut self, function: Function, arguments: &[Argument]) -> Argument {
        self.steps.push(MapStep { function, arguments: arguments.iter().copied().collect() });
        Argument::Step(self.steps.len() - 1)
    }

    /// Reads all of a 32-bit value in order, so as to store it as a narrower dtype.
    pub fn conversion(value: Value, dtype: DType, len: usize) -> Self {
        let input = Operand { source: Source::Value(value), dtype, offset: 0, strides: Dims::from_iter([1]) };
        Self::new(Dims::from_iter([len]), Function::Identity, dtype, &[input])
    }
}

// An `ArrayVec` fills its unused places with these.
impl Default for Argument {
    fn default() -> Self {
        Self::Number(0)
    }
}

impl Default for MapStep {
    fn default() -> Self {
        Self { function: Function::Identity, arguments: ArrayVec::new() }
    }
}
