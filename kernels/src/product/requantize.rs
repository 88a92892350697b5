//! Scaling exact integer sums down, as gemmlowp does.

use cubecl::prelude::*;
use webgemm_abi::kernels::RequantizeMode;

use super::fixed::{fixed_point_multiply, rounding_shift};
use crate::arguments::{Requantize, RequantizeExpand};
use crate::dtypes::saturate;
use crate::lanes::{F4, I4, U4, bits, floats, ints};

#[cube]
impl Requantize {
    /// The results of four columns' sums. The views have their plane at `starts`.
    pub fn apply(self, starts: U4, row: u32, column: u32, sums: U4) -> U4 {
        let (mode, at) = (self.mode(), self.batch().in_plane(starts, row, column));
        let multiplier = self.multiplier().read(self.multiplier().along_row(at));
        let exponent_or_offset = self.exponent_or_offset().read(self.exponent_or_offset().along_row(at));
        let zero_point = I4::new(self.zero_point());

        let mut integer = sums;
        if mode.is(RequantizeMode::FixedPoint) {
            integer = fixed_point_multiply(sums, multiplier, ints(exponent_or_offset)) + bits::<i32>(zero_point);
        } else if mode.is(RequantizeMode::Integer) {
            integer = rounding_shift((sums + exponent_or_offset) * multiplier, bits::<i32>(I4::new(self.shift())));
        }
        let mut real = F4::cast_from(ints(integer));
        if mode.is(RequantizeMode::Float) {
            let (scaled, zero) = (real * floats(multiplier), F4::cast_from(zero_point));
            real = scaled + zero;
            integer = saturate(bits::<f32>(scaled.round() + zero), false);
        }
        if self.tanh().is_used() {
            integer = self.tanh().apply(integer);
            real = F4::cast_from(ints(integer));
        }

        let (least, greatest) = (U4::new(self.least()), U4::new(self.greatest()));
        select(
            self.is_float_result(),
            bits::<f32>(real.max(floats(least)).min(floats(greatest))),
            bits::<i32>(ints(integer).max(ints(least)).min(ints(greatest))),
        )
    }
}
