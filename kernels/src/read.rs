//! Reading parameters, and any view four elements at a time. Values travel as the bits of f32, i32 or u32.
//!
//! Kernels read past edges and mask what matters. WGSL would allow a trap there, but browsers clamp or give zero.

use cubecl::intrinsic;
use cubecl::ir::dialect::vector::CompositeConstructOp;
use cubecl::prelude::*;

use crate::abi::{GRID_WIDTH, NAMED_WORDS, TABLE_QUADS, UNITS, access};
use crate::codes::DType;
use crate::math::from_f16;

pub type U4 = Vector<u32, Const<4>>;
pub type I4 = Vector<i32, Const<4>>;
pub type F4 = Vector<f32, Const<4>>;
pub type B4 = Vector<bool, Const<4>>;

#[cube]
pub fn named(parameters: &[U4], #[comptime] index: usize) -> u32 {
    parameters[comptime!(index / 4)].extract(comptime!(index % 4))
}

#[cube]
pub fn named_float(parameters: &[U4], #[comptime] index: usize) -> f32 {
    f32::reinterpret(named(parameters, index))
}

#[cube]
pub fn workgroup() -> u32 {
    CUBE_POS_Y * GRID_WIDTH + CUBE_POS_X
}

/// This unit's number in a dispatch of standard workgroups.
#[cube]
pub fn global_unit() -> u32 {
    workgroup() * comptime!(UNITS as u32) + UNIT_POS_X
}

#[cube]
pub fn four<T: Scalar>(x: T, y: T, z: T, w: T) -> Vector<T, Const<4>> {
    // Inserting lane by lane would take four times the text.
    intrinsic!(|scope| {
        let (kind, lanes) =
            (Vector::<T, Const<4>>::__expand_as_type(scope), [x, y, z, w].map(|lane| lane.read_value(scope)));
        scope.register_with_result(&CompositeConstructOp::new(scope.ctx_mut(), kind, lanes.into())).into()
    })
}

/// `first`, and the three numbers that follow it `step` apart.
#[cube]
pub fn run(first: u32, step: u32) -> U4 {
    U4::new(first) + four::<u32>(0, 1, 2, 3) * U4::new(step)
}

#[cube]
pub fn below(values: U4, limit: u32) -> B4 {
    values.less_than(&U4::new(limit))
}

#[cube]
pub fn floats(bits: U4) -> F4 {
    F4::reinterpret(bits)
}

#[cube]
pub fn ints(bits: U4) -> I4 {
    I4::reinterpret(bits)
}

#[cube]
pub fn bits<T: Scalar>(values: Vector<T, Const<4>>) -> U4 {
    U4::reinterpret(values)
}

/// The offsets of a table's operands at `index` of its outer axes.
#[cube]
pub fn locate(parameters: &[U4], #[comptime] table: usize, index: u32) -> U4 {
    let first = comptime!(NAMED_WORDS / 4 + table * TABLE_QUADS);
    let mut at = parameters[first];
    let mut rest = index;
    for axis in 0..parameters[first].extract(3usize) {
        let strides = parameters[comptime!(first + 3) + axis as usize];
        at += strides * U4::new(rest % strides.extract(3usize));
        rest /= strides.extract(3usize);
    }
    at
}

/// The strides of a table's operands along their last axis.
#[cube]
pub fn steps(parameters: &[U4], #[comptime] table: usize) -> U4 {
    parameters[comptime!(NAMED_WORDS / 4 + table * TABLE_QUADS + 1)]
}

/// The strides of a table's operands along their last axis but one.
#[cube]
pub fn row_steps(parameters: &[U4], #[comptime] table: usize) -> U4 {
    parameters[comptime!(NAMED_WORDS / 4 + table * TABLE_QUADS + 2)]
}

/// `step`, as a constant where the way of reading implies it, which simplifies the addresses in a loop.
#[cube]
pub fn unit_step(step: u32, how: u32) -> u32 {
    select(how / 8 == comptime!(access::ALIGNED / 8), 1u32, step)
}

#[cube]
pub fn word(buffer: &[U4], index: u32) -> u32 {
    buffer[(index / 4) as usize].extract_dynamic((index % 4) as usize)
}

/// log2 of the elements of a dtype that fit in a word.
#[cube]
pub fn narrowness(dtype: u32) -> u32 {
    u32::cast_from(dtype >= comptime!(DType::F16 as u32)) + u32::cast_from(dtype >= comptime!(DType::I8 as u32))
}

/// The words that hold four elements. It does not look at them, so a load can stay in flight until `decode`.
#[cube]
pub fn fetch(buffer: &[U4], at: U4, how: u32) -> U4 {
    let index = at >> U4::new(narrowness(how % 8));
    let mut raw = at;
    if how >= access::SCATTERED {
        raw = four::<u32>(
            word(buffer, index.extract(0usize)),
            word(buffer, index.extract(1usize)),
            word(buffer, index.extract(2usize)),
            word(buffer, index.extract(3usize)),
        );
    } else if how > comptime!(access::ALIGNED + DType::F16 as u32) {
        let front = word(buffer, index.extract(0usize));
        let back = word(buffer, index.extract(2usize));
        raw = four::<u32>(front, front, back, back);
    } else if how >= access::ALIGNED {
        raw = buffer[(index.extract(0usize) / 4) as usize];
    }
    raw
}

#[cube]
fn decode(raw: U4, at: U4, how: u32) -> U4 {
    let dtype = how % 8;
    let mut value = decode_floats(raw, at, how);
    if dtype > comptime!(DType::F16 as u32) {
        let width = 32 >> narrowness(dtype);
        let raised = raw << (U4::new(32 - width) - at * U4::new(width) % U4::new(32));
        value = raised >> U4::new(32 - width);
        if dtype != comptime!(DType::U8 as u32) {
            value = bits::<i32>(ints(raised) >> I4::new((32 - width) as i32));
        }
    }
    value
}

/// Four elements, each extended to 32 bits.
#[cube]
pub fn quad(buffer: &[U4], at: U4, how: u32) -> U4 {
    decode(fetch(buffer, at, how), at, how)
}

/// As `decode`, in less text, for an operand that is known to be a float.
#[cube]
pub fn decode_floats(raw: U4, at: U4, how: u32) -> U4 {
    let mut value = raw;
    if how % 8 == comptime!(DType::F16 as u32) {
        // An aligned fetch brings eight of them.
        let upper = at.extract(0usize) % 8 == 4;
        let front = select(upper, raw.extract(2usize), raw.extract(0usize));
        let back = select(upper, raw.extract(3usize), raw.extract(1usize));
        let aligned = four::<u32>(front << 16, front, back << 16, back);
        value = from_f16(select(how < access::SAME, aligned, raw << ((at + U4::new(1)) % U4::new(2) * U4::new(16))));
    }
    value
}

/// Four floats that have not been through an f32 value, in which WGSL need not keep an infinity.
#[cube]
pub fn float_bits(buffer: &[U4], at: U4, how: u32) -> U4 {
    decode_floats(fetch(buffer, at, how), at, how)
}

#[cube]
pub fn float_quad(buffer: &[U4], at: U4, how: u32) -> F4 {
    floats(float_bits(buffer, at, how))
}

/// Stores the lanes of `value` that are among the first `count`.
#[cube]
pub fn store(out: &mut [u32], at: u32, step: u32, count: u32, value: U4) {
    #[unroll]
    for lane in 0..4usize {
        if comptime!(lane as u32) < count {
            out[(at + comptime!(lane as u32) * step) as usize] = value.extract(lane);
        }
    }
}
