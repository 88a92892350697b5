//! The layouts of packed weights, which both back ends read.

use super::operand::BufferId;
use crate::codes::{DType, MIN_GROUP, PANEL, ZeroMode};

#[derive(Clone, Copy, Debug)]
pub enum Encoding {
    /// f32 or f16. A panel is `k` rows of [`PANEL`] values.
    Dense(DType),
    Quantized(Blocks),
}

/// Codes, and tables with an entry for each group of them along K.
///
/// A panel is rows of [`PANEL`] words, one a column. An 8-bit word holds four signed codes in K order. A 4-bit word
/// holds eight unsigned ones: the first four in the low halves of its bytes, and the next four in the high halves.
#[derive(Clone, Copy, Debug)]
pub struct Blocks {
    pub bits: usize,
    /// log2 of the codes that share a scale; 31 if a whole column does.
    pub group_shift: u32,
    /// f32 or f16, for the scales and the zeros or offsets.
    pub table: DType,
    pub zero_mode: ZeroMode,
    /// The zero of every group, unless a table holds them.
    pub zero: f32,
    /// Whether a last table has the i32 sum of each column's codes.
    pub has_sums: bool,
    /// Whether every code is within ±64, where a saturating dot product is exact.
    pub small_codes: bool,
}

/// Some columns of weights in one buffer: the values or codes of each panel, then each table, panel by panel.
#[derive(Clone, Copy, Debug)]
pub struct Packed {
    pub buffer: BufferId,
    pub encoding: Encoding,
    pub k: usize,
    pub first_column: usize,
    pub columns: usize,
}

/// The parts of a buffer of weights, in order.
#[derive(Clone, Copy)]
pub enum Section {
    Values,
    Scales,
    Zeros,
    Sums,
}

impl Encoding {
    /// The entries of a table for one column.
    pub fn groups(&self, k: usize) -> usize {
        match self {
            Self::Dense(_) => 0,
            Self::Quantized(blocks) => k.div_ceil(1 << blocks.group_shift).max(1),
        }
    }

    /// The bytes of one panel in each [`Section`].
    pub fn panel_bytes(&self, k: usize) -> [u64; 4] {
        let column = match *self {
            Self::Dense(dtype) => [k as u64 * dtype.size() as u64, 0, 0, 0],
            Self::Quantized(Blocks { bits, table, zero_mode, has_sums, .. }) => {
                let scales = (self.groups(k) * table.size()) as u64;
                let codes = k.next_multiple_of(MIN_GROUP) as u64 * bits as u64 / 8;
                [codes, scales, scales * u64::from(zero_mode != ZeroMode::Shared), 4 * u64::from(has_sums)]
            }
        };
        column.map(|bytes| bytes * PANEL as u64)
    }
}

impl Packed {
    pub fn panels(&self) -> usize {
        self.columns.div_ceil(PANEL)
    }

    /// The byte at which a section starts, and its bytes for each panel.
    pub fn section(&self, section: Section) -> (usize, usize) {
        let sizes = self.encoding.panel_bytes(self.k).map(|bytes| bytes as usize);
        (sizes[..section as usize].iter().sum::<usize>() * self.panels(), sizes[section as usize])
    }
}
