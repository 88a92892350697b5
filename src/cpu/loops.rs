//! The plain loops over runs of vectors that kernels share.

use super::simd::{V, copy_run, opaque};
use super::tuning::LINE_WORDS;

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

/// Replaces each of `run` by `function` of it and its item of `other`.
#[inline(always)]
pub fn zip_update(run: &mut [V], other: &[V], function: impl Fn(V, V) -> V) {
    run.iter_mut().zip(other).for_each(|(x, &y)| *x = function(*x, y));
}

/// As [`update`], for a cheap function that is worth the code of four a turn.
#[inline(always)]
pub fn update_blocks(run: &mut [V], function: impl Fn(V) -> V) {
    let (blocks, rest) = run.as_chunks_mut::<4>();
    blocks.iter_mut().for_each(|block| update(block, &function));
    update(rest, &function);
}

/// Brings `words` into the cache. Wasm has no instruction for that, so it reads a word of each line, in a loop so short
/// that many lines are on their way at once.
#[inline(never)]
pub fn prefetch(words: &[u32]) {
    let fours = words.as_chunks::<LINE_WORDS>().0.as_chunks::<4>().0;
    std::hint::black_box(fours.iter().fold(0, |seen, [a, b, c, d]| seen | a[0] | b[0] | c[0] | d[0]));
}
