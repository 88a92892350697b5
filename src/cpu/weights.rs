//! Reading packed weights, one panel at a time.

use std::ops::Range;

use super::halves::Halves;
use super::inputs::Inputs;
use super::reader::Reader;
use super::scratch::carve;
use super::simd::{V, constant, four_times, vectors};
use super::tuning::product::gemv::LONG_PANEL;
use crate::codes::{DType, MIN_GROUP, PANEL, ZeroMode};
use crate::op::{Blocks, Encoding, Operand, Packed, Section, Sections, Source, Value};

/// One piece of weights, as a stage names it.
#[derive(Clone, Debug)]
pub struct Weights {
    pub packed: Packed,
    /// The buffer as floats: the values of dense weights, or the tables of quantized ones.
    pub floats: Operand,
}

pub struct WeightsReader<'a> {
    encoding: Encoding,
    pub halves: Option<Halves>,
    floats: Reader<'a>,
    sections: Sections,
}

impl Weights {
    pub fn new(packed: &Packed) -> Self {
        let dtype = packed.encoding.float_dtype();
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

    /// Whether one row is multiplied by these sooner in the gemv, which reads them in place and in order.
    pub fn suits_gemv(&self) -> bool {
        let has_short_panels = self.is_direct() && self.packed.k < LONG_PANEL;
        has_short_panels || self.blocks().is_some() || Halves::of(&self.packed).is_some()
    }

    pub fn reader<'a>(&'a self, inputs: &Inputs<'a>) -> WeightsReader<'a> {
        let sections = self.packed.sections();
        let (encoding, floats) = (self.packed.encoding, inputs.reader(&self.floats, DType::F32));
        WeightsReader { encoding, halves: Halves::of(&self.packed), floats, sections }
    }
}

/// The tables of some groups of a panel, two vectors a group.
#[derive(Clone, Copy)]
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

