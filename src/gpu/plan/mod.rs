//! Planning: which shaders, arguments and grids serve an `Op`. It is pure, and knows nothing of wgpu.

mod abilities;
mod arguments;
mod attention;
mod depthwise;
mod heuristics;
mod map;
mod moves;
mod normalize;
mod planner;
mod product;
mod profile;
mod reduce;
mod resample;
mod rhs;
mod rope;
mod scan;
mod team;
#[cfg(test)]
mod tests;
mod top_k;
mod view;

pub use abilities::Abilities;
pub use moves::sorts_updates;
pub use planner::Dispatch;
pub use profile::Profile;

use self::heuristics::rows::SPLIT_VARIANTS;
use self::planner::Planner;
use self::profile::PROFILES;
use crate::backend::Plan;
use crate::op::{Epilogue, Op, Output};
use crate::tuning::{Choices, Class, Family};

/// The names of the variants that a class may be tuned to. `Choices` holds indices into this list.
pub fn variants(abilities: &Abilities, class: Class) -> Vec<&'static str> {
    match class.family() {
        Family::Product => product::float_variants(abilities).map(|variant| variant.name()).collect(),
        Family::Quantized => product::quantized_variants(abilities).map(|variant| variant.name()).collect(),
        Family::Device => PROFILES.iter().map(|profile| profile.name).collect(),
        Family::Splits => SPLIT_VARIANTS.iter().map(|(name, _)| *name).collect(),
        Family::Integer => product::integer_variants(abilities).map(|variant| variant.name()).collect(),
        Family::Reduce => team::variants(abilities).map(|variant| variant.name).collect(),
    }
}

/// Two units never store in one word, so a narrow result needs a kernel whose units each have whole words of it.
pub fn stores_narrow(op: &Op) -> bool {
    match op {
        Op::Map(_) => true,
        Op::Product(product) => {
            let are_even =
                product.n().is_multiple_of(2) && op.weights().iter().all(|piece| piece.columns.is_multiple_of(2));
            matches!(product.epilogue, Epilogue::Float(_)) && are_even
        }
        _ => false,
    }
}

pub fn plan(op: &Op, out: &Output, abilities: &Abilities, choices: &Choices) -> Plan<Dispatch> {
    assert!(out.part.is_none() || matches!(op, Op::Map(_)) && out.dtype.size() == 4, "only a 32-bit map fills a part");
    let profile = choices.get(Class::Device).map_or(abilities.profile, |index| PROFILES[index]);
    let abilities = Abilities { profile, ..*abilities };
    let mut planner = Planner::new(&abilities, choices, op.cost(out));
    match op {
        Op::Map(op) => map::plan(&mut planner, op, out),
        Op::Reduce(op) => reduce::plan(&mut planner, op, out),
        Op::Normalize(op) => normalize::plan(&mut planner, op, out),
        Op::TopK(op) => top_k::plan(&mut planner, op, out),
        Op::Product(op) => product::plan(&mut planner, op, out),
        Op::Depthwise(op) => depthwise::plan(&mut planner, op, out),
        Op::Resample(op) => resample::plan(&mut planner, op, out),
        Op::Gather(op) => moves::gather(&mut planner, op, out),
        Op::Embedding(op) => moves::embedding(&mut planner, op, out),
        Op::Scatter(op) => moves::scatter(&mut planner, op, out),
        Op::Scan(op) => scan::plan(&mut planner, op, out),
        Op::Rope(op) => rope::plan(&mut planner, op, out.value),
        Op::Append(op) => rope::append(&mut planner, op, out.value),
        Op::Attention(op) => attention::plan(&mut planner, op, out),
    }
    planner.finish(op.append().is_some())
}
