//! The arguments that describe the right-hand side of a product.

use webgemm_abi::kernels::{Access, RhsKind};

use super::arguments::{Multipliers, Rhs, View, WeightTables};
use crate::codes::{PANEL, ZeroMode};
use crate::op::{Blocks, Encoding, Operand, Packed, Section, Sections, Source, Value};

impl Rhs {
    /// A matrix or an image.
    pub fn tensor(kind: RhsKind, view: View) -> Self {
        Self { unpacks_f16: false, kind, view, panel_step: 0, tables: WeightTables::unused() }
    }

    /// Weights, which are the same for every index of `batch_rank` axes.
    pub fn weights(piece: &Packed, batch_rank: usize) -> Self {
        let sections = piece.sections();
        let panel_bytes = sections[Section::Values].panel_bytes;
        let (kind, dtype, panel_step, tables) = match piece.encoding {
            Encoding::Dense(dtype) => {
                (RhsKind::DenseWeights, dtype, panel_bytes / dtype.size(), WeightTables::unused())
            }
            Encoding::Quantized(blocks) => {
                let kind = match blocks.bits {
                    4 => RhsKind::FourBitWeights,
                    5 => RhsKind::FiveBitWeights,
                    6 => RhsKind::SixBitWeights,
                    _ => RhsKind::EightBitWeights,
                };
                (kind, blocks.table, panel_bytes / 4, WeightTables::of(&sections, &blocks))
            }
        };
        // Within a panel, weights are a matrix of `PANEL` columns.
        let strides = std::iter::repeat_n(0, batch_rank).chain([PANEL, 1]).collect();
        let panel = Operand { source: Source::Value(Value::Buffer(piece.buffer)), dtype, offset: 0, strides };
        Self { unpacks_f16: false, kind, view: View::with_access(&panel, Access::Aligned), panel_step, tables }
    }
}

impl WeightTables {
    fn of(sections: &Sections, blocks: &Blocks) -> Self {
        let entry_bytes = blocks.table.size();
        Self {
            zero_mode: blocks.zero_mode,
            scales: sections[Section::Scales].start / entry_bytes,
            zeros: sections[Section::Zeros].start / entry_bytes,
            panel_step: sections[Section::Scales].panel_bytes / entry_bytes,
            entry_shift: blocks.entry_shift(),
            shared_zero: blocks.zero,
            multipliers: Multipliers {
                are_used: blocks.has_multipliers,
                of_scales: sections[Section::ScaleMultipliers].start / 4,
                of_offsets: sections[Section::ZeroMultipliers].start / 4,
                panel_step: sections[Section::ScaleMultipliers].panel_bytes / 4,
                group_shift: blocks.group_shift,
            },
            high_bits: sections[Section::HighBits].start / 4,
        }
    }

    fn unused() -> Self {
        let multipliers = Multipliers { are_used: false, of_scales: 0, of_offsets: 0, panel_step: 0, group_shift: 0 };
        let (zero_mode, shared_zero) = (ZeroMode::Shared, 0.0);
        Self { zero_mode, scales: 0, zeros: 0, panel_step: 0, entry_shift: 0, shared_zero, multipliers, high_bits: 0 }
    }
}
