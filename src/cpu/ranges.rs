//! Cutting and clipping ranges of indices.

use std::ops::Range;

/// Cuts a range into pieces of at most `size`.
#[inline]
pub fn pieces(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(size).map(move |start| start..range.end.min(start + size))
}

/// Cuts a range at each multiple of `size`.
#[inline]
pub fn segments(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let first = range.start / size * size;
    pieces(first..range.end, size).map(move |piece| piece.start.max(range.start)..piece.end)
}

/// Of `count` positions `stride` apart from `start` on, those inside an image of `extent`.
pub fn inside(start: i64, stride: usize, count: usize, extent: usize) -> Range<usize> {
    let before = |limit: i64| ((limit - start).clamp(0, u32::MAX.into()) as usize).div_ceil(stride).min(count);
    before(0)..before(extent as i64)
}
