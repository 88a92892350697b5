//! The variants of the product kernels. Each is a shader of its own, and stored tunings refer to them by name.

/// Tiles are taken in bands of this many rows, so that those running together share both operands in the cache.
pub const BAND: u32 = 16;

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

    /// The rows of a workgroup's tile.
    pub const fn height(&self) -> usize {
        self.units_down * self.rows
    }

    pub const fn width(&self) -> usize {
        self.units_across * self.quads * 4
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

/// An 8-bit product: `side` by `side` units, each with 4 by 4 outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct IntegerTile {
    pub name: &'static str,
    pub side: usize,
    /// Whether it uses `dot4I8Packed`.
    pub packed_dot: bool,
}

impl IntegerTile {
    /// The rows, and the columns, of a workgroup.
    pub const fn size(&self) -> usize {
        4 * self.side
    }
}

/// From the least demanding to the fastest.
pub const INTEGER_TILES: &[IntegerTile] = &[
    IntegerTile { name: "bytes-32x32", side: 8, packed_dot: false },
    IntegerTile { name: "dot-32x32", side: 8, packed_dot: true },
    IntegerTile { name: "dot-64x64", side: 16, packed_dot: true },
];
