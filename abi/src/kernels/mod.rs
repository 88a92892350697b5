//! What the GPU planner and the kernels agree on. Start at `arguments.rs`, which says what each kernel takes.

mod arguments;
pub mod layout;
pub mod variants;

use crate::codes::named;

/// Workgroups are numbered across rows of this many, since one dimension holds at most 65,535.
pub const GRID_WIDTH: u32 = 1 << 15;
/// The units of a workgroup, except in products.
pub const UNITS: usize = 256;
/// WebGPU's default limit on storage buffers, less the output.
pub const MAX_INPUTS: usize = 7;
/// The units that go across a row, where elementwise work goes down stripes of the result.
pub const STRIPE_UNITS: usize = 16;
/// The most entries that one workgroup sorts.
pub const SORT_SIZE: usize = 1024;

/// The elements of a cumulative sum that one unit takes.
pub const SCAN_RUN: usize = crate::codes::SCAN_SPAN / UNITS;

/// The shapes of the kernels of attention.
pub mod attention {
    /// The queries of a tile, the keys that it takes at once, and the most columns of its values.
    pub const TILE_QUERIES: u32 = 32;
    pub const TILE_KEYS: u32 = 32;
    pub const TILE_COLUMNS: u32 = 128;
    pub const TILE_UNITS: usize = (TILE_QUERIES / 4 * TILE_KEYS / 4) as usize;
    /// With few queries, a split of the keys is a multiple of this, which keeps whole subgroups busy or idle.
    pub const ROW_KEY_MULTIPLE: u32 = 32;
}

/// The names of the shaders, apart from those in [`variants`].
pub mod shader {
    pub const MAP: &str = "map";
    pub const MAP_CHAIN: &str = "map-chain";
    pub const ARITHMETIC_CHAIN: &str = "arithmetic-chain";
    pub const COPY_TO_PART: &str = "copy-to-part";
    pub const GATHER: &str = "gather";
    pub const SCATTER: &str = "scatter";
    pub const SCAN: &str = "scan";
    pub const ROPE: &str = "rope";
    pub const APPEND: &str = "append";
    pub const ATTENTION_TILE: &str = "attention-tile";
    pub const ATTENTION_ROWS: &str = "attention-rows";
    pub const DECODING_STEP: &str = "decoding-step";
    pub const MERGE_SPLITS: &str = "merge-splits";
    pub const EMBEDDING: &str = "embedding";
    pub const DEPTHWISE: &str = "depthwise";
    pub const RESAMPLE: &str = "resample";
    pub const SORT: &str = "sort";
    pub const MERGE: &str = "merge";
    pub const ADD_SPLITS: &str = "add-splits";
    pub const ROUND_ROWS: &str = "round-rows";
    pub const ROUNDED_GEMV: &str = "rounded-gemv";
    pub const STAGED_GEMV: &str = "staged-gemv";
    /// The modest tile, for the semirings that take extremes.
    pub const EXTREME_TILE: &str = "extreme-32x32";
    pub const REDUCE: TeamShader = TeamShader { plain: "reduce", with_subgroups: "reduce-subgroups" };
    pub const SOFTMAX: TeamShader = TeamShader { plain: "softmax", with_subgroups: "softmax-subgroups" };
    pub const NORM: TeamShader = TeamShader { plain: "norm", with_subgroups: "norm-subgroups" };

    /// A kernel whose teams can exchange values through subgroups, which not every GPU has.
    pub struct TeamShader {
        plain: &'static str,
        with_subgroups: &'static str,
    }

    impl TeamShader {
        pub const fn name(&self, subgroups: bool) -> &'static str {
            if subgroups { self.with_subgroups } else { self.plain }
        }
    }
}

/// A chain of elementwise steps keeps its values in numbered registers: the inputs, then the result of each step.
pub mod register {
    use crate::codes::{MAX_MAP_INPUTS, MAX_MAP_STEPS};

    pub const fn of_input(input: usize) -> usize {
        input
    }

    pub const fn of_step(step: usize) -> usize {
        MAX_MAP_INPUTS + step
    }

    /// Holds the number that a step is about to use.
    pub const NUMBER: usize = of_step(MAX_MAP_STEPS);
    pub const COUNT: usize = NUMBER + 1;
}

named! {
    /// How the four elements of a quad lie in a view's buffer.
    Access {
        /// There is no buffer, and the view's offset is its value.
        Constant = "constant",
        /// They are adjacent, and the first is at a multiple of four.
        Aligned = "aligned",
        /// They are all one element.
        Broadcast = "broadcast",
        Scattered = "scattered",
    }
}

named! {
    /// What the right-hand side of a product is.
    RhsKind {
        Matrix = "matrix",
        /// A matrix whose K is the faster axis.
        Transposed = "transposed",
        /// The patches of an image.
        Image = "image",
        DenseWeights = "dense-weights",
        FourBitWeights = "4-bit-weights",
        FiveBitWeights = "5-bit-weights",
        SixBitWeights = "6-bit-weights",
        EightBitWeights = "8-bit-weights",
    }
}

named! {
    /// What is done to a row of A before it is multiplied.
    PrologueKind { None = "none", Norm = "norm", Gate = "gate", }
}

named! {
    /// How a term of a float epilogue joins the sum.
    TermKind { Unused = "unused", Add = "add", Multiply = "multiply", }
}

named! {
    /// How an exact integer sum is scaled down.
    RequantizeMode { None = "none", FixedPoint = "fixed-point", Integer = "integer", Float = "float", }
}
