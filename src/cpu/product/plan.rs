//! The choices made for a product: which kernel, and how big a tile. All of this back end's tuning numbers are here.

use super::dots::Dot;
use super::micro::Kernel;
use super::{Job, Planner, Right, gemv};
use crate::cpu::simd::{SIGN, V};
use crate::op::Product;
use crate::quant::Encoding;
use crate::tuning::{Class, Family};

struct Variant {
    name: &'static str,
    kernel: Kernel,
    /// The most of K in a block. A strip of A this deep should leave room in the L1 cache.
    depth: usize,
}

/// V8 has 15 vector registers on x86, which 6×8 just fits, and 28 on ARM.
const VARIANTS: &[Variant] = &[
    Variant { name: "6x8-k1024", kernel: Kernel::new::<6, 1>(), depth: 1024 },
    Variant { name: "4x16-k1024", kernel: Kernel::new::<4, 2>(), depth: 1024 },
    Variant { name: "4x8-k1024", kernel: Kernel::new::<4, 1>(), depth: 1024 },
    Variant { name: "6x8-k256", kernel: Kernel::new::<6, 1>(), depth: 256 },
    Variant { name: "4x16-k256", kernel: Kernel::new::<4, 2>(), depth: 256 },
    Variant { name: "6x8-k512", kernel: Kernel::new::<6, 1>(), depth: 512 },
];
/// For the rows that are left over. Each has eight chains of sums, which hide the latency of a multiply-add.
const FEW_ROWS: [Kernel; 3] = [Kernel::new::<1, 4>(), Kernel::new::<2, 2>(), Kernel::new::<4, 1>()];
const DOTS: &[&str] = if cfg!(target_feature = "relaxed-simd") { &["relaxed-dot", "pair-dot"] } else { &["pair-dot"] };

/// The words of a block of B, which should fill about half of the L2 cache.
const BLOCK_WORDS: usize = 64 << 10;
/// A matrix of at most this many words stays in the L1 cache, so packing it would gain nothing.
const SMALL_WORDS: usize = 6 << 10;
/// Up to this many rows, packing a matrix costs more than it gains. It is then read a few of its rows at a time, which
/// are as many streams as the processor can fetch ahead.
const STREAMING_ROWS: usize = 14;
const STREAMS: usize = 12;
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
    Gemv,
    Float(Blocking),
    Integer(Dot),
}

/// How the f32 kernels go through a tile.
pub struct Blocking {
    kernel: Kernel,
    /// The most of K in a block.
    pub depth: usize,
    pub packs_b: bool,
    stages_a: bool,
}

impl Blocking {
    /// The kernel for the next strip, when there are `rows` to go.
    pub fn kernel(&self, rows: usize) -> Kernel {
        FEW_ROWS.into_iter().find(|few| rows <= few.rows && few.rows < self.kernel.rows).unwrap_or(self.kernel)
    }
}

pub(super) fn method(planner: &Planner, op: &Product, job: &Job) -> Method {
    let b = &job.b;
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
    let variant = &VARIANTS[chosen.unwrap_or(usize::from(!traits.x86 && op.n() > 8))];
    let stages_a = !job.a.is_in_place();
    // Shallow blocks are wide. A is then staged less often, and a matrix is packed in longer runs.
    let depth =
        if stages_a || m <= 128 && matches!(b, Right::Matrix(_)) { variant.depth.min(256) } else { variant.depth };
    let (depth, packs_b) = match b {
        _ if op.k == 0 => return Method::Gemv,
        Right::Matrix(b) if b.operand.row_step() < b.operand.step() || op.n() == 1 => {
            if op.k >= 16 && m <= 2 || op.k >= 64 && m <= gemv::MAX_ROWS && chosen.is_none() {
                return Method::Gemv;
            }
            (depth, true)
        }
        Right::Matrix(b) if b.is_in_place() && b.operand.row_step().saturating_mul(op.k) <= SMALL_WORDS => {
            (depth, false)
        }
        Right::Matrix(b) if b.is_in_place() && m <= STREAMING_ROWS => {
            ((SMALL_WORDS / b.operand.row_step()).clamp(STREAMS, depth) / STREAMS * STREAMS, false)
        }
        Right::Weights(_) if m == 1 && blocks.is_some() => return Method::Gemv,
        // With few rows, weights stream from memory, which is faster in long runs.
        Right::Weights(weights) if weights.is_direct() => (if m <= 32 { 4096 } else { depth }, false),
        _ => (depth, true),
    };
    Method::Float(Blocking { kernel: variant.kernel, depth, packs_b, stages_a })
}

