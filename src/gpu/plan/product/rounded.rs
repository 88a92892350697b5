//! The dispatches that are particular to a tiled product whose A is rounded to bytes.

use webgemm_abi::kernels::shader;
use webgemm_abi::kernels::variants::{DOT_DEPTH, ROUNDED_QUADS};

use super::piece::Piece;
use crate::codes::ZeroMode;
use crate::gpu::plan::arguments::{Axes, Epilogue, Product, RoundRows, RoundedProduct, View};
use crate::gpu::plan::planner::Planner;
use crate::op::{Operand, Source};

/// The slabs of all the rows.
fn slabs(piece: &Piece) -> usize {
    (piece.planes * piece.op.m()).saturating_mul(piece.op.k.div_ceil(DOT_DEPTH))
}

/// The size of A once it is rounded.
pub fn rounded_words(piece: &Piece) -> usize {
    slabs(piece).saturating_mul(4 * ROUNDED_QUADS as usize)
}

/// Adds the pass that rounds A, and gives its result.
pub fn round_rows(planner: &mut Planner, piece: &Piece) -> Operand {
    let (op, units) = (piece.op, slabs(piece));
    let (axes, rows) = (Axes::of(&op.shape[..op.shape.len() - 1]), piece.planes * op.m());
    let value = planner.temporary(rounded_words(piece));
    let args = RoundRows { axes, a: View::along_rows(&op.a), rows, k: op.k, units };
    planner.dispatch_units(shader::ROUND_ROWS, &args, value, units);
    Operand { source: Source::Value(value), ..Operand::default() }
}

pub fn describe_rounded(piece: &Piece, product: Product, epilogue: Epilogue) -> RoundedProduct {
    let blocks = piece.blocks().expect("quantized weights");
    let is_shared = blocks.zero_mode == ZeroMode::Shared;
    let fits_a_code = blocks.zero.fract() == 0.0 && (1.0..128.0).contains(&blocks.zero);
    let centres_codes = is_shared && blocks.bits < 8 && fits_a_code;
    let has_offsets = !(centres_codes || is_shared && blocks.zero == 0.0);
    RoundedProduct { product, epilogue, short_groups: 1 << blocks.group_shift < DOT_DEPTH, centres_codes, has_offsets }
}
