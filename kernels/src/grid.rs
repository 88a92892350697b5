//! Where a unit is in its dispatch, and where an element is in a part of the output.

use cubecl::prelude::*;
use webgemm_abi::kernels::{GRID_WIDTH, UNITS};

use crate::arguments::{Part, PartExpand, Slice, SliceExpand};

#[cube]
pub fn workgroup() -> u32 {
    CUBE_POS_Y * GRID_WIDTH + CUBE_POS_X
}

/// This unit's number in a dispatch whose workgroups have `UNITS`.
#[cube]
pub fn global_unit() -> u32 {
    workgroup() * comptime!(UNITS as u32) + UNIT_POS_X
}

#[cube]
impl Slice {
    /// This workgroup's number in the whole of the work.
    pub fn workgroup(self) -> u32 {
        self.first() + workgroup()
    }

    /// Whether this workgroup only fills up the grid.
    pub fn is_beyond(self) -> bool {
        self.workgroup() >= self.end()
    }
}

#[cube]
impl Part {
    pub fn row_start(self, row: u32) -> u32 {
        row * self.row_length() + self.first_column()
    }

    /// Where the part has its element `index`, counted in row-major order.
    pub fn locate(self, index: u32) -> u32 {
        self.row_start(index / self.columns()) + index % self.columns()
    }
}
