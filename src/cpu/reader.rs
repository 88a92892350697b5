//! Reading any view as runs of 32-bit values, so that kernels need not know its dtype or its strides.

use std::ops::Range;

use super::loops::{copy_words, update, update_blocks};
use super::math::from_f16;
use super::matrix::{Matrix, OVERRUN, Patch, copy_patch};
use super::ranges::segments;
use super::simd::{V, vectors, words, words_mut};
use crate::codes::DType;
use crate::op::{Operand, Source};

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    /// The whole of the operand's buffer.
    pub words: &'a [u32],
    pub operand: &'a Operand,
    /// f32, i32 or u32.
    pub domain: DType,
    is_direct: bool,
}

impl<'w> Reader<'w> {
    #[inline]
    pub fn new(words: &'w [u32], operand: &'w Operand, domain: DType) -> Self {
        Self { words, operand, domain, is_direct: operand.dtype == domain && !operand.is_constant() }
    }

    /// Whether the elements are stored as they are wanted.
    #[inline]
    pub fn is_direct(&self) -> bool {
        self.is_direct
    }

    /// The buffer as elements of up to 32 bits.
    #[inline(always)]
    pub fn view<T: bytemuck::Pod>(&self) -> &[T] {
        bytemuck::cast_slice(self.words)
    }

    /// Whether its rows can be read where they lie.
    #[inline]
    pub fn is_in_place(&self) -> bool {
        self.is_direct() && self.operand.step() == 1
    }

    /// `len` elements, `step` apart, from `at` on. Lanes past them hold anything.
    #[inline]
    pub fn run<'a>(&'a self, at: usize, step: usize, len: usize, scratch: &'a mut [V]) -> &'a [V] {
        if step == 1 && self.is_direct() {
            return vectors(self.words, at, len);
        }
        self.copy(at, step, len, scratch)
    }

