//! Reading packed weights, one panel at a time.

use std::ops::Range;

use super::inputs::Inputs;
use super::reader::Reader;
use super::scratch::carve;
use super::simd::{V, constant, vectors};
use crate::codes::{DType, MIN_GROUP, PANEL, ZeroMode};
use crate::op::{Blocks, Encoding, Operand, Packed, Section, Source, Value};

/// One piece of weights, as a stage names it.
#[derive(Clone, Debug)]
pub struct Weights {
    pub packed: Packed,
    /// The buffer as floats: the values of dense weights, or the tables of quantized ones.
    pub floats: Operand,
}

pub struct WeightsReader<'a> {
    encoding: Encoding,
    floats: Reader<'a>,
    /// The start of each [`Section`] and its length for one panel, in bytes.
    sections: [(usize, usize); 4],
}

impl Weights {
    pub fn new(packed: &Packed) -> Self {
        let dtype = match packed.encoding {
            Encoding::Dense(dtype) => dtype,
            Encoding::Quantized(blocks) => blocks.table,
        };
        let source = Source::Value(Value::Buffer(packed.buffer));
        Self { packed: *packed, floats: Operand { source, dtype, ..Operand::float(0.0, 1) } }
    }

    /// How they are quantized, if they are.
    pub fn blocks(&self) -> Option<Blocks> {
        if let Encoding::Quantized(blocks) = self.packed.encoding { Some(blocks) } else { None }
    }

    /// Whether these are f32, which the kernel reads in place.
    pub fn is_direct(&self) -> bool {
        matches!(self.packed.encoding, Encoding::Dense(DType::F32))
    }

    pub fn reader<'a>(&'a self, inputs: &Inputs<'a>) -> WeightsReader<'a> {
        let mut sections = [(0, 0); 4];
        for section in [Section::Values, Section::Scales, Section::Zeros, Section::Sums] {
            sections[section as usize] = self.packed.section(section);
        }
        WeightsReader { encoding: self.packed.encoding, floats: inputs.reader(&self.floats, DType::F32), sections }
    }
}

/// The tables of some groups of a panel, two vectors a group.
pub struct Tables<'a> {
    blocks: Blocks,
    first_group: usize,
    scales: &'a [[V; 2]],
    /// Whichever the zero mode says, if either.
    zeros_or_offsets: &'a [[V; 2]],
}

impl Tables<'_> {
    /// The scales, zeros and offsets at `k`.
    #[inline(always)]
    pub fn at(&self, k: usize) -> [[V; 2]; 3] {
        let group = (k >> self.blocks.group_shift) - self.first_group;
        let (zero, none) = ([V::float(self.blocks.zero); 2], [V::ZERO; 2]);
        match self.blocks.zero_mode {
            ZeroMode::Shared => [self.scales[group], zero, none],
            ZeroMode::ZeroPoints => [self.scales[group], self.zeros_or_offsets[group], none],
            ZeroMode::Offsets => [self.scales[group], zero, self.zeros_or_offsets[group]],
        }
    }

    /// The scales at `k`, and what a code of 0 stands for once `bias` has been added to each code.
    #[inline(always)]
    pub fn linear(&self, k: usize, bias: V) -> [[V; 2]; 2] {
        let [scales, zeros, offsets] = self.at(k);
        [scales, [0, 1].map(|h| offsets[h].fsub(zeros[h].fadd(bias).fmul(scales[h])))]
    }
}

/// Code `e` of each word, as a float. `nibble` is 15 in each lane.
#[inline(always)]
pub fn code<const BITS: usize>(words: V, e: usize, nibble: V) -> V {
    let byte = 8 * (e % 4) as u32;
    match BITS {
        4 => words.shift_right(byte + 4 * (e / 4) as u32).and(nibble),
        _ => words.shift_left(24 - byte).shift_signed(24),
    }
    .int_to_float()
}

impl WeightsReader<'_> {
    pub fn blocks(&self) -> Blocks {
        match self.encoding {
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
        vectors(self.floats.words, at, words(depth.len().next_multiple_of(MIN_GROUP))).as_chunks().0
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
        let zeros_or_offsets = if blocks.zero_mode == ZeroMode::Shared { &[] } else { table(Section::Zeros) };
        Tables { blocks, first_group: groups.start, scales, zeros_or_offsets }
    }

    /// int8 weights: the sums of the codes of each column from `panel` on, and each one's zero, as f32.
    pub fn sums_and_zeros(&self, panel: usize, columns: usize) -> (&[V], Option<&[V]>) {
        let table = |section| vectors(self.floats.words, self.start(section, panel) / 4, columns);
        (table(Section::Sums), (self.blocks().zero_mode == ZeroMode::ZeroPoints).then(|| table(Section::Zeros)))
    }

    /// The words of f32 weights, from step `k` of `panel` on.
    pub fn dense_from(&self, panel: usize, k: usize) -> &[u32] {
        &self.floats.words[self.start(Section::Values, panel) / 4 + k * PANEL..]
    }

    /// Stores the values of a panel, two vectors a step, padded as `codes` are. The scratch is for `tables`.
    pub fn unpack(&self, panel: usize, depth: Range<usize>, into: &mut [V], scratch: &mut [V]) {
        let Encoding::Quantized(blocks) = self.encoding else {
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
