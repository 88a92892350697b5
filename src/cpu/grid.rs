//! How a result is cut into tiles.

use std::ops::Range;

use super::tuning::LINE_WORDS;

/// A result as planes of rows of columns, and the size of the tiles that it is cut into. Each tile is one task.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    pub extents: [usize; 3],
    pub tile: [usize; 3],
    /// The result's columns may be only some of those in the rows of its buffer.
    pub first_column: usize,
    pub row_length: usize,
}

impl Grid {
    pub fn new(extents: [usize; 3], tile: [usize; 3]) -> Self {
        Self { extents, tile, first_column: 0, row_length: extents[2] }
    }

    /// Rows in tiles of about `share` elements, which are whole rows where those are short.
    #[inline(never)]
    pub fn of_rows(rows: usize, columns: usize, share: usize) -> Self {
        let share = share.next_multiple_of(LINE_WORDS);
        Self::new([1, rows, columns], [1, share.div_ceil(columns), share])
    }

    pub fn tasks(&self) -> usize {
        self.counts().iter().product()
    }

    /// The tiles along each axis.
    fn counts(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.extents[axis].div_ceil(self.tile[axis]))
    }

    /// The planes, rows and columns of a task's tile.
    pub fn ranges(&self, task: usize) -> [Range<usize>; 3] {
        let counts = self.counts();
        // Neighbouring tasks share their columns, and so their part of B.
        let place = [task / (counts[1] * counts[2]), task % counts[1], task / counts[1] % counts[2]];
        [0, 1, 2].map(|i| place[i] * self.tile[i]..self.extents[i].min((place[i] + 1) * self.tile[i]))
    }
}
