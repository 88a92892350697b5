//! Kinds of GPU, as the planner sees them. An adapter's name suggests one, and `tune()` measures which it is.

use super::heuristics::occupancy::UNITS_PER_CORE;
use super::heuristics::{CostModel, H100_MODEL};

#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    /// Stored tunings refer to it by this.
    pub name: &'static str,
    /// How many workgroups of `UNITS_PER_CORE` run at once.
    pub cores: usize,
    /// The multiply-adds of one core in a microsecond, for the model of a product's time.
    pub core_rate: f32,
    pub model: CostModel,
    /// Whether that model may choose tiles that need many registers. Otherwise it keeps to those that suit any GPU.
    pub has_large_tiles: bool,
    /// No GPU of the kind is taken to be slower than this. It is well under what `js/tune.ts` asks of one.
    pub assumed_gflops: u64,
}

/// Only this one is fitted to a real GPU, an H100. The others are estimates from their makers' figures.
pub const LARGE: Profile = Profile {
    name: "large",
    cores: 128,
    core_rate: 232_000.0,
    model: H100_MODEL,
    has_large_tiles: true,
    assumed_gflops: 4000,
};
pub const DISCRETE: Profile = Profile { name: "discrete", cores: 48, assumed_gflops: 100, ..LARGE };
pub const INTEGRATED: Profile = Profile { name: "integrated", cores: 16, has_large_tiles: false, ..DISCRETE };
pub const MOBILE: Profile = Profile { name: "mobile", cores: 4, core_rate: 60_000.0, assumed_gflops: 25, ..INTEGRATED };

pub const PROFILES: [&Profile; 4] = [&MOBILE, &INTEGRATED, &DISCRETE, &LARGE];

impl Profile {
    /// From `GPUAdapterInfo`, whose fields some browsers leave empty.
    pub fn suggested_by(vendor: &str, architecture: &str) -> &'static Self {
        match (vendor, architecture) {
            // These are only made for servers. Chrome has a name for every consumer's chip, and none for an H100.
            ("nvidia", "" | "volta" | "hopper") => &LARGE,
            ("nvidia", _) | ("intel", "xe-hpg" | "gen-12hp" | "xe-2hpg") => &DISCRETE,
            ("arm" | "qualcomm" | "img-tec" | "samsung" | "broadcom", _) => &MOBILE,
            // AMD and Apple give one name to chips of every size.
            _ => &INTEGRATED,
        }
    }

    /// About how many units it takes to keep the GPU busy.
    pub fn busy_units(&self) -> usize {
        self.cores * UNITS_PER_CORE
    }

    /// The multiply-adds of half a second. Some systems end a job, and lose the device, after two seconds.
    pub fn longest_dispatch(&self) -> u64 {
        self.assumed_gflops * 1_000_000_000 / 2 / 2
    }
}
