//! Transposed convolution, in its sub-pixel form.
//!
//! The outputs that lie a whole number of strides apart are a phase. Each phase meets only some of the filter's taps, and
//! is an ordinary convolution of the input with those. So the phases are computed as channels, and then interleaved.

use super::arguments::{count_of, require_float};
use super::convolution::{ConvOptions, Convolution, check_bias, require_channels};
use super::elementwise::full;
use super::pad::{Filling, padded};
use super::tables::select_along;
use super::views::reshaped;
use crate::engine::{Engine, MAX_ELEMENTS};
use crate::ensure;
use crate::error::{List, MISMATCH, Result, TOO_LARGE};
use crate::layout::dims;
use crate::op::Window;
use crate::tensor::Tensor;

/// The taps of each phase along an axis, and their dilation. With several phases, a dilation becomes taps of zero.
fn taps_of_phase(window: &Window, axis: usize) -> (usize, usize) {
    match window.strides[axis] {
        1 => (window.size[axis], window.dilations[axis]),
        stride => (window.span(axis).div_ceil(stride as u64).min(usize::MAX as u64) as usize, 1),
    }
}

/// From a filter of [C, O / groups, height, width], those of the phases: [O × phases, C / groups, taps, taps].
pub fn rearrange(engine: &mut Engine, filter: &Tensor, window: &Window, groups: usize) -> Result<Tensor> {
    let (inputs, outputs) = (filter.shape[0] / groups, filter.shape[1]);
    let ([phases_down, phases_across], [down, across]) =
        (window.strides, [0, 1].map(|axis| taps_of_phase(window, axis).0));
    let split = [groups, inputs, outputs, phases_down, down, phases_across, across];
    engine.check_size(&split, filter.dtype)?;
    let mut filter = filter.clone();
    for (axis, taps) in [down, across].into_iter().enumerate() {
        let (phases, size) = (window.strides[axis], window.size[axis]);
        let dilation = if phases == 1 { 1 } else { window.dilations[axis] };
        if phases * taps > size {
            let mut margins = [[0, 0]; 2];
            margins[axis] = [0, 1];
            let zero = Filling::Value(full(engine, &[], 0.0, filter.dtype)?);
            filter = padded(engine, &filter, &margins, &zero)?;
        }
        // Later inputs meet earlier taps. Where there is no tap, it takes the zero that now follows the last.
        let tap_of = |i: usize| {
            let offset = i / taps + (taps - 1 - i % taps) * phases;
            if offset.is_multiple_of(dilation) { size.min(offset / dilation) } else { size }
        };
        filter = select_along(engine, &filter, 2 + axis, phases * taps, &tap_of)?;
    }
    let by_phase = filter.with_shape(dims(&split)).permuted(&[0, 2, 3, 5, 1, 4, 6]);
    reshaped(engine, &by_phase, dims(&[groups * outputs * phases_down * phases_across, inputs, down, across]))
}

pub fn convolve_transposed(
    engine: &mut Engine,
    x: &Tensor,
    filter: &Tensor,
    options: &ConvOptions,
    output_padding: [i64; 2],
) -> Result<Tensor> {
    let ConvOptions { ref motion, groups, bias, activation, .. } = *options;
    require_float("x", x)?;
    require_float("filter", filter)?;
    let own_filter = options.own_filter(filter);
    let mut input = motion.planes("x", x, "NC")?;
    let own = motion.planes("filter", &own_filter, "IO")?.shape;
    let (window, groups) = (motion.check("filter", [own[2], own[3]])?, count_of("groups", groups, 1)?);
    require_channels(own[0] == x.shape[1] && own[0] % groups == 0, &own_filter.shape, x, groups)?;
    let (images, outputs) = (x.shape[0], own[1].saturating_mul(groups));
    check_bias(bias, outputs)?;

    let (mut extents, mut phases) = ([0; 2], Window { strides: [1, 1], ..window });
    for (axis, [before, after]) in motion.margins().into_iter().enumerate() {
        let (image, stride) = (input.shape[2 + axis], window.strides[axis]);
        let added = count_of("outputPadding", output_padding[axis], 0)? as i64;
        let whole = (image as i64 - 1) * stride as i64 + window.span(axis) as i64 + added;
        ensure!(
            whole <= MAX_ELEMENTS as i64,
            TOO_LARGE,
            "the result would have an extent of {whole}, over {MAX_ELEMENTS}"
        );
        let (extent, padding) = (whole - before as i64 - after as i64, motion.given(&motion.padding));
        ensure!(
            image > 0 && extent > 0,
            MISMATCH,
            "x of shape {} with padding {padding} leaves no result",
            List(&x.shape)
        );
        extents[axis] = extent as usize;

        // Only the strides that reach into the result are computed.
        (phases.size[axis], phases.dilations[axis]) = taps_of_phase(&window, axis);
        let (first, margin) = (before / stride, phases.span(axis) as usize - 1);
        let unused = first.saturating_sub(margin).min(image);
        input = input.narrowed(2 + axis, unused, image - unused);
        (phases.image[axis], phases.before[axis]) = (image - unused, margin.saturating_sub(first));
        phases.output[axis] = (before + extents[axis] - 1) / stride + 1 - first;
    }
    let ([phases_down, phases_across], [rows, columns]) = (window.strides, phases.output);
    let shape = dims(&[images, outputs, phases_down, phases_across, rows, columns]);
    engine.check_size(&shape, x.dtype)?;

    let filter = match options.packed_from {
        Some(_) => filter.clone(),
        None => rearrange(engine, &motion.planes("filter", filter, "IO")?, &window, groups)?,
    };
    let repeat = |bias: &Tensor| bias.viewed(&[outputs, phases_down * phases_across], &[bias.strides[0], 0]);
    let bias = bias.map(|bias| reshaped(engine, &repeat(bias), dims(&filter.shape[..1]))).transpose()?;
    let group_step = filter.shape[1] * input.strides[1];
    let convolution = Convolution { x: input, filter, groups, group_step, window: phases, shape };
    let apart = convolution.run(engine, None, bias.as_ref(), activation)?.permuted(&[0, 1, 4, 2, 5, 3]);
    let mut result = reshaped(engine, &apart, dims(&[images, outputs, rows * phases_down, columns * phases_across]))?;
    for (axis, extent) in extents.into_iter().enumerate() {
        result = result.narrowed(2 + axis, window.before[axis] % window.strides[axis], extent);
    }
    Ok(result.viewed(&motion.as_given(&result.shape), &motion.as_given(&result.strides)))
}
