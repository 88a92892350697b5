//! Which kernel computes a product, and how it goes through a tile.

use super::dots::Dot;
use super::operands::RhsPiece;
use crate::codes::{DType, PANEL, Semiring};
use crate::cpu::reader::is_in_place;
use crate::cpu::simd::{SIGN, V};
use crate::cpu::tuning::product::{
    EXTREMES_VARIANT, FLOAT_VARIANTS, FloatVariant, INTEGER_VARIANTS, LEFTOVER_TILES, RegisterTile, SKINNY_ROWS,
    TINY_STEPS, VECTOR_ROWS, float, gemv,
};
use crate::op::{Blocks, Product};
use crate::tuning::{Choices, Class, Family};

/// The names that `tune()` may choose among.
pub fn variants(class: Class) -> Vec<&'static str> {
    match class.family() {
        Family::Product if class != Class::ProductRow => FLOAT_VARIANTS.iter().map(|variant| variant.name).collect(),
        // On wasm one exact row is tuned as `IntegerSkinny`, so `IntegerRow` has no variants.
        Family::Integer if class != Class::IntegerRow => INTEGER_VARIANTS.to_vec(),
        Family::Device | Family::Product | Family::Quantized | Family::Integer | Family::Reduce | Family::Splits => {
            Vec::new()
        }
    }
}

/// What the machine under the wasm engine does.
#[derive(Clone, Copy)]
pub struct Machine {
    pub x86: bool,
    dot: RelaxedDot,
}

/// How the relaxed dot product reads B's bytes, and so when it is exact.
#[derive(Clone, Copy, Debug, PartialEq)]
enum RelaxedDot {
    /// As unsigned, with 32-bit sums: x86 with AVX-VNNI.
    Unsigned,
    /// As unsigned, with sums of pairs that saturate at 16 bits: other x86.
    Saturating,
    /// As signed: ARM. V8 starts with sums of pairs in 16 bits, and uses `sdot` only once the code is hot. Both are exact
    /// unless -128 meets -128, so that is avoided whichever of them the probe finds.
    Signed,
    /// In no way that is known, or there is none.
    Unknown,
}

impl RelaxedDot {
    fn probe() -> Self {
        let [signed, unsigned] = [0, 128].map(|bias| Dot::Bytes { bias });
        if unsigned.is_exact(-128..=127, -128..=127) {
            Self::Unsigned
        } else if signed.is_exact(-127..=127, -128..=127) && signed.is_exact(-128..=127, -127..=127) {
            Self::Signed
        } else if (Dot::SmallBytes { bias: 64 }).is_exact(-128..=127, -64..=64) {
            Self::Saturating
        } else {
            Self::Unknown
        }
    }

    /// The fastest exact form, for quantized weights or else for any bytes. A that is rounded stays within ±127.
    fn fastest(self, blocks: Option<Blocks>, rounds_a: bool) -> Dot {
        let (bits, largest_code) = blocks.map_or((8, 128), |blocks| (blocks.bits, blocks.largest_code));
        match (self, bits) {
            // Codes of under 8 bits are unsigned, and small enough for any reading.
            (Self::Unsigned | Self::Signed, ..8) => Dot::Bytes { bias: 0 },
            (Self::Saturating, 4) => Dot::Shorts,
            (Self::Saturating, ..8) => Dot::SmallBytes { bias: 0 },
            (Self::Unsigned, _) => Dot::Bytes { bias: 128 },
            (Self::Signed, _) if rounds_a || largest_code <= 127 => Dot::Bytes { bias: 0 },
            (Self::Saturating, _) if largest_code <= 64 => Dot::SmallBytes { bias: 64 },
            _ => Dot::Pairs,
        }
    }
}

impl Machine {
    pub fn probe() -> Self {
        // Only x86 gives the NaN of ∞ - ∞ a sign.
        let infinity = std::hint::black_box(V::float(f32::INFINITY));
        Self { x86: std::hint::black_box(infinity.fsub(infinity)).lanes()[0] & SIGN != 0, dot: RelaxedDot::probe() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Gemv,
    Tiny,
    Float(Blocking),
    Integer(Dot),
}

/// How the f32 kernels go through a tile.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blocking {
    name: &'static str,
    pub registers: RegisterTile,
    /// The most of K in a block.
    pub depth: usize,
    pub packs_a: bool,
    pub packs_b: bool,
    pub semiring: Semiring,
}

impl Blocking {
    fn new(op: &Product, b: &RhsPiece, variant: &FloatVariant) -> Self {
        let packs_a = !is_in_place(&op.a, DType::F32);
        let is_shallow = packs_a || op.m() <= float::SHALLOW_ROWS && matches!(b, RhsPiece::Matrix(_));
        let depth = if is_shallow { variant.depth.min(float::SHALLOW_DEPTH) } else { variant.depth };
        let in_place_depth = depth_in_place(op, b, depth);
        let (depth, packs_b) = (in_place_depth.unwrap_or(depth), in_place_depth.is_none());
        Self { name: variant.name, registers: variant.registers, depth, packs_a, packs_b, semiring: op.semiring }
    }

