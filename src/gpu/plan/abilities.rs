//! What the planner knows of a GPU.

use super::profile::Profile;

#[derive(Clone, Copy)]
pub struct Abilities {
    pub max_buffer_bytes: usize,
    pub shared_bytes: usize,
    /// The least size of a subgroup, or 0 if there are none.
    pub subgroup_size: usize,
    pub packed_dot: bool,
    /// Whether `unpack2x16float` keeps subnormals, which WGSL does not promise.
    pub unpacks_f16: bool,
    pub profile: &'static Profile,
}
