//! Buffers, and the one place where threads share mutable memory: a result cut into disjoint tiles.
#![allow(unsafe_code)]

use std::alloc::{Layout, alloc, dealloc};
use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::NonNull;

use super::queue::Stage;
use super::simd::{V, copy_run};
use crate::codes::DType;
use crate::heap;

/// Vector loads may run this far past the last element.
const SLACK: usize = 128;

pub struct Buffer(Region);

/// The memory of a [`Buffer`], for queued work. The pool keeps a buffer until the work that may use it has finished,
/// and the queue runs in order, so a stage finds its inputs complete and unchanging, and its output its own.
#[derive(Clone, Copy)]
pub struct Region {
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: see above; within a stage, only disjoint tiles are written.
unsafe impl Send for Region {}
// SAFETY: as for `Send`.
unsafe impl Sync for Region {}

fn layout(len: usize) -> Option<Layout> {
    // x86 stalls a load that follows a store to the same place in another page. When large buffers all start on a
    // page, a loop that goes through several in step never does that.
    Layout::from_size_align(len, if len < 128 << 10 { 64 } else { 4096 }).ok()
}

impl Buffer {
    pub fn new(bytes: usize) -> Option<Self> {
        let len = bytes + SLACK;
        // SAFETY: the size is not zero. Stale bytes are only ever read into lanes that are thrown away.
        let buffer = NonNull::new(unsafe { alloc(layout(len)?) }).map(|start| Self(Region { start, len }))?;
        heap::has_room(heap::HEADROOM).then_some(buffer)
    }

    pub fn region(&self) -> Region {
        self.0
    }

    /// For the host to fill a buffer that no queued work uses.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the allocation is this long, and the pool gives the host only buffers whose users have finished.
        unsafe { std::slice::from_raw_parts_mut(self.0.start.as_ptr(), self.0.len) }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { dealloc(self.0.start.as_ptr(), layout(self.0.len).expect("checked in new")) }
    }
}

impl Region {
    pub const EMPTY: Self = Self { start: NonNull::<V>::dangling().cast(), len: 0 };

    #[inline(always)]
    pub fn view<T: bytemuck::Pod>(&self) -> &[T] {
        // SAFETY: the start is aligned for any element, and inputs do not change while a stage reads them.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr().cast(), self.len / size_of::<T>()) }
    }
}

/// Where a result goes.
#[derive(Clone, Copy)]
pub struct Target {
    pub region: Region,
    pub dtype: DType,
}

/// Part or all of a result, as planes of rows of columns, and the size of the tiles that it is cut into.
#[derive(Clone, Copy)]
pub struct Grid {
    pub extents: [usize; 3],
    pub tile: [usize; 3],
    pub first_column: usize,
    pub row_length: usize,
}

impl Grid {
    pub fn new(extents: [usize; 3], tile: [usize; 3]) -> Self {
        Self { extents, tile, first_column: 0, row_length: extents[2] }
    }

    /// A stage that calls `fill` once for each tile.
    pub fn stage(self, target: Target, fill: impl Fn(&mut Tile, &mut [V]) + Send + Sync + 'static) -> Stage {
        let counts = self.counts(target);
        let run = move |task, scratch: &mut [V]| fill(&mut self.tile(target, counts, task), scratch);
        Stage { tasks: counts.iter().product(), run: Box::new(run) }
    }

    fn counts(&self, target: Target) -> [usize; 3] {
        let [planes, rows, columns] = self.extents;
        // The first keeps tiles disjoint, and the second keeps them inside the buffer.
        assert!(self.first_column + columns <= self.row_length);
        assert!(planes * rows * self.row_length * target.dtype.size() <= target.region.len);
        [0, 1, 2].map(|axis| self.extents[axis].div_ceil(self.tile[axis]))
    }

    fn tile(&self, target: Target, counts: [usize; 3], task: usize) -> Tile {
        // Neighbouring tasks share their columns, and so their part of B.
        let place = [task / (counts[1] * counts[2]), task % counts[1], task / counts[1] % counts[2]];
        let ranges = [0, 1, 2].map(|i| place[i] * self.tile[i]..self.extents[i].min((place[i] + 1) * self.tile[i]));
        Tile { ranges, grid: *self, target }
    }
}

