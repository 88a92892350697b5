//! Chooses the kernel of a float product, and how to split its K, by a model of their time.

use webgemm_abi::kernels::variants::{DIRECTS, DOT_DEPTH, Direct, MODEST_TILE, ROUNDED_TILE, TILES, Tile};
use webgemm_abi::kernels::{UNITS, shader};

use super::piece::{Blocking, Piece, PieceRhs};
use super::rounded::rounded_words;
use crate::codes::{LONGEST_SUM, MIN_GROUP, PANEL, Semiring};
use crate::gpu::plan::abilities::Abilities;
use crate::gpu::plan::heuristics::product::{
    COALESCED_UNITS, MAX_BYTE_GEMV_ROWS, MAX_GEMV_STRIPS, MAX_PARTIAL_BYTES, MAX_SUMS_PER_UNIT, MAX_TINY_SIDE,
    MAX_UNSTAGED_K, MIN_MEMBER_STEPS, MIN_SPLIT_K, SPLIT_MULTIPLE, SPLITS,
};
use crate::gpu::plan::profile::Profile;
use crate::tuning::{Choices, Class};

#[derive(Clone, Copy)]
pub enum FloatKernel {
    Tiled(&'static Tile),
    Direct(&'static Direct),
    /// It is for a product with a prologue, and is no variant to be tuned.
    StagedGemv,
    /// These two round A to bytes.
    RoundedGemv,
    RoundedTile,
}

impl FloatKernel {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tiled(tile) => tile.name,
            Self::Direct(direct) => direct.name,
            Self::StagedGemv => shader::STAGED_GEMV,
            Self::RoundedGemv => shader::ROUNDED_GEMV,
            Self::RoundedTile => ROUNDED_TILE.name,
        }
    }
}

pub fn float_variants(abilities: &Abilities) -> impl Iterator<Item = FloatKernel> {
    let tiles = TILES.iter().filter(|tile| tile.shared_bytes() <= abilities.shared_bytes);
    tiles.map(FloatKernel::Tiled).chain(DIRECTS.iter().map(FloatKernel::Direct))
}

/// Those of floats come first, so an index among those holds here too.
pub fn quantized_variants(abilities: &Abilities) -> impl Iterator<Item = FloatKernel> {
    let rounded = [FloatKernel::RoundedGemv, FloatKernel::RoundedTile].into_iter();
    float_variants(abilities).chain(rounded.filter(|_| abilities.packed_dot))
}

#[derive(Clone, Copy)]
pub struct FloatPlan {
    pub kernel: FloatKernel,
    pub blocking: Blocking,
    /// The units that share each output, and so its part of K. It is 1 in a tiled kernel.
    pub team: usize,
}

impl FloatPlan {
    pub fn tiles_in_workgroup(&self) -> usize {
        let FloatKernel::Direct(variant) = self.kernel else { return 1 };
        variant.units / (self.team * (self.blocking.rows / variant.rows) * (self.blocking.columns / 4))
    }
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
    if piece.op.semiring != Semiring::SumProduct {
        return tiled(&MODEST_TILE, piece.op.k, abilities.profile).0;
    }
    let mut stored = tuned_indices(piece, choices).filter_map(|index| quantized_variants(abilities).nth(index));
    let tuned = stored.find(|&kernel| can_compute(kernel, piece, abilities));
    // For so few rows the time goes on memory, which the model does not tell apart.
    let gemv = FloatKernel::RoundedGemv;
    let is_row = piece.op.m() <= MAX_BYTE_GEMV_ROWS && abilities.packed_dot && can_compute(gemv, piece, abilities);
    let chosen = tuned.or(is_row.then_some(gemv));
    if piece.op.prologue.is_some() {
        // A norm needs the whole row, so K is not split.
        let kernel = if let Some(FloatKernel::RoundedGemv) = chosen { gemv } else { FloatKernel::StagedGemv };
        return estimate(kernel, 1, piece, abilities.profile).0;
    }
    let suitable = quantized_variants(abilities).filter(|&kernel| chosen.is_none() && suits(kernel, piece, abilities));
    fastest(chosen.into_iter().chain(suitable), piece, abilities.profile).0
}

