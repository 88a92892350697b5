//! Storing runs of 32-bit values as any dtype.

use std::ops::Range;

use super::loops::{copy_words, update};
use super::math::to_f16;
use super::simd::{V, words};
use super::tile::Tile;
use crate::codes::DType;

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

/// Stores `run`, which it may overwrite.
pub fn store(bytes: &mut [u8], dtype: DType, domain: DType, run: &mut [V]) {
    narrow(run, dtype, domain);
    store_narrowed(bytes, dtype, words(run));
}

/// Stores some columns of some rows of a tile's first plane, from `run`, which has no gaps and may be overwritten.
pub fn store_rows(tile: &mut Tile, rows: Range<usize>, columns: Range<usize>, domain: DType, run: &mut [V]) {
    let dtype = tile.dtype();
    narrow(run, dtype, domain);
    if dtype.size() == 4 {
        return tile.copy_rows(0, rows, columns.clone(), words(run), columns.len());
    }
    for (row, values) in rows.zip(words(run).chunks(columns.len())) {
        store_narrowed(tile.run(0, row, columns.clone()), dtype, values);
    }
}

/// Leaves each value as `dtype` in the low bits of its word. Floats saturate as integers, and integers wrap.
#[inline]
fn narrow(run: &mut [V], dtype: DType, domain: DType) {
    if domain != DType::F32 {
        return;
    }
    match dtype {
        DType::F32 => {}
        DType::F16 => update(run, to_f16),
        DType::Bf16 => unreachable!("no result is bf16"),
        DType::U32 => update(run, V::float_to_uint),
        DType::I32 | DType::I16 | DType::I8 | DType::U8 => {
            let [least, greatest] = [dtype.range().0, dtype.range().1].map(|bound| V::splat(bound as i32 as u32));
            update(run, |x| x.float_to_int().imax(least).imin(greatest));
        }
    }
}

/// Fills `bytes` from the words that [`narrow`] left.
#[inline]
fn store_narrowed(bytes: &mut [u8], dtype: DType, run: &[u32]) {
    match dtype {
        DType::F32 | DType::I32 | DType::U32 => copy_words(run, 1, bytemuck::cast_slice_mut(bytes)),
        DType::F16 | DType::Bf16 | DType::I16 => {
            bytemuck::cast_slice_mut(bytes).iter_mut().zip(run).for_each(|(to, &from): (&mut u16, _)| *to = from as u16)
        }
        DType::I8 | DType::U8 => bytes.iter_mut().zip(run).for_each(|(to, &from)| *to = from as u8),
    }
}
