//! Reading any view as runs of 32-bit values, and storing such runs as any dtype. Kernels see only the runs.

use std::ops::Range;

use super::math::{from_f16, to_f16};
use super::simd::{V, copy_run, opaque, vectors, words, words_mut};
use super::tile::Region;
use crate::codes::DType;
use crate::op::{Operand, Source};

/// The elements that a kernel takes at once, so that a few runs stay in the L1 cache.
pub const RUN: usize = 1024;

/// Cuts a range into pieces of at most `size`.
#[inline]
pub fn pieces(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(size).map(move |start| start..range.end.min(start + size))
}

#[derive(Clone)]
pub struct Reader {
    pub region: Region,
    pub operand: Operand,
    /// f32, i32 or u32.
    pub domain: DType,
}

impl Reader {
    /// Whether the elements are stored as they are wanted.
    #[inline]
    pub fn is_direct(&self) -> bool {
        self.operand.dtype == self.domain && !self.operand.is_constant()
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
            return vectors(self.region.view(), at, len);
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
            DType::F16 => copy(&self.region.view::<u16>()[at..], step, into, u32::from),
            DType::I16 => copy(&self.region.view::<i16>()[at..], step, into, |x| x as u32),
            DType::I8 => copy(&self.region.view::<i8>()[at..], step, into, |x| x as u32),
            DType::U8 => copy(&self.region.view::<u8>()[at..], step, into, u32::from),
            _ => copy_words(&self.region.view()[at..], step, into),
        }
    }

    pub fn widen(&self, run: &mut [V]) {
        match (self.operand.dtype, self.domain) {
            (DType::F16, _) => update(run, from_f16),
            (DType::F32, _) | (_, DType::I32 | DType::U32) => {}
            (DType::U32, _) => update(run, V::uint_to_float),
            _ => update(run, V::int_to_float),
        }
    }
}

/// Fills `into` with every `step`th word.
#[inline(never)]
pub fn copy_words(from: &[u32], step: usize, into: &mut [u32]) {
    let len = into.len();
    match step {
        1 => copy_run(from, into),
        0 => into.fill(from[0]),
        2 if len >= 4 => {
            let evens = |[a, b]: &[[u32; 4]; 2]| opaque(a).even_lanes(opaque(b));
            let eights = |at: usize| from[2 * at..2 * len].as_chunks().0.as_chunks().0;
            zip_blocks::<1, _>(bytemuck::cast_slice_mut(&mut into[..len / 4 * 4]), eights(0), |_, eight| evens(eight));
            // The last four may overlap those before them.
            bytemuck::cast_slice_mut(&mut into[len - 4..])[0] = evens(&eights(len - 4)[0]);
        }
        _ => into.iter_mut().enumerate().for_each(|(i, to)| *to = from[i * step]),
    }
}

/// Replaces each of `run` by `function` of it and its item of `from`. V8 spends more on a turn of a loop than on a
/// cheap function, so `N` are done in each.
#[inline(always)]
pub fn zip_blocks<const N: usize, T>(run: &mut [V], from: &[T], function: impl Fn(V, &T) -> V) {
    let len = run.len().min(from.len());
    let ((blocks, rest), (from_blocks, from_rest)) = (run[..len].as_chunks_mut::<N>(), from[..len].as_chunks::<N>());
    for (block, from) in blocks.iter_mut().zip(from_blocks) {
        (0..N).for_each(|i| block[i] = function(block[i], &from[i]));
    }
    rest.iter_mut().zip(from_rest).for_each(|(x, from)| *x = function(*x, from));
}

#[inline(always)]
pub fn update(run: &mut [V], function: impl Fn(V) -> V) {
    run.iter_mut().for_each(|x| *x = function(*x));
}

/// As [`update`], for a cheap function that is worth the code of four a turn.
#[inline(always)]
pub fn update_blocks(run: &mut [V], function: impl Fn(V) -> V) {
    let (blocks, rest) = run.as_chunks_mut::<4>();
    blocks.iter_mut().for_each(|block| update(block, &function));
    update(rest, &function);
}

/// Has `compute` produce values of `domain`, and leaves them in `bytes` as `dtype`. Where it can, it works in place.
#[inline]
pub fn emit(bytes: &mut [u8], dtype: DType, domain: DType, scratch: &mut [V], compute: impl FnOnce(&mut [V])) {
    let in_place = dtype == domain && bytes.len().is_multiple_of(16);
    let len = bytes.len() / dtype.size();
    compute(if in_place { bytemuck::cast_slice_mut(bytes) } else { &mut scratch[..len.div_ceil(4)] });
    if !in_place {
        store(bytes, dtype, domain, &mut scratch[..len.div_ceil(4)]);
    }
}

/// Stores `run`, which it may overwrite. Floats saturate when they become integers, and integers wrap.
pub fn store(bytes: &mut [u8], dtype: DType, domain: DType, run: &mut [V]) {
    match (domain, dtype) {
        (DType::F32, DType::F16) => update(run, to_f16),
        (DType::F32, DType::U32) => update(run, V::float_to_uint),
        (DType::I32 | DType::U32, _) | (_, DType::F32) => {}
        _ => {
            let [least, greatest] = [dtype.range().0, dtype.range().1].map(|bound| V::splat(bound as i32 as u32));
            update(run, |x| x.float_to_int().imax(least).imin(greatest));
        }
    }
    let run = words(run);
    match dtype.size() {
        4 => copy_words(run, 1, bytemuck::cast_slice_mut(bytes)),
        2 => {
            bytemuck::cast_slice_mut(bytes).iter_mut().zip(run).for_each(|(to, &from): (&mut u16, _)| *to = from as u16)
        }
        _ => bytes.iter_mut().zip(run).for_each(|(to, &from)| *to = from as u8),
    }
}
