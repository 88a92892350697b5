//! Rotary position embedding, four elements of a head at a time.
//!
//! An angle is an integer, in 2⁻³² of a turn. So its product with a position is exact, and wraps as the angle does.

use cubecl::prelude::*;
use webgemm_abi::codes::DType;

use crate::angles::cos_and_sin;
use crate::arguments::{Rope, Rotation, RotationExpand, View};
use crate::grid::global_unit;
use crate::lanes::{F4, U4, below, bits, equals, floats, ramp, store};
use crate::math::SIGN;
use crate::product::fixed::{doubling_high_multiply, rounding_shift};

#[cube]
pub fn rope(args: Rope, out: &mut [u32]) {
    let (unit, size) = (global_unit(), args.head_size());
    if unit < args.units() {
        let (row, first) = (unit / ((size + 3) / 4), unit % ((size + 3) / 4) * 4);
        let at = args.rows().locate(row);
        let offset = args.offset().read(U4::new(args.offset().pick(at))).extract(0usize);
        let head = Head { view: args.x(), start: args.x().pick(at), size };
        let turned = args.rotation().turn_head(head, first, offset + row % args.tokens());
        store(out, row * size + first, 1, size - first, bits::<f32>(turned));
    }
}

/// The elements of one head, in a view that is scattered.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Head {
    pub view: View,
    pub start: u32,
    pub size: u32,
}

#[cube]
impl Head {
    /// Those beyond its size are 0.
    pub fn read(self, elements: U4) -> F4 {
        let values = self.view.read_float_bits(U4::new(self.start) + elements * U4::new(self.view.step()));
        floats(select_many(below(elements, self.size), values, U4::new(0)))
    }
}

#[cube]
impl Rotation {
    /// The four elements from `first` on, turned. `position` is the bits of an i32.
    pub fn turn_head(self, head: Head, first: u32, position: u32) -> F4 {
        let elements = ramp(first, 1);
        self.turn(elements, head.read(elements), head.read(self.partners(elements)), position)
    }

    /// The element that each makes a pair with.
    pub fn partners(self, elements: U4) -> U4 {
        let half = U4::new(self.size() / 2);
        let across = select_many(elements.less_than(&half), elements + half, elements - half);
        select(self.interleaved(), elements ^ U4::new(1), across)
    }

    /// Turns four elements, given their values and those of their partners.
    pub fn turn(self, elements: U4, own: F4, partners: F4, position: u32) -> F4 {
        let mut result = own;
        if self.is_used() {
            let others = self.partners(elements);
            let pairs = select(self.interleaved(), elements / U4::new(2), elements.min(others));
            let (cos, sin) = cos_and_sin(self.steps(pairs) * U4::new(position));
            let turned = fma(own, cos, select_many(elements.less_than(&others), -partners, partners) * sin);
            result = select_many(below(elements, self.size()), turned, own);
        }
        result
    }

    /// The angles by which some pairs turn for each position.
    fn steps(self, pairs: U4) -> U4 {
        let table = self.frequencies();
        let given = table.read_float_bits(U4::new(table.offset()) + pairs * U4::new(table.step()));
        select(table.dtype().is(DType::U32), given, steps_of_radians(given))
    }
}

/// Converts the bits of f32 in integers, since a float product would keep only 24 bits of the 32.
#[cube]
fn steps_of_radians(radians: U4) -> U4 {
    let significand = ((radians << U4::new(8)) | U4::new(SIGN)) >> U4::new(1);
    let twice_steps_per_radian = comptime!(((1u64 << 33) as f64 / std::f64::consts::TAU).round() as u32);
    let steps = doubling_high_multiply(significand, U4::new(twice_steps_per_radian));
    let (exponent, bias) = (((radians >> U4::new(23)) & U4::new(255)).max(U4::new(96)), U4::new(127));
    let size =
        select_many(exponent.less_than(&bias), rounding_shift(steps, bias - exponent), steps << (exponent - bias));
    let is_tiny = equals(exponent, 96);
    select_many(is_tiny, U4::new(0), select_many(below(radians, SIGN), size, U4::new(0) - size))
}