/// The part of a result that one task owns.
pub struct Tile {
    ranges: [Range<usize>; 3],
    grid: Grid,
    target: Target,
}

impl Tile {
    pub fn planes(&self) -> Range<usize> {
        self.ranges[0].clone()
    }

    pub fn rows(&self) -> Range<usize> {
        self.ranges[1].clone()
    }

    pub fn columns(&self) -> Range<usize> {
        self.ranges[2].clone()
    }

    pub fn dtype(&self) -> DType {
        self.target.dtype
    }

    /// The bytes of all of this tile's columns, in some of its rows.
    #[inline]
    pub fn runs(&mut self, plane: usize, rows: Range<usize>) -> impl Iterator<Item = &mut [u8]> {
        assert!(rows.end <= self.ranges[1].end);
        let pitch = self.grid.row_length * self.target.dtype.size();
        let len = self.run(plane, rows.start, self.columns()).len();
        let first = self.address(plane, rows.start, self.ranges[2].start);
        // SAFETY: as in `run`, which has checked the first. No two rows overlap.
        (0..rows.len()).map(move |i| unsafe { std::slice::from_raw_parts_mut(first.add(i * pitch), len) })
    }

    #[inline]
    fn address(&self, plane: usize, row: usize, column: usize) -> *mut u8 {
        let grid = &self.grid;
        let at = (plane * grid.extents[1] + row) * grid.row_length + grid.first_column + column;
        self.target.region.start.as_ptr().wrapping_add(at * self.target.dtype.size())
    }

    /// The bytes of some of this tile's columns in one of its rows.
    #[inline]
    pub fn run(&mut self, plane: usize, row: usize, columns: Range<usize>) -> &mut [u8] {
        let [planes, rows, own] = &self.ranges;
        assert!(planes.contains(&plane) && rows.contains(&row) && own.start <= columns.start && columns.end <= own.end);
        let (start, len) = (self.address(plane, row, columns.start), columns.len() * self.target.dtype.size());
        // SAFETY: the run is in this tile, which is inside the buffer and which the queue hands to one task only.
        unsafe { std::slice::from_raw_parts_mut(start, len) }
    }

    /// Copies words, whose rows are `pitch` apart, into some of this tile's rows, after their first `skip` columns.
    #[inline(never)]
    pub fn copy_rows(&mut self, plane: usize, rows: Range<usize>, skip: usize, from: &[u32], pitch: usize) {
        for (i, bytes) in self.runs(plane, rows).enumerate() {
            copy_run(&from[i * pitch..], &mut bytemuck::cast_slice_mut(bytes)[skip..]);
        }
    }

    /// Some of this tile's rows, for a kernel to store f32 in.
    #[inline]
    pub fn sums(&mut self, plane: usize, rows: Range<usize>) -> Sums<'_> {
        assert!(self.dtype() == DType::F32 && rows.end <= self.ranges[1].end);
        let columns = self.run(plane, rows.start, self.columns()).len() / 4;
        let start = self.address(plane, rows.start, self.ranges[2].start).cast();
        Sums { start, pitch: self.grid.row_length, extents: [rows.len(), columns], owner: PhantomData }
    }
}

/// Rows of words that one task may write, though what lies between them may be another's.
pub struct Sums<'a> {
    start: *mut u32,
    pitch: usize,
    extents: [usize; 2],
    owner: PhantomData<&'a mut [u32]>,
}

impl<'a> Sums<'a> {
    /// The first `rows` rows of `scratch`, each of `pitch` vectors.
    #[inline]
    pub fn new(scratch: &'a mut [V], rows: usize, pitch: usize) -> Self {
        let start = scratch[..rows * pitch].as_mut_ptr().cast();
        Self { start, pitch: 4 * pitch, extents: [rows, 4 * pitch], owner: PhantomData }
    }

    /// Where the rows start and the words from one to the next, if there are at least these rows and columns.
    #[inline(always)]
    pub fn claim(&mut self, rows: usize, columns: usize) -> (*mut u32, usize) {
        assert!(rows <= self.extents[0] && columns <= self.extents[1]);
        (self.start, self.pitch)
    }
}
