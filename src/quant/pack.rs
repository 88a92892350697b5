//! Lays out imported columns as panels, a slab at a time, so that scratch stays small whatever the weights' size.

use half::f16;

use super::weights::Weights;
use crate::backend::Backend;
use crate::codes::{DType, MIN_GROUP, PANEL, ZeroMode};
use crate::convert::Array;
use crate::engine::{Engine, MAX_ELEMENTS};
use crate::ensure;
use crate::error::{Result, TOO_LARGE};
use crate::heap;
use crate::op::{Blocks, Encoding, Packed, Section};
use crate::pool::Purpose;

const SLAB_BYTES: usize = 1 << 20;
/// The longest K. One panel is converted at once, and this keeps it within 128 MiB.
const MAX_DEPTH: usize = 1 << 22;

/// One column, as an importer gives it.
#[derive(Default)]
pub struct Column {
    /// Dense weights: the bits of each value, in the encoding's dtype.
    pub values: Vec<u32>,
    /// Quantized weights: a byte for each code, as [`Blocks`] defines them.
    pub codes: Vec<u8>,
    pub scales: Vec<f32>,
    pub zeros: Vec<f32>,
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
    let panel_bytes = encoding.panel_bytes(k).iter().sum::<u64>().max(1);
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

    let groups = encoding.groups(k);
    let (mut column, mut slabs) = (Column::default(), vec![Vec::new(); tables.len()]);
    match encoding {
        Encoding::Dense(_) => column.values.resize(k, 0),
        Encoding::Quantized(_) => column.codes.resize(k.next_multiple_of(MIN_GROUP), 0),
    }
    (column.scales, column.zeros) = (vec![0.0; groups], vec![0.0; groups]);
    let mut weights = Weights { k, n, pieces: Vec::new(), storage: Vec::new() };
    let mut sections =
        [Section::Values, Section::Scales, Section::Zeros, Section::Sums].map(|s| (s, Vec::<u32>::new()));

    for first_column in (0..n.max(1)).step_by(piece_columns) {
        let columns = piece_columns.min(n - first_column);
        let storage = engine.allocate(columns.div_ceil(PANEL) * panel_bytes as usize, Purpose::Weights)?;
        engine.require_room(scratch_bytes)?;
        let mut piece = Packed { buffer: storage.buffer(), encoding, k, first_column, columns };
        for start in (0..columns).step_by(slab_columns) {
            let count = slab_columns.min(columns - start);
            tables.iter().zip(&mut slabs).for_each(|(table, slab)| table.read(n, first_column + start, count, slab));
            for (section, words) in &mut sections {
                words.clear();
                words.resize(piece.section(*section).1 / 4 * count.div_ceil(PANEL), 0);
            }
            for j in 0..count {
                let mut sources: [&[u8]; 3] = [&[]; 3];
                for (source, (table, slab)) in sources.iter_mut().zip(tables.iter().zip(&slabs)) {
                    *source = &slab[j * table.column_bytes()..][..table.column_bytes()];
                }
                decode(&sources, &mut column)?;
                let panel = sections.each_mut().map(|(section, words)| {
                    let length = piece.section(*section).1 / 4;
                    &mut words[j / PANEL * length..][..length]
                });
                place(&mut piece.encoding, &column, panel, j % PANEL);
            }
            for (section, words) in sections.iter().filter(|section| !section.1.is_empty()) {
                let (offset, each) = piece.section(*section);
                engine.backend.write(piece.buffer, offset + start / PANEL * each, bytemuck::cast_slice(words));
            }
        }
        weights.pieces.push(piece);
        weights.storage.push(storage);
    }
    Ok(weights)
}

/// Stores a column in one lane of a panel's sections.
fn place(encoding: &mut Encoding, column: &Column, [values, scales, zeros, sums]: [&mut [u32]; 4], lane: usize) {
    fn spread<T: bytemuck::Pod>(panel: &mut [u32], lane: usize, items: impl Iterator<Item = T>) {
        let rows = bytemuck::cast_slice_mut::<u32, T>(panel).as_chunks_mut::<PANEL>().0;
        rows.iter_mut().zip(items).for_each(|(row, item)| row[lane] = item);
    }
    let blocks: &mut Blocks = match encoding {
        Encoding::Dense(DType::F16) => return spread(values, lane, column.values.iter().map(|&bits| bits as u16)),
        Encoding::Dense(_) => return spread(values, lane, column.values.iter().copied()),
        Encoding::Quantized(blocks) => blocks,
    };
    let words = column.codes.as_chunks().0;
    if blocks.bits == 4 {
        let pairs = words.as_chunks().0.iter();
        spread(values, lane, pairs.map(|&[low, high]| u32::from_le_bytes(low) | u32::from_le_bytes(high) << 4));
    } else {
        spread(values, lane, words.iter().map(|&word| u32::from_le_bytes(word)));
        blocks.small_codes &= column.codes.iter().all(|&code| (code as i8).unsigned_abs() <= 64);
    }
    let tables = [(scales, &column.scales), (zeros, &column.zeros)];
    for (panel, table) in tables.into_iter().take(if blocks.zero_mode == ZeroMode::Shared { 1 } else { 2 }) {
        match blocks.table {
            DType::F16 => spread(panel, lane, table.iter().map(|&value| f16::from_f32(value))),
            _ => spread(panel, lane, table.iter().copied()),
        }
    }
    if blocks.has_sums {
        sums[lane] = column.codes.iter().map(|&code| i32::from(code as i8)).sum::<i32>() as u32;
    }
}
