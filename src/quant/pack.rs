//! Lays out imported columns as panels.

use std::ops::Range;

use half::f16;

use crate::codes::{DType, MIN_GROUP, PANEL};
use crate::convert::Array;
use crate::error::Result;
use crate::heap;
use crate::op::{Blocks, Encoding, HALF_SCALE, Packed, Section};

/// About as much as is converted in a few milliseconds.
const SLAB_BYTES: usize = 1 << 20;

/// One column, as an importer gives it.
#[derive(Default)]
pub struct Column {
    /// Dense weights: the values in the encoding's dtype, end to end, in room for as many f32.
    pub values: Vec<u32>,
    /// Quantized weights: a byte for each code, as [`Blocks`] defines them.
    pub codes: Vec<u8>,
    pub scales: Vec<f32>,
    pub zeros: Vec<f32>,
    pub scale_multipliers: Vec<u8>,
    pub zero_multipliers: Vec<u8>,
}

impl Column {
    fn new(encoding: &Encoding, k: usize) -> Self {
        let Encoding::Quantized(blocks) = encoding else { return Self { values: vec![0; k], ..Self::default() } };
        let [entries, multipliers] = blocks.table_lengths(k);
        Self {
            values: Vec::new(),
            codes: vec![0; k.next_multiple_of(MIN_GROUP)],
            scales: vec![0.0; entries],
            zeros: vec![0.0; entries],
            scale_multipliers: vec![0; multipliers],
            zero_multipliers: vec![0; multipliers],
        }
    }
}

/// One of the caller's arrays, with `length` elements for each column.
pub struct Table {
    pub array: Array,
    pub length: usize,
    /// Whether a column's elements lie `n` apart, rather than together.
    pub strided: bool,
}

impl Table {
    fn column_bytes(&self) -> usize {
        self.length * self.array.element.size()
    }

    /// Reads `count` columns from `first` on into `slab`, each with its elements together.
    fn read(&self, n: usize, first: usize, count: usize, slab: &mut Vec<u8>) {
        slab.resize(count * self.column_bytes(), 0);
        match (self.strided, self.array.element.size()) {
            (false, _) => self.array.bytes.read(first * self.column_bytes(), slab),
            (true, 1) => self.transpose::<1>(n, first, count, slab),
            (true, 2) => self.transpose::<2>(n, first, count, slab),
            (true, _) => self.transpose::<4>(n, first, count, slab),
        }
    }

    fn transpose<const SIZE: usize>(&self, n: usize, first: usize, count: usize, slab: &mut [u8]) {
        const ROWS: usize = 16;
        let (slab, mut rows) = (slab.as_chunks_mut::<SIZE>().0, vec![[0; SIZE]; ROWS * count]);
        for start in (0..self.length).step_by(ROWS) {
            let height = ROWS.min(self.length - start);
            for (i, row) in rows.chunks_mut(count).take(height).enumerate() {
                self.array.bytes.read(((start + i) * n + first) * SIZE, row.as_flattened_mut());
            }
            for (j, column) in slab.chunks_mut(self.length).enumerate() {
                column[start..][..height].iter_mut().zip(rows.chunks(count)).for_each(|(to, row)| *to = row[j]);
            }
        }
    }
}

/// Fills a column from its bytes in each table.
pub type Decode = Box<dyn Fn(&[&[u8]], &mut Column) -> Result<()>>;

/// How a column gets from its tables to its panel.
pub enum Conversion {
    Decode(Decode),
    /// The commonest formats go straight from their one table to the lanes of their codes and of their scales.
    Repack(fn(&[u8], Lane, Lane)),
}

/// Weights of `[k, n]` in the caller's arrays, whose lengths have been checked.
pub struct Source {
    pub k: usize,
    pub n: usize,
    pub encoding: Encoding,
    tables: Vec<Table>,
    conversion: Conversion,
}

