//! The choices made for a product: which kernel, and how big a tile. All of this back end's tuning numbers are here.

use super::dots::Dot;
use super::micro::Kernel;
use super::{Planner, Right, gemv};
use crate::cpu::simd::{SIGN, V};
use crate::op::Product;
use crate::quant::Encoding;
use crate::tuning::{Class, Family};

pub struct Variant {
    name: &'static str,
    pub kernel: Kernel,
    /// The most of K that is packed at once. A panel of B this deep should leave room in the L1 cache.
    pub depth: usize,
}

/// V8 has 15 vector registers on x86, which only 4×8 fits, and 28 on ARM.
const VARIANTS: &[Variant] = &[
    Variant { name: "4x8-k256", kernel: Kernel::new::<4, 4, 1>(), depth: 256 },
    Variant { name: "4x16-k256", kernel: Kernel::new::<4, 4, 2>(), depth: 256 },
    Variant { name: "4x8-k512", kernel: Kernel::new::<4, 4, 1>(), depth: 512 },
    Variant { name: "6x8-k256", kernel: Kernel::new::<6, 8, 1>(), depth: 256 },
    Variant { name: "4x16-k512", kernel: Kernel::new::<4, 4, 2>(), depth: 512 },
];
/// For packed weights and one or two rows. Eight chains of sums hide the latency of a multiply-add.
const FEW_ROWS: [Variant; 2] = [
    Variant { name: "1x32", kernel: Kernel::new::<1, 1, 4>(), depth: 4096 },
    Variant { name: "2x16", kernel: Kernel::new::<2, 4, 2>(), depth: 4096 },
];
const DOTS: &[&str] = if cfg!(target_feature = "relaxed-simd") { &["relaxed-dot", "pair-dot"] } else { &["pair-dot"] };

pub const MAX_TILE_ROWS: usize = 256;
/// The multiply-adds of one task, which is also the longest that the page's thread is held without workers.
const MAX_TILE_COST: u64 = if cfg!(target_feature = "simd128") { 1 << 26 } else { 1 << 24 };

pub fn variants(class: Class) -> Vec<&'static str> {
    match class.family() {
        Family::Product if class != Class::ProductRow => VARIANTS.iter().map(|variant| variant.name).collect(),
        Family::Integer => DOTS.to_vec(),
        _ => Vec::new(),
    }
}

/// What the machine under the wasm engine does.
#[derive(Clone, Copy)]
pub struct Traits {
    pub x86: bool,
    /// The bias under which its relaxed dot product is exact for every code.
    exact_bias: Option<u8>,
}

impl Traits {
    pub fn probe() -> Self {
        // Only x86 gives the NaN of ∞ - ∞ a sign.
        let infinity = std::hint::black_box(V::float(f32::INFINITY));
        let x86 = std::hint::black_box(infinity.fsub(infinity)).lanes()[0] & SIGN != 0;
        Self { x86, exact_bias: [0, 128].into_iter().find(|&bias| Dot::Bytes { bias }.is_exact(-128..=127)) }
    }
}

pub enum Method {
    Tiny,
    Gemv,
    Float(&'static Variant),
    Integer(Dot),
}

pub(super) fn method(planner: &Planner, op: &Product, b: &Right) -> Method {
    let (traits, choices, m) = (planner.cpu.traits, &planner.cpu.choices, op.m());
    let blocks = match b {
        Right::Weights(weights) if let Encoding::Quantized(blocks) = weights.packed.encoding => Some(blocks),
        _ => None,
    };
    if let Some(class) = Class::of_integer(op) {
        let relaxed = DOTS[choices.get(class).unwrap_or(0)] == "relaxed-dot";
        return Method::Integer(match (blocks, traits.exact_bias) {
            _ if !relaxed => Dot::Pairs,
            // Raw 4-bit codes are exact everywhere. Where the 32-bit form is several instructions, sums stay 16-bit.
            (Some(blocks), exact) if blocks.bits == 4 => exact.map_or(Dot::Shorts, |_| Dot::Bytes { bias: 0 }),
            (_, Some(bias)) => Dot::Bytes { bias },
            (Some(blocks), None) if blocks.small_codes && Dot::SmallBytes.is_exact(-64..=64) => Dot::SmallBytes,
            _ => Dot::Pairs,
        });
    }
    let chosen = choices.get(Class::of_float(op));
    match b {
        Right::Matrix(_) if chosen.is_none() && op.k <= 8 && op.n() <= 8 && m <= 8 => Method::Tiny,
        Right::Matrix(_) if m <= 2 => Method::Gemv,
        // Packing pays from about here, and sooner where it is a plain copy or is not needed.
        Right::Matrix(b)
            if chosen.is_none()
                && op.k >= 64
                && m <= if gemv::runs_along_k(b) {
                    gemv::MAX_ROWS
                } else if op.n() >= 128 {
                    4
                } else {
                    0
                } =>
        {
            Method::Gemv
        }
        Right::Weights(_) if m == 1 && blocks.is_some() => Method::Gemv,
        Right::Weights(_) if m <= 2 => Method::Float(&FEW_ROWS[m - 1]),
        _ => Method::Float(&VARIANTS[chosen.unwrap_or(usize::from(!traits.x86 && op.n() > 8))]),
    }
}

/// The planes, rows and columns of a tile, for about `tasks` tasks.
pub(super) fn tile([planes, m, n]: [usize; 3], k: usize, method: &Method, tasks: usize) -> [usize; 3] {
    let (unit_rows, widest) = match method {
        Method::Float(variant) if variant.kernel.rows > 2 => (variant.kernel.rows, 256),
        Method::Integer(_) if m >= 4 => (4, 512),
        Method::Gemv if m > 2 => (1, 1024),
        _ => (1, 4096),
    };
    let size = |extent: usize, cuts: usize, unit: usize| extent.div_ceil(cuts).next_multiple_of(unit);
    let mut cuts = [m.div_ceil(MAX_TILE_ROWS / unit_rows * unit_rows), n.div_ceil(widest)];
    loop {
        let (rows, columns) = (size(m, cuts[0], unit_rows), size(n, cuts[1], 16));
        let (tiles, cost) = (m.div_ceil(rows) * n.div_ceil(columns), rows.max(4) as u64 * columns as u64 * k as u64);
        let fine = planes * tiles >= tasks && cost <= MAX_TILE_COST;
        // Each cut makes one operand be packed once more, so cut the longer side.
        match (fine, rows > gemv::MAX_ROWS, columns > 16) {
            (false, true, more) if rows > columns || !more => cuts[0] += cuts[0].div_ceil(8),
            (false, _, true) => cuts[1] += cuts[1].div_ceil(8),
            _ => return [(planes * tiles / tasks).clamp(1, planes), rows, columns],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiles_are_short_and_numerous_enough() {
        let method = Method::Float(&VARIANTS[0]);
        for (extents, k) in
            [([1, 1024, 1024], 1024), ([1, 16, 384], 384), ([12, 512, 512], 64), ([1, 300, 300], 50_000)]
        {
            let tile = tile(extents, k, &method, 8);
            assert!((0..3).map(|i| extents[i].div_ceil(tile[i])).product::<usize>() >= 8, "{extents:?}: {tile:?}");
            assert!((tile[1] * tile[2] * k) as u64 <= MAX_TILE_COST && tile[1] <= MAX_TILE_ROWS);
        }
    }
}
