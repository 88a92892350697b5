//! The f32 micro-kernel: a tile of sums, held in registers while it runs down a panel of A and panels of B.
#![allow(unsafe_code)]

use std::array::from_fn;

use crate::cpu::simd::{V, load_in_order};

pub const MAX_ROWS: usize = 6;
pub const MAX_PANELS: usize = 4;

pub struct Call<'a> {
    /// `depth` steps of the kernel's `width` values.
    pub a: &'a [u32],
    /// Each is `depth` steps of two vectors, `b_step` words apart.
    pub b: [&'a [u32]; MAX_PANELS],
    pub b_step: usize,
    /// At least 1.
    pub depth: usize,
    pub sums: &'a mut [V],
    pub pitch: usize,
    /// How many tiles to compute, each below the last and `a_pitch` words further into `a`.
    pub strips: usize,
    pub a_pitch: usize,
    /// Whether to add to the sums, rather than replace them.
    pub accumulate: bool,
}

#[derive(Clone, Copy)]
pub struct Kernel {
    pub rows: usize,
    /// The words of one step of packed A.
    pub width: usize,
    pub panels: usize,
    pub run: fn(Call),
}

impl Kernel {
    pub const fn new<const ROWS: usize, const WIDTH: usize, const PANELS: usize>() -> Self {
        Self { rows: ROWS, width: WIDTH, panels: PANELS, run: run::<ROWS, WIDTH, PANELS> }
    }
}

#[inline(never)]
fn run<const ROWS: usize, const WIDTH: usize, const PANELS: usize>(call: Call) {
    let Call { a, b, b_step, depth, sums, pitch, strips, a_pitch, accumulate } = call;
    assert!(depth > 0 && strips > 0 && a.len() >= (strips - 1) * a_pitch + depth * WIDTH);
    assert!(b[..PANELS].iter().all(|panel| panel.len() >= (depth - 1) * b_step + 8));
    assert!(sums.len() >= (strips * ROWS - 1) * pitch + 2 * PANELS);

    for strip in 0..strips {
        // SAFETY: the assertions cover every address below, and pointers move on with wrapping arithmetic.
        unsafe {
            let first = sums.as_mut_ptr().add(strip * ROWS * pitch);
            let at = |i: usize, p: usize, half: usize| first.add(i * pitch + 2 * p + half);
            let mut tile = [[[V::ZERO; 2]; PANELS]; ROWS];
            if accumulate {
                tile = from_fn(|i| from_fn(|p| from_fn(|half| *at(i, p, half))));
            }
            let (mut a, mut b) = (a.as_ptr().add(strip * a_pitch), from_fn::<_, PANELS, _>(|p| b[p].as_ptr()));
            for _ in 0..depth {
                let columns = b.map(|panel| [0, 1].map(|half| load_in_order(panel.cast::<V>().add(half))));
                for (i, row) in tile.iter_mut().enumerate() {
                    let value = V::splat(a.add(i).read_volatile());
                    *row = from_fn(|p| from_fn(|half| value.madd(columns[p][half], row[p][half])));
                }
                (a, b) = (a.add(WIDTH), b.map(|panel| panel.wrapping_add(b_step)));
            }
            for (i, row) in tile.iter().enumerate() {
                row.as_flattened().iter().enumerate().for_each(|(j, &sum)| *at(i, 0, j) = sum);
            }
        }
    }
}
