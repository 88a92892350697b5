//! The 16-bit floats of weights and caches, which widen with shifts and masks, eight at a time.

use super::simd::{V, constant};
use crate::codes::DType;
use crate::op::{HALF_SCALE, Packed};

/// The exponent of an f32 is biased by 112 more than that of an f16.
const F16_FACTOR: f32 = (1u128 << 112) as f32;

#[derive(Clone, Copy, PartialEq)]
pub enum Halves {
    Bf16,
    /// f16 times [`HALF_SCALE`].
    Scaled,
}

/// The constants of a loop that widens.
#[derive(Clone, Copy)]
pub struct Widener {
    halves: Halves,
    mask: V,
    factor: V,
}

impl Halves {
    pub fn of(packed: &Packed) -> Option<Self> {
        let is_bf16 = packed.encoding.float_dtype() == DType::Bf16;
        packed.has_scaled_halves.then_some(Self::Scaled).or(is_bf16.then_some(Self::Bf16))
    }

    #[inline(always)]
    pub fn widener(self) -> Widener {
        let mask = if self == Self::Bf16 { constant!(0xffff_0000u32) } else { constant!(0x8fff_e000u32) };
        Widener { halves: self, mask, factor: constant!(F16_FACTOR / HALF_SCALE) }
    }
}

impl Widener {
    /// For plain f16. Its subnormals may be slow, and NaN and infinities become large numbers.
    #[inline(always)]
    pub fn of_f16() -> Self {
        Self { factor: constant!(F16_FACTOR), ..Halves::Scaled.widener() }
    }

    /// Gives two vectors for each of `rows`.
    #[inline(never)]
    pub fn widen_all<'a>(self, rows: &[V], into: &'a mut [V]) -> &'a [V] {
        let into = &mut into[..2 * rows.len()];
        for (floats, &row) in into.as_chunks_mut().0.iter_mut().zip(rows) {
            let [even, odd] = self.widen(row);
            *floats = even.interleave(odd);
        }
        into
    }

    /// The even ones of eight, and the odd ones.
    #[inline(always)]
    pub fn widen(self, eight: V) -> [V; 2] {
        match self.halves {
            Halves::Bf16 => [eight.shift_left(16), eight.and(self.mask)],
            Halves::Scaled => self.shift_f16(eight).map(|half| half.fmul(self.factor)),
        }
    }

    /// As `widen`, for f16, and too small by [`F16_FACTOR`].
    #[inline(always)]
    pub fn shift_f16(self, eight: V) -> [V; 2] {
        // The shift puts the exponent and the fraction in their places, and the mask clears the copies of the sign.
        [eight.shift_left(16), eight].map(|high| high.shift_signed(3).and(self.mask))
    }
}
