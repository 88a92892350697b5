//! Reading the right-hand side of a product, four columns at a time: a matrix, weights, or an image's patches.

use cubecl::prelude::*;
use webgemm_abi::codes::{PANEL, ZeroMode};
use webgemm_abi::kernels::RhsKind;

use crate::arguments::{Patches, PatchesExpand, Rhs, RhsExpand, View};
use crate::lanes::{F4, I4, U4, below, bits, floats, ints, ramp};

/// Where `column` lies in a row of a section of weights whose panels are `panel_step` long.
#[cube]
pub fn in_panels(row: u32, column: u32, panel_step: u32) -> u32 {
    let width = comptime!(PANEL as u32);
    column / width * panel_step + row * width + column % width
}

#[cube]
impl Rhs {
    pub fn is_quantized(self) -> bool {
        self.kind().is_any(comptime!(vec![RhsKind::FourBitWeights, RhsKind::EightBitWeights]))
    }

    /// Where a matrix whose plane is at `start`, or dense weights, have the element at `k` and `column`.
    pub fn locate(self, start: u32, k: u32, column: u32) -> u32 {
        let in_matrix = start + k * self.view().row_step() + column * self.view().step();
        select(self.kind().is(RhsKind::DenseWeights), in_panels(k, column, self.panel_step()), in_matrix)
    }

    /// The words that hold the codes of four columns at `k + ahead`, where the two add up without a carry.
    pub fn code_words(self, k: u32, ahead: u32, column: u32) -> U4 {
        let codes_shift = select(self.kind().is(RhsKind::FourBitWeights), 3u32, 2u32);
        let first = in_panels(k >> codes_shift, column, self.panel_step()) / 4;
        self.view().buffer().quad(first + (ahead >> codes_shift) * comptime!(PANEL as u32 / 4))
    }

    /// The codes at `k`, out of the words that hold them.
    pub fn codes(self, words: U4, k: u32) -> F4 {
        let byte_shift = k % 4 * 8;
        let nibbles = F4::cast_from((words >> U4::new(byte_shift + (k & 4))) & U4::new(15));
        let bytes = F4::cast_from(ints(words << U4::new(24 - byte_shift)) >> I4::new(24));
        select(self.kind().is(RhsKind::FourBitWeights), nibbles, bytes)
    }

    /// The scales, zeros and offsets of four columns at `k`.
    pub fn scaling(self, k: u32, column: u32) -> Scaling {
        let tables = self.tables();
        let entry = in_panels(k >> tables.group_shift(), column, tables.panel_step());
        let scale = read_table(self.view(), tables.scales() + entry);
        let mut zeros_or_offsets = F4::new(0.0f32);
        if !tables.zero_mode().is(ZeroMode::Shared) {
            zeros_or_offsets = read_table(self.view(), tables.zeros() + entry);
        }
        let has_zeros = tables.zero_mode().is(ZeroMode::ZeroPoints);
        Scaling {
            scale,
            zero: select(has_zeros, zeros_or_offsets, F4::new(tables.shared_zero())),
            offset: select(has_zeros, F4::new(0.0f32), zeros_or_offsets),
        }
    }

    /// The first half of reading four columns of a matrix or of weights at `k`. It leaves a load in flight.
    pub fn fetch(self, start: u32, k: u32, column: u32) -> U4 {
        if self.is_quantized() {
            self.code_words(k, 0, column)
        } else {
            self.view().fetch(ramp(self.locate(start, k, column), self.view().step()))
        }
    }

    /// The second half, which gives the bits of four f32. An image's patches need no decoding.
    pub fn decode(self, start: u32, k: u32, column: u32, raw: U4) -> U4 {
        let mut value = raw;
        if self.is_quantized() {
            value = bits::<f32>(self.scaling(k, column).apply(self.codes(raw, k), 1.0f32));
        } else if !self.kind().is(RhsKind::Image) {
            value = self.view().decode_floats(raw, ramp(self.locate(start, k, column), self.view().step()));
        }
        value
    }
}

/// Tables are always aligned, and saying so keeps the other ways of reading out of the text.
#[cube]
fn read_table(weights: View, at: u32) -> F4 {
    let raw = weights.buffer().quad(at >> (2 + weights.dtype().packing_shift()));
    floats(weights.decode_floats(raw, ramp(at, 1)))
}

/// A weight is `(code - zero) * scale + offset`.
#[derive(CubeType)]
pub struct Scaling {
    scale: F4,
    zero: F4,
    offset: F4,
}

#[cube]
impl Scaling {
    /// Turns a sum of codes times values into one of weights times values. `total` is the sum of the values.
    pub fn apply(&self, sum: F4, total: f32) -> F4 {
        fma(sum - self.zero * F4::new(total), self.scale, self.offset * F4::new(total))
    }
}

#[cube]
impl Patches {
    /// The bits of four columns at `k`, which counts channels, then rows of taps, then taps. Padding is zero.
    pub fn read(self, image: View, start: u32, k: u32, column: u32) -> U4 {
        let (down, across) = (self.window().y(), self.window().x());
        let width = U4::new(across.outputs());
        let y = down.pixels(ramp(column, 1) / width, k / across.taps() % down.taps());
        let x = across.pixels(ramp(column, 1) % width, k % across.taps());
        let channel = start + k / across.taps() / down.taps() * self.channel_step();
        let at = U4::new(channel) + y * U4::new(image.row_step()) + x * U4::new(image.step());
        let in_rows = select_many(below(y, down.image()), image.read_float_bits(at), U4::new(0));
        select_many(below(x, across.image()), in_rows, U4::new(0))
    }
}
