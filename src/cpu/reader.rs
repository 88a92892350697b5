//! Reading any view as runs of 32-bit values, so that kernels need not know its dtype or its strides.

use std::ops::Range;

use super::loops::{copy_words, update};
use super::math::from_f16;
use super::simd::{V, vectors, words_mut};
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

    /// Some elements of `shape` in row-major order, each moved on by `shift`. `shape` may be the leading axes only.
    pub fn read<'a>(&'a self, shape: &[usize], range: Range<usize>, shift: usize, scratch: &'a mut [V]) -> &'a [V] {
        let last = shape.len() - 1;
        let (extent, step, len) = (shape[last], self.operand.strides[last], range.len());
        let (mut at, column) = (self.operand.locate(shape, range.start) + shift, range.start % extent);
        if column + len <= extent || self.operand.is_constant() {
            return self.run(at, step, len, scratch);
        }
        // The range crosses rows: gather the rest of its first row, and then whole ones.
        let run = &mut scratch[..len.div_ceil(4)];
        let (head, rest) = words_mut(run)[..len].split_at_mut(extent - column);
        self.copy_raw(at, step, head);
        // Only the first row of each matrix needs locating.
        let mut rows_left = 0;
        for (row, into) in (range.start / extent + 1..).zip(rest.chunks_mut(extent)) {
            if rows_left == 0 {
                (at, rows_left) =
                    (self.operand.locate(&shape[..last], row) + shift, shape[last - 1] - row % shape[last - 1]);
            }
            self.copy_raw(at, step, into);
            (at, rows_left) = (at + self.operand.strides[last - 1], rows_left - 1);
        }
        self.widen(run);
        run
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
            DType::F16 => copy(&self.view::<u16>()[at..], step, into, u32::from),
            DType::I16 => copy(&self.view::<i16>()[at..], step, into, |x| x as u32),
            DType::I8 => copy(&self.view::<i8>()[at..], step, into, |x| x as u32),
            DType::U8 => copy(&self.view::<u8>()[at..], step, into, u32::from),
            DType::F32 | DType::I32 | DType::U32 => copy_words(&self.words[at..], step, into),
        }
    }

    /// Converts what [`Self::copy_raw`] gave to the domain.
    pub fn widen(&self, run: &mut [V]) {
        match self.operand.dtype {
            DType::F32 => {}
            DType::F16 => update(run, from_f16),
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
