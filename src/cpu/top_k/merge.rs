//! The stages that follow the heaps: merging sorted runs, and taking the indices out of the last.

use super::{Entry, Runs};
use crate::cpu::grid::Grid;
use crate::cpu::inputs::{InputList, Inputs};
use crate::cpu::tile::Tile;
use crate::cpu::tuning::top_k::TASK_ENTRIES;
use crate::op::Value;

/// Merges each row's runs in pairs, and keeps the best of each.
#[derive(Clone, Debug)]
pub struct MergeKernel {
    entries: Value,
    before: Runs,
    pub after: Runs,
}

impl MergeKernel {
    pub fn new(entries: Value, before: Runs, k: usize) -> Self {
        let after = Runs { count: before.count.div_ceil(2), length: k.min(2 * before.length), ..before };
        Self { entries, before, after }
    }

    pub fn grid(&self) -> Grid {
        self.after.grid(TASK_ENTRIES.div_ceil(self.after.length), TASK_ENTRIES)
    }

    pub fn inputs(&self) -> InputList {
        InputList::of_value(self.entries)
    }

    #[inline(never)]
    pub fn run(&self, inputs: &Inputs, tile: &mut Tile) {
        let (entries, Runs { count, length, .. }) = (bytemuck::cast_slice(inputs.words(self.entries)), self.before);
        for merged in tile.rows() {
            let (row, pair) = (merged / self.after.count, merged % self.after.count);
            // The last of an odd number of runs has no partner.
            let both = &entries[(row * count + 2 * pair) * length..(row * count + count.min(2 * pair + 2)) * length];
            let (skipped, (a, b)) = (tile.columns().start / 2, both.split_at(length));
            merge(a, b, skipped, bytemuck::cast_slice_mut(tile.run(0, merged, tile.columns())));
        }
    }
}

/// Fills `out` with the merge of two descending runs, without its first `skipped` entries. Padding follows it.
fn merge(a: &[Entry], b: &[Entry], skipped: usize, out: &mut [Entry]) {
    let at = |run: &[Entry], place: usize| run.get(place).copied().unwrap_or(0);
    // A binary search for how many of the skipped entries are from `a`.
    let (mut i, mut most) = (0, skipped);
    while i < most {
        let middle = i.midpoint(most);
        if at(a, middle) >= at(b, skipped - middle - 1) { i = middle + 1 } else { most = middle }
    }
    let mut j = skipped - i;
    for entry in out {
        let (left, right) = (at(a, i), at(b, j));
        *entry = left.max(right);
        (i, j) = (i + usize::from(left >= right), j + usize::from(left < right));
    }
}

/// Takes the index out of each entry.
#[derive(Clone, Debug)]
pub struct IndicesKernel {
    pub entries: Value,
}

impl IndicesKernel {
    pub fn grid(len: usize) -> Grid {
        Grid::new([1, 1, len], [1, 1, TASK_ENTRIES])
    }

    pub fn inputs(&self) -> InputList {
        InputList::of_value(self.entries)
    }

    #[inline(never)]
    pub fn run(&self, inputs: &Inputs, tile: &mut Tile) {
        let entries: &[Entry] = &bytemuck::cast_slice(inputs.words(self.entries))[tile.columns()];
        let indices: &mut [u32] = bytemuck::cast_slice_mut(tile.bytes());
        indices.iter_mut().zip(entries).for_each(|(index, &entry)| *index = !(entry as u32));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_merge_may_start_anywhere() {
        let (a, b, all) = ([9, 8, 4, 1, 0], [7, 6, 5, 2], [9, 8, 7, 6, 5, 4, 2, 1, 0, 0, 0]);
        for skipped in 0..all.len() {
            let mut out = vec![99; all.len() - skipped];
            merge(&a, &b, skipped, &mut out);
            assert_eq!(out, all[skipped..]);
        }
    }
}
