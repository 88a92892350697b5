//! Top-k: a heap of the best so far, which most of a row never reaches, since whole vectors are tested at once.

use super::fold::Folder;
use super::grid::Grid;
use super::inputs::{InputList, Inputs};
use super::ranges::pieces;
use super::simd::{SIGN, V};
use super::tile::Tile;
use super::tuning::RUN;
use super::tuning::indexing::TOP_K_INDICES;
use super::workload::Workload;
use crate::codes::Reduction;
use crate::op::{TopK, Value};

/// An element's key above its inverted index, so that a greater entry is a better one and no two tie.
type Entry = u64;

/// The first stage, which leaves the best entries of each row in order, as two words each.
#[derive(Clone, Debug)]
pub struct SelectKernel(pub TopK);

impl SelectKernel {
    pub fn grid(&self, len: usize, load: Workload) -> Grid {
        let (rows, words) = (len / self.0.k, 2 * self.0.k);
        Grid::new([1, rows, words], [1, load.share(rows), words])
    }

    pub fn inputs(&self) -> InputList {
        InputList::of(&[&self.0.x])
    }

    #[inline(never)]
    pub fn run(&self, inputs: &Inputs, tile: &mut Tile, scratch: &mut [V]) {
        let TopK { shape, x, largest, .. } = &self.0;
        let (&length, outer) = shape.split_last().expect("an axis");
        let x = inputs.reader(x, x.dtype.wide());
        let folder = Folder::new(if *largest { Reduction::ArgMax } else { Reduction::ArgMin }, x.domain);
        for row in tile.rows() {
            let heap: &mut [Entry] = bytemuck::cast_slice_mut(tile.run(0, row, tile.columns()));
            heap.fill(0);
            let (first, step) = (x.operand.locate(outer, row), x.operand.step());
            for piece in pieces(0..length, RUN) {
                offer(&folder, heap, x.run(first + piece.start * step, step, piece.len(), scratch), piece);
            }
            sort_descending(heap);
        }
    }
}

/// The second stage, which takes the index out of each entry.
#[derive(Clone, Debug)]
pub struct IndicesKernel {
    pub entries: Value,
}

impl IndicesKernel {
    pub fn grid(len: usize) -> Grid {
        Grid::new([1, 1, len], [1, 1, TOP_K_INDICES])
    }

    pub fn inputs(&self) -> InputList {
        let mut list = InputList::default();
        list.add_value(self.entries);
        list
    }

    #[inline(never)]
    pub fn run(&self, inputs: &Inputs, tile: &mut Tile) {
        let entries: &[Entry] = &bytemuck::cast_slice(inputs.words(self.entries))[tile.columns()];
        let indices: &mut [u32] = bytemuck::cast_slice_mut(tile.run(0, 0, tile.columns()));
        indices.iter_mut().zip(entries).for_each(|(index, &entry)| *index = !(entry as u32));
    }
}

/// Puts in the heap those elements of `run` that beat its least entry.
#[inline(never)]
fn offer(folder: &Folder, heap: &mut [Entry], run: &[V], indices: std::ops::Range<usize>) {
    for (first, block) in indices.clone().step_by(16).zip(run.chunks(4)) {
        let least = V::splat((heap[0] >> 32) as u32 ^ SIGN);
        // Sixteen elements are skipped if none beats it, unless it is 0: an empty place, which any key may take.
        if let (Ok(block), 1..) = (<&[V; 4]>::try_from(block), heap[0]) {
            let [a, b, c, d] = block.map(|x| folder.key(x));
            if !a.imax(b).imax(c.imax(d)).igt(least).any() {
                continue;
            }
        }
        for (index, key) in (first..indices.end).zip(block.iter().flat_map(|&x| folder.key(x).lanes())) {
            let entry = Entry::from(key ^ SIGN) << 32 | Entry::from(!(index as u32));
            if entry > heap[0] {
                replace_least(heap, entry);
            }
        }
    }
}

/// Heapsort: the least entry goes to the end, again and again.
fn sort_descending(heap: &mut [Entry]) {
    for end in (1..heap.len()).rev() {
        let displaced = heap[end];
        heap[end] = heap[0];
        replace_least(&mut heap[..end], displaced);
    }
}

/// Puts `entry` in place of the root of a heap that has its least entry there.
fn replace_least(heap: &mut [Entry], entry: Entry) {
    let mut at = 0;
    loop {
        let left = 2 * at + 1;
        let child = left + usize::from(left + 1 < heap.len() && heap[left + 1] < heap[left]);
        if child >= heap.len() || heap[child] >= entry {
            return heap[at] = entry;
        }
        heap[at] = heap[child];
        at = child;
    }
}
