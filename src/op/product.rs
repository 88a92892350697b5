//! Matrix products, and what they do to their sums.

use tinyvec::ArrayVec;

use super::dims::Dims;
use super::operand::Operand;
use super::packed::Packed;
use super::window::Window;
use crate::codes::{Function, MAX_EPILOGUE_TERMS, Semiring};

/// A batch of matrix products.
#[derive(Clone, Debug)]
pub struct Product {
    /// At least one batch axis, then m and n.
    pub shape: Dims,
    pub k: usize,
    /// Strides for the batch, m and k.
    pub a: Operand,
    /// Only one row by weights may have it, on a back end that fuses for decoding.
    pub prologue: Option<Prologue>,
    pub b: Rhs,
    /// Any but the usual one has floats, a matrix B and some K.
    pub semiring: Semiring,
    pub epilogue: Epilogue,
}

impl Product {
    pub fn batch(&self) -> &[usize] {
        &self.shape[..self.shape.len() - 2]
    }

    pub fn m(&self) -> usize {
        self.shape[self.shape.len() - 2]
    }

    pub fn n(&self) -> usize {
        self.shape[self.shape.len() - 1]
    }
}

/// What is done to A before it is multiplied. Its operand has the axes of A.
#[derive(Clone, Copy, Debug)]
pub enum Prologue {
    Norm(RmsNorm),
    /// `activation(gate) * a`
    Gate {
        gate: Operand,
        activation: Function,
    },
}

impl Prologue {
    pub fn operand_mut(&mut self) -> &mut Operand {
        let (Self::Norm(RmsNorm { scale: operand, .. }) | Self::Gate { gate: operand, .. }) = self;
        operand
    }
}

/// `x / sqrt(mean(x²) + epsilon) * scale`, as a part of other work.
#[derive(Clone, Copy, Debug)]
pub struct RmsNorm {
    pub scale: Operand,
    pub epsilon: f32,
}

#[derive(Clone, Debug)]
pub enum Rhs {
    /// Strides for the batch, k and n.
    Matrix(Operand),
    /// Weights, in pieces of adjacent columns. With `round_a`, A may be rounded to 8 bits.
    Packed { pieces: Vec<Packed>, round_a: bool },
    /// An image whose patches are the columns. Strides for the batch, the channel, y and x.
    Image(Operand, Window),
}

/// What is done to the sums before they are stored. Its operands have a stride for each axis of the result.
#[derive(Clone, Debug)]
pub enum Epilogue {
    Float(FloatEpilogue),
    Integer(IntegerEpilogue),
}

/// The sum times `alpha`, then each term in turn, then the activation.
#[derive(Clone, Debug)]
pub struct FloatEpilogue {
    pub alpha: f32,
    pub terms: ArrayVec<[Term; MAX_EPILOGUE_TERMS]>,
    /// An activation, or `Identity`.
    pub activation: Function,
}

/// A float operand, which may be a constant, and how it joins the sum.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Term {
    pub operand: Operand,
    pub combine: Combine,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Combine {
    /// `sum + factor * operand`
    Add { factor: f32 },
    /// `sum * operand`
    #[default]
    Multiply,
}

#[derive(Clone, Debug)]
pub struct IntegerEpilogue {
    pub a_zero: Operand,
    pub b_zero: Operand,
    pub bias: Operand,
    pub requantize: Requantize<Operand>,
    pub tanh: Option<Tanh>,
    /// Bits of the result's wide dtype, already within its range.
    pub clamp: [u32; 2],
}

/// About `zero_point + amplitude * tanh((x - zero_point) / amplitude)`, in fixed point.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tanh {
    pub zero_point: i32,
    pub amplitude: i32,
    /// A product with `inverse`, shifted left, divides by the amplitude and gives Q3.28.
    pub inverse: i32,
    pub input_shift: i32,
    /// A product of Q0.31 with `multiplier`, shifted right, multiplies by the amplitude and gives an integer.
    pub multiplier: i32,
    pub output_shift: i32,
}

impl Tanh {
    /// `amplitude` is from 1 to 2²⁸.
    pub fn new(zero_point: i32, amplitude: i32) -> Self {
        // Both factors are scaled by powers of two to lie from 1/2 to 1.
        let (doublings, halvings) = ((amplitude - 1).max(1).ilog2() as i32, amplitude.ilog2() as i32 + 1);
        let inverse = ((1u64 << (31 + doublings)) as f64 / f64::from(amplitude)).round() as i32;
        let multiplier = amplitude << (31 - halvings);
        Self { zero_point, amplitude, inverse, input_shift: 28 - doublings, multiplier, output_shift: 31 - halvings }
    }
}

/// How an exact sum `x` is scaled down.
#[derive(Clone, Copy, Debug)]
pub enum Requantize<PerChannel, Number = i32> {
    None,
    /// `x * multiplier * 2^(exponent - 31) + zero_point`
    FixedPoint {
        multiplier: PerChannel,
        exponent: PerChannel,
        zero_point: Number,
    },
    /// `(x + offset) * multiplier / 2^shift`
    Integer {
        offset: PerChannel,
        multiplier: PerChannel,
        shift: Number,
    },
    /// `x * scale + zero_point`
    Float {
        scale: PerChannel,
        zero_point: Number,
    },
}

impl IntegerEpilogue {
    pub fn operands_mut(&mut self) -> impl Iterator<Item = &mut Operand> {
        let scaling = match &mut self.requantize {
            Requantize::None => [None, None],
            Requantize::FixedPoint { multiplier, exponent, .. } => [Some(multiplier), Some(exponent)],
            Requantize::Integer { offset, multiplier, .. } => [Some(offset), Some(multiplier)],
            Requantize::Float { scale, .. } => [Some(scale), None],
        };
        [&mut self.a_zero, &mut self.b_zero, &mut self.bias].into_iter().chain(scaling.into_iter().flatten())
    }
}