    /// Adds the products of some values with the weights of the group at `k` to `sums`, given their products with its
    /// codes and their `total`.
    #[inline(always)]
    pub fn add_scaled(&self, k: usize, dots: [V; 2], total: V, sums: [V; 2]) -> [V; 2] {
        let group = (k >> self.blocks.group_shift) - self.first_group;
        let add = |zeros: [V; 2], sums: [V; 2]| {
            [0, 1].map(|h| dots[h].fsub(zeros[h].fmul(total)).madd(self.scales[group][h], sums[h]))
        };
        let shared = [V::float(self.blocks.zero); 2];
        match self.blocks.zero_mode {
            ZeroMode::Shared => add(shared, sums),
            ZeroMode::ZeroPoints => add(self.zeros_or_offsets[group], sums),
            ZeroMode::Offsets => add(shared, [0, 1].map(|h| self.zeros_or_offsets[group][h].madd(total, sums[h]))),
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
    pub fn is_quantized(&self) -> bool {
        matches!(self.encoding, Encoding::Quantized(_))
    }

    pub fn blocks(&self) -> Blocks {
        match self.encoding {
            Encoding::Quantized(blocks) => blocks,
            Encoding::Dense(_) => unreachable!("planned for quantized weights"),
        }
    }

    #[inline]
    fn start(&self, section: Section, panel: usize) -> usize {
        self.sections[section].start + panel * self.sections[section].panel_bytes
    }

    /// Some rows of a section of floats, as f32.
    #[inline]
    fn rows<'a>(&'a self, section: Section, panel: usize, rows: Range<usize>, scratch: &'a mut [V]) -> &'a [V] {
        if let Some(halves) = self.halves {
            return halves.widener().widen_all(self.half_rows(section, panel, rows), scratch);
        }
        let at = self.start(section, panel) / self.floats.operand.dtype.size();
        self.floats.run(at + rows.start * PANEL, 1, rows.len() * PANEL, scratch)
    }

    /// Some rows of a section of 16-bit floats, a vector each.
    #[inline]
    pub fn half_rows(&self, section: Section, panel: usize, rows: Range<usize>) -> &[V] {
        vectors(self.floats.words, self.start(section, panel) / 4 + 4 * rows.start, 4 * rows.len())
    }

    /// Some rows of a section whose items are words.
    #[inline]
    fn word_rows(&self, section: Section, panel: usize, rows: Range<usize>) -> &[[V; 2]] {
        let at = self.start(section, panel) / 4 + rows.start * PANEL;
        vectors(self.floats.words, at, rows.len() * PANEL).as_chunks().0
    }

    /// The rows of words that hold `depth`, which starts on a multiple of [`MIN_GROUP`] and is padded to one. Codes of 5
    /// or 6 bits become bytes, in room that is taken from `scratch`.
    #[inline]
    pub fn codes<'a>(&'a self, panel: usize, depth: &Range<usize>, scratch: &mut &'a mut [V]) -> &'a [[V; 2]] {
        let (blocks, end) = (self.blocks(), depth.end.next_multiple_of(MIN_GROUP));
        let rows = |bits: usize| depth.start * bits / 32..(end * bits).div_ceil(32);
        let values = self.word_rows(Section::Values, panel, rows(blocks.bits - blocks.high_bits()));
        if blocks.high_bits() == 0 {
            return values;
        }
        let high = self.word_rows(Section::HighBits, panel, rows(blocks.high_bits()));
        let bytes = carve(scratch, 2 * values.len() * PANEL).as_chunks_mut().0;
        let join = if blocks.bits == 5 { join_bits::<1> } else { join_bits::<2> };
        join(values, high, depth.start % 32 / MIN_GROUP, bytes);
        bytes
    }

    /// It needs two words of scratch for each step of `depth`, and a few more.
    #[inline]
    pub fn tables<'a>(&'a self, panel: usize, depth: &Range<usize>, mut scratch: &'a mut [V]) -> Tables<'a> {
        let blocks = self.blocks();
        let covering = |shift: u32| depth.start >> shift..(depth.end.saturating_sub(1) >> shift) + 1;
        let entries = covering(blocks.entry_shift());
        let groups_shift = blocks.entry_shift() - blocks.group_shift;
        let groups = entries.start << groups_shift..entries.end << groups_shift;
        let mut table = |section, multipliers| {
            let room = carve(&mut scratch, entries.len() * PANEL);
            let entries = self.rows(section, panel, entries.clone(), room).as_chunks().0;
            if !blocks.has_multipliers {
                return entries;
            }
            let multipliers = self.word_rows(multipliers, panel, groups.start / 4..groups.end / 4);
            multiply_entries(entries, multipliers, carve(&mut scratch, groups.len() * PANEL).as_chunks_mut().0)
        };
        let scales = table(Section::Scales, Section::ScaleMultipliers);
        let is_shared = blocks.zero_mode == ZeroMode::Shared;
        let zeros_or_offsets = if is_shared { &[] } else { table(Section::Zeros, Section::ZeroMultipliers) };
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

    /// Stores the values of a panel, two vectors a step, padded as `codes` are. The scratch is for `codes` and `tables`.
    pub fn unpack<'a>(&'a self, panel: usize, depth: Range<usize>, into: &mut [V], mut scratch: &'a mut [V]) {
        let Encoding::Quantized(blocks) = self.encoding else {
            if let Some(halves) = self.halves {
                halves.widener().widen_all(self.half_rows(Section::Values, panel, depth), into);
                return;
            }
            let at = self.start(Section::Values, panel) / self.floats.operand.dtype.size();
            self.floats.copy(at + depth.start * PANEL, 1, depth.len() * PANEL, into);
            return;
        };
        let dequantize = if blocks.bits == 4 { dequantize::<4> } else { dequantize::<8> };
        dequantize(
            self.codes(panel, &depth, &mut scratch),
            &self.tables(panel, &depth, scratch),
            depth.start,
            into.as_chunks_mut().0,
        );
    }
}

/// Makes bytes of codes from their nibbles and their `HIGH` other bits. A word of single bits serves two runs of
/// [`MIN_GROUP`] codes, and `first_run` says which of them the nibbles start at.
#[inline(never)]
fn join_bits<const HIGH: u32>(nibbles: &[[V; 2]], high: &[[V; 2]], first_run: usize, bytes: &mut [[V; 2]]) {
    let (low_mask, high_mask) = (constant!(0x0f0f_0f0f), constant!(((1 << HIGH) - 1) * 0x1010_1010));
    for (run, (bytes, nibbles)) in bytes.as_chunks_mut::<4>().0.iter_mut().zip(nibbles.as_chunks::<2>().0).enumerate() {
        let high = match (HIGH, first_run + run) {
            (1, run) => high[run / 2].map(|bits| bits.shift_right(4 * (run as u32 % 2))),
            _ => high[run],
        };
        four_times!(quad => {
            let first_bit = HIGH * quad as u32;
            bytes[quad] = [0, 1].map(|h| {
                let low = nibbles[quad / 2][h].shift_right(4 * (quad as u32 % 2)).and(low_mask);
                let raised = if first_bit <= 4 { high[h].shift_left(4 - first_bit) } else { high[h].shift_right(first_bit - 4) };
                low.or(raised.and(high_mask))
            });
        });
    }
}

/// Gives each group of some super-blocks its own entry.
#[inline(never)]
fn multiply_entries<'a>(entries: &[[V; 2]], multipliers: &[[V; 2]], into: &'a mut [[V; 2]]) -> &'a [[V; 2]] {
    let rows_per_entry = multipliers.len() / entries.len();
    let mut fours = into.as_chunks_mut::<4>().0.iter_mut();
    for (entry, rows) in entries.iter().zip(multipliers.chunks_exact(rows_per_entry)) {
        for (words, four) in rows.iter().zip(&mut fours) {
            four_times!(e => { four[e] = [0, 1].map(|h| code::<8>(words[h], e, V::ZERO).fmul(entry[h])) });
        }
    }
    into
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
