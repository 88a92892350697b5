//! What the planner and the kernels agree on. The `kernels` crate includes this file too.
//!
//! A kernel takes flags, parameters, input buffers and one output buffer. Flags become WGSL `override` constants, so
//! one text serves many pipelines. Parameters are a uniform block: named words, then up to three tables of strides.

/// Defines consecutive indices.
macro_rules! indices {
    ($next:expr;) => {};
    ($next:expr; $(#[$doc:meta])* $name:ident $($rest:tt)*) => {
        $(#[$doc])*
        pub const $name: usize = $next;
        indices!($name + 1; $($rest)*);
    };
}

pub const MAX_FLAGS: usize = 10;
pub const NAMED_WORDS: usize = 40;
/// A table describes up to three operands, one in each of the first lanes of its quads: their offsets, the strides of
/// their last axis, those of the axis before, and then those of each outer axis, innermost first. The last lane holds
/// the number of outer axes in the first quad, and each one's extent in its own.
pub const TABLE_QUADS: usize = 11;
pub const PARAMETER_QUADS: usize = NAMED_WORDS / 4 + 3 * TABLE_QUADS;
/// Workgroups are numbered across rows of this many, since one dimension holds at most 65,535.
pub const GRID_WIDTH: u32 = 1 << 15;
/// The units of a workgroup, except in products.
pub const UNITS: usize = 256;
/// The most entries that one workgroup sorts.
pub const SORT_SIZE: usize = 1024;

/// How four elements of an operand are read. A flag holds this, plus the operand's dtype in its low three bits.
pub mod access {
    /// There is no buffer, and the operand's offset is its value.
    pub const CONSTANT: u32 = 0;
    /// The four are adjacent, and the first is a multiple of four.
    pub const ALIGNED: u32 = 8;
    /// The four are one element.
    pub const SAME: u32 = 16;
    pub const SCATTERED: u32 = 24;
}

/// What the right-hand side of a product is.
#[derive(Clone, Copy, PartialEq)]
pub enum Right {
    Matrix,
    /// A matrix whose K is the faster axis.
    Transposed,
    Image,
    DenseWeights,
    FourBit,
    EightBit,
}

/// Flags. In every kernel, the first ones are the [`access`] of its inputs, in order.
pub mod flag {
    pub mod map {
        indices!(3; FUNCTION DOMAIN RESULT
            /// Whether each four elements of the result lie in one row.
            WHOLE_QUADS);
    }
    pub mod reduce {
        indices!(1; KIND DOMAIN ACROSS FROM_PARTIALS TO_PARTIALS);
    }
    pub mod normalize {
        indices!(3; KIND);
    }
    pub mod top_k {
        indices!(1; DOMAIN LEAST FROM_ENTRIES TO_ENTRIES);
    }
    pub mod slide {
        indices!(3; ACTIVATION);
    }
    /// The inputs are A, B, and c and bias or the integer pipeline's five. With quantized weights, B's flag is that of
    /// their tables.
    pub mod product {
        indices!(7; RIGHT SECOND
            /// The activation, or the requantizing mode plus [`FLOAT_RESULT`].
            FINISH);
        /// Float products have no fifth input. This flag says that M is A's faster axis.
        pub const A_TRANSPOSED: usize = 4;
        /// Nor a sixth. This flag says that K ends part of the way through a slab.
        pub const RAGGED_K: usize = 5;
        /// Nor a seventh. This flag says that a unit has so much of K that it must sum it in stretches.
        pub const LONG_K: usize = 6;
        pub const FLOAT_RESULT: u32 = 4;
    }
}

/// Named parameters.
pub mod word {
    indices!(0;
        /// The workgroups, units or rows that have work.
        COUNT
        ROWS COLUMNS DEPTH
        /// The part of the depth that one workgroup takes.
        SPAN
        ROW_LENGTH FIRST_COLUMN
        /// log2 of the units that share an output, and of the distance between them.
        TEAM_SHIFT SPACING_SHIFT
    );
    const OWN: usize = SPACING_SHIFT + 1;

    pub mod reduce {
        indices!(super::OWN; SPLITS TOTAL_LENGTH OUTPUT_STEP SPLIT_STEP COMPANIONS_IN COMPANIONS_OUT);
    }
    pub mod normalize {
        indices!(super::OWN; EPSILON);
    }
    pub mod top_k {
        indices!(super::OWN; RUNS KEEP);
    }
    pub mod gather {
        indices!(super::OWN; EXTENT STRIDE);
    }
    pub mod product {
        indices!(super::gather::STRIDE + 1; PLANES ROW_TILES COLUMN_TILES ALPHA BETA
            /// Weights: the elements or words in a panel, where the tables start, and their entries in a panel.
            PANEL_STEP SCALES SECOND TABLE_STEP GROUP_SHIFT ZERO
            LAST CLAMP_LOW CLAMP_HIGH CHANNEL_STEP);
    }
    /// Each is a pair, for y and x.
    pub mod window {
        pub const IMAGE: usize = 28;
        pub const SIZE: usize = 30;
        pub const STRIDES: usize = 32;
        pub const DILATIONS: usize = 34;
        pub const BEFORE: usize = 36;
        pub const OUTPUT: usize = 38;
    }
}

/// A float product that stages slabs of both operands in shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tile {
    pub name: &'static str,
    /// The name of its second shader, which stores the result four words at a time.
    pub quad_shader: &'static str,
    /// Units down and across. Each sums `rows` by `quads` times four outputs.
    pub units: [usize; 2],
    pub rows: usize,
    pub quads: usize,
    /// The K of a slab.
    pub depth: usize,
}

impl Tile {
    pub const fn size(&self) -> [usize; 2] {
        [self.units[0] * self.rows, self.units[1] * self.quads * 4]
    }

    /// The quads between rows of a staged slab of A and of B. The padding keeps stores in different banks.
    pub const fn pitches(&self) -> [usize; 2] {
        [self.size()[0] + 32_usize.div_ceil(self.depth), self.size()[1] / 4 + 1]
    }

    /// The quads of a slab of A and of B.
    pub const fn slab_quads(&self) -> [usize; 2] {
        [self.pitches()[0] * self.depth / 4, self.pitches()[1] * self.depth]
    }

    pub const fn shared_bytes(&self) -> usize {
        (self.slab_quads()[0] + self.slab_quads()[1]) * 16
    }
}

macro_rules! tile {
    ($name:literal, $units:expr, $rows:expr, $quads:expr, $depth:expr) => {
        Tile {
            name: $name,
            quad_shader: concat!($name, "-quads"),
            units: $units,
            rows: $rows,
            quads: $quads,
            depth: $depth,
        }
    };
}

/// The first is the modest one, which suits most GPUs.
pub const TILES: &[Tile] = &[
    tile!("tile-32x32", [8, 8], 4, 1, 16),
    tile!("tile-16x64", [8, 16], 2, 1, 32),
    tile!("tile-64x64", [8, 16], 8, 1, 16),
    tile!("tile-128x64", [16, 8], 8, 2, 16),
];

/// A float product whose units read their operands straight from the buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Direct {
    pub name: &'static str,
    pub units: usize,
    /// Each unit sums this many rows by four columns.
    pub rows: usize,
    /// Whether units may share outputs and split K, which takes shared memory.
    pub teams: bool,
}

pub const DIRECTS: &[Direct] = &[
    Direct { name: "gemv-1", units: 256, rows: 1, teams: true },
    Direct { name: "gemv-4", units: 128, rows: 4, teams: true },
    Direct { name: "direct-4x4", units: 64, rows: 4, teams: false },
];

/// An 8-bit product: `side` by `side` units, each with 4 by 4 outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct IntegerTile {
    pub name: &'static str,
    pub side: usize,
    /// Whether it uses `dot4I8Packed`.
    pub packed_dot: bool,
}

pub const INTEGER_TILES: &[IntegerTile] = &[
    IntegerTile { name: "bytes-32x32", side: 8, packed_dot: false },
    IntegerTile { name: "dot-32x32", side: 8, packed_dot: true },
    IntegerTile { name: "dot-64x64", side: 16, packed_dot: true },
];
