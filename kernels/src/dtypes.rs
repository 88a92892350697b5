//! How each dtype is stored, and the conversions between them.

use cubecl::prelude::*;
use webgemm_abi::codes::DType;
use webgemm_abi::codes::dtype::Encoding;

use crate::choice::{Choice, ChoiceExpand, tabulate, those};
use crate::lanes::{F4, U4, below, bits, floats, four, ints};
use crate::math::{INFINITY, SIGN, is_nan, magnitude};

/// The 16-bit floats.
pub fn halves() -> Vec<DType> {
    those(|dtype: DType| dtype.is_float() && dtype.size() == 2)
}

fn is_narrow_integer(dtype: DType) -> bool {
    !dtype.is_float() && dtype.size() < 4
}

/// The bits of the i32 that is the least or greatest value of each narrow integer dtype.
fn limits(end: fn((f64, f64)) -> f64) -> Vec<(u32, Vec<DType>)> {
    tabulate(|dtype| if is_narrow_integer(dtype) { end(dtype.range()) as i32 as u32 } else { 0 })
}

#[cube]
impl Choice<DType> {
    pub fn is_signed(self) -> bool {
        self.is_any(comptime!(those(|dtype: DType| dtype.row().encoding == Encoding::Signed)))
    }

    pub fn is_narrow_integer(self) -> bool {
        self.is_any(comptime!(those(is_narrow_integer)))
    }

    /// log2 of the elements that fit in a word.
    pub fn packing_shift(self) -> u32 {
        self.look_up(comptime!(tabulate(|dtype: DType| (4 / dtype.size()).ilog2())))
    }
}

/// Elements of `dtype`, already widened, as f32.
#[cube]
pub fn to_float(x: U4, dtype: Choice<DType>) -> U4 {
    let mut result = x;
    if !dtype.is_any(comptime!(those(DType::is_float))) {
        result = bits::<f32>(select(dtype.is(DType::U32), F4::cast_from(x), F4::cast_from(ints(x))));
    }
    result
}

/// f32 as `dtype`, in the low bits of each lane.
#[cube]
pub fn from_float(x: U4, dtype: Choice<DType>) -> U4 {
    let mut result = x;
    for half in comptime!(those(|dtype: DType| halves().contains(&dtype) && dtype.is_for_tensors())) {
        if dtype.is(half) {
            result = to_half(x, half);
        }
    }
    if !dtype.is_any(comptime!(those(DType::is_float))) {
        result = saturate(x, dtype.is(DType::U32));
        if dtype.is_narrow_integer() {
            let least = ints(U4::new(dtype.look_up(comptime!(limits(|range| range.0)))));
            let greatest = ints(U4::new(dtype.look_up(comptime!(limits(|range| range.1)))));
            result = bits::<i32>(ints(result).max(least).min(greatest));
        }
    }
    result
}

/// The bits of f32, from one of [`halves`] in the high half of each lane.
#[cube]
pub fn from_half(x: U4, unpacks_f16: bool, #[comptime] dtype: DType) -> U4 {
    match dtype {
        DType::F16 => select(unpacks_f16, unpack_f16(x), from_f16(x)),
        DType::Bf16 => x & U4::new(0xffff_0000u32),
        DType::F32 | DType::I32 | DType::U32 | DType::I16 | DType::I8 | DType::U8 => x,
    }
}

/// f32 as one of the [`halves`] that tensors have, in the low half of each lane.
#[cube]
fn to_half(x: U4, #[comptime] dtype: DType) -> U4 {
    match dtype {
        DType::F16 => to_f16(x),
        DType::Bf16 | DType::F32 | DType::I32 | DType::U32 | DType::I16 | DType::I8 | DType::U8 => x,
    }
}

/// Truncates and saturates, with NaN as 0. WGSL's own conversion stops at the last float below each limit.
#[cube]
pub fn saturate(x: U4, unsigned: bool) -> U4 {
    let in_range = below(magnitude(x), select(unsigned, 0x4f80_0000u32, 0x4f00_0000u32));
    let size = U4::cast_from(floats(select_many(in_range, magnitude(x), U4::new(0))));
    let positive = select_many(in_range, size, U4::new(select(unsigned, u32::MAX, comptime!(!SIGN))));
    let negative = select(unsigned, U4::new(0), select_many(in_range, U4::new(0) - size, U4::new(SIGN)));
    select_many(is_nan(x), U4::new(0), select_many(below(x, SIGN), positive, negative))
}

/// Widens the f16 in the high half of each lane. CubeCL cannot emit `unpack2x16float`, so the step after emission puts
/// it in the place of this placeholder.
#[cube]
fn unpack_f16(half: U4) -> U4 {
    four::<u32>(
        half.extract(0usize).count_ones(),
        half.extract(1usize).count_ones(),
        half.extract(2usize).count_ones(),
        half.extract(3usize).count_ones(),
    )
}

/// The same by its bits, which keeps subnormals, NaN and infinities on any GPU.
#[cube]
fn from_f16(half: U4) -> U4 {
    let normal = ((half & U4::new(0x7fff_0000)) >> U4::new(3)) + U4::new(112 << 23);
    // A subnormal has no leading one. Taking that away gives the lesser value for subnormals alone.
    let subnormal = fma(floats(normal), F4::new(2.0f32), F4::new(comptime!(-1f32 / 16_384.0)));
    let finite = bits::<f32>(subnormal.min(floats(normal)));
    select_many(below(normal, 143 << 23), finite, normal | U4::new(INFINITY)) | (half & U4::new(SIGN))
}

/// Rounds to f16, ties to even, into the low half of each lane.
#[cube]
pub fn to_f16(x: U4) -> U4 {
    let size = magnitude(x);
    let odd = (size >> U4::new(13)) & U4::new(1);
    let normal = ((size - U4::new(comptime!((112 << 23) - 0xfff)) + odd) >> U4::new(13)).min(U4::new(0x7c00));
    let subnormal = U4::cast_from((floats(size.min(U4::new(113 << 23))) * F4::new(16_777_216.0f32)).round());
    let finite = select_many(below(size, 113 << 23), subnormal, normal);
    select_many(is_nan(x), U4::new(0x7e00), finite) | ((x ^ size) >> U4::new(16))
}
