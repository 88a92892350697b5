//! Where a kernel's parameters lie in its uniform block. The planner and the kernels both lay them out with [`Layout`].

/// A table of strides describes up to three views, one in each of the first lanes of its quads. So one vector
/// multiply-add for each axis finds an element in all of them.
pub mod table {
    pub const MAX_VIEWS: usize = 3;
    pub const MAX_OUTER_AXES: usize = 8;
    /// In an outer axis's quad, the last lane holds its extent. In the quad of offsets, it holds the number of outer
    /// axes less one.
    pub const EXTENT_LANE: usize = 3;

    // The quads, in order.
    pub const OFFSETS: usize = 0;
    /// The strides of the last axis.
    pub const STEPS: usize = 1;
    /// The strides of the last axis but one.
    pub const ROW_STEPS: usize = 2;
    /// The strides of the outer axes start here, innermost first.
    pub const OUTER_STRIDES: usize = 3;
    pub const QUADS: usize = OUTER_STRIDES + MAX_OUTER_AXES;
}

/// The most words of a kernel's uniform block.
pub const MAX_PARAMETER_WORDS: usize = 192;

/// Gives each parameter its place, in the order that they are declared.
#[derive(Default)]
pub struct Layout {
    words: usize,
    /// The first quad of the latest table, and its lanes that are still free.
    table: usize,
    free_lanes: usize,
}

impl Layout {
    /// The index of the next word.
    pub fn add_word(&mut self) -> usize {
        self.words += 1;
        self.words - 1
    }

    /// The first quad of the next table.
    pub fn add_table(&mut self) -> usize {
        (self.table, self.free_lanes) = (self.quads(), table::MAX_VIEWS);
        self.words = 4 * (self.table + table::QUADS);
        self.table
    }

    /// The first quad of the latest table, and its next lane.
    pub fn add_lane(&mut self) -> (usize, usize) {
        assert!(self.free_lanes > 0, "declare `Axes` before each three views, in their struct or one around it");
        self.free_lanes -= 1;
        (self.table, table::MAX_VIEWS - 1 - self.free_lanes)
    }

    /// Ends a struct that began with the block at `start` quads. A table that it declared takes no later view.
    pub fn end_struct(&mut self, start: usize) {
        if self.table >= start {
            self.free_lanes = 0;
        }
    }

    /// The size of the block so far.
    pub fn quads(&self) -> usize {
        self.words.div_ceil(4)
    }
}