    /// The micro-kernel for the next strip, when there are `rows` to go.
    pub fn registers_for(&self, rows: usize) -> RegisterTile {
        let fits = |leftover: &RegisterTile| rows <= leftover.rows && leftover.rows < self.registers.rows;
        let leftover = LEFTOVER_TILES.into_iter().find(fits).filter(|_| self.semiring == Semiring::SumProduct);
        leftover.unwrap_or(self.registers)
    }
}

impl Method {
    pub fn choose(op: &Product, b: &RhsPiece, machine: Machine, choices: &Choices) -> Self {
        let blocks = if let RhsPiece::Weights(weights) = b { weights.blocks() } else { None };
        // Joined weights may have a piece of floats, which is multiplied as floats.
        if let Some(class) = Class::of_integer(op).filter(|_| blocks.is_some() || !op.a.dtype.is_float()) {
            let is_relaxed = INTEGER_VARIANTS[choices.get(class).unwrap_or(0)] == "relaxed-dot";
            return Self::Integer(if is_relaxed {
                machine.dot.fastest(blocks, op.a.dtype.is_float())
            } else {
                Dot::Pairs
            });
        }
        if op.semiring != Semiring::SumProduct {
            return Self::Float(Blocking::new(op, b, &EXTREMES_VARIANT));
        }
        if is_tiny_batch(op, b) {
            return Self::Tiny;
        }
        let tuned = choices.get(Class::of_float(op));
        let is_weights_gemv = op.m() == 1 && matches!(b, RhsPiece::Weights(weights) if weights.suits_gemv());
        if op.k == 0 || is_weights_gemv || suits_dot_products(op, b, tuned.is_some()) {
            return Self::Gemv;
        }
        // ARM's default is two panels wide, so it needs more than one to fill it.
        let variant = &FLOAT_VARIANTS[tuned.unwrap_or(usize::from(!machine.x86 && op.n() > PANEL))];
        Self::Float(Blocking::new(op, b, variant))
    }

    /// Whether it adds up its terms, and so may round them.
    pub fn is_sum(&self) -> bool {
        !matches!(self, Self::Float(blocking) if blocking.semiring != Semiring::SumProduct)
    }

    /// For profiles.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Gemv => "gemv",
            Self::Tiny => "tiny",
            Self::Float(blocking) => blocking.name,
            Self::Integer(Dot::Pairs) => "pair-dot",
            Self::Integer(Dot::Bytes { .. }) => "relaxed-dot",
            Self::Integer(Dot::SmallBytes { .. } | Dot::Shorts) => "relaxed-dot-16",
        }
    }
}

fn is_tiny_batch(op: &Product, b: &RhsPiece) -> bool {
    let steps = op.m().saturating_mul(op.k).saturating_mul(op.n().div_ceil(4));
    let is_f32 = op.a.dtype == DType::F32 && matches!(b, RhsPiece::Matrix(b) if b.dtype == DType::F32);
    is_f32 && (1..=TINY_STEPS).contains(&steps) && op.batch().iter().any(|&extent| extent > 1)
}

/// Whether B is a matrix that is best read down its columns.
fn is_column_major(op: &Product, b: &RhsPiece) -> bool {
    matches!(b, RhsPiece::Matrix(b) if b.row_step() < b.step() || op.n() == 1)
}

/// Whether a few rows meet columns that are contiguous and long. A tuned variant overrules this, except for vectors.
fn suits_dot_products(op: &Product, b: &RhsPiece, is_tuned: bool) -> bool {
    let is_vector = op.m() <= VECTOR_ROWS && op.k >= gemv::MIN_VECTOR_K;
    let has_few_rows = op.m() <= gemv::MAX_ROWS && op.k >= gemv::MIN_K;
    is_column_major(op, b) && (is_vector || has_few_rows && !is_tuned)
}

/// The depth of a block if B is read where it lies, or `None` if it is to be packed. `depth` is the usual one.
fn depth_in_place(op: &Product, b: &RhsPiece, depth: usize) -> Option<usize> {
    match b {
        RhsPiece::Matrix(matrix) if !is_column_major(op, b) && is_in_place(matrix, DType::F32) => {
            if matrix.row_step().saturating_mul(op.k) <= float::SMALL_WORDS {
                return Some(depth);
            }
            let rows_in_cache = (float::SMALL_WORDS / matrix.row_step()).clamp(float::STREAMS, depth);
            (op.m() <= float::STREAMING_ROWS).then_some(rows_in_cache / 4 * 4)
        }
        RhsPiece::Weights(weights) if weights.is_direct() => {
            Some(if op.m() <= SKINNY_ROWS { float::STREAMING_DEPTH } else { depth })
        }
        RhsPiece::Matrix(_) | RhsPiece::Weights(_) | RhsPiece::Image(..) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_dot_product_is_the_fastest_exact_one() {
        use RelaxedDot::{Saturating, Signed, Unknown, Unsigned};
        let codes = |bits, largest_code| Some(Blocks { largest_code, ..Blocks::symmetric(bits, 32, DType::F16, 0.0) });
        // The third is whether A is rounded.
        for (machine, blocks, rounds_a, expected) in [
            (Unsigned, None, false, Dot::Bytes { bias: 128 }),
            (Unsigned, codes(8, 64), true, Dot::Bytes { bias: 128 }),
            (Unsigned, codes(4, 0), true, Dot::Bytes { bias: 0 }),
            (Signed, None, false, Dot::Pairs),
            (Signed, codes(8, 128), false, Dot::Pairs),
            (Signed, codes(8, 128), true, Dot::Bytes { bias: 0 }),
            (Signed, codes(8, 127), false, Dot::Bytes { bias: 0 }),
            (Signed, codes(4, 0), true, Dot::Bytes { bias: 0 }),
            (Saturating, None, false, Dot::Pairs),
            (Saturating, codes(8, 65), true, Dot::Pairs),
            (Saturating, codes(8, 64), true, Dot::SmallBytes { bias: 64 }),
            (Saturating, codes(6, 0), true, Dot::SmallBytes { bias: 0 }),
            (Saturating, codes(4, 0), true, Dot::Shorts),
            (Unknown, codes(4, 0), true, Dot::Pairs),
        ] {
            assert_eq!(machine.fastest(blocks, rounds_a), expected, "{machine:?}, {blocks:?}, {rounds_a}");
        }
    }
}
