//! Reading a view, four elements at a time.
//!
//! Kernels read past edges and mask what matters. WGSL would allow a trap there, but browsers clamp or give zero.

use cubecl::prelude::*;
use webgemm_abi::kernels::Access;

use crate::arguments::{View, ViewExpand};
use crate::dtypes::{from_half, halves};
use crate::lanes::{F4, I4, U4, bits, floats, four, ints, ramp};

#[cube]
impl View {
    /// This view's lane of what its `Axes` gave.
    pub fn pick(self, lanes: U4) -> u32 {
        self.strides().pick(lanes)
    }

    /// Where its first element is.
    pub fn offset(self) -> u32 {
        self.strides().offset()
    }

    /// Where it is at `index` of its one outer axis.
    pub fn start_of(self, index: u32) -> u32 {
        self.strides().start_of(index)
    }

    /// The stride of the last axis.
    pub fn step(self) -> u32 {
        self.strides().step()
    }

    /// The stride of the last axis but one.
    pub fn row_step(self) -> u32 {
        self.strides().row_step()
    }

    /// The places of four elements of a row. `firsts` is from the view's `Axes`.
    pub fn along_row(self, firsts: U4) -> U4 {
        ramp(self.pick(firsts), self.step())
    }

    /// Four elements, each widened to 32 bits.
    pub fn read(self, at: U4) -> U4 {
        let (raw, dtype) = (self.fetch(at), self.dtype());
        let mut value = self.decode_floats(raw, at, false);
        if dtype.is_narrow_integer() {
            // Each element is raised to the top of its lane, and then shifted down with or without its sign.
            let width = 32 >> dtype.packing_shift();
            let raised = raw << (U4::new(32 - width) - at * U4::new(width) % U4::new(32));
            value = raised >> U4::new(32 - width);
            if dtype.is_signed() {
                value = bits::<i32>(ints(raised) >> I4::new((32 - width) as i32));
            }
        }
        value
    }

    /// As `read`, in less text, for a view of floats.
    pub fn read_floats(self, at: U4) -> F4 {
        floats(self.read_float_bits(at))
    }

    /// Four floats that have not been through an f32 value, in which WGSL need not keep an infinity.
    pub fn read_float_bits(self, at: U4) -> U4 {
        self.decode_floats(self.fetch(at), at, false)
    }

    /// The words that hold four elements. It does not look at them, so a load can stay in flight until they are decoded.
    pub fn fetch(self, at: U4) -> U4 {
        let (buffer, access) = (self.buffer(), self.access());
        let (is_broadcast, is_aligned) = (access.is(Access::Broadcast), access.is(Access::Aligned));
        let is_narrow_integer = self.dtype().is_narrow_integer();
        let words = at >> U4::new(self.dtype().packing_shift());
        // A constant's value is in the place of its offset.
        let mut raw = at;
        if access.is(Access::Scattered) {
            raw = four::<u32>(
                buffer.word(words.extract(0usize)),
                buffer.word(words.extract(1usize)),
                buffer.word(words.extract(2usize)),
                buffer.word(words.extract(3usize)),
            );
        } else if is_broadcast || is_aligned && is_narrow_integer {
            // Each pair of elements shares a word.
            let front = buffer.word(words.extract(0usize));
            let back = buffer.word(words.extract(2usize));
            raw = four::<u32>(front, front, back, back);
        } else if is_aligned {
            raw = buffer.quad(words.extract(0usize) / 4);
        }
        raw
    }

    /// The bits of four f32, from what `fetch` gave for `at`. `unpacks_f16` is faster, and may lose NaN and infinities.
    pub fn decode_floats(self, raw: U4, at: U4, unpacks_f16: bool) -> U4 {
        let mut value = raw;
        for half in comptime!(halves()) {
            if self.dtype().is(half) {
                value = from_half(self.raise_halves(raw, at), unpacks_f16, half);
            }
        }
        value
    }

    /// Each of four 16-bit elements in the high half of a lane, from what `fetch` gave for `at`.
    fn raise_halves(self, raw: U4, at: U4) -> U4 {
        // An aligned fetch brings eight halves. Any other brings the word of each.
        let upper = at.extract(0usize) % 8 == 4;
        let front = select(upper, raw.extract(2usize), raw.extract(0usize));
        let back = select(upper, raw.extract(3usize), raw.extract(1usize));
        let from_quad = four::<u32>(front << 16, front, back << 16, back);
        let from_words = raw << ((at + U4::new(1)) % U4::new(2) * U4::new(16));
        select(self.access().is(Access::Aligned), from_quad, from_words)
    }
}
