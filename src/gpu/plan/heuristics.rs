//! Every number that the planner's choices rest on. The shapes of the product kernels are in
//! `webgemm_abi::kernels::variants`, and what differs among GPUs is in `profile`.

pub mod occupancy {
    /// The units that keep one core busy: half of what an H100's can hold.
    pub const UNITS_PER_CORE: usize = 1024;
}

/// Reductions, softmax and the norms. A step is one read of a quad by a unit.
pub mod rows {
    /// Rows of up to this many steps are tuned apart from longer ones. Stored tunings rely on it.
    pub const SHORT_ROW_STEPS: usize = 128;
    /// The most values that one lane sums in a row, which bounds the rounding error.
    pub const MAX_UNIT_STEPS: usize = 1024;
    /// A unit should have this many steps before a row gets more units, or is split, so that merging is the lesser part.
    pub const MIN_UNIT_STEPS: usize = 4;
    /// On a GPU that is already full, a row gets more units only to bring each one's steps down to this.
    pub const AMPLE_UNIT_STEPS: usize = 4 * MIN_UNIT_STEPS;
    /// Splitting takes a second dispatch, which is not worth it for units with fewer steps than this.
    pub const MIN_STEPS_TO_SPLIT: usize = 32;
    /// Splits are added until the GPU would be filled this many times, so that a core that finishes early finds more.
    pub const SPLIT_FILLS: usize = 2;
    /// What `tune()` may choose in its place.
    pub const SPLIT_VARIANTS: [(&str, usize); 4] = [("fill-0", 0), ("fill-1", 1), ("fill-4", 4), ("fill-8", 8)];
    /// Along a row, a team this wide reads as much adjacent memory as a subgroup can.
    pub const COALESCED_TEAM: usize = 32;
    /// Across rows, it is neighbouring teams that read adjacent memory, so a workgroup keeps this many.
    pub const COALESCED_TEAMS: usize = 16;
    /// Reading across rows needs as many outputs as a quad has lanes.
    pub const MIN_COLUMNS_ACROSS: usize = 4;
}

pub mod top_k {
    /// Sorting again only pays if it drops most of what it sorts. For a greater k, runs are merged.
    pub const MAX_K_TO_SORT_AGAIN: usize = webgemm_abi::kernels::SORT_SIZE / 4;
}

pub mod product {
    /// The counts of splits of K whose time is estimated. They thin out as each makes less difference.
    pub const SPLITS: [usize; 12] = [1, 2, 3, 4, 6, 8, 12, 16, 32, 64, 128, 256];
    /// A split of K is a multiple of this, so that it starts on a slab and on a group of codes.
    pub const SPLIT_MULTIPLE: usize = 32;
    /// A shorter split would spend more on starting and storing than on multiplying.
    pub const MIN_SPLIT_K: usize = 2 * SPLIT_MULTIPLE;
    /// The most bytes that the partial sums may take: a quarter of WebGPU's default limit on a binding.
    pub const MAX_PARTIAL_BYTES: usize = 32 << 20;
    /// Once each busy unit has as many sums as in the largest tile, the GPU is full, and splitting only adds work.
    pub const MAX_SUMS_PER_UNIT: usize = 64;

    /// A gemv reads all of B again for each strip of rows. Beyond this many strips, a tile is the safer choice.
    pub const MAX_GEMV_STRIPS: usize = 2;
    /// With a longer K, staging pays for its barriers, and the direct kernel without teams is not considered.
    pub const MAX_UNSTAGED_K: usize = 8;
    /// A member of a gemv's team should have this many steps, to be worth merging.
    pub const MIN_MEMBER_STEPS: usize = 2;
    /// The units across a row of a matrix whose quads fill a cache line of 128 bytes.
    pub const COALESCED_UNITS: usize = 8;

    /// Up to this many rows, rounded ones go through a gemv. It reads B again for each.
    pub const MAX_ROUNDED_GEMV_ROWS: usize = 2;
    /// Its largest team leaves a workgroup one panel of weights. Its least keeps a workgroup's reads in few panels.
    pub const MAX_ROUNDED_TEAM: usize = 128;
    pub const MIN_ROUNDED_TEAM: usize = 8;

    /// The integer tiles of this size suit every GPU.
    pub const MODEST_INTEGER_TILE: usize = 32;
    /// A larger one needs a workgroup for at least this share of the cores.
    pub const MIN_INTEGER_FILL: f32 = 0.75;
}

/// The model of a float product's time, fitted to an H100. Times are in microseconds, and work is in multiply-adds.
pub mod model {
    /// The cost of reading a value from shared memory, and of bringing one there.
    pub const SHARED_READ: f32 = 1.2;
    pub const STAGING: f32 = 8.0;
    /// The least that a slab takes, and what a direct step takes beyond its work when nothing else runs on the core.
    pub const SLAB_LATENCY: f32 = 0.55;
    pub const DIRECT_LATENCY: f32 = 0.5;
    /// The part of a step that other workgroups do not hide.
    pub const STEP_OVERHEAD: f32 = 0.25;
    /// The cost of a direct step over four of K, and what each of its rows adds.
    pub const DIRECT_STEP: f32 = 210.0;
    pub const DIRECT_ROW: f32 = 42.0;
    /// A slab of bytes costs each sum this much, with its scaling, and each row and column that is staged this much.
    pub const ROUNDED_SLAB: f32 = 20.0;
    pub const ROUNDED_STAGING: f32 = 200.0;
    /// The second dispatch of a split product, host time included, and what each split adds to it.
    pub const SECOND_PASS: f32 = 7.0;
    pub const SPLIT: f32 = 0.1;
    /// The partial sums that one core writes and reads back in a microsecond.
    pub const PARTIAL_WORDS: f32 = 3500.0;
}
