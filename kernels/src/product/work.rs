//! Which part of a product a workgroup computes, and where it stores that.

use cubecl::prelude::*;
use webgemm_abi::kernels::variants::{BAND, TileShape};

use super::sums::shift_down;
use crate::arguments::{Epilogue, Product, ProductResult, ProductResultExpand};
use crate::dtypes::to_f16;
use crate::lanes::{F4, U4, pack_halves, store};

/// One workgroup's tile of one plane, over one split of K.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Work {
    pub plane: u32,
    /// The plane that it stores to. With K split, each split has a set of planes of its own.
    pub output_plane: u32,
    pub row_tile: u32,
    pub column_tile: u32,
    pub first_k: u32,
    pub end_k: u32,
}

#[cube]
impl Work {
    pub fn of_workgroup(product: Product) -> Work {
        Work::of_tile(product, product.slice().workgroup())
    }

    /// `index` counts through all the planes and splits.
    pub fn of_tile(product: Product, index: u32) -> Work {
        let (down, across) = (product.row_tiles(), product.column_tiles());
        let (output_plane, tile) = (index / (down * across), index % (down * across));
        let band_start = tile / (BAND * across) * BAND;
        let (height, in_band) = ((down - band_start).min(BAND), tile - band_start * across);
        let first_k = output_plane / product.planes() * product.split_k();
        Work {
            plane: output_plane % product.planes(),
            output_plane,
            row_tile: band_start + in_band % height,
            column_tile: in_band / height,
            first_k,
            end_k: product.k().min(first_k + product.split_k()),
        }
    }
}

/// The row and the column of this unit's block in a tile. Each 32 units cover 4 by 8 blocks, and each four of them 2 by
/// 2, so that neighbours share reads of both slabs.
#[cube]
pub fn block_of_unit(#[comptime] units_across: usize) -> (u32, u32) {
    let patches_across = comptime!(units_across as u32 / 8);
    let (patch, member) = (UNIT_POS_X / 32, UNIT_POS_X % 32);
    let (y_in_patch, x_in_patch) = (member / 16 * 2 + member % 2, member / 2 % 8);
    (patch / patches_across * 4 + y_in_patch, patch % patches_across * 8 + x_in_patch)
}

#[cube]
impl ProductResult {
    pub fn contains(self, row: u32, column: u32) -> bool {
        row < self.rows() && column < self.part().columns()
    }
}

/// The element of a result's buffer. Quads are the faster, but a store to one lane may write all four.
#[cube]
pub trait Stored: CubePrimitive {
    /// Stores at least the first `count` lanes, from word `at` on.
    fn store(out: &mut [Self], at: u32, count: u32, value: U4);
}

#[cube]
impl Stored for u32 {
    fn store(out: &mut [u32], at: u32, count: u32, value: U4) {
        store(out, at, 1, count, value);
    }
}

#[cube]
impl Stored for U4 {
    fn store(out: &mut [U4], at: u32, _count: u32, value: U4) {
        out[(at / 4) as usize] = value;
    }
}

/// Stores up to four columns, which start inside the result.
#[cube]
pub fn store_columns<T: Stored>(result: ProductResult, out: &mut [T], plane: u32, row: u32, column: u32, value: U4) {
    let part = result.part();
    let (at, count) = (part.row_start(plane * result.rows() + row) + column, part.columns() - column);
    if result.is_half() {
        T::store(out, at / 2, count.min(4u32) / 2, pack_halves(to_f16(value)));
    } else {
        T::store(out, at, count, value);
    }
}

/// Puts the block of the unit at `y` and `x` through the epilogue, and stores it.
#[cube]
#[expect(clippy::too_many_arguments, reason = "CubeCL cannot keep references in a struct")]
pub fn store_block<T: Stored>(
    product: Product,
    epilogue: Epilogue,
    work: Work,
    y: u32,
    x: u32,
    sums: &mut Array<F4>,
    out: &mut [T],
    #[comptime] shape: TileShape,
) {
    let (count, quads) = (comptime!(shape.rows * shape.quads), comptime!(shape.quads as u32));
    let (down, across) = (comptime!(shape.units_down as u32), comptime!(shape.units_across as u32));
    let first_row = work.row_tile * comptime!(shape.height() as u32);
    let first_column = work.column_tile * comptime!(shape.width() as u32);
    let term_starts = epilogue.batch().locate(work.plane);
    for i in 0..comptime!(count as u32) {
        let (row, column) = (first_row + y + i / quads * down, first_column + 4 * (x + i % quads * across));
        if product.result().contains(row, column) {
            let value = epilogue.apply(term_starts, row, column, sums[0]);
            store_columns::<T>(product.result(), out, work.output_plane, row, column, value);
        }
        shift_down::<F4>(sums, count);
    }
}
