//! The f32 micro-kernel: a tile of sums, held in registers while it runs along rows of A and down panels of B.
#![allow(unsafe_code)]

use std::array::from_fn;

use crate::codes::{PANEL, Semiring};
use crate::cpu::simd::{V, four_times, load_in_order};
use crate::cpu::tile::Sums;
use crate::cpu::tuning::product::{EXTREMES_VARIANT, FLOAT_VARIANTS, LEFTOVER_TILES, RegisterTile};

pub const MAX_ROWS: usize = 6;
/// The steps of K in one turn of the loop. V8 spends an instruction on each pointer and each offset of a broadcast.
const UNROLL: usize = 4;

/// Rows of A, each contiguous along K.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub words: &'a [u32],
    pub pitch: usize,
    pub count: usize,
}

/// Panels of B, each of which has [`PANEL`] adjacent columns at every step of K.
#[derive(Clone, Copy)]
pub struct Columns<'a> {
    pub words: &'a [u32],
    /// The words from one step to the next, and from one panel to the next.
    pub step: usize,
    pub pitch: usize,
    pub panels: usize,
}

pub struct FloatParams<'a> {
    /// A kernel with more rows than these repeats the last, as it does the last panel.
    pub a: Rows<'a>,
    pub b: Columns<'a>,
    /// At least 1.
    pub depth: usize,
    /// With room for what is repeated.
    pub sums: Sums<'a>,
    /// Whether to add to the sums, rather than replace them.
    pub accumulate: bool,
}

/// A [`Semiring`], as a type.
trait Arithmetic {
    const SEMIRING: Semiring;

    /// Joins one term to what has been found so far.
    #[inline(always)]
    fn step(a: V, b: V, so_far: V) -> V {
        // These keep a NaN that they have, and a mask of all ones is one.
        let sum = a.fadd(b);
        match Self::SEMIRING {
            Semiring::SumProduct => a.madd(b, so_far),
            Semiring::MinSum => so_far.at_most(sum).or(sum.fne(sum)),
            Semiring::MaxSum => so_far.at_least(sum).or(sum.fne(sum)),
        }
    }
}

macro_rules! arithmetics {
    ($($name:ident),*) => {$(
        struct $name;
        impl Arithmetic for $name {
            const SEMIRING: Semiring = Semiring::$name;
        }
    )*};
}

arithmetics!(SumProduct, MinSum, MaxSum);

/// The kernel with these registers.
#[inline]
pub const fn kernel(registers: RegisterTile, semiring: Semiring) -> fn(&mut FloatParams) {
    match (semiring, registers.rows, registers.panels) {
        (Semiring::SumProduct, 6, 1) => run::<SumProduct, 6, 1>,
        (Semiring::SumProduct, 4, 2) => run::<SumProduct, 4, 2>,
        (Semiring::SumProduct, 4, 1) => run::<SumProduct, 4, 1>,
        (Semiring::SumProduct, 2, 2) => run::<SumProduct, 2, 2>,
        (Semiring::SumProduct, 1, 4) => run::<SumProduct, 1, 4>,
        (Semiring::MinSum, 4, 1) => run::<MinSum, 4, 1>,
        (Semiring::MaxSum, 4, 1) => run::<MaxSum, 4, 1>,
        _ => panic!("no micro-kernel has these registers"),
    }
}

/// Stores `a` times `b`, or adds it, for operands that are in a cache. `sums` has rows of `pitch` vectors, with room
/// for [`MAX_ROWS`] more, and for a multiple of four panels.
pub fn multiply_strips(a: Rows, b: Columns, depth: usize, (sums, pitch): (&mut [V], usize), accumulate: bool) {
    for first in (0..a.count).step_by(MAX_ROWS) {
        let count = MAX_ROWS.min(a.count - first);
        let leftover = LEFTOVER_TILES.into_iter().find(|tile| count <= tile.rows);
        let registers = leftover.unwrap_or(RegisterTile { rows: MAX_ROWS, panels: 1 });
        let a = Rows { words: &a.words[first * a.pitch..], count, ..a };
        let sums = Sums::new(&mut sums[first * pitch..], registers.rows, pitch);
        kernel(registers, Semiring::SumProduct)(&mut FloatParams { a, b, depth, sums, accumulate });
    }
}

