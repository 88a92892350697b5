//! Top-k: a heap of the best so far, which most of a row never reaches, since whole vectors are tested at once.

use super::Planner;
use super::access::{RUN, pieces};
use super::fold::Folder;
use super::simd::{SIGN, V};
use super::tile::{Grid, Target};
use crate::codes::Reduction;
use crate::error::Result;
use crate::op::TopK;

/// An element's key above its inverted index, so that a greater entry is a better one and no two tie.
type Entry = u64;

pub(super) fn plan(planner: &mut Planner, op: TopK, target: Target) -> Result<()> {
    let (mut outer, k, domain) = (op.shape, op.k, op.x.dtype.wide());
    let length = outer.pop().expect("an axis");
    let rows: usize = outer.iter().product();
    let (x, heaps) = (planner.reader(&op.x, domain), planner.temporary(rows * 2 * k)?);
    let folder = Folder::new(if op.largest { Reduction::ArgMax } else { Reduction::ArgMin }, domain);
    let share = planner.share(rows);

    planner.stages.push(Grid::new([1, rows, 2 * k], [1, share, 2 * k]).stage(heaps, move |tile, scratch| {
        for row in tile.rows() {
            let heap: &mut [Entry] = bytemuck::cast_slice_mut(tile.run(0, row, 0..2 * k));
            heap.fill(0);
            let (first, step) = (x.operand.locate(&outer, row), x.operand.step());
            for piece in pieces(0..length, RUN) {
                offer(&folder, heap, x.run(first + piece.start * step, step, piece.len(), scratch), piece);
            }
            for end in (1..k).rev() {
                let last = std::mem::replace(&mut heap[end], 0);
                heap[end] = heap[0];
                replace_least(&mut heap[..end], last);
            }
        }
    }));
    planner.stages.push(Grid::new([1, 1, rows * k], [1, 1, 1 << 18]).stage(target, move |tile, _| {
        let entries = &heaps.region.view::<Entry>()[tile.columns()];
        let indices: &mut [u32] = bytemuck::cast_slice_mut(tile.run(0, 0, tile.columns()));
        indices.iter_mut().zip(entries).for_each(|(index, &entry)| *index = !(entry as u32));
    }));
    Ok(())
}

#[inline(never)]
fn offer(folder: &Folder, heap: &mut [Entry], run: &[V], indices: std::ops::Range<usize>) {
    for (first, block) in indices.clone().step_by(16).zip(run.chunks(4)) {
        let bar = V::splat((heap[0] >> 32) as u32 ^ SIGN);
        // An entry of 0 is an empty place, which even the least key may take.
        if let (Ok(block), 1..) = (<&[V; 4]>::try_from(block), heap[0]) {
            let [a, b, c, d] = block.map(|x| folder.key(x));
            if !a.imax(b).imax(c.imax(d)).igt(bar).any() {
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
