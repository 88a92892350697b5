//! The layouts of packed weights, which both back ends read.

use super::operand::BufferId;
use crate::codes::{DType, MIN_GROUP, PANEL, SUPER_BLOCK, ZeroMode};

/// A finite f16 times this is never subnormal. Widening one then takes a third of the instructions.
pub const HALF_SCALE: f32 = 1024.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    /// Any float dtype. A panel is `k` rows of [`PANEL`] values.
    Dense(DType),
    Quantized(Blocks),
}

/// Codes, and tables with an entry for each group of them along K.
///
/// In each section, a panel is rows of [`PANEL`] words or entries, one a column. A word of 8-bit codes holds four signed
/// ones in K order. Shorter codes are unsigned. A word holds the low four bits of eight of them: the first four in the
/// low halves of its bytes, and the next four in the high halves. Their other bits are in [`Section::HighBits`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blocks {
    /// 4, 5, 6 or 8.
    pub bits: usize,
    /// log2 of the codes that share a scale; 31 if a whole column does.
    pub group_shift: u32,
    /// f32 or f16, for the scales and the zeros or offsets.
    pub table: DType,
    pub zero_mode: ZeroMode,
    /// The zero of every group, unless a table holds them.
    pub zero: f32,
    /// Whether the tables have an entry only for each [`SUPER_BLOCK`], which each group multiplies by a signed byte.
    pub has_multipliers: bool,
    /// Whether a table has the i32 sum of each column's codes.
    pub has_sums: bool,
    /// The greatest magnitude of an 8-bit code, which decides whether a saturating dot product is exact.
    pub largest_code: u8,
}

/// Some columns of weights in one buffer: each [`Section`] in turn, panel by panel.
#[derive(Clone, Copy, Debug)]
pub struct Packed {
    pub buffer: BufferId,
    pub encoding: Encoding,
    /// Whether each f16 is finite, and stored times [`HALF_SCALE`].
    pub has_scaled_halves: bool,
    pub k: usize,
    pub first_column: usize,
    pub columns: usize,
}

/// The parts of a buffer of weights, in order.
#[derive(Clone, Copy)]
pub enum Section {
    Values,
    /// Byte `i` of a word has the fifth and any sixth bit of codes `i`, `i + 4`, `i + 8` and so on, from its low end.
    HighBits,
    Scales,
    Zeros,
    /// These two are laid out as 8-bit codes are, with a byte for each group.
    ScaleMultipliers,
    ZeroMultipliers,
    Sums,
}

impl Section {
    pub const ALL: [Self; 7] = {
        use Section::*;
        [Values, HighBits, Scales, Zeros, ScaleMultipliers, ZeroMultipliers, Sums]
    };
}

impl Blocks {
    /// Blocks with one zero and no offsets.
    pub const fn symmetric(bits: usize, group: usize, table: DType, zero: f32) -> Self {
        let (group_shift, zero_mode) = (group.trailing_zeros(), ZeroMode::Shared);
        Self { bits, group_shift, table, zero_mode, zero, has_multipliers: false, has_sums: false, largest_code: 0 }
    }

    /// The bits of each code in [`Section::HighBits`].
    pub fn high_bits(&self) -> usize {
        self.bits % 4
    }

    /// log2 of the codes that share an entry of the tables.
    pub fn entry_shift(&self) -> u32 {
        if self.has_multipliers { SUPER_BLOCK.ilog2() } else { self.group_shift }
    }

    /// The entries of a table, and the multipliers of those, for one column.
    pub fn table_lengths(&self, k: usize) -> [usize; 2] {
        let multipliers = if self.has_multipliers { k >> self.group_shift } else { 0 };
        [k.div_ceil(1 << self.entry_shift()).max(1), multipliers]
    }

    /// With high bits, `k` is a multiple of 32, and with multipliers one of [`SUPER_BLOCK`], so all are whole words.
    fn column_bytes(&self, k: usize, section: Section) -> u64 {
        let (codes, [entries, multipliers]) = (k.next_multiple_of(MIN_GROUP) as u64, self.table_lengths(k));
        match section {
            Section::Zeros | Section::ZeroMultipliers if self.zero_mode == ZeroMode::Shared => 0,
            Section::Values => codes * (self.bits - self.high_bits()) as u64 / 8,
            Section::HighBits => codes * self.high_bits() as u64 / 8,
            Section::Scales | Section::Zeros => (entries * self.table.size()) as u64,
            Section::ScaleMultipliers | Section::ZeroMultipliers => multipliers as u64,
            Section::Sums => 4 * u64::from(self.has_sums),
        }
    }
}

impl Encoding {
    /// That of dense values, or of the tables of quantized ones.
    pub fn float_dtype(&self) -> DType {
        match self {
            Self::Dense(dtype) => *dtype,
            Self::Quantized(blocks) => blocks.table,
        }
    }

    pub fn has_floats_in(&self, section: Section) -> bool {
        matches!((self, section), (Self::Dense(_), _) | (_, Section::Scales | Section::Zeros))
    }

    /// The bytes of one panel in a section.
    pub fn panel_bytes(&self, k: usize, section: Section) -> u64 {
        let column = match (self, section) {
            (Self::Dense(dtype), Section::Values) => k as u64 * dtype.size() as u64,
            (Self::Dense(_), _) => 0,
            (Self::Quantized(blocks), _) => blocks.column_bytes(k, section),
        };
        column * PANEL as u64
    }
}

/// Where a section lies, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub start: usize,
    pub panel_bytes: usize,
}

/// Where each [`Section`] lies.
#[derive(Clone, Copy, Debug)]
pub struct Sections([Extent; Section::ALL.len()]);

impl std::ops::Index<Section> for Sections {
    type Output = Extent;

    fn index(&self, section: Section) -> &Extent {
        &self.0[section as usize]
    }
}

impl Packed {
    pub fn sections(&self) -> Sections {
        let mut end = 0;
        Sections(Section::ALL.map(|section| {
            let (start, panel_bytes) = (end, self.encoding.panel_bytes(self.k, section) as usize);
            end += panel_bytes * self.columns.div_ceil(PANEL);
            Extent { start, panel_bytes }
        }))
    }
}
