//! Packing: columns of B are laid side by side in panels, and rows of A that cannot be read in place are copied.

use std::ops::Range;

use super::micro::Rows;
use crate::codes::{MIN_GROUP, PANEL};
use crate::cpu::ranges::inside;
use crate::cpu::reader::Reader;
use crate::cpu::scratch::carve;
use crate::cpu::simd::{V, words, words_mut};
use crate::cpu::tuning::LINE_WORDS;
use crate::op::Window;

/// The shape of a packed block of B.
#[derive(Clone, Copy)]
pub struct Panels {
    pub columns: usize,
    pub depth: usize,
}

impl Panels {
    pub fn count(&self) -> usize {
        self.columns.div_ceil(PANEL)
    }

    /// The words from one panel to the next. The extra cache line spreads panels over the cache's sets.
    pub fn pitch(&self) -> usize {
        self.depth.next_multiple_of(MIN_GROUP) * PANEL + LINE_WORDS
    }

    /// Packs the matrix that starts at `at`.
    pub fn pack(&self, x: &Reader, at: usize, into: &mut [V], mut scratch: &mut [V]) {
        let (step, row_step) = (x.operand.step(), x.operand.row_step());
        if step < row_step {
            let mut buffers = [(); 4].map(|()| carve(&mut scratch, self.columns));
            // Four steps at a time fill whole cache lines of each panel.
            for first in (0..self.depth).step_by(4) {
                let mut starts = (first..).map(|k| at + k.min(self.depth - 1) * row_step);
                let runs =
                    buffers.each_mut().map(|buffer| x.run(starts.next().unwrap_or(0), step, self.columns, buffer));
                self.scatter(runs, first, into);
            }
            return;
        }
        // The columns are contiguous, so each half of a panel is the transpose of four of them.
        let lines = Lines { x, at, between: step, along: row_step, count: self.columns, len: self.depth };
        for half in 0..2 * self.count() {
            lines.transpose(4 * half, &mut into[half / 2 * self.pitch() / 4 + half % 2..], PANEL / 4, scratch);
        }
    }

    /// Spreads all the columns of `N` steps, from `k` on, over the panels.
    #[inline(never)]
    fn scatter<const N: usize>(&self, runs: [&[V]; N], k: usize, into: &mut [V]) {
        let (pairs, pitch) = (self.columns.div_ceil(4) / 2, self.pitch() / PANEL);
        let (steps, whole) = (&mut into.as_chunks_mut::<2>().0[k..], runs.map(|run| &run.as_chunks().0[..pairs]));
        for p in 0..pairs {
            steps[p * pitch..][..N].iter_mut().zip(whole).for_each(|(step, run)| *step = run[p]);
        }
        // The last panel may have only its first half.
        if pairs < self.count() {
            steps[pairs * pitch..].iter_mut().zip(runs).for_each(|(step, run)| step[0] = run[2 * pairs]);
        }
    }
}

/// `count` lines of a matrix, `between` elements apart, each of `len` elements that are `along` apart.
struct Lines<'a> {
    x: &'a Reader<'a>,
    at: usize,
    between: usize,
    along: usize,
    count: usize,
    len: usize,
}

impl Lines<'_> {
    /// Stores each element of the four lines from `first` on as a vector, `pitch` vectors after the one before.
    #[inline(never)]
    fn transpose(&self, first: usize, into: &mut [V], pitch: usize, mut scratch: &mut [V]) {
        let [a, b, c, d] = [0, 1, 2, 3].map(|i| {
            let at = self.at + (first + i).min(self.count - 1) * self.between;
            self.x.run(at, self.along, self.len, carve(&mut scratch, self.len))
        });
        for (j, (((&a, &b), &c), &d)) in a.iter().zip(b).zip(c).zip(d).enumerate() {
            let to = &mut into[4 * j * pitch..][..=3 * pitch];
            [to[0], to[pitch], to[2 * pitch], to[3 * pitch]] = V::transpose([a, b, c, d]);
        }
    }
}

