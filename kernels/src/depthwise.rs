//! Depthwise convolution and max pooling. A unit takes four outputs, one above the other, so that its neighbours read
//! neighbouring pixels.

use cubecl::prelude::*;
use webgemm_abi::kernels::UNITS;

use crate::arguments::Depthwise;
use crate::functions::activate;
use crate::lanes::{F4, U4, below, bits, floats, ramp, store};
use crate::math::{NEGATIVE_INFINITY, float_sort_key};

#[cube]
pub fn depthwise(args: Depthwise, out: &mut [u32]) {
    let unit = args.slice().workgroup() * comptime!(UNITS as u32) + UNIT_POS_X;
    if args.slice().is_beyond() || unit >= args.units() {
        terminate!();
    }
    let (x, filter, bias) = (args.x(), args.filter(), args.bias());
    let (down, across) = (args.window().y(), args.window().x());
    let (height, width) = (down.outputs(), across.outputs());
    let bands = (height + 3) / 4;
    let (plane, row, column) = (unit / width / bands, unit / width % bands * 4, unit % width);
    let starts = args.planes().locate(plane);
    let (x_step, filter_step, taps_across) = (x.step(), filter.step(), across.taps());

    let biases = bits::<f32>(bias.read_floats(U4::new(bias.pick(starts))));
    let mut result = select(args.is_max_pool(), U4::new(NEGATIVE_INFINITY), biases);
    for i in 0..down.taps() {
        let pixel_rows = down.pixels(ramp(row, 1), i);
        let row_starts = pixel_rows * U4::new(x.row_step()) + U4::new(x.pick(starts));
        for j in 0..taps_across {
            let pixel_column = across.pixels(U4::new(column), j).extract(0usize);
            let inside = below(pixel_rows, select(pixel_column < across.image(), down.image(), 0u32));
            let value = x.read_floats(row_starts + U4::new(pixel_column * x_step));
            if args.is_max_pool() {
                // Comparing keys lets a NaN win.
                let candidate = select_many(inside, bits::<f32>(value), result);
                let better = float_sort_key(candidate, U4::new(0)).greater_than(&float_sort_key(result, U4::new(0)));
                result = select_many(better, candidate, result);
            } else {
                let weight = filter.read_floats(U4::new(filter.pick(starts) + (i * taps_across + j) * filter_step));
                result = bits::<f32>(fma(select_many(inside, value, F4::new(0.0f32)), weight, floats(result)));
            }
        }
    }
    let at = (plane * height + row) * width + column;
    store(out, at, width, height - row, activate(floats(result), args.activation()));
}
