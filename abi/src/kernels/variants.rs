//! The variants of the product kernels. Each is a shader of its own, and stored tunings refer to them by name.

/// Tiles are taken in bands of this many rows, so that those running together share both operands in the cache.
pub const BAND: u32 = 16;

/// How a tile is shared among its units. Each sums `rows` by `quads` of columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TileShape {
    pub units_down: usize,
    pub units_across: usize,
    pub rows: usize,
    pub quads: usize,
}

impl TileShape {
    /// The rows of a workgroup's tile.
    pub const fn height(&self) -> usize {
        self.units_down * self.rows
    }

    pub const fn width(&self) -> usize {
        self.units_across * self.quads * 4
    }
}

/// A float product that stages slabs of both operands in shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tile {
    pub name: &'static str,
    /// The name of its second shader, which stores the result four words at a time.
    pub quad_shader: &'static str,
    pub units_down: usize,
    pub units_across: usize,
    /// Each unit sums this many rows by this many quads of columns.
    pub rows: usize,
    pub quads: usize,
    /// The K of a slab.
    pub depth: usize,
}

impl Tile {
    pub const fn units(&self) -> usize {
        self.units_down * self.units_across
    }

    pub const fn shape(&self) -> TileShape {
        TileShape { units_down: self.units_down, units_across: self.units_across, rows: self.rows, quads: self.quads }
    }

    pub const fn height(&self) -> usize {
        self.shape().height()
    }

    pub const fn width(&self) -> usize {
        self.shape().width()
    }

    /// A's slab has a row of quads for each four of K.
    pub const fn a_slab(&self) -> Slab {
        let pitch = self.height() + 32_usize.div_ceil(self.depth);
        Slab { pitch, quads: pitch * self.depth / 4, loads: self.height() * self.depth / 4 / self.units() }
    }

    /// B's has one for each K.
    pub const fn b_slab(&self) -> Slab {
        let pitch = self.width() / 4 + 1;
        Slab { pitch, quads: pitch * self.depth, loads: self.width() * self.depth / 4 / self.units() }
    }

    pub const fn shared_bytes(&self) -> usize {
        (self.a_slab().quads + self.b_slab().quads) * 16
    }
}

/// The sizes of one operand's slab in shared memory, in quads.
pub struct Slab {
    /// From one row to the next. Its padding keeps stores in different banks.
    pub pitch: usize,
    pub quads: usize,
    /// Those that each unit brings.
    pub loads: usize,
}

macro_rules! tile {
    ($name:literal, units: [$down:expr, $across:expr], rows: $rows:expr, quads: $quads:expr, depth: $depth:expr) => {
        Tile {
            name: $name,
            quad_shader: concat!($name, "-quads"),
            units_down: $down,
            units_across: $across,
            rows: $rows,
            quads: $quads,
            depth: $depth,
        }
    };
}

/// The tile that fits every GPU, and suits most.
pub const MODEST_TILE: Tile = tile!("tile-32x32", units: [8, 8], rows: 4, quads: 1, depth: 16);

pub const TILES: &[Tile] = &[
    MODEST_TILE,
    tile!("tile-16x64", units: [8, 16], rows: 2, quads: 1, depth: 32),
    tile!("tile-64x64", units: [8, 16], rows: 8, quads: 1, depth: 16),
    tile!("tile-128x64", units: [16, 8], rows: 8, quads: 2, depth: 16),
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

/// The K of a slab of bytes, and of a run of A that shares a scale when it is rounded for a tile.
pub const DOT_DEPTH: usize = 32;
/// Such a run becomes two quads of codes, and one for its scale.
pub const ROUNDED_QUADS: u32 = 3;

/// A square tile of an 8-bit product. Each unit sums some rows by one quad of columns. There are two units for each
/// row, so that each stages one quad of each operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DotTile {
    pub name: &'static str,
    /// The rows, and the columns, of a workgroup.
    pub size: usize,
    /// Whether it uses `dot4I8Packed`.
    pub packed_dot: bool,
}

impl DotTile {
    pub const fn units(&self) -> usize {
        2 * self.size
    }

    pub const fn shape(&self) -> TileShape {
        let units_across = self.size / 4;
        let units_down = self.units() / units_across;
        TileShape { units_down, units_across, rows: self.size / units_down, quads: 1 }
    }

    /// A's slab has a row of quads for each half of its K, and B's one for each word. Their padding keeps stores in
    /// different banks.
    pub const fn a_pitch(&self) -> usize {
        self.size + 4
    }

    pub const fn b_pitch(&self) -> usize {
        self.size / 4 + 2
    }
}

/// The exact product's, from the least demanding to the fastest. On an H100, a tile of 128 is no faster than one of 64.
pub const INTEGER_TILES: &[DotTile] = &[
    DotTile { name: "bytes-32x32", size: 32, packed_dot: false },
    DotTile { name: "dot-32x32", size: 32, packed_dot: true },
    DotTile { name: "dot-64x64", size: 64, packed_dot: true },
];

/// That of a float product whose A is rounded.
pub const ROUNDED_TILE: DotTile = DotTile { name: "rounded-64x64", size: 64, packed_dot: true };

/// An exact product of few rows, in which a team of units splits K.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DotGemv {
    pub name: &'static str,
    pub packed_dot: bool,
}

pub const INTEGER_GEMVS: &[DotGemv] =
    &[DotGemv { name: "bytes-gemv", packed_dot: false }, DotGemv { name: "dot-gemv", packed_dot: true }];
