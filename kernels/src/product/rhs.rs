//! Reading the right-hand side of a product, four columns at a time: a matrix, weights, or an image's patches.

use cubecl::prelude::*;
use webgemm_abi::codes::{PANEL, ZeroMode};
use webgemm_abi::kernels::RhsKind;

use super::dots::ONES;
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
        self.has_nibbles() || self.kind().is(RhsKind::EightBitWeights)
    }

    fn has_nibbles(self) -> bool {
        self.kind().is(RhsKind::FourBitWeights) || self.has_high_bits()
    }

    fn has_high_bits(self) -> bool {
        self.kind().is_any(comptime!(vec![RhsKind::FiveBitWeights, RhsKind::SixBitWeights]))
    }

    /// Where a matrix whose plane is at `start`, or dense weights, have the element at `k` and `column`.
    pub fn locate(self, start: u32, k: u32, column: u32) -> u32 {
        let in_matrix = start + k * self.view().row_step() + column * self.view().step();
        select(self.kind().is(RhsKind::DenseWeights), in_panels(k, column, self.panel_step()), in_matrix)
    }

    /// The words that hold the codes of four columns at `k + ahead`, where the two add up without a carry. Codes of 5 or
    /// 6 bits come as bytes.
    pub fn code_words(self, k: u32, ahead: u32, column: u32) -> U4 {
        let (buffer, codes_shift) = (self.view().buffer(), select(self.has_nibbles(), 3u32, 2u32));
        let first = in_panels(k >> codes_shift, column, self.panel_step()) / 4;
        let mut words = buffer.quad(first + (ahead >> codes_shift) * comptime!(PANEL as u32 / 4));
        if self.has_high_bits() {
            let bits = select(self.kind().is(RhsKind::FiveBitWeights), 1u32, 2u32);
            let at = in_panels(k * bits / 32, column, self.panel_step() / 4 * bits);
            let high = buffer.quad((self.tables().high_bits() + at) / 4) >> U4::new((k + ahead) / 4 * bits % 8);
            words = nibbles(words, k + ahead) | ((high & U4::new((2 * bits - 1) * ONES)) << U4::new(4));
        }
        words
    }

    /// A byte for each of the four codes from `k` on, out of the words that hold them.
    pub fn as_bytes(self, words: U4, k: u32) -> U4 {
        select(self.kind().is(RhsKind::FourBitWeights), nibbles(words, k), words)
    }

    /// The codes at `k`, out of the words that hold them.
    pub fn codes(self, words: U4, k: u32) -> F4 {
        let nibble = F4::cast_from((words >> U4::new(k % 4 * 8 + (k & 4))) & U4::new(15));
        select(self.kind().is(RhsKind::FourBitWeights), nibble, signed_byte(words, k))
    }

    /// The scales, zeros and offsets of four columns at `k`.
    pub fn scaling(self, k: u32, column: u32) -> Scaling {
        let mut words = TableWords::unread();
        self.fetch_tables(k, column, &mut words);
        self.decode_tables(k, column, &words)
    }

    /// The bits of four f32, from what its view's `fetch` gave for `at`.
    pub fn widen(self, raw: U4, at: U4) -> U4 {
        self.view().decode_floats(raw, at, self.unpacks_f16())
    }

    fn entry(self, k: u32, column: u32) -> u32 {
        in_panels(k >> self.tables().entry_shift(), column, self.tables().panel_step())
    }

    /// The first half of `scaling`. It leaves its loads in flight.
    pub fn fetch_tables(self, k: u32, column: u32, into: &mut TableWords) {
        let (tables, multipliers, buffer) = (self.tables(), self.tables().multipliers(), self.view().buffer());
        // Tables are always aligned, and saying so keeps the other ways of reading out of the text.
        let (entry, quad_shift) = (self.entry(k, column), 2 + self.view().dtype().packing_shift());
        let multiplier = in_panels((k >> multipliers.group_shift()) / 4, column, multipliers.panel_step());
        into.scales = buffer.quad((tables.scales() + entry) >> quad_shift);
        if multipliers.are_used() {
            into.scale_multipliers = buffer.quad((multipliers.of_scales() + multiplier) / 4);
        }
        if !tables.zero_mode().is(ZeroMode::Shared) {
            into.zeros = buffer.quad((tables.zeros() + entry) >> quad_shift);
            if multipliers.are_used() {
                into.zero_multipliers = buffer.quad((multipliers.of_offsets() + multiplier) / 4);
            }
        }
    }

    /// The second half.
    pub fn decode_tables(self, k: u32, column: u32, words: &TableWords) -> Scaling {
        let (tables, multipliers) = (self.tables(), self.tables().multipliers());
        // Each table starts on a quad, so an entry's place in one is the same in all.
        let at = ramp(self.entry(k, column), 1);
        let mut scale = floats(self.widen(words.scales, at));
        let mut zeros_or_offsets = F4::new(0.0f32);
        if !tables.zero_mode().is(ZeroMode::Shared) {
            zeros_or_offsets = floats(self.widen(words.zeros, at));
        }
        if multipliers.are_used() {
            scale *= signed_byte(words.scale_multipliers, k >> multipliers.group_shift());
            zeros_or_offsets *= signed_byte(words.zero_multipliers, k >> multipliers.group_shift());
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
            value = self.widen(raw, ramp(self.locate(start, k, column), self.view().step()));
        }
        value
    }
}

/// The four nibbles of each word that hold the codes from `k` on, as bytes.
#[cube]
fn nibbles(words: U4, k: u32) -> U4 {
    (words >> U4::new(k & 4)) & U4::new(comptime!(15 * ONES))
}

/// Byte `index % 4` of each word.
#[cube]
fn signed_byte(words: U4, index: u32) -> F4 {
    F4::cast_from(ints(words << U4::new(24 - index % 4 * 8)) >> I4::new(24))
}

/// The words that hold the entries of four columns in each table.
#[derive(CubeType, CubeTypeMut)]
pub struct TableWords {
    scales: U4,
    zeros: U4,
    scale_multipliers: U4,
    zero_multipliers: U4,
}

#[cube]
impl TableWords {
    pub fn unread() -> TableWords {
        TableWords {
            scales: U4::new(0),
            zeros: U4::new(0),
            scale_multipliers: U4::new(0),
            zero_multipliers: U4::new(0),
        }
    }
}

/// A weight is `(code - zero) * scale + offset`.
#[derive(CubeType)]
pub struct Scaling {
    pub scale: F4,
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
