//! The arguments that describe the right-hand side of a product.

use webgemm_abi::kernels::{Access, RhsKind};

use super::arguments::{Rhs, View, WeightTables};
use crate::codes::{PANEL, ZeroMode};
use crate::op::{Blocks, Encoding, Operand, Packed, Section, Source, Value};

impl Rhs {
    /// A matrix or an image.
    pub fn tensor(kind: RhsKind, view: View) -> Self {
        Self { kind, view, panel_step: 0, tables: WeightTables::unused() }
    }

    /// Weights, which are the same for every index of `batch_rank` axes.
    pub fn weights(piece: &Packed, batch_rank: usize) -> Self {
        let (_, panel_bytes) = piece.section(Section::Values);
        let (kind, dtype, panel_step, tables) = match piece.encoding {
            Encoding::Dense(dtype) => {
                (RhsKind::DenseWeights, dtype, panel_bytes / dtype.size(), WeightTables::unused())
            }
            Encoding::Quantized(blocks) => {
                let kind = if blocks.bits == 4 { RhsKind::FourBitWeights } else { RhsKind::EightBitWeights };
                (kind, blocks.table, panel_bytes / 4, WeightTables::of(piece, &blocks))
            }
        };
        // Within a panel, weights are a matrix of `PANEL` columns.
        let strides = std::iter::repeat_n(0, batch_rank).chain([PANEL, 1]).collect();
        let panel = Operand { source: Source::Value(Value::Buffer(piece.buffer)), dtype, offset: 0, strides };
        Self { kind, view: View::with_access(&panel, Access::Aligned), panel_step, tables }
    }
}

impl WeightTables {
    fn of(piece: &Packed, blocks: &Blocks) -> Self {
        let ((scales, panel_bytes), (zeros, _)) = (piece.section(Section::Scales), piece.section(Section::Zeros));
        let entry_bytes = blocks.table.size();
        Self {
            zero_mode: blocks.zero_mode,
            scales: scales / entry_bytes,
            zeros: zeros / entry_bytes,
            panel_step: panel_bytes / entry_bytes,
            group_shift: blocks.group_shift,
            shared_zero: blocks.zero,
        }
    }

    fn unused() -> Self {
        Self { zero_mode: ZeroMode::Shared, scales: 0, zeros: 0, panel_step: 0, group_shift: 0, shared_zero: 0.0 }
    }
}