/// What a method asks of its tiles.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// The rows and columns that a tile has a multiple of, and the most that it has.
    units: [usize; 2],
    most: [usize; 2],
    /// What it costs to bring in a row of A, and a column of B.
    costs: [usize; 2],
    /// The most multiply-adds.
    work: u64,
}

impl Method {
    /// The most tasks that a thread should get, unless they would be too long.
    pub(super) fn most_tasks_each(&self, m: usize) -> usize {
        match self {
            // It reads a few rows of B at a time, which needs them to be long.
            Self::Float(blocking) if blocking.depth < 64 => 1,
            // Each task rounds all of A again.
            Self::Integer(_) if m <= 32 => 2,
            _ => usize::MAX,
        }
    }

    pub(super) fn limits(&self, m: usize, k: usize) -> Limits {
        let cost = |copies: bool| if copies { 4 } else { 1 };
        match self {
            Self::Float(Blocking { kernel, depth, packs_b, stages_a }) => {
                let widest = (BLOCK_WORDS / k.min(*depth) / 32 * 32).clamp(32, 1024);
                Limits {
                    units: [2 * kernel.rows, if m <= 2 { 32 } else { 16 }],
                    most: [1032, if m <= 2 && !packs_b { 4096 } else { widest }],
                    // With a short K the time goes on storing the result, which is faster in whole rows.
                    costs: [if k < 64 { 32 } else { cost(*stages_a) }, cost(*packs_b)],
                    work: MAX_TILE_COST,
                }
            }
            Self::Integer(_) => Limits {
                units: [4, 16],
                most: [256, if m >= 4 { 512 } else { 4096 }],
                costs: [3, 1],
                work: 2 * MAX_TILE_COST,
            },
            Self::Gemv => Limits {
                units: [gemv::MAX_ROWS, 16],
                most: [gemv::MAX_ROWS, if m > 2 { 1024 } else { 4096 }],
                costs: [1, 1],
                work: MAX_TILE_COST,
            },
        }
    }
}

/// The planes, rows and columns of a tile, for about `tasks` tasks.
pub(super) fn tile(
    [planes, m, n]: [usize; 3],
    k: usize,
    Limits { units, most, costs, work }: Limits,
    tasks: usize,
) -> [usize; 3] {
    let mut cuts = [m.div_ceil(most[0]), n.div_ceil(most[1])];
    loop {
        let [rows, columns] = [(0, m), (1, n)].map(|(i, extent)| extent.div_ceil(cuts[i]).next_multiple_of(units[i]));
        let (tiles, cost) =
            (m.div_ceil(rows) * n.div_ceil(columns), m.clamp(4, rows) as u64 * columns as u64 * k as u64);
        let fine = planes * tiles >= tasks && cost <= work;
        // Each cut brings the other operand in once more, so cut the side whose own operand costs more.
        match (fine, rows > units[0].max(gemv::MAX_ROWS), columns > units[1]) {
            (false, true, more) if rows * costs[0] > columns * costs[1] || !more => cuts[0] += cuts[0].div_ceil(8),
            (false, _, true) => cuts[1] += cuts[1].div_ceil(8),
            _ => {
                return [(planes * tiles / tasks).min((work / (cost + 4096)) as usize).clamp(1, planes), rows, columns];
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiles_are_short_and_numerous_enough() {
        let method = Method::Float(Blocking { kernel: VARIANTS[0].kernel, depth: 512, packs_b: true, stages_a: false });
        for (extents, k) in
            [([1, 1024, 1024], 1024), ([1, 16, 384], 384), ([12, 512, 512], 64), ([1, 300, 300], 50_000)]
        {
            let limits = method.limits(extents[1], k);
            let tile = tile(extents, k, limits, 8);
            assert!((0..3).map(|i| extents[i].div_ceil(tile[i])).product::<usize>() >= 8, "{extents:?}: {tile:?}");
            assert!((tile[1].min(extents[1]) * tile[2] * k) as u64 <= MAX_TILE_COST && tile[1] <= limits.most[0]);
        }
    }
}
