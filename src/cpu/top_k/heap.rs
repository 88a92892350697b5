//! A heap of the best so far, which most of a row never reaches, since whole vectors are tested at once.

use super::{Entry, Runs, ranking};
use crate::cpu::fold::Folder;
use crate::cpu::grid::Grid;
use crate::cpu::inputs::{InputList, Inputs};
use crate::cpu::ranges::pieces;
use crate::cpu::simd::{SIGN, V};
use crate::cpu::tile::Tile;
use crate::cpu::tuning::RUN;
use crate::cpu::tuning::top_k::{MAX_HEAP, SPAN};
use crate::cpu::workload::Workload;
use crate::op::TopK;

/// Leaves the best entries of each span of each row, in order.
#[derive(Clone, Debug)]
pub struct SelectKernel {
    op: TopK,
    span: usize,
    pub runs: Runs,
}

impl SelectKernel {
    pub fn new(op: &TopK) -> Self {
        let (&length, outer) = op.shape.split_last().expect("an axis");
        let span = if op.k <= MAX_HEAP { SPAN } else { MAX_HEAP };
        let runs = Runs { rows: outer.iter().product(), count: length.div_ceil(span), length: op.k.min(span) };
        Self { op: op.clone(), span, runs }
    }

    pub fn grid(&self, load: Workload) -> Grid {
        self.runs.grid(load.share(self.runs.rows * self.runs.count), self.runs.length)
    }

    pub fn inputs(&self) -> InputList {
        InputList::of(&[&self.op.x])
    }

    #[inline(never)]
    pub fn run(&self, inputs: &Inputs, tile: &mut Tile, scratch: &mut [V]) {
        let (&length, outer) = self.op.shape.split_last().expect("an axis");
        let (x, folder) = (inputs.reader(&self.op.x, self.op.x.dtype.wide()), ranking(&self.op));
        for run in tile.rows() {
            let heap: &mut [Entry] = bytemuck::cast_slice_mut(tile.run(0, run, tile.columns()));
            heap.fill(0);
            let (row, start) = (run / self.runs.count, run % self.runs.count * self.span);
            let (first, step) = (x.operand.locate(outer, row), x.operand.step());
            for piece in pieces(start..length.min(start + self.span), RUN) {
                offer(&folder, heap, x.run(first + piece.start * step, step, piece.len(), scratch), piece);
            }
            sort_descending(heap);
        }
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
