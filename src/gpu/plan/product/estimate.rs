//! Chooses the kernel of a float product, and how to split its K, by a model of their time.

use webgemm_abi::kernels::variants::{DIRECTS, Direct, MODEST_TILE, TILES, Tile};

use super::piece::{Blocking, Piece, PieceRhs};
use crate::codes::{MIN_GROUP, PANEL};
use crate::gpu::plan::abilities::Abilities;
use crate::gpu::plan::heuristics::model;
use crate::gpu::plan::heuristics::product::{
    COALESCED_UNITS, MAX_GEMV_STRIPS, MAX_PARTIAL_BYTES, MAX_SUMS_PER_UNIT, MAX_UNSTAGED_K, MIN_MEMBER_STEPS,
    MIN_SPLIT_K, SPLIT_MULTIPLE, SPLITS,
};
use crate::tuning::{Choices, Class};

#[derive(Clone, Copy)]
pub enum FloatKernel {
    Tiled(&'static Tile),
    Direct(&'static Direct),
}

impl FloatKernel {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tiled(tile) => tile.name,
            Self::Direct(direct) => direct.name,
        }
    }
}

pub fn float_variants(abilities: &Abilities) -> impl Iterator<Item = FloatKernel> {
    let tiles = TILES.iter().filter(|tile| tile.shared_bytes() <= abilities.shared_bytes);
    tiles.map(FloatKernel::Tiled).chain(DIRECTS.iter().map(FloatKernel::Direct))
}

#[derive(Clone, Copy)]
pub struct FloatPlan {
    pub kernel: FloatKernel,
    pub blocking: Blocking,
    /// The units that share each output, and so its part of K. It is 1 in a tiled kernel.
    pub team: usize,
}

/// A workgroup's loop over K.
struct Loop {
    steps: usize,
    /// The time of a step that waits for memory, and what it takes of a busy core.
    latency: f32,
    work: f32,
}

/// The fastest plan with the tuned kernel, or else with any that suits.
pub fn choose(piece: &Piece, abilities: &Abilities, choices: &Choices) -> FloatPlan {
    let tuned = choices.get(Class::of_float(piece.op)).and_then(|index| float_variants(abilities).nth(index));
    let tuned = tuned.filter(|&kernel| can_compute(kernel, piece));
    let defaults = float_variants(abilities).filter(|&kernel| tuned.is_none() && suits(kernel, piece, abilities));
    let most_splits = most_splits(piece, abilities);
    let estimates = tuned.into_iter().chain(defaults).flat_map(|kernel| {
        let splits = SPLITS.into_iter().take_while(move |&splits| splits <= most_splits);
        splits.map(move |splits| estimate(kernel, splits, piece, abilities))
    });
    estimates.min_by(|a, b| a.1.total_cmp(&b.1)).expect("the modest tile always suits").0
}

/// Only the tiled kernels read an image's patches.
fn can_compute(kernel: FloatKernel, piece: &Piece) -> bool {
    matches!(kernel, FloatKernel::Tiled(_)) || !matches!(piece.b, PieceRhs::Image(..))
}

/// The model was fitted to a large GPU, so on others it chooses only among kernels that are safe everywhere.
fn suits(kernel: FloatKernel, piece: &Piece, abilities: &Abilities) -> bool {
    let is_worth_trying = match kernel {
        FloatKernel::Tiled(tile) => abilities.large || *tile == MODEST_TILE,
        FloatKernel::Direct(direct) if direct.teams => {
            piece.op.m() <= MAX_GEMV_STRIPS * direct.rows || abilities.large && direct.rows > 1
        }
        FloatKernel::Direct(_) => piece.op.k <= MAX_UNSTAGED_K,
    };
    is_worth_trying && can_compute(kernel, piece)
}

fn most_splits(piece: &Piece, abilities: &Abilities) -> usize {
    let most_words = (MAX_PARTIAL_BYTES / 4).min(abilities.busy_units() * MAX_SUMS_PER_UNIT);
    (most_words / piece.partial_words()).min(piece.op.k / MIN_SPLIT_K).max(1)
}

