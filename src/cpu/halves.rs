//! The 16-bit floats of weights that widen with shifts and masks, eight at a time.

use super::simd::{V, constant};
use crate::codes::DType;
use crate::op::{HALF_SCALE, Packed};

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
        // The exponent of an f32 is biased by 112 more than that of an f16.
        Widener { halves: self, mask, factor: constant!((1u128 << 112) as f32 / HALF_SCALE) }
    }

    /// Gives two vectors for each of `rows`.
    #[inline(never)]
    pub fn widen_all<'a>(self, rows: &[V], into: &'a mut [V]) -> &'a [V] {
        let (widener, into) = (self.widener(), &mut into[..2 * rows.len()]);
        for (floats, &row) in into.as_chunks_mut().0.iter_mut().zip(rows) {
            let [even, odd] = widener.widen(row);
            *floats = even.interleave(odd);
        }
        into
    }
}

impl Widener {
    /// The even ones of eight, and the odd ones.
    #[inline(always)]
    pub fn widen(self, eight: V) -> [V; 2] {
        match self.halves {
            Halves::Bf16 => [eight.shift_left(16), eight.and(self.mask)],
            // The shift puts the exponent and the fraction in their places, and the mask clears the copies of the sign.
            Halves::Scaled => {
                [eight.shift_left(16), eight].map(|high| high.shift_signed(3).and(self.mask).fmul(self.factor))
            }
        }
    }
}