/// The plan with the least estimate among those of `kernels`, and that estimate.
pub fn fastest(kernels: impl Iterator<Item = FloatKernel>, piece: &Piece, profile: &Profile) -> (FloatPlan, f32) {
    let most_splits = most_splits(piece, profile);
    let estimates = kernels.flat_map(|kernel| {
        let splits = SPLITS.into_iter().take_while(move |&splits| splits <= most_splits);
        splits.map(move |splits| estimate(kernel, splits, piece, profile))
    });
    estimates.min_by(|a, b| a.1.total_cmp(&b.1)).expect("the modest tile always suits")
}

/// After their own choice, quantized weights take that of floats, unless that would pass over rounding A.
fn tuned_indices(piece: &Piece, choices: &Choices) -> impl Iterator<Item = usize> {
    let own = piece.blocks().and_then(|_| choices.get(Class::of_quantized(piece.op)));
    own.into_iter().chain(choices.get(Class::of_float(piece.op)).filter(|_| !piece.may_round_a()))
}

fn can_compute(kernel: FloatKernel, piece: &Piece, abilities: &Abilities) -> bool {
    // The rounded kernels do not sum in stretches, but each of their terms stands for a run of K.
    let may_round = piece.may_round_a() && (1..=MIN_GROUP * LONGEST_SUM).contains(&piece.op.k);
    match kernel {
        FloatKernel::Tiled(_) | FloatKernel::StagedGemv => true,
        // Only the tiled kernels read an image's patches.
        FloatKernel::Direct(_) => !matches!(piece.b, PieceRhs::Image(..)),
        FloatKernel::RoundedGemv => may_round,
        FloatKernel::RoundedTile => may_round && rounded_words(piece) <= abilities.max_buffer_bytes / 4,
    }
}

/// The model was fitted to a large GPU, so on small ones it chooses only among kernels that are safe everywhere.
fn suits(kernel: FloatKernel, piece: &Piece, abilities: &Abilities) -> bool {
    let is_large = abilities.profile.has_large_tiles;
    let is_worth_trying = match kernel {
        FloatKernel::Tiled(tile) => is_large || *tile == MODEST_TILE,
        FloatKernel::Direct(direct) if direct.teams => {
            piece.op.m() <= MAX_GEMV_STRIPS * direct.rows || is_large && direct.rows > 1
        }
        FloatKernel::Direct(_) => {
            piece.op.k <= MAX_UNSTAGED_K || piece.planes > 1 && piece.op.m().max(piece.op.n()) <= MAX_TINY_SIDE
        }
        FloatKernel::StagedGemv | FloatKernel::RoundedGemv => false,
        FloatKernel::RoundedTile => true,
    };
    is_worth_trying && can_compute(kernel, piece, abilities)
}

fn most_splits(piece: &Piece, profile: &Profile) -> usize {
    let most_words = (MAX_PARTIAL_BYTES / 4).min(profile.busy_units() * MAX_SUMS_PER_UNIT);
    (most_words / piece.partial_words()).min(piece.op.k / MIN_SPLIT_K).max(1)
}

/// A plan with about `splits` splits of K, and its time in microseconds.
pub fn estimate(kernel: FloatKernel, splits: usize, piece: &Piece, profile: &Profile) -> (FloatPlan, f32) {
    let split_k = piece.op.k.div_ceil(splits).max(1).next_multiple_of(SPLIT_MULTIPLE);
    let (plan, Loop { steps, latency, work }) = match kernel {
        FloatKernel::Tiled(tile) => tiled(tile, split_k, profile),
        FloatKernel::Direct(variant) => direct(variant, split_k, piece, profile),
        FloatKernel::StagedGemv | FloatKernel::RoundedGemv => staged_gemv(kernel, split_k, piece, profile),
        FloatKernel::RoundedTile => rounded_tile(split_k, profile),
    };
    let (splits, cores) = (piece.splits(plan.blocking) as f32, profile.cores as f32);
    let workgroups_per_core =
        (piece.tiles(plan.blocking).div_ceil(plan.tiles_in_workgroup()) as f32 * splits / cores).ceil();
    let traffic = |words: usize| words as f32 / (profile.model.partial_words * cores);
    let mut time = steps as f32 * latency.max(workgroups_per_core * work + profile.model.step_overhead);
    if splits > 1.0 {
        time += profile.model.second_pass + splits * (profile.model.split + traffic(piece.partial_words()));
    }
    if let FloatKernel::RoundedTile = kernel {
        time += profile.model.second_pass + 2.0 * traffic(rounded_words(piece));
    }
    (plan, time)
}

