//! What the planner knows of a GPU.

use super::heuristics::occupancy;

pub struct Abilities {
    pub max_buffer_bytes: usize,
    pub shared_bytes: usize,
    /// The least size of a subgroup, or 0 if there are none.
    pub subgroup_size: usize,
    pub packed_dot: bool,
    /// Whether it is of the kind that the large tiles were timed on. Others get modest ones until they are tuned.
    pub large: bool,
}

impl Abilities {
    /// About how many units it takes to keep the GPU busy.
    pub(super) fn busy_units(&self) -> usize {
        if self.large { occupancy::LARGE_GPU_UNITS } else { occupancy::SMALL_GPU_UNITS }
    }

    pub(super) fn cores(&self) -> usize {
        self.busy_units() / occupancy::UNITS_PER_CORE
    }
}
