//! Quads: vectors of four lanes. Values travel as the bits of f32, i32 or u32.

use cubecl::intrinsic;
use cubecl::ir::dialect::vector::CompositeConstructOp;
use cubecl::prelude::*;
use webgemm_abi::codes::DType;

use crate::choice::Choice;

pub type Quad<T> = Vector<T, Const<4>>;
pub type U4 = Vector<u32, Const<4>>;
pub type I4 = Vector<i32, Const<4>>;
pub type F4 = Vector<f32, Const<4>>;
pub type B4 = Vector<bool, Const<4>>;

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
pub fn ramp(first: u32, step: u32) -> U4 {
    U4::new(first) + four::<u32>(0, 1, 2, 3) * U4::new(step)
}

#[cube]
pub fn below(values: U4, limit: u32) -> B4 {
    values.less_than(&U4::new(limit))
}

#[cube]
pub fn equals(values: U4, value: u32) -> B4 {
    values.equal(&U4::new(value))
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

/// Drops the first lane and appends one.
#[cube]
pub fn push(lanes: U4, last: u32) -> U4 {
    four::<u32>(lanes.extract(1usize), lanes.extract(2usize), lanes.extract(3usize), last)
}

/// The low byte of each lane, as one word.
#[cube]
pub fn pack_bytes(values: U4) -> u32 {
    ((values & U4::new(0xff)) << ramp(0, 8)).vector_sum()
}

/// The low half of each lane, in the first two words.
#[cube]
pub fn pack_halves(values: U4) -> U4 {
    let halves = (values & U4::new(0xffff)) << four::<u32>(0, 16, 0, 16);
    four::<u32>(halves.extract(0usize) | halves.extract(1usize), halves.extract(2usize) | halves.extract(3usize), 0, 0)
}

/// Stores the first `count` lanes of `value`, `step` apart.
#[cube]
pub fn store(out: &mut [u32], at: u32, step: u32, count: u32, value: U4) {
    #[unroll]
    for lane in 0..4usize {
        if comptime!(lane as u32) < count {
            out[(at + comptime!(lane as u32) * step) as usize] = value.extract(lane);
        }
    }
}

/// Adds the bits of two numbers of `domain`.
#[cube]
pub fn add_bits(a: u32, b: u32, domain: Choice<DType>) -> u32 {
    select(domain.is(DType::F32), u32::reinterpret(f32::reinterpret(a) + f32::reinterpret(b)), a + b)
}

/// False in every lane.
#[cube]
pub fn never() -> B4 {
    equals(U4::new(0), 1)
}
