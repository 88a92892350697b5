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
    /// Rows of up to this many elements take a lane each even if they are contiguous, which spares merging the lanes.
    /// They are also too short for a tuned team.
    pub const MAX_LENGTH_ACROSS: usize = 8;
}

pub mod top_k {
    /// Sorting again only pays if it drops most of what it sorts. For a greater k, runs are merged.
    pub const MAX_K_TO_SORT_AGAIN: usize = webgemm_abi::kernels::SORT_SIZE / 4;
    /// Runs of up to this length have a pipeline of their own, with less workgroup memory.
    pub const SHORT_RUN: usize = 64;
}

pub mod attention {
    /// With more queries for a KV head, a tile is faster than workgroups that each read all the keys for four.
    pub const MAX_ROW_QUERIES: usize = 8;
    /// One workgroup goes through this many keys in less time than a second dispatch takes.
    pub const MAX_UNSPLIT_ROW_KEYS: usize = 512;
    /// A tile's split has at least this many keys, to be worth its partial results.
    pub const MIN_TILE_SPLIT_KEYS: usize = 128;
    /// A unit merges the splits one after another.
    pub const MAX_SPLITS: usize = 64;
}

pub mod scatter {
    /// Every unit reads all of a row's indices, unless they are sorted, which takes several dispatches. That is worth it
    /// for many updates, and for more than a few if the reads would be many in all.
    pub const MANY_UPDATES: usize = 256;
    pub const FEW_UPDATES: usize = 8;
    pub const MANY_READS: u64 = 1 << 26;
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
    /// It is also considered for a batch of results that are this small, which would leave most of a tile idle.
    pub const MAX_TINY_SIDE: usize = 16;
    /// A member of a gemv's team should have this many steps, to be worth merging.
    pub const MIN_MEMBER_STEPS: usize = 2;
    /// The units across a row of a matrix whose quads fill a cache line of 128 bytes.
    pub const COALESCED_UNITS: usize = 8;

    /// Up to this many rows, rounded or exact bytes go through a gemv. It reads B again for each.
    pub const MAX_BYTE_GEMV_ROWS: usize = 2;
    /// Exact ones do up to this many, if their tiles would not fill the GPU, since those never split K.
    pub const MAX_INTEGER_GEMV_ROWS: usize = 16;
    /// Its largest team leaves a workgroup one panel of weights. Its least keeps a workgroup's reads in few panels.
    pub const MAX_BYTE_GEMV_TEAM: usize = 128;
    pub const MIN_BYTE_GEMV_TEAM: usize = 8;

    /// The integer tiles of this size suit every GPU.
    pub const MODEST_INTEGER_TILE: usize = 32;
    /// A larger one needs a workgroup for at least this share of the cores.
    pub const MIN_INTEGER_FILL: f32 = 0.75;
}

/// The model of a float product's time. Times are in microseconds, and work is in multiply-adds.
#[derive(Clone, Debug, PartialEq)]
pub struct CostModel {
    /// The cost of reading a value from shared memory, and of bringing one there.
    pub shared_read: f32,
    pub staging: f32,
    /// The least that a slab takes, and what a direct step takes beyond its work when nothing else runs on the core.
    pub slab_latency: f32,
    pub direct_latency: f32,
    /// The part of a step that other workgroups do not hide.
    pub step_overhead: f32,
    /// The cost of a direct step over four of K, and what each of its rows adds.
    pub direct_step: f32,
    pub direct_row: f32,
    /// A slab of bytes costs each sum this much, with its scaling, and each row and column that is staged this much.
    pub rounded_slab: f32,
    pub rounded_staging: f32,
    /// The second dispatch of a split product, host time included, and what each split adds to it.
    pub second_pass: f32,
    pub split: f32,
    /// The partial sums that one core writes and reads back in a microsecond.
    pub partial_words: f32,
}

/// `product/fit.rs` fits these to a GPU's times.
pub const H100_MODEL: CostModel = CostModel {
    shared_read: 1.2,
    staging: 8.0,
    slab_latency: 0.55,
    direct_latency: 0.5,
    step_overhead: 0.25,
    direct_step: 210.0,
    direct_row: 42.0,
    rounded_slab: 20.0,
    rounded_staging: 200.0,
    second_pass: 7.0,
    split: 0.1,
    partial_words: 3500.0,
};
