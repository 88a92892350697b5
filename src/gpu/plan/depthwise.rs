//! The plan for depthwise convolution and max pooling.

use webgemm_abi::kernels::{UNITS, shader};

use super::arguments::{self, Axes, View, Window};
use super::planner::Planner;
use crate::codes::Function;
use crate::op::{Depthwise, DepthwiseKind, Output};

pub fn plan(planner: &mut Planner, op: &Depthwise, out: &Output) {
    // A unit takes four outputs, one above the other.
    let [height, width] = op.window.output;
    let units = op.planes.iter().product::<usize>() * height.div_ceil(4) * width;
    for slice in planner.slices(units.div_ceil(UNITS), planner.cost) {
        let (filter, bias, activation) = match &op.kind {
            DepthwiseKind::Convolution { filter, bias, activation } => {
                (View::singly(filter), View::singly(bias), *activation)
            }
            DepthwiseKind::MaxPool => (View::unused(), View::unused(), Function::Identity),
        };
        let args = arguments::Depthwise {
            planes: Axes::of(&op.planes),
            x: View::scattered(&op.x),
            filter,
            bias,
            window: Window::of(&op.window),
            is_max_pool: matches!(op.kind, DepthwiseKind::MaxPool),
            activation,
            slice,
            units,
        };
        planner.dispatch(shader::DEPTHWISE, &args, out.value, args.slice.tiles());
    }
}
