//! Rotary position embedding.

use super::dims::Dims;
use super::operand::Operand;

/// Turns pairs of a head's elements, each by its own angle for every position.
#[derive(Clone, Copy, Debug)]
pub struct Rotation {
    /// One for each pair. Floats are radians. A u32 is 2⁻³² of a turn, which is exact where f32 would not be.
    pub frequencies: Operand,
    /// The leading elements that turn, an even number above 0.
    pub size: usize,
    /// Whether a pair is two neighbours, and not an element of each half.
    pub interleaved: bool,
}

/// The units of a u32 frequency in one radian.
pub const STEPS_PER_RADIAN: f64 = (1u64 << 32) as f64 / std::f64::consts::TAU;

/// Turns each head of `x` by its token's position.
#[derive(Clone, Copy, Debug)]
pub struct Rope {
    /// At least one outer axis, then the tokens and the elements.
    pub shape: Dims,
    pub x: Operand,
    /// An integer, the position of the first token. It moves along the outer axes only.
    pub offset: Operand,
    pub rotation: Rotation,
}