    /// As [`Self::run`], but always into `into`.
    #[inline(never)]
    pub fn copy<'a>(&self, at: usize, step: usize, len: usize, into: &'a mut [V]) -> &'a [V] {
        let run = &mut into[..len.div_ceil(4)];
        self.copy_raw(at, step, &mut words_mut(run)[..len]);
        self.widen(run);
        run
    }

    /// Some elements of `shape` in row-major order. `shape` may be the leading axes only.
    /// `scratch` needs a vector to spare.
    pub fn read<'a>(&'a self, shape: &[usize], range: Range<usize>, scratch: &'a mut [V]) -> &'a [V] {
        let last = shape.len() - 1;
        let (extent, step, len) = (shape[last], self.operand.strides[last], range.len());
        let strides = &self.operand.strides;
        let is_one_run = (0..last).all(|axis| strides[axis] == strides[axis + 1].wrapping_mul(shape[axis + 1]));
        if is_one_run || range.start % extent + len <= extent {
            return self.run(self.operand.locate(shape, range.start), step, len, scratch);
        }
        self.copy_elements(shape, range, 0, words_mut(scratch));
        let run = &mut scratch[..len.div_ceil(4)];
        self.widen(run);
        run
    }

    /// As [`Self::read`], but raw, and with each element moved on by `shift`.
    /// It copies the rest of the first row, then whole rows, then the start of the last.
    fn copy_elements(&self, shape: &[usize], range: Range<usize>, shift: usize, into: &mut [u32]) {
        let (outer, &[_, columns]) = shape.split_last_chunk().expect("rows");
        let strides = [0, 1].map(|axis| self.operand.strides[outer.len() + axis]);
        let mut copy = |first: usize, extents| {
            let patch = Patch { at: self.operand.locate(shape, first) + shift, strides, extents };
            self.copy_patch_raw(patch, &mut into[first - range.start..], columns);
        };
        let whole_rows = range.start.div_ceil(columns)..range.end / columns;
        let (head, tail) = (range.start..whole_rows.start * columns, whole_rows.end * columns..range.end);
        if !head.is_empty() {
            copy(head.start, [1, head.len()]);
        }
        if !whole_rows.is_empty() {
            segments(whole_rows, shape[outer.len()]).for_each(|rows| copy(rows.start * columns, [rows.len(), columns]));
        }
        if !tail.is_empty() {
            copy(tail.start, [1, tail.len()]);
        }
    }

    /// A patch as rows: where they lie if it can, and otherwise in `scratch`.
    #[inline]
    pub fn matrix<'a>(&'a self, patch: Patch, scratch: &'a mut [V]) -> Matrix<'a> {
        let Patch { at, strides: [row_step, step], extents } = patch;
        if step == 1 && self.is_direct() {
            return Matrix::new(&self.words[at..], extents, row_step);
        }
        self.copy_matrix(patch, scratch);
        Matrix::new(words(scratch), extents, extents[1])
    }

    /// Copies a patch, with no gaps between its rows. `into` needs a vector to spare.
    pub fn copy_matrix<'a>(&self, patch: Patch, into: &'a mut [V]) -> &'a [V] {
        let [rows, columns] = patch.extents;
        self.copy_patch_raw(patch, words_mut(into), columns);
        let run = &mut into[..(rows * columns).div_ceil(4)];
        self.widen(run);
        run
    }

    /// Lays some rows side by side, so that a vector has the same element of four of them. `outer` counts the rows, and
    /// `span` is the elements of each. Each element gets `pitch` vectors of `into`, which must leave one to spare.
    #[inline(never)]
    pub fn copy_across(&self, outer: &[usize], rows: Range<usize>, span: Range<usize>, into: &mut [V], pitch: usize) {
        assert!(4 * pitch >= rows.len() + OVERRUN, "an overrun would spoil the next element");
        let (x, neighbours) = (self.operand, outer[outer.len() - 1]);
        // Each copy has a cost of its own, so it takes the way with fewer: one for each element, or for each matrix.
        if rows.len() / neighbours > 2 * span.len() {
            for (j, into) in span.clone().zip(into.chunks_mut(pitch)) {
                self.copy_elements(outer, rows.clone(), j * x.step(), words_mut(into));
            }
        } else {
            for segment in segments(rows.clone(), neighbours) {
                let at = x.locate(outer, segment.start) + span.start * x.step();
                let patch = Patch { at, strides: [x.step(), x.row_step()], extents: [span.len(), segment.len()] };
                self.copy_patch_raw(patch, &mut words_mut(into)[segment.start - rows.start..], 4 * pitch);
            }
        }
        self.widen(&mut into[..span.len() * pitch]);
    }

    /// As [`copy_patch`], for any dtype. [`Self::widen`] completes the conversion.
    fn copy_patch_raw(&self, patch: Patch, into: &mut [u32], pitch: usize) {
        if self.operand.dtype.size() == 4 && !self.operand.is_constant() {
            return copy_patch(self.words, patch, into, pitch);
        }
        let Patch { at, strides: [row_step, step], extents: [rows, columns] } = patch;
        (0..rows).for_each(|row| self.copy_raw(at + row * row_step, step, &mut into[row * pitch..][..columns]));
    }

    /// One element.
    pub fn get(&self, at: usize) -> u32 {
        self.run(at, 0, 1, &mut [V::ZERO])[0].lanes()[0]
    }

    /// Copies elements into words, extending integers. [`Self::widen`] completes their conversion.
    pub fn copy_raw(&self, at: usize, step: usize, into: &mut [u32]) {
        #[inline(always)]
        fn copy<T: Copy>(from: &[T], step: usize, into: &mut [u32], extend: impl Fn(T) -> u32) {
            match step {
                0 => into.fill(extend(from[0])),
                1 => into.iter_mut().zip(from).for_each(|(to, &from)| *to = extend(from)),
                _ => into.iter_mut().enumerate().for_each(|(i, to)| *to = extend(from[i * step])),
            }
        }
        if let Source::Constant(bits) = self.operand.source {
            return into.fill(bits);
        }
        match self.operand.dtype {
            DType::F16 | DType::Bf16 => copy(&self.view::<u16>()[at..], step, into, u32::from),
            DType::I16 => copy(&self.view::<i16>()[at..], step, into, |x| x as u32),
            DType::I8 => copy(&self.view::<i8>()[at..], step, into, |x| x as u32),
            // One channel of some pixels.
            DType::U8 if step == 4 => {
                into.iter_mut().zip(&self.words[at / 4..]).for_each(|(to, pixel)| *to = pixel >> (at % 4 * 8) & 0xff)
            }
            DType::U8 => copy(&self.view::<u8>()[at..], step, into, u32::from),
            DType::F32 | DType::I32 | DType::U32 => copy_words(&self.words[at..], step, into),
        }
    }

    /// Converts what [`Self::copy_raw`] gave to the domain.
    pub fn widen(&self, run: &mut [V]) {
        match self.operand.dtype {
            DType::F32 => {}
            DType::F16 => update(run, from_f16),
            DType::Bf16 => update_blocks(run, |half| half.shift_left(16)),
            _ if self.domain != DType::F32 => {}
            DType::U32 => update(run, V::uint_to_float),
            DType::I32 | DType::I16 | DType::I8 | DType::U8 => update(run, V::int_to_float),
        }
    }
}

/// Whether a reader of `operand` as `domain` will find its rows where they lie.
pub fn is_in_place(operand: &Operand, domain: DType) -> bool {
    operand.dtype == domain && !operand.is_constant() && operand.step() == 1
}
