//! Packing: lines of an operand (rows of A, or columns of B) are laid side by side in panels, in K order.

use std::ops::Range;

use crate::cpu::access::Reader;
use crate::cpu::queue::carve;
use crate::cpu::simd::{V, words_mut};
use crate::cpu::slide::inside;
use crate::op::Window;

/// The shape of a packed block.
#[derive(Clone, Copy)]
pub struct Panels {
    pub lines: usize,
    pub depth: usize,
    /// The lines of one panel, and the words that each of its steps takes: 1, 4 or 8.
    pub per_panel: usize,
    pub width: usize,
}

impl Panels {
    pub fn count(&self) -> usize {
        self.lines.div_ceil(self.per_panel)
    }

    /// The words from one panel to the next. The extra cache line spreads panels over the cache's sets.
    pub fn pitch(&self) -> usize {
        self.depth.next_multiple_of(4) * self.width + 16
    }

    /// Packs the matrix that starts at `at`.
    pub fn pack(
        &self,
        x: &Reader,
        at: usize,
        line_step: usize,
        depth_step: usize,
        into: &mut [V],
        mut scratch: &mut [V],
    ) {
        let line = |index: usize| at + index.min(self.lines - 1) * line_step;
        if self.width == 1 {
            for (index, panel) in into.chunks_mut(self.pitch() / 4).take(self.lines).enumerate() {
                let run = x.run(line(index), depth_step, self.depth, scratch);
                panel[..run.len()].copy_from_slice(run);
            }
        } else if line_step < depth_step && self.per_panel == self.width {
            self.pack_steps(x, into, scratch, |x, k, buffer| x.run(at + k * depth_step, line_step, self.lines, buffer));
        } else {
            let mut buffers = [(); 4].map(|()| carve(&mut scratch, self.depth));
            for (p, panel) in into.chunks_mut(self.pitch() / 4).take(self.count()).enumerate() {
                for group in 0..self.width / 4 {
                    let mut index = p * self.per_panel + 4 * group..;
                    let runs = buffers
                        .each_mut()
                        .map(|buffer| x.run(line(index.next().unwrap_or(0)), depth_step, self.depth, buffer));
                    if self.width == 4 {
                        transpose::<4>(runs, panel)
                    } else {
                        transpose::<8>(runs, &mut panel[group..])
                    }
                }
            }
        }
    }

    /// Packs from a source that gives all lines at one step of K.
    #[inline]
    fn pack_steps<T>(
        &self,
        source: &T,
        into: &mut [V],
        mut scratch: &mut [V],
        step: impl for<'b> Fn(&'b T, usize, &'b mut [V]) -> &'b [V],
    ) {
        let mut buffers = [(); 4].map(|()| carve(&mut scratch, self.lines + 8));
        // Four steps at a time fill whole cache lines of each panel.
        for first in (0..self.depth).step_by(4) {
            let mut k = first..;
            let runs = buffers.each_mut().map(|buffer| step(source, k.next().unwrap_or(0).min(self.depth - 1), buffer));
            let into = &mut into[first * self.width / 4..];
            if self.width == 4 {
                scatter::<1>(runs, self.pitch() / 4, into)
            } else {
                scatter::<2>(runs, self.pitch() / 4, into)
            }
        }
    }
}

/// Four lines, along K, into one vector of each step. Four steps take `SPAN` vectors.
#[inline(never)]
fn transpose<const SPAN: usize>([a, b, c, d]: [&[V]; 4], panel: &mut [V]) {
    for (steps, (((&a, &b), &c), &d)) in panel.as_chunks_mut::<SPAN>().0.iter_mut().zip(a.iter().zip(b).zip(c).zip(d)) {
        V::transpose([a, b, c, d]).into_iter().enumerate().for_each(|(e, step)| steps[e * SPAN / 4] = step);
    }
}

/// Four steps, along the lines, into panels that are `WIDE` vectors wide.
#[inline(never)]
fn scatter<const WIDE: usize>([a, b, c, d]: [&[V]; 4], pitch: usize, into: &mut [V]) {
    for (j, (((&a, &b), &c), &d)) in a.iter().zip(b).zip(c).zip(d).enumerate() {
        let steps = &mut into[j / WIDE * pitch + j % WIDE..][..3 * WIDE + 1];
        [steps[0], steps[WIDE], steps[2 * WIDE], steps[3 * WIDE]] = [a, b, c, d];
    }
}

/// The patches of an image, as the columns of a matrix that never exists.
pub struct Patches<'a> {
    pub x: &'a Reader,
    pub window: &'a Window,
    /// Where the image starts.
    pub at: usize,
    pub pixels: Range<usize>,
}

impl Patches<'_> {
    pub fn pack(&self, panels: &Panels, first_k: usize, into: &mut [V], scratch: &mut [V]) {
        panels.pack_steps(self, into, scratch, |patches, k, buffer| patches.tap(first_k + k, buffer));
    }

    /// One tap of one channel, for each pixel.
    fn tap<'b>(&self, k: usize, buffer: &'b mut [V]) -> &'b [V] {
        let (Window { image, size, strides, dilations, before, output }, x) = (*self.window, &self.x.operand);
        let corner = [(0, k / size[1] % size[0]), (1, k % size[1])]
            .map(|(i, tap)| (tap * dilations[i]) as i64 - before[i] as i64);
        let [rows, columns] = [0, 1].map(|i| inside(corner[i], strides[i], output[i], image[i]));
        let channel = self.at + k / self.window.taps() * x.strides[x.strides.len() - 3];
        let position = |i: usize, at: usize| (corner[i] + (at * strides[i]) as i64) as usize;

        let run = &mut buffer[..self.pixels.len().div_ceil(4)];
        run.fill(V::ZERO);
        let Range { start, end } = self.pixels;
        for row in rows.start.max(start / output[1])..rows.end.min(end.div_ceil(output[1])) {
            let first = row * output[1];
            let (from, to) = (start.max(first + columns.start), end.min(first + columns.end));
            if from < to {
                let at = channel + position(0, row) * x.row_step() + position(1, from - first) * x.step();
                self.x.copy_raw(at, strides[1].wrapping_mul(x.step()), &mut words_mut(run)[from - start..to - start]);
            }
        }
        self.x.widen(run);
        run
    }
}
