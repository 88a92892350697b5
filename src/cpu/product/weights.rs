//! Reading packed weights, one panel at a time.

use std::ops::Range;

use crate::codes::{DType, MIN_GROUP, PANEL, Second};
use crate::cpu::Planner;
use crate::cpu::access::Reader;
use crate::cpu::queue::carve;
use crate::cpu::simd::{V, constant, vectors};
use crate::op::{Operand, Source};
use crate::quant::{Blocks, Encoding, Packed, Section};

pub struct WeightsReader {
    pub packed: Packed,
    /// The buffer as floats: the values of dense weights, or the tables of quantized ones.
    floats: Reader,
    /// The start of each [`Section`] and its length for one panel, in bytes.
    sections: [(usize, usize); 4],
}

/// The scales and the second table of some groups of a panel, two vectors a group.
pub struct Tables<'a> {
    blocks: Blocks,
    first_group: usize,
    scales: &'a [[V; 2]],
    second: &'a [[V; 2]],
}

impl Tables<'_> {
    /// The scales, zeros and offsets at `k`.
    #[inline(always)]
    pub fn at(&self, k: usize) -> [[V; 2]; 3] {
        let group = (k >> self.blocks.group_shift) - self.first_group;
        let (zero, none) = ([V::float(self.blocks.zero); 2], [V::ZERO; 2]);
        match self.blocks.second {
            Second::Absent => [self.scales[group], zero, none],
            Second::Zeros => [self.scales[group], self.second[group], none],
            Second::Offsets => [self.scales[group], zero, self.second[group]],
        }
    }

    /// The scales at `k`, and what a code of 0 stands for.
    #[inline(always)]
    pub fn linear(&self, k: usize, bias: V) -> [[V; 2]; 2] {
        let [scales, zeros, offsets] = self.at(k);
        [scales, [0, 1].map(|h| offsets[h].fsub(zeros[h].fadd(bias).fmul(scales[h])))]
    }
}

/// Code `e` of each word, as a float.
#[inline(always)]
pub fn code<const BITS: usize>(words: V, e: usize, nibble: V) -> V {
    let byte = 8 * (e % 4) as u32;
    match BITS {
        4 => words.shift_right(byte + 4 * (e / 4) as u32).and(nibble),
        _ => words.shift_left(24 - byte).shift_signed(24),
    }
    .int_to_float()
}

impl WeightsReader {
    pub(in crate::cpu) fn new(planner: &Planner, packed: &Packed) -> Self {
        let dtype = match packed.encoding {
            Encoding::Dense(dtype) => dtype,
            Encoding::Quantized(blocks) => blocks.table,
        };
        let operand = Operand { source: Source::Buffer(packed.buffer), dtype, ..Operand::float(0.0, 1) };
        let sections = [Section::Values, Section::Scales, Section::Second, Section::Sums].map(|s| packed.section(s));
        Self { packed: *packed, floats: planner.reader(&operand, DType::F32), sections }
    }

    pub fn blocks(&self) -> Blocks {
        match self.packed.encoding {
            Encoding::Quantized(blocks) => blocks,
            Encoding::Dense(_) => unreachable!("planned for quantized weights"),
        }
    }

    #[inline]
    fn start(&self, section: Section, panel: usize) -> usize {
        let (start, each) = self.sections[section as usize];
        start + panel * each
    }

    #[inline]
    fn rows<'a>(&'a self, section: Section, panel: usize, rows: Range<usize>, scratch: &'a mut [V]) -> &'a [V] {
        let at = self.start(section, panel) / self.floats.operand.dtype.size();
        self.floats.run(at + rows.start * PANEL, 1, rows.len() * PANEL, scratch)
    }

    /// The rows of words that hold `depth`, which starts on a multiple of [`MIN_GROUP`] and is padded to one.
    #[inline]
    pub fn codes(&self, panel: usize, depth: &Range<usize>) -> &[[V; 2]] {
        let words = |codes: usize| codes * self.blocks().bits / 32 * PANEL;
        let at = self.start(Section::Values, panel) / 4 + words(depth.start);
        vectors(self.floats.region.view(), at, words(depth.len().next_multiple_of(MIN_GROUP))).as_chunks().0
    }

    /// It needs a word of scratch for each step of `depth`.
    #[inline]
    pub fn tables<'a>(&'a self, panel: usize, depth: &Range<usize>, mut scratch: &'a mut [V]) -> Tables<'a> {
        let blocks = self.blocks();
        let groups = depth.start >> blocks.group_shift..(depth.end.saturating_sub(1) >> blocks.group_shift) + 1;
        let mut table = |section| {
            self.rows(section, panel, groups.clone(), carve(&mut scratch, groups.len() * PANEL)).as_chunks().0
        };
        let scales = table(Section::Scales);
        let second = if blocks.second == Second::Absent { &[] } else { table(Section::Second) };
        Tables { blocks, first_group: groups.start, scales, second }
    }

    /// int8 weights: the sums of the codes of each column from `panel` on, and each one's zero, as f32.
    pub fn sums_and_zeros(&self, panel: usize, columns: usize) -> (&[V], Option<&[V]>) {
        let table = |section| vectors(self.floats.region.view(), self.start(section, panel) / 4, columns);
        (table(Section::Sums), (self.blocks().second == Second::Zeros).then(|| table(Section::Second)))
    }

    /// Whether these are f32, which the kernel reads in place.
    pub fn is_direct(&self) -> bool {
        matches!(self.packed.encoding, Encoding::Dense(DType::F32))
    }

    /// The words of f32 weights, from step `k` of `panel` on.
    pub fn dense_from(&self, panel: usize, k: usize) -> &[u32] {
        &self.floats.region.view()[self.start(Section::Values, panel) / 4 + k * PANEL..]
    }

    /// Stores the values of a panel, two vectors a step, padded as `codes` are. The scratch is for `tables`.
    pub fn unpack(&self, panel: usize, depth: Range<usize>, into: &mut [V], scratch: &mut [V]) {
        let Encoding::Quantized(blocks) = self.packed.encoding else {
            let at = self.start(Section::Values, panel) / self.floats.operand.dtype.size();
            self.floats.copy(at + depth.start * PANEL, 1, depth.len() * PANEL, into);
            return;
        };
        let dequantize = if blocks.bits == 4 { dequantize::<4> } else { dequantize::<8> };
        dequantize(
            self.codes(panel, &depth),
            &self.tables(panel, &depth, scratch),
            depth.start,
            into.as_chunks_mut().0,
        );
    }
}

#[inline(never)]
fn dequantize<const BITS: usize>(codes: &[[V; 2]], tables: &Tables, first_k: usize, values: &mut [[V; 2]]) {
    let (per_word, nibble) = (32 / BITS, constant!(15));
    for (row, (words, steps)) in codes.iter().zip(values.chunks_exact_mut(per_word)).enumerate() {
        let [scales, zeros, offsets] = tables.at(first_k + row * per_word);
        for (e, step) in steps.iter_mut().enumerate() {
            *step = [0, 1].map(|h| code::<BITS>(words[h], e, nibble).fsub(zeros[h]).madd(scales[h], offsets[h]));
        }
    }
}
