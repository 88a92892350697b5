//! Depthwise convolution and max pooling. A unit takes four outputs, one above the other, so that its neighbours read
//! neighbouring pixels.

use cubecl::prelude::*;

use crate::abi::access;
use crate::abi::flag::slide::ACTIVATION;
use crate::abi::word::COUNT;
use crate::abi::word::window::{BEFORE, DILATIONS, IMAGE, OUTPUT, SIZE, STRIDES};
use crate::codes::DType;
use crate::math::{INFINITY, SIGN, activate};
use crate::read::{F4, U4, below, bits, float_quad, floats, global_unit, locate, named, row_steps, run, steps, store};
use crate::reduce::key;

/// Along one axis, the pixels that a tap of some outputs falls on. Those in the padding lie beyond the image, since
/// the subtraction wraps.
#[cube]
pub fn pixels(parameters: &[U4], outputs: U4, tap: u32, #[comptime] axis: usize) -> U4 {
    let shift = tap * named(parameters, comptime!(DILATIONS + axis)) - named(parameters, comptime!(BEFORE + axis));
    outputs * U4::new(named(parameters, comptime!(STRIDES + axis))) + U4::new(shift)
}

#[cube]
pub fn slide(flags: &[u32], parameters: &[U4], x: &[U4], filter: &[U4], bias: &[U4], out: &mut [u32]) {
    let unit = global_unit();
    if unit >= named(parameters, COUNT) {
        terminate!();
    }
    let pools = flags[1] < access::ALIGNED;
    let (height, width) = (named(parameters, OUTPUT), named(parameters, comptime!(OUTPUT + 1)));
    let bands = (height + 3) / 4;
    let (plane, row, column) = (unit / width / bands, unit / width % bands * 4, unit % width);
    let (first, step) = (locate(parameters, 0usize, plane), steps(parameters, 0usize));
    let mut result = select(
        pools,
        U4::new(comptime!(SIGN | INFINITY)),
        bits::<f32>(float_quad(bias, U4::new(first.extract(2usize)), flags[2])),
    );
    let taps_across = named(parameters, comptime!(SIZE + 1));
    for i in 0..named(parameters, SIZE) {
        let y = pixels(parameters, run(row, 1), i, 0usize);
        let rows = y * U4::new(row_steps(parameters, 0usize).extract(0usize)) + U4::new(first.extract(0usize));
        for j in 0..taps_across {
            let across = pixels(parameters, U4::new(column), j, 1usize).extract(0usize);
            let inside =
                below(y, select(across < named(parameters, comptime!(IMAGE + 1)), named(parameters, IMAGE), 0u32));
            let value = float_quad(x, rows + U4::new(across * step.extract(0usize)), flags[0]);
            if pools {
                let candidate = select_many(inside, bits::<f32>(value), result);
                let better = key(candidate, comptime!(DType::F32 as u32), false).greater_than(&key(
                    result,
                    comptime!(DType::F32 as u32),
                    false,
                ));
                result = select_many(better, candidate, result);
            } else {
                let weight = float_quad(
                    filter,
                    U4::new(first.extract(1usize) + (i * taps_across + j) * step.extract(1usize)),
                    flags[1],
                );
                result = bits::<f32>(fma(select_many(inside, value, F4::new(0.0f32)), weight, floats(result)));
            }
        }
    }
    store(
        out,
        (plane * height + row) * width + column,
        width,
        height - row,
        bits::<f32>(activate(floats(result), flags[ACTIVATION])),
    );
}
