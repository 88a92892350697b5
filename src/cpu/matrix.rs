//! The kernels that copy a strided matrix of words into contiguous rows, whichever of its axes is the faster.
#![allow(unsafe_code)]

use super::simd::{V, copy_run, four_times, load_in_order};

/// The kernels move whole vectors, so they may read and write this many words past the end of a row.
pub const OVERRUN: usize = 3;

/// Rows of adjacent words, each of which may be read [`OVERRUN`] past its end.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    words: &'a [u32],
    extents: [usize; 2],
    pitch: usize,
}

impl<'a> Matrix<'a> {
    /// `extents` are the rows and the columns, of which there is at least one.
    #[inline]
    pub fn new(words: &'a [u32], extents @ [rows, columns]: [usize; 2], pitch: usize) -> Self {
        assert!(rows > 0 && words.len() >= (rows - 1) * pitch + columns.next_multiple_of(4));
        Self { words, extents, pitch }
    }

    #[inline(always)]
    pub fn extents(&self) -> [usize; 2] {
        self.extents
    }

    /// The vectors that cover four rows from `first` on. Past the last row, that one is repeated.
    #[inline(always)]
    pub fn four_rows(&self, first: usize) -> [&'a [V]; 4] {
        let [rows, columns] = self.extents;
        [0, 1, 2, 3].map(|i| {
            let start = self.words.as_ptr().wrapping_add((first + i).min(rows - 1) * self.pitch);
            // SAFETY: `new` checked the last row, and a `V` is aligned as a word is.
            unsafe { std::slice::from_raw_parts(start.cast(), columns.div_ceil(4)) }
        })
    }

    /// If there are no gaps: as many rows as possible with each `count` joined into one, and then the rest, if any.
    pub fn join_rows(&self, count: usize) -> Option<(Self, Option<Self>)> {
        let [rows, columns] = self.extents;
        (self.pitch == columns && rows >= count).then(|| {
            let rest = || Self::new(&self.words[rows / count * count * columns..], [rows % count, columns], columns);
            (Self::new(self.words, [rows / count, count * columns], count * columns), (rows % count > 0).then(rest))
        })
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
/// only before the next row is stored. Both `from` and `into` need [`OVERRUN`] words after their last row.
#[inline(never)]
pub fn copy_patch(from: &[u32], patch: Patch, into: &mut [u32], pitch: usize) {
    let Patch { at, strides: [row_step, step], extents: extents @ [rows, columns] } = patch;
    let from = &from[at..][..(rows - 1) * row_step + (columns - 1) * step + 1 + OVERRUN];
    let into = &mut into[..(rows - 1) * pitch + columns + OVERRUN];
    // A repeated row is copied until it makes whole vectors, which four of it do, and then by doubling.
    if row_step == 0 && pitch == columns && rows > 8 {
        copy_patch(from, Patch { at: 0, extents: [4, columns], ..patch }, into, pitch);
        return repeat(&mut into[..rows * columns], 4 * columns);
    }
    // From four vectors on, `copy_run` moves that many a turn.
    if step == 1 && columns >= 16 {
        return (0..rows).for_each(|row| copy_run(&from[row * row_step..], &mut into[row * pitch..][..columns]));
    }
    let (from, into) = (from.as_ptr(), into.as_mut_ptr());
    // SAFETY: both were just cut to the patch and its overrun.
    unsafe {
        match (row_step, step) {
            (_, 1) => fill_rows(from, row_step, extents, into, pitch, |row, column| load(row.add(column))),
            (_, 0) => fill_rows(from, row_step, extents, into, pitch, |row, _| V::splat(row.read_volatile())),
            (1, _) => transpose(from, step, extents, into, pitch),
            _ => (0..rows).for_each(|row| {
                let (from, into) = (from.add(row * row_step), into.add(row * pitch));
                (0..columns).for_each(|column| *into.add(column) = *from.add(column * step));
            }),
        }
    }
}

/// Fills `words` with copies of its first `len`, twice as many at each turn.
fn repeat(words: &mut [u32], mut len: usize) {
    while len < words.len() {
        let (done, rest) = words.split_at_mut(len);
        let count = len.min(rest.len());
        copy_run(done, &mut rest[..count]);
        len += count;
    }
}

/// # Safety
/// There must be four words at `at`.
#[inline(always)]
unsafe fn load(at: *const u32) -> V {
    // SAFETY: the caller's promise.
    unsafe { load_in_order(at.cast()) }
}

/// Stores the vector that `read` gives for the start of each row of `from`, and each fourth column.
///
/// # Safety
/// `into` must have the rows and their overrun.
#[inline(always)]
unsafe fn fill_rows(
    mut from: *const u32,
    row_step: usize,
    [rows, columns]: [usize; 2],
    mut into: *mut u32,
    pitch: usize,
    read: impl Fn(*const u32, usize) -> V,
) {
    let mut copy_row = |quads: usize| {
        // SAFETY: the caller's promise.
        (0..quads).for_each(|quad| unsafe { *into.add(4 * quad).cast() = read(from, 4 * quad) });
        (from, into) = (from.wrapping_add(row_step), into.wrapping_add(pitch));
    };
    match columns {
        ..=4 => {
            for _ in 0..rows / 4 {
                four_times!(_row => { copy_row(1) });
            }
            (0..rows % 4).for_each(|_| copy_row(1));
        }
        5..=8 => (0..rows).for_each(|_| copy_row(2)),
        9..=12 => (0..rows).for_each(|_| copy_row(3)),
        _ => (0..rows).for_each(|_| copy_row(columns.div_ceil(4))),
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
