//! Top-k. Short rows are sorted side by side. A long one goes through a heap for each span, whose sorted runs are then
//! merged in pairs.

mod heap;
mod insertion;
mod merge;

pub use heap::SelectKernel;
pub use insertion::InsertionKernel;
pub use merge::{IndicesKernel, MergeKernel};

use super::fold::Folder;
use super::grid::Grid;
use crate::codes::Reduction;
use crate::op::TopK;

/// An element's key above its inverted index, so that a greater entry is a better one and no two tie. Padding is 0.
type Entry = u64;

/// What a stage leaves of each row: `count` sorted runs of `length` entries.
#[derive(Clone, Copy, Debug)]
pub struct Runs {
    rows: usize,
    pub count: usize,
    length: usize,
}

impl Runs {
    /// With a row for each run, and tiles of `runs` by `entries`.
    fn grid(&self, runs: usize, entries: usize) -> Grid {
        Grid::new([1, self.rows * self.count, 2 * self.length], [1, runs, 2 * entries])
    }
}

/// What gives the keys, the greatest of which are the best.
fn ranking(op: &TopK) -> Folder {
    Folder::new(if op.largest { Reduction::ArgMax } else { Reduction::ArgMin }, op.x.dtype.wide())
}