/// Copies `count` rows of A from `at` on, as f32, into room that is taken from `scratch`.
pub fn pack_rows<'a>(x: &Reader, at: usize, count: usize, depth: usize, scratch: &mut &'a mut [V]) -> Rows<'a> {
    let (step, row_step, pitch) =
        (x.operand.step(), x.operand.row_step(), depth.next_multiple_of(2 * LINE_WORDS) + LINE_WORDS);
    let packed = carve(scratch, count.next_multiple_of(4) * pitch);
    if row_step < step && count > 2 {
        let lines = Lines { x, at, between: step, along: row_step, count: depth, len: count };
        (0..depth.div_ceil(4)).for_each(|quad| lines.transpose(4 * quad, &mut packed[quad..], pitch / 4, scratch));
    } else {
        for (i, row) in packed.chunks_mut(pitch / 4).take(count).enumerate() {
            x.copy(at + i * row_step, step, depth, row);
        }
    }
    Rows { words: words(packed), pitch, count }
}

/// The patches of an image, as the columns of a matrix that never exists.
pub struct Patches<'a> {
    pub x: &'a Reader<'a>,
    pub window: &'a Window,
    /// Where the image starts.
    pub at: usize,
    pub pixels: Range<usize>,
}

impl Patches<'_> {
    /// Goes tap by tap, since each has the same pixels inside the image in every channel.
    #[inline(never)]
    pub fn pack(&self, panels: &Panels, first_k: usize, into: &mut [V], mut scratch: &mut [V]) {
        let (x, taps) = (&self.x.operand, self.window.taps());
        let (step, channel_step) = (self.window.strides[1].wrapping_mul(x.step()), x.strides[x.strides.len() - 3]);
        let run = carve(&mut scratch, self.pixels.len());
        for first in 0..taps.min(panels.depth) {
            let spans =
                self.spans((first_k + first) % taps, bytemuck::cast_slice_mut(&mut scratch[..self.pixels.len()]));
            let channels = (first..panels.depth).step_by(taps).zip((first_k + first) / taps..);
            // Within a long row, the pixels of a tap are one run, which needs no copy of its own.
            if let &[[at, 0, len, _]] = spans
                && len as usize == self.pixels.len()
            {
                for (k, channel) in channels {
                    let at = self.at + channel * channel_step + at as usize;
                    panels.scatter([self.x.run(at, step, len as usize, run)], k, into);
                }
                continue;
            }
            run.fill(V::ZERO);
            for (k, channel) in channels {
                for &[at, from, to, _] in spans {
                    let at = self.at + channel * channel_step + at as usize;
                    self.x.copy_raw(at, step, &mut words_mut(run)[from as usize..to as usize]);
                }
                self.x.widen(run);
                panels.scatter([run], k, into);
            }
        }
    }

    /// For each row of the image that a tap reaches: where it starts in a channel, and which of the pixels it serves.
    fn spans<'b>(&self, tap: usize, spans: &'b mut [[u32; 4]]) -> &'b [[u32; 4]] {
        let (Window { image, size, strides, dilations, before, output }, x) = (*self.window, &self.x.operand);
        let corner =
            [(0, tap / size[1]), (1, tap % size[1])].map(|(i, tap)| (tap * dilations[i]) as i64 - before[i] as i64);
        let [rows, columns] = [0, 1].map(|i| inside(corner[i], strides[i], output[i], image[i]));
        let position = |i: usize, at: usize| (corner[i] + (at * strides[i]) as i64) as usize;
        let (Range { start, end }, mut count) = (self.pixels.clone(), 0);
        for row in rows.start.max(start / output[1])..rows.end.min(end.div_ceil(output[1])) {
            let first = row * output[1];
            let (from, to) = (start.max(first + columns.start), end.min(first + columns.end));
            if from < to {
                let at = position(0, row) * x.row_step() + position(1, from - first) * x.step();
                spans[count] = [at, from - start, to - start, 0].map(|value| value as u32);
                count += 1;
            }
        }
        &spans[..count]
    }
}
