//! What happens to a row of A on its way to a gemv's shared memory.
//!
//! A norm's divisor is the same for the whole row, so it is left until the sums are complete.

use cubecl::prelude::*;
use webgemm_abi::kernels::PrologueKind;

use crate::arguments::{Prologue, PrologueExpand, View};
use crate::functions::activate;
use crate::lanes::{F4, U4, below, bits, floats, ramp};
use crate::team::Gathering;

/// A row of A, and the squares of what this unit has read of it.
#[derive(CubeType, CubeTypeMut)]
pub struct RowReader {
    pub start: u32,
    pub end_k: u32,
    pub squares: F4,
}

#[cube]
impl Prologue {
    /// The bits of the four values from `k` on. Beyond the end they are 0.
    pub fn read(self, a: View, row: &mut RowReader, k: u32) -> U4 {
        let (operand, is_inside) = (self.operand(), below(ramp(k, 1), row.end_k));
        let mut values = a.read_float_bits(ramp(row.start + k * a.step(), a.step()));
        if !self.kind().is(PrologueKind::None) {
            let mut factors = operand.read_floats(ramp(operand.offset() + k * operand.step(), operand.step()));
            if self.kind().is(PrologueKind::Gate) {
                factors = floats(activate(factors, self.activation()));
            }
            let inside = floats(select_many(is_inside, values, U4::new(0)));
            row.squares = fma(inside, inside, row.squares);
            values = bits::<f32>(inside * factors);
        }
        select_many(is_inside, values, U4::new(0))
    }

    /// What the sums are yet to be multiplied by. Every unit of the workgroup must call it.
    pub fn factor(self, row: &RowReader, gathering: &mut Gathering) -> F4 {
        let mut factor = 1.0f32;
        if self.kind().is(PrologueKind::Norm) {
            let squares = gathering.combine(row.squares, false).vector_sum();
            factor /= (squares / row.end_k as f32 + self.epsilon()).sqrt();
        }
        F4::new(factor)
    }
}
