//! The plan for weighted sums along one axis.

use webgemm_abi::kernels::{UNITS, shader};

use super::arguments::{self, Axes, Buffer, View};
use super::planner::Planner;
use crate::op::{Output, Resample};

pub fn plan(planner: &mut Planner, op: &Resample, out: &Output) {
    let (planes, [_, columns]) = op.planes();
    let (axis, mut x) = (planes.len() + usize::from(op.is_horizontal), op.x);
    let stride = std::mem::take(&mut x.strides[axis]);
    for slice in planner.slices(out.len.div_ceil(UNITS), planner.cost) {
        let args = arguments::Resample {
            shape: Axes(op.shape),
            x: View::singly(&x),
            table: Buffer(op.table.value()),
            stride,
            result_stride: if op.is_horizontal { 1 } else { columns },
            positions: op.shape[axis],
            slice,
            units: out.len,
        };
        planner.dispatch(shader::RESAMPLE, &args, out.value, args.slice.tiles());
    }
}