impl Source {
    pub fn new([k, n]: [usize; 2], encoding: Encoding, tables: Vec<Table>, conversion: Conversion) -> Self {
        Self { k, n, encoding, tables, conversion }
    }

    /// At least 1.
    pub fn panel_bytes(&self) -> u64 {
        Section::ALL.iter().map(|&section| self.encoding.panel_bytes(self.k, section)).sum::<u64>().max(1)
    }

    /// The columns that are converted at once.
    pub fn slab_columns(&self) -> usize {
        let widest = self.tables.iter().map(Table::column_bytes).max().unwrap_or(0).max(self.k).max(1);
        (SLAB_BYTES / widest / PANEL).clamp(1, 1024) * PANEL
    }

    /// The room for a slab of each table, its packed form, and one column.
    pub fn scratch_bytes(&self, columns: usize) -> usize {
        let column_bytes = self.tables.iter().map(|table| table.column_bytes() as u64).sum::<u64>()
            + self.panel_bytes() / PANEL as u64;
        let bytes = column_bytes * columns.next_multiple_of(PANEL) as u64 + 5 * self.k as u64;
        usize::try_from(bytes + heap::CALL_BYTES as u64).unwrap_or(usize::MAX)
    }
}

/// The scratch that converts slabs.
#[derive(Default)]
pub struct Packer {
    /// A slab of each table, and what it becomes in each section.
    slabs: [Vec<u8>; 3],
    packed: [Vec<u32>; Section::ALL.len()],
}

impl Packer {
    /// Lays out some columns of `source`, as `piece` will hold them in each section.
    pub fn pack(&mut self, source: &Source, columns: Range<usize>, piece: &mut Packed) -> Result<&mut [Vec<u32>]> {
        let (sections, count) = (piece.sections(), columns.len());
        let panel_words = Section::ALL.map(|section| sections[section].panel_bytes / 4);
        for (table, slab) in source.tables.iter().zip(&mut self.slabs) {
            table.read(source.n, columns.start, count, slab);
        }
        for (words, length) in self.packed.iter_mut().zip(panel_words) {
            words.clear();
            words.resize(length * count.div_ceil(PANEL), 0);
        }
        let mut column = Column::new(&source.encoding, source.k);
        for j in 0..count {
            let mut bytes: [&[u8]; 3] = [&[]; 3];
            for (bytes, (table, slab)) in bytes.iter_mut().zip(source.tables.iter().zip(&self.slabs)) {
                *bytes = &slab[j * table.column_bytes()..][..table.column_bytes()];
            }
            let lanes =
                Section::ALL.into_iter().zip(&mut self.packed).zip(panel_words).filter(|(_, length)| *length > 0);
            let mut lanes = lanes.map(|((section, words), length)| {
                (section, Lane { panel: &mut words[j / PANEL * length..][..length], index: j % PANEL })
            });
            match &source.conversion {
                Conversion::Decode(decode) => {
                    decode(&bytes, &mut column)?;
                    lanes.for_each(|(section, lane)| place(&mut piece.encoding, &column, section, lane));
                }
                Conversion::Repack(repack) => {
                    if let (Some((_, codes)), Some((_, scales))) = (lanes.next(), lanes.next()) {
                        repack(bytes[0], codes, scales);
                    }
                }
            }
        }
        Ok(&mut self.packed)
    }
}

/// Multiplies each by [`HALF_SCALE`], and gives whether all are still finite. If not, they are of no more use.
pub fn scale_halves(halves: &mut [u16]) -> bool {
    const EXPONENT: u16 = 0x7c00;
    const SHIFT: u16 = (HALF_SCALE as u16).ilog2() as u16;
    let greatest_exponent = halves.iter().fold(0, |greatest, half| greatest.max(half & EXPONENT));
    for half in halves {
        *half = match *half & EXPONENT {
            0 => f16::from_f32(f16::from_bits(*half).to_f32() * HALF_SCALE).to_bits(),
            _ => half.wrapping_add(SHIFT << 10),
        };
    }
    greatest_exponent < EXPONENT - (SHIFT << 10)
}