fn tiled(tile: &'static Tile, split_k: usize, profile: &Profile) -> (FloatPlan, Loop) {
    let (rows, columns) = (tile.height(), tile.width());
    let plan =
        FloatPlan { kernel: FloatKernel::Tiled(tile), blocking: Blocking { rows, columns, k: split_k }, team: 1 };

    let (rows, columns, depth) = (rows as f32, columns as f32, tile.depth as f32);
    // A unit reads a column of A and a row of B from shared memory for each block of multiply-adds.
    let (unit_rows, unit_columns) = (tile.rows as f32, 4.0 * tile.quads as f32);
    let reading = profile.model.shared_read * (unit_rows + unit_columns) / (unit_rows * unit_columns);
    let instructions = rows * columns * depth * (1.0 + reading) + profile.model.staging * (rows + columns) * depth;
    // One more step fetches the first slab.
    let steps = split_k.div_ceil(tile.depth) + 1;
    (plan, Loop { steps, latency: profile.model.slab_latency, work: instructions / profile.core_rate })
}

fn rounded_tile(split_k: usize, profile: &Profile) -> (FloatPlan, Loop) {
    let (blocking, size) =
        (Blocking { rows: ROUNDED_TILE.size, columns: ROUNDED_TILE.size, k: split_k }, ROUNDED_TILE.size as f32);
    let work =
        (profile.model.rounded_slab * size * size + profile.model.rounded_staging * 2.0 * size) / profile.core_rate;
    let k_loop = Loop { steps: split_k.div_ceil(DOT_DEPTH) + 1, latency: profile.model.slab_latency, work };
    (FloatPlan { kernel: FloatKernel::RoundedTile, blocking, team: 1 }, k_loop)
}

fn staged_gemv(kernel: FloatKernel, split_k: usize, piece: &Piece, profile: &Profile) -> (FloatPlan, Loop) {
    let k = split_k.min(piece.op.k);
    let (steps, team) = (k.div_ceil(MIN_GROUP), piece.byte_gemv_team(k, profile));
    let blocking = Blocking { rows: 1, columns: 4 * UNITS / team, k: split_k };
    let work = UNITS as f32 * profile.model.direct_step / profile.core_rate;
    // Two more steps round A and merge the team's sums.
    let k_loop = Loop { steps: steps.div_ceil(team) + 2, latency: profile.model.direct_latency + work, work };
    (FloatPlan { kernel, blocking, team }, k_loop)
}

/// Shares a workgroup's units among K, then the rows, then the columns.
fn direct(variant: &'static Direct, split_k: usize, piece: &Piece, profile: &Profile) -> (FloatPlan, Loop) {
    let step_k = if piece.blocks().is_some() { MIN_GROUP } else { 4 };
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
    let across = (variant.units / team / down).min(if variant.teams { usize::MAX } else { column_quads });
    let blocking = Blocking { rows: down * variant.rows, columns: 4 * across, k: split_k };

    let unit_work = profile.model.direct_step + profile.model.direct_row * variant.rows as f32;
    let work = (step_k / 4 * variant.units) as f32 * unit_work / profile.core_rate;
    // One more step merges the team's sums.
    let k_loop = Loop { steps: steps.div_ceil(team) + 1, latency: profile.model.direct_latency + work, work };
    (FloatPlan { kernel: FloatKernel::Direct(variant), blocking, team }, k_loop)
}
