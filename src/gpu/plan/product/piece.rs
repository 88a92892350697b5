//! The columns of a product that have one buffer of B, and the arguments that all the product kernels take.

use webgemm_abi::kernels::RhsKind;

use crate::codes::{DType, MIN_GROUP, Semiring};
use crate::gpu::plan::abilities::Abilities;
use crate::gpu::plan::arguments::{self, Axes, Patches, ProductResult, Slice, View, Window};
use crate::gpu::plan::heuristics::product::{MAX_BYTE_GEMV_TEAM, MIN_BYTE_GEMV_TEAM, MIN_MEMBER_STEPS};
use crate::gpu::plan::planner::Planner;
use crate::gpu::plan::profile::Profile;
use crate::op::{Blocks, Encoding, Operand, Packed, Part, Product, Rhs};

#[derive(Clone, Copy)]
pub enum PieceRhs<'a> {
    Matrix(&'a Operand),
    /// A matrix whose K is the faster axis.
    Transposed(&'a Operand),
    Image(&'a Operand, &'a crate::op::Window),
    Weights(&'a Packed),
}

pub struct Piece<'a> {
    pub op: &'a Product,
    pub b: PieceRhs<'a>,
    pub planes: usize,
    /// Its columns of the result.
    pub part: Part,
    unpacks_f16: bool,
}

/// The size of a tile, which is what one workgroup takes of a plane unless it takes several.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blocking {
    pub rows: usize,
    pub columns: usize,
    pub k: usize,
}

impl<'a> Piece<'a> {
    pub fn all(op: &'a Product, &Abilities { unpacks_f16, .. }: &Abilities) -> impl Iterator<Item = Self> + use<'a> {
        let (tensor, weights) = match &op.b {
            Rhs::Matrix(b) if b.row_step() < b.step() || op.n() == 1 => (Some(PieceRhs::Transposed(b)), &[][..]),
            Rhs::Matrix(b) => (Some(PieceRhs::Matrix(b)), &[][..]),
            Rhs::Image(image, window) => (Some(PieceRhs::Image(image, window)), &[][..]),
            Rhs::Packed { pieces, .. } => (None, &pieces[..]),
        };
        // The other semirings use infinities as values.
        let unpacks_f16 = unpacks_f16 && op.semiring == Semiring::SumProduct;
        tensor.into_iter().chain(weights.iter().map(PieceRhs::Weights)).map(move |b| Self::new(op, b, unpacks_f16))
    }

    fn new(op: &'a Product, b: PieceRhs<'a>, unpacks_f16: bool) -> Self {
        let (first_column, columns) =
            if let PieceRhs::Weights(weights) = b { (weights.first_column, weights.columns) } else { (0, op.n()) };
        Self {
            op,
            b,
            planes: op.batch().iter().product(),
            part: Part { first_column, columns, row_length: op.n() },
            unpacks_f16,
        }
    }

    /// How its weights are quantized, if it has such.
    pub fn blocks(&self) -> Option<&Blocks> {
        if let PieceRhs::Weights(Packed { encoding: Encoding::Quantized(blocks), .. }) = self.b {
            Some(blocks)
        } else {
            None
        }
    }

    pub fn may_round_a(&self) -> bool {
        matches!(self.op.b, Rhs::Packed { round_a: true, .. }) && self.blocks().is_some()
    }

    /// Its tiles, cut among dispatches by its share of the cost.
    pub fn slices(&self, planner: &Planner, blocking: Blocking) -> impl Iterator<Item = Slice> + use<> {
        let cost = planner.cost / self.op.n() as u64 * self.part.columns as u64;
        planner.slices(self.tiles(blocking) * self.splits(blocking), cost)
    }

    /// The tiles of all the planes.
    pub fn tiles(&self, blocking: Blocking) -> usize {
        self.planes * self.op.m().div_ceil(blocking.rows) * self.part.columns.div_ceil(blocking.columns)
    }

    pub fn splits(&self, blocking: Blocking) -> usize {
        self.op.k.div_ceil(blocking.k).max(1)
    }

    /// Where one split's partial sums go. Their rows are padded to whole quads.
    pub fn partial_part(&self) -> Part {
        Part { first_column: 0, columns: self.part.columns, row_length: self.part.columns.next_multiple_of(4) }
    }

    /// The words of one split's partial sums.
    pub fn partial_words(&self) -> usize {
        (self.planes * self.op.m()).saturating_mul(self.partial_part().row_length)
    }

    /// The units that share `k` in a gemv of bytes: as many as fill the GPU. The others go across the columns.
    pub fn byte_gemv_team(&self, k: usize, profile: &Profile) -> usize {
        let to_fill = profile.busy_units().div_ceil(self.partial_words() / 4);
        let with_work = k.div_ceil(MIN_GROUP * MIN_MEMBER_STEPS);
        to_fill.min(with_work).next_power_of_two().clamp(MIN_BYTE_GEMV_TEAM, MAX_BYTE_GEMV_TEAM)
    }

    pub fn batch(&self) -> Axes {
        Axes::of(self.op.batch())
    }

    /// This piece's columns of an operand that has the shape of the result.
    pub fn view_of(&self, x: &Operand) -> View {
        View::along_rows(&x.skip_columns(self.part.first_column))
    }

    pub fn result(&self, part: &Part, dtype: DType) -> ProductResult {
        ProductResult { rows: self.op.m(), part: arguments::Part::of(part, 1), is_half: dtype == DType::F16 }
    }

    /// B, for a kernel whose quads run along N.
    pub fn rhs(&self) -> arguments::Rhs {
        match self.b {
            PieceRhs::Matrix(b) => arguments::Rhs::tensor(RhsKind::Matrix, View::along_rows(b)),
            PieceRhs::Transposed(b) => arguments::Rhs::tensor(RhsKind::Transposed, View::along_rows(b)),
            PieceRhs::Image(image, _) => arguments::Rhs::tensor(RhsKind::Image, View::scattered(image)),
            PieceRhs::Weights(weights) => arguments::Rhs::weights(weights, self.op.batch().len()),
        }
    }

    /// B, for a kernel whose quads run along the faster of its axes.
    pub fn rhs_along_faster_axis(&self) -> arguments::Rhs {
        let PieceRhs::Transposed(b) = self.b else { return self.rhs() };
        arguments::Rhs::tensor(RhsKind::Transposed, View::along(b, self.op.batch().len()))
    }

    pub fn patches(&self) -> Patches {
        let PieceRhs::Image(image, window) = self.b else {
            return Patches { window: Window::unused(), channel_step: 0 };
        };
        Patches { window: Window::of(window), channel_step: image.strides[self.op.batch().len()] }
    }

    /// The arguments of a dispatch that stores `result`.
    pub fn arguments(
        &self,
        b: arguments::Rhs,
        blocking: Blocking,
        result: ProductResult,
        slice: Slice,
    ) -> arguments::Product {
        arguments::Product {
            batch: self.batch(),
            a: View::along_rows(&self.op.a),
            b: arguments::Rhs { unpacks_f16: self.unpacks_f16, ..b },
            result,
            k: self.op.k,
            split_k: blocking.k,
            planes: self.planes,
            row_tiles: self.op.m().div_ceil(blocking.rows),
            column_tiles: self.part.columns.div_ceil(blocking.columns),
            slice,
        }
    }
}
