//! Lays out imported columns as panels, a slab at a time, so that scratch stays small whatever the weights' size.

use half::f16;

use super::weights::Weights;
use crate::backend::Backend;
use crate::codes::{DType, MIN_GROUP, PANEL};
use crate::convert::Array;
use crate::engine::{Device, Engine, MAX_ELEMENTS};
use crate::ensure;
use crate::error::{Result, TOO_LARGE};
use crate::heap;
use crate::op::{Blocks, Encoding, HALF_SCALE, Packed, Section};
use crate::pool::Purpose;

const SLAB_BYTES: usize = 1 << 20;
/// The longest K. One panel is converted at once, and this keeps it within 128 MiB.
const MAX_DEPTH: usize = 1 << 22;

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
#[derive(Clone, Copy)]
pub struct Table<'a> {
    pub array: Array<'a>,
    pub length: usize,
    /// Whether a column's elements lie `n` apart, rather than together.
    pub strided: bool,
}

impl Table<'_> {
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
pub type Decode<'a> = &'a dyn Fn(&[&[u8]], &mut Column) -> Result<()>;

/// Builds weights of `[k, n]` from `tables`, whose lengths have been checked.
pub fn import(
    engine: &mut Engine,
    [k, n]: [usize; 2],
    encoding: Encoding,
    tables: &[Table],
    decode: Decode,
) -> Result<Weights> {
    let panel_bytes = Section::ALL.iter().map(|&section| encoding.panel_bytes(k, section)).sum::<u64>().max(1);
    let limit = engine.backend.max_buffer_bytes();
    ensure!(k <= MAX_DEPTH && panel_bytes <= limit as u64, TOO_LARGE, "k is {k}, over the limit of {MAX_DEPTH}");
    let piece_columns = (limit / panel_bytes as usize).min(MAX_ELEMENTS / PANEL) * PANEL;
    let widest = tables.iter().map(Table::column_bytes).max().unwrap_or(0).max(k).max(1);
    let slab_columns = (SLAB_BYTES / widest / PANEL).clamp(1, 1024) * PANEL;

    // A slab of each table, its packed form, and one column.
    let slab_bytes = tables.iter().map(|table| table.column_bytes() as u64).sum::<u64>() + panel_bytes / PANEL as u64;
    let scratch_bytes = slab_bytes * slab_columns.min(n.next_multiple_of(PANEL)) as u64 + 5 * k as u64;
    let scratch_bytes = usize::try_from(scratch_bytes + heap::CALL_BYTES as u64).unwrap_or(usize::MAX);
    engine.require_room(scratch_bytes)?;

    let (column, slabs) = (Column::new(&encoding, k), vec![Vec::new(); tables.len()]);
    let mut packer = Packer { tables, decode, n, slab_columns, column, slabs, packed: Default::default() };
    let mut weights = Weights { k, n, pieces: Vec::new(), storage: Vec::new() };
    for first_column in (0..n.max(1)).step_by(piece_columns) {
        let columns = piece_columns.min(n - first_column);
        let storage = engine.allocate(columns.div_ceil(PANEL) * panel_bytes as usize, Purpose::Weights)?;
        engine.require_room(scratch_bytes)?;
        let has_scaled_halves = Device::WIDENS_F16_SLOWLY && encoding.float_dtype() == DType::F16;
        let mut piece = Packed { buffer: storage.buffer(), encoding, has_scaled_halves, k, first_column, columns };
        if !packer.fill(engine, &mut piece)? {
            piece.has_scaled_halves = false;
            packer.fill(engine, &mut piece)?;
        }
        weights.pieces.push(piece);
        weights.storage.push(storage);
    }
    Ok(weights)
}

/// The source of some weights, and the scratch that converts it.
struct Packer<'a> {
    tables: &'a [Table<'a>],
    decode: Decode<'a>,
    n: usize,
    slab_columns: usize,
    column: Column,
    /// A slab of each table, and what it becomes in each section.
    slabs: Vec<Vec<u8>>,
    packed: [Vec<u32>; Section::ALL.len()],
}

impl Packer<'_> {
    /// Gives false, and stops, if the piece has a half that is too large to be scaled.
    fn fill(&mut self, engine: &mut Engine, piece: &mut Packed) -> Result<bool> {
        let sections = piece.sections();
        for start in (0..piece.columns).step_by(self.slab_columns) {
            self.pack_slab(piece, start, self.slab_columns.min(piece.columns - start))?;
            for (section, words) in
                Section::ALL.into_iter().zip(&mut self.packed).filter(|(_, words)| !words.is_empty())
            {
                let is_scaled = piece.has_scaled_halves && piece.encoding.has_floats_in(section);
                if is_scaled && !scale_halves(bytemuck::cast_slice_mut(words)) {
                    return Ok(false);
                }
                let offset = sections[section].start + start / PANEL * sections[section].panel_bytes;
                engine.backend.write(piece.buffer, offset, bytemuck::cast_slice(words));
            }
        }
        Ok(true)
    }

    /// Lays out `count` of the piece's columns, from `start` on.
    fn pack_slab(&mut self, piece: &mut Packed, start: usize, count: usize) -> Result<()> {
        let sections = piece.sections();
        let panel_words = Section::ALL.map(|section| sections[section].panel_bytes / 4);
        for (table, slab) in self.tables.iter().zip(&mut self.slabs) {
            table.read(self.n, piece.first_column + start, count, slab);
        }
        for (words, length) in self.packed.iter_mut().zip(panel_words) {
            words.clear();
            words.resize(length * count.div_ceil(PANEL), 0);
        }
        for j in 0..count {
            let mut sources: [&[u8]; 3] = [&[]; 3];
            for (source, (table, slab)) in sources.iter_mut().zip(self.tables.iter().zip(&self.slabs)) {
                *source = &slab[j * table.column_bytes()..][..table.column_bytes()];
            }
            (self.decode)(&sources, &mut self.column)?;
            for ((section, words), length) in Section::ALL.into_iter().zip(&mut self.packed).zip(panel_words) {
                if length > 0 {
                    let lane = Lane { panel: &mut words[j / PANEL * length..][..length], index: j % PANEL };
                    place(&mut piece.encoding, &self.column, section, lane);
                }
            }
        }
        Ok(())
    }
}

/// Multiplies each by [`HALF_SCALE`], and gives whether all are still finite. If not, they are of no more use.
fn scale_halves(halves: &mut [u16]) -> bool {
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
struct Lane<'a> {
    panel: &'a mut [u32],
    index: usize,
}

impl Lane<'_> {
    fn fill<T: bytemuck::Pod>(self, items: impl Iterator<Item = T>) {
        let rows = bytemuck::cast_slice_mut::<u32, T>(self.panel).as_chunks_mut::<PANEL>().0;
        for (row, item) in rows.iter_mut().zip(items) {
            // The remainder changes nothing, and spares a check of bounds.
            row[self.index % PANEL] = item;
        }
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
