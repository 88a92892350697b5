//! The kernels that copy a strided matrix of words into contiguous rows, whichever of its axes is the faster.
#![allow(unsafe_code)]

use super::simd::{V, copy_run, load_in_order};

/// The kernels move whole vectors, so they may read and write this many words past the end of a row.
pub const OVERRUN: usize = 3;

/// Rows of adjacent words, each of which may be read [`OVERRUN`] past its end.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    pub words: &'a [u32],
    pub pitch: usize,
    pub rows: usize,
    pub columns: usize,
}

impl<'a> Matrix<'a> {
    /// The vectors that cover a row.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &'a [V] {
        super::simd::vectors(self.words, row * self.pitch, self.columns)
    }
}

/// Where a matrix lies in some elements. Each pair is for the rows, then the columns.
#[derive(Clone, Copy)]
pub struct Patch {
    pub at: usize,
    pub strides: [usize; 2],
    pub extents: [usize; 2],
}

impl Patch {
    pub fn transposed(self) -> Self {
        let ([row_step, step], [rows, columns]) = (self.strides, self.extents);
        Self { at: self.at, strides: [step, row_step], extents: [columns, rows] }
    }
}

/// Copies a patch, which is not empty, to rows that are `pitch` apart. What follows a row may be overwritten, but
/// only before the next row is stored.
#[inline(never)]
pub fn copy_patch(from: &[u32], patch: Patch, into: &mut [u32], pitch: usize) {
    let Patch { at, strides: [row_step, step], extents: extents @ [rows, columns] } = patch;
    let from = &from[at..][..(rows - 1) * row_step + (columns - 1) * step + 1 + OVERRUN];
    let into = &mut into[..(rows - 1) * pitch + columns + OVERRUN];
    if step == 1 && columns >= 16 {
        return (0..rows).for_each(|row| copy_run(&from[row * row_step..], &mut into[row * pitch..][..columns]));
    }
    let (from, into) = (from.as_ptr(), into.as_mut_ptr());
    // SAFETY: both were just cut to the patch and its overrun.
    unsafe {
        match (row_step, step) {
            (_, 1) => fill_rows(extents, into, pitch, |row, column| load(from.add(row * row_step + column))),
            (_, 0) => fill_rows(extents, into, pitch, |row, _| V::splat(from.add(row * row_step).read_volatile())),
            (1, _) => transpose(from, step, extents, into, pitch),
            _ => (0..rows).for_each(|row| {
                let (from, into) = (from.add(row * row_step), into.add(row * pitch));
                (0..columns).for_each(|column| *into.add(column) = *from.add(column * step));
            }),
        }
    }
}

/// # Safety
/// There must be four words at `at`.
#[inline(always)]
unsafe fn load(at: *const u32) -> V {
    // SAFETY: the caller's promise.
    unsafe { load_in_order(at.cast()) }
}

/// Stores the vector that `read` gives for each row, and each fourth column.
///
/// # Safety
/// `into` must have the rows and their overrun.
#[inline(always)]
unsafe fn fill_rows([rows, columns]: [usize; 2], into: *mut u32, pitch: usize, read: impl Fn(usize, usize) -> V) {
    // SAFETY: the caller's promise.
    let copy = |row: usize, column: usize| unsafe { *into.add(row * pitch + column).cast() = read(row, column) };
    match columns {
        ..=4 => (0..rows).for_each(|row| copy(row, 0)),
        5..=8 => (0..rows).for_each(|row| [0, 4].into_iter().for_each(|column| copy(row, column))),
        _ => (0..rows).for_each(|row| (0..columns.div_ceil(4)).for_each(|quad| copy(row, 4 * quad))),
    }
}

/// For a patch whose columns are contiguous, and `step` apart. It takes four of them at a time.
///
/// # Safety
/// `from` must have the columns, and `into` the rows, each with their overrun.
#[inline(always)]
unsafe fn transpose(from: *const u32, step: usize, [rows, columns]: [usize; 2], into: *mut u32, pitch: usize) {
    // With fewer than four columns, the last is repeated.
    let lines = [0, 1, 2, 3].map(|line: usize| line.min(columns - 1) * step);
    for quad in 0..columns.div_ceil(4) {
        // The last four columns may overlap those before them, since an overrun here would spoil the next row.
        let column = (4 * quad).min(columns.saturating_sub(4));
        // SAFETY: the caller's promise. The pointers move on with wrapping arithmetic.
        unsafe {
            let (mut from, mut into) = (from.add(column * step), into.add(column));
            let read = |from: *const u32| V::transpose(lines.map(|line| load(from.add(line))));
            for _ in 0..rows / 4 {
                read(from).into_iter().enumerate().for_each(|(i, row)| *into.add(i * pitch).cast() = row);
                (from, into) = (from.wrapping_add(4), into.wrapping_add(4 * pitch));
            }
            if rows % 4 > 0 {
                let last = read(from);
                (0..3).filter(|&i| i < rows % 4).for_each(|i| *into.add(i * pitch).cast() = last[i]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_is_copied_whatever_its_strides() {
        let sizes = [1, 2, 3, 4, 5, 8, 9, 17];
        for extents @ [rows, columns] in sizes.into_iter().flat_map(|rows| sizes.map(|columns| [rows, columns])) {
            for strides @ [row_step, step] in [[columns, 1], [0, 1], [1, 0], [1, rows], [2, 2 * rows]] {
                // Both buffers are as short as they may be, so that Miri sees any further overrun.
                let last = 5 + (rows - 1) * row_step + (columns - 1) * step;
                let from: Vec<u32> = (0..=(last + OVERRUN) as u32).collect();
                let mut into = vec![0; rows * columns + OVERRUN];
                copy_patch(&from, Patch { at: 5, strides, extents }, &mut into, columns);
                let expected = (0..rows * columns).map(|i| (5 + i / columns * row_step + i % columns * step) as u32);
                assert!(into.iter().copied().take(rows * columns).eq(expected), "{extents:?} by {strides:?}");
            }
        }
    }
}