// A variant without a kernel does not compile.
const _: () = {
    kernel(EXTREMES_VARIANT.registers, Semiring::MinSum);
    let mut i = 0;
    while i < FLOAT_VARIANTS.len() {
        kernel(FLOAT_VARIANTS[i].registers, Semiring::SumProduct);
        assert!(FLOAT_VARIANTS[i].registers.rows <= MAX_ROWS);
        i += 1;
    }
};

#[inline(never)]
fn run<S: Arithmetic, const ROWS: usize, const PANELS: usize>(params: &mut FloatParams) {
    let FloatParams { a, b, depth, accumulate, .. } = *params;
    assert!(depth > 0 && a.count > 0 && a.words.len() >= (a.count - 1) * a.pitch + depth);
    assert!(b.panels > 0 && b.words.len() >= (b.panels - 1) * b.pitch + (depth - 1) * b.step + PANEL);
    let (sums, pitch) = params.sums.as_raw(ROWS, b.panels.next_multiple_of(PANELS) * PANEL);
    let mut rows = [a.words.as_ptr(); ROWS];
    (1..ROWS).for_each(|i| rows[i] = rows[0].wrapping_add(i.min(a.count - 1) * a.pitch));

    let mut first = 0;
    while first < b.panels {
        // SAFETY: the assertions cover every address below, and pointers move on with wrapping arithmetic.
        unsafe {
            let sums = sums.add(first * PANEL);
            let at = |i: usize, p: usize, half: usize| sums.add(i * pitch).cast::<V>().add(2 * p + half);
            let mut tile = [[[V::float(S::SEMIRING.identity()); 2]; PANELS]; ROWS];
            if accumulate {
                tile = from_fn(|i| from_fn(|p| from_fn(|half| *at(i, p, half))));
            }
            // Each panel's offset from the first. Those past the end repeat the last one.
            let panels: [usize; PANELS] = from_fn(|p| if p > 0 { p.min(b.panels - 1 - first) * b.pitch } else { 0 });
            let (mut left, mut right) = (rows, b.words.as_ptr().add(first * b.pitch));
            let (end, end_of_turns) = (left[0].add(depth), left[0].add(depth / UNROLL * UNROLL));
            while left[0] != end_of_turns {
                four_times!(k => {
                    step::<S, _, _>(&mut tile, |i| left[i].add(k), |p| right.add(panels[p]));
                    right = right.wrapping_add(b.step);
                });
                left.iter_mut().for_each(|row| *row = row.add(UNROLL));
            }
            // The steps that do not fill a turn.
            while left[0] != end {
                step::<S, _, _>(&mut tile, |i| left[i], |p| right.add(panels[p]));
                left.iter_mut().for_each(|row| *row = row.add(1));
                right = right.wrapping_add(b.step);
            }
            for (i, row) in tile.iter().enumerate() {
                row.as_flattened().iter().enumerate().for_each(|(j, &sum)| *at(i, 0, j) = sum);
            }
        }
        first += PANELS;
    }
}

/// One step of K. The narrower side is loaded first, and the other passes through a single register.
///
/// # Safety
/// `a` must give the address of a word for each row, and `b` that of two vectors for each panel.
#[inline(always)]
unsafe fn step<S: Arithmetic, const ROWS: usize, const PANELS: usize>(
    tile: &mut [[[V; 2]; PANELS]; ROWS],
    a: impl Fn(usize) -> *const u32,
    b: impl Fn(usize) -> *const u32,
) {
    // SAFETY: the caller's promise.
    let value = |i: usize| V::splat(unsafe { a(i).read_volatile() });
    // SAFETY: the caller's promise.
    let column = |p: usize, half: usize| unsafe { load_in_order(b(p).cast::<V>().add(half)) };
    if ROWS < 2 * PANELS {
        let values: [V; ROWS] = from_fn(value);
        for j in 0..2 * PANELS {
            let column = column(j / 2, j % 2);
            (0..ROWS).for_each(|i| tile[i][j / 2][j % 2] = S::step(values[i], column, tile[i][j / 2][j % 2]).pinned());
        }
    } else {
        let columns: [[V; 2]; PANELS] = from_fn(|p| from_fn(|half| column(p, half)));
        for (i, row) in tile.iter_mut().enumerate() {
            let value = value(i);
            *row = from_fn(|p| from_fn(|half| S::step(value, columns[p][half], row[p][half]).pinned()));
        }
    }
}
