//! Which part of a product a workgroup computes, and where it stores that.

use cubecl::prelude::*;
use webgemm_abi::kernels::variants::BAND;

use crate::arguments::{Product, ProductResult, ProductResultExpand};
use crate::grid::workgroup;
use crate::lanes::{U4, store};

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
        let (down, across) = (product.row_tiles(), product.column_tiles());
        let (output_plane, tile) = (workgroup() / (down * across), workgroup() % (down * across));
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
    T::store(out, part.row_start(plane * result.rows() + row) + column, part.columns() - column, value);
}
