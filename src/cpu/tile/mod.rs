//! The one place where threads share mutable memory: a result, cut into disjoint tiles.
#![allow(unsafe_code)]

mod buffer;

use std::marker::PhantomData;
use std::ops::Range;
use std::slice;

pub use buffer::{Buffer, Region};

use super::grid::Grid;
use super::simd::{V, copy_run, four_times};
use crate::codes::DType;

/// The part of a result that one task owns.
pub struct Tile {
    ranges: [Range<usize>; 3],
    grid: Grid,
    output: Region,
    dtype: DType,
}

impl Tile {
    /// # Safety
    /// While the tile lives, so must the buffer, and nothing may use that but the other tasks' tiles of this grid.
    pub unsafe fn new(output: Region, dtype: DType, grid: &Grid, task: usize) -> Self {
        let [planes, rows, columns] = grid.extents.map(|extent| extent as u64);
        let (end_of_row, row_length) = (grid.first_column as u64 + columns, grid.row_length as u64);
        assert!(end_of_row <= row_length, "rows overlap");
        let end = (planes * rows - 1).saturating_mul(row_length).saturating_add(end_of_row);
        assert!(end.saturating_mul(dtype.size() as u64) <= output.len() as u64, "the result exceeds its buffer");
        Self { ranges: grid.ranges(task), grid: *grid, output, dtype }
    }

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
        self.dtype
    }

    /// The bytes of all of this tile's columns, in some of its rows.
    #[inline]
    pub fn runs(&mut self, plane: usize, rows: Range<usize>) -> impl Iterator<Item = &mut [u8]> {
        assert!(rows.end <= self.ranges[1].end);
        let pitch = self.grid.row_length * self.dtype.size();
        let len = self.run(plane, rows.start, self.columns()).len();
        let first = self.address(plane, rows.start, self.ranges[2].start);
        // SAFETY: as in `run`, which has checked the first. No two rows overlap.
        (0..rows.len()).map(move |i| unsafe { slice::from_raw_parts_mut(first.add(i * pitch), len) })
    }

    #[inline]
    fn address(&self, plane: usize, row: usize, column: usize) -> *mut u8 {
        let grid = &self.grid;
        let at = (plane * grid.extents[1] + row) * grid.row_length + grid.first_column + column;
        self.output.start().wrapping_add(at * self.dtype.size())
    }

    /// The bytes of some of this tile's columns in one of its rows.
    #[inline]
    pub fn run(&mut self, plane: usize, row: usize, columns: Range<usize>) -> &mut [u8] {
        let [planes, rows, own] = &self.ranges;
        assert!(planes.contains(&plane) && rows.contains(&row) && own.start <= columns.start && columns.end <= own.end);
        let (start, len) = (self.address(plane, row, columns.start), columns.len() * self.dtype.size());
        // SAFETY: the run is in this tile, which `new` checked is inside the buffer, and which nothing else uses.
        unsafe { slice::from_raw_parts_mut(start, len) }
    }

    /// All the bytes of a tile that has no gaps.
    pub fn bytes(&mut self) -> &mut [u8] {
        let ([planes, rows, columns], [_, all_rows, _]) = (self.ranges.clone(), self.grid.extents);
        let has_whole_rows = columns.len() == self.grid.row_length;
        assert!(planes.len() * rows.len() == 1 || has_whole_rows && (planes.len() == 1 || rows.len() == all_rows));
        let len = planes.len() * rows.len() * columns.len() * self.dtype.size();
        // SAFETY: as in `run`, since each row ends where the next begins.
        unsafe { slice::from_raw_parts_mut(self.address(planes.start, rows.start, columns.start), len) }
    }

    /// Copies words, whose rows are `pitch` apart, into some rows and columns of this tile.
    #[inline(never)]
    pub fn copy_rows(&mut self, plane: usize, rows: Range<usize>, columns: Range<usize>, from: &[u32], pitch: usize) {
        let (len, row_length) = (columns.len(), self.grid.row_length);
        assert!(self.dtype.size() == 4 && rows.end <= self.ranges[1].end);
        assert!(from.len() >= (rows.len() - 1) * pitch + len);
        let (from, into) = (from.as_ptr(), self.run(plane, rows.start, columns).as_mut_ptr().cast::<u32>());
        // SAFETY: the assertions cover each row of `from`, and with that of `run`, each row of the tile.
        unsafe {
            let (count, pitches) = (rows.len(), [pitch, row_length]);
            // Choosing how to copy costs more than a thin row does, so it is done once.
            match len {
                1 => copy_each::<u32>(from, into, count, pitches),
                2 => copy_each::<u64>(from, into, count, pitches),
                3 => copy_each::<[u32; 3]>(from, into, count, pitches),
                4 => copy_each::<V>(from, into, count, pitches),
                _ => (0..count).map(|i| (from.add(i * pitch), into.add(i * row_length))).for_each(|(from, into)| {
                    copy_run(slice::from_raw_parts(from, len), slice::from_raw_parts_mut(into, len))
                }),
            }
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

/// Copies `count` rows, each of which is one `Row`. `pitches` are the words from each to the next, on either side.
///
/// # Safety
/// Both sides must have the rows.
#[inline(always)]
unsafe fn copy_each<Row>(mut from: *const u32, mut into: *mut u32, count: usize, pitches: [usize; 2]) {
    let mut copy = || {
        // SAFETY: the caller's promise.
        unsafe { into.cast::<Row>().write_unaligned(from.cast::<Row>().read_unaligned()) };
        (from, into) = (from.wrapping_add(pitches[0]), into.wrapping_add(pitches[1]));
    };
    for _ in 0..count / 4 {
        four_times!(_row => { copy() });
    }
    (0..count % 4).for_each(|_| copy());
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
    pub fn as_raw(&mut self, rows: usize, columns: usize) -> (*mut u32, usize) {
        assert!(rows <= self.extents[0] && columns <= self.extents[1]);
        (self.start, self.pitch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many times each element of a buffer is reached, through all the tiles of `grid` at once.
    fn visits(grid: Grid, dtype: DType, len: usize) -> Vec<u8> {
        let mut buffer = Buffer::new(len * dtype.size()).unwrap();
        let output = buffer.write_until(0);
        // SAFETY: each task has one tile, and they are dropped before the buffer is read.
        let mut tiles: Vec<_> =
            (0..grid.tasks()).map(|task| unsafe { Tile::new(output, dtype, &grid, task) }).collect();
        for tile in &mut tiles {
            for plane in tile.planes() {
                tile.runs(plane, tile.rows()).flatten().for_each(|byte| *byte += 1);
            }
        }
        drop(tiles);
        let (inside, slack) = buffer.bytes(0).split_at(len * dtype.size());
        assert!(slack.iter().all(|&byte| byte == 0));
        inside.iter().step_by(dtype.size()).copied().collect()
    }

    #[test]
    fn tiles_cover_each_element_once() {
        for extents in [[1, 1, 1], [1, 7, 5], [3, 4, 9], [5, 1, 33]] {
            for tile in [[1, 1, 1], [2, 3, 4], [1, 4, 16], [9, 9, 99]] {
                for &dtype in DType::ALL {
                    let len = extents.iter().product();
                    assert_eq!(visits(Grid::new(extents, tile), dtype, len), vec![1; len], "{extents:?} in {tile:?}");
                }
            }
        }
    }

    #[test]
    fn the_tiles_of_a_part_leave_the_other_columns_alone() {
        let grid = Grid { first_column: 1, row_length: 5, ..Grid::new([1, 3, 3], [1, 2, 2]) };
        for &dtype in DType::ALL {
            assert_eq!(visits(grid, dtype, 15), [0, 1, 1, 1, 0].repeat(3));
        }
    }

    #[test]
    #[should_panic = "rows overlap"]
    fn a_part_must_fit_its_rows() {
        visits(Grid { first_column: 3, row_length: 5, ..Grid::new([1, 3, 3], [1, 2, 2]) }, DType::U8, 99);
    }

    #[test]
    #[should_panic = "exceeds its buffer"]
    fn a_grid_must_fit_its_buffer() {
        visits(Grid::new([1, 100, 100], [1, 1, 1]), DType::F32, 99);
    }

    #[test]
    #[should_panic = "assertion failed"]
    fn a_tile_refuses_its_neighbours_columns() {
        let mut buffer = Buffer::new(64).unwrap();
        // SAFETY: it is the only tile, and the buffer outlives it.
        let mut tile = unsafe { Tile::new(buffer.write_until(0), DType::F32, &Grid::new([1, 1, 8], [1, 1, 4]), 0) };
        tile.run(0, 0, 0..5);
    }
}