/// A plan with about `splits` splits of K, and its time in microseconds.
fn estimate(kernel: FloatKernel, splits: usize, piece: &Piece, abilities: &Abilities) -> (FloatPlan, f32) {
    let split_k = piece.op.k.div_ceil(splits).max(1).next_multiple_of(SPLIT_MULTIPLE);
    let (plan, Loop { steps, latency, work }) = match kernel {
        FloatKernel::Tiled(tile) => tiled(tile, split_k),
        FloatKernel::Direct(variant) => direct(variant, split_k, piece),
    };
    let (splits, cores) = (piece.splits(plan.blocking) as f32, abilities.cores() as f32);
    let workgroups_per_core = (piece.tiles(plan.blocking) as f32 * splits / cores).ceil();
    let mut time = steps as f32 * latency.max(workgroups_per_core * work + model::STEP_OVERHEAD);
    if splits > 1.0 {
        let traffic = piece.partial_words() as f32 / (model::PARTIAL_WORDS * cores);
        time += model::SECOND_PASS + splits * (model::SPLIT + traffic);
    }
    (plan, time)
}

fn tiled(tile: &'static Tile, split_k: usize) -> (FloatPlan, Loop) {
    let (rows, columns) = (tile.height(), tile.width());
    let plan =
        FloatPlan { kernel: FloatKernel::Tiled(tile), blocking: Blocking { rows, columns, k: split_k }, team: 1 };

    let (rows, columns, depth) = (rows as f32, columns as f32, tile.depth as f32);
    // A unit reads a column of A and a row of B from shared memory for each block of multiply-adds.
    let (unit_rows, unit_columns) = (tile.rows as f32, 4.0 * tile.quads as f32);
    let reading = model::SHARED_READ * (unit_rows + unit_columns) / (unit_rows * unit_columns);
    let instructions = rows * columns * depth * (1.0 + reading) + model::STAGING * (rows + columns) * depth;
    // One more step fetches the first slab.
    let steps = split_k.div_ceil(tile.depth) + 1;
    (plan, Loop { steps, latency: model::SLAB_LATENCY, work: instructions / model::RATE })
}

/// Shares a workgroup's units among K, then the rows, then the columns.
fn direct(variant: &'static Direct, split_k: usize, piece: &Piece) -> (FloatPlan, Loop) {
    let step_k = if piece.is_quantized() { MIN_GROUP } else { 4 };
    let steps = split_k.min(piece.op.k).div_ceil(step_k).max(1);
    // This many units go across the columns, so that neighbouring units read neighbouring memory.
    let least_across = match piece.b {
        PieceRhs::Transposed(_) if variant.teams => 1,
        PieceRhs::Weights(_) if variant.teams => PANEL / 4,
        _ => COALESCED_UNITS,
    };
    let column_quads = piece.part.columns.div_ceil(4).next_power_of_two();
    let largest_team = if variant.teams { variant.units / least_across.min(column_quads) } else { 1 };
    let team = steps.div_ceil(MIN_MEMBER_STEPS).next_power_of_two().min(largest_team);
    let strips = piece.op.m().div_ceil(variant.rows).next_power_of_two();
    let down = strips.min((variant.units / team / least_across).max(1));
    let across = variant.units / team / down;
    let blocking = Blocking { rows: down * variant.rows, columns: 4 * across, k: split_k };

    let unit_work = model::DIRECT_STEP + model::DIRECT_ROW * variant.rows as f32;
    let work = (step_k / 4 * variant.units) as f32 * unit_work / model::RATE;
    // One more step merges the team's sums.
    let k_loop = Loop { steps: steps.div_ceil(team) + 1, latency: model::DIRECT_LATENCY + work, work };
    (FloatPlan { kernel: FloatKernel::Direct(variant), blocking, team }, k_loop)
}