/// One column's place in a section of a panel.
pub struct Lane<'a> {
    panel: &'a mut [u32],
    index: usize,
}

impl<'a> Lane<'a> {
    /// The rows of the panel, and this column's place in each.
    #[inline(always)]
    pub fn rows<T: bytemuck::Pod>(self) -> (&'a mut [[T; PANEL]], usize) {
        // The remainder changes nothing, and spares a check of bounds.
        (bytemuck::cast_slice_mut::<u32, T>(self.panel).as_chunks_mut().0, self.index % PANEL)
    }

    fn fill<T: bytemuck::Pod>(self, items: impl Iterator<Item = T>) {
        let (rows, index) = self.rows();
        rows.iter_mut().zip(items).for_each(|(row, item)| row[index] = item);
    }

    /// Stores `bits` of each byte, from `low_bit` up, in as few words as hold them. A byte keeps its place in its word.
    fn fill_with_fields(self, bytes: &[u8], low_bit: usize, bits: usize) {
        let mask = u32::from_le_bytes([u8::MAX >> (8 - bits); 4]);
        let field = |(i, &four): (usize, &[u8; 4])| (u32::from_le_bytes(four) >> low_bit & mask) << (i * bits);
        self.fill(bytes.as_chunks().0.chunks(8 / bits).map(|fours| fours.iter().enumerate().map(field).sum::<u32>()));
    }

    fn fill_with_entries(self, entries: &[f32], dtype: DType) {
        match dtype {
            DType::F16 => self.fill(entries.iter().map(|&entry| f16::from_f32(entry))),
            _ => self.fill(entries.iter().copied()),
        }
    }
}

/// Stores a column's share of a section.
fn place(encoding: &mut Encoding, column: &Column, section: Section, lane: Lane) {
    let blocks: &mut Blocks = match encoding {
        Encoding::Dense(DType::F32) => return lane.fill(column.values.iter().copied()),
        Encoding::Dense(_) => return lane.fill(bytemuck::cast_slice::<_, u16>(&column.values).iter().copied()),
        Encoding::Quantized(blocks) => blocks,
    };
    let signed = || column.codes.iter().map(|code| code.cast_signed());
    match section {
        Section::Values if blocks.bits == 8 => {
            blocks.largest_code = signed().map(i8::unsigned_abs).fold(blocks.largest_code, u8::max);
            lane.fill(column.codes.as_chunks().0.iter().map(|&four| u32::from_le_bytes(four)));
        }
        Section::Values => {
            let (low_halves, pairs) = (|four| u32::from_le_bytes(four) & 0x0f0f_0f0f, column.codes.as_chunks().0);
            lane.fill(pairs.as_chunks().0.iter().map(|&[first, next]| low_halves(first) | low_halves(next) << 4));
        }
        Section::HighBits => lane.fill_with_fields(&column.codes, 4, blocks.high_bits()),
        Section::Scales => lane.fill_with_entries(&column.scales, blocks.table),
        Section::Zeros => lane.fill_with_entries(&column.zeros, blocks.table),
        Section::ScaleMultipliers => lane.fill_with_fields(&column.scale_multipliers, 0, 8),
        Section::ZeroMultipliers => lane.fill_with_fields(&column.zero_multipliers, 0, 8),
        Section::Sums => lane.fill([signed().map(i32::from).sum::<i32>()].into_iter()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_half_is_scaled_exactly_or_refused() {
        for bits in 0..=u16::MAX {
            let (mut halves, expected) = ([bits], f16::from_f32(f16::from_bits(bits).to_f32() * HALF_SCALE));
            let scaled = scale_halves(&mut halves).then_some(halves[0]);
            assert_eq!(scaled, expected.is_finite().then_some(expected.to_bits()), "{bits:#x}");
        }
    }
}
