//! An import in progress. Each step converts one slab of columns, so that the page can run between steps, and scratch
//! stays small whatever the weights' size.

use super::pack::{Packer, Source, scale_halves};
use super::weights::Weights;
use crate::backend::Backend;
use crate::codes::{DType, PANEL};
use crate::engine::{Device, Engine, MAX_ELEMENTS};
use crate::ensure;
use crate::error::{MISMATCH, Result, TOO_LARGE};
use crate::op::{Packed, Section};
use crate::pool::Purpose;

/// The longest K. One panel is converted at once, and this keeps it within 128 MiB.
const MAX_DEPTH: usize = 1 << 22;

/// Its sources are joined along N.
#[derive(Default)]
pub struct Import {
    sources: Vec<Source>,
    /// The pieces so far, the last of which is being filled.
    weights: Weights,
    /// The columns of all the sources that are done.
    done: usize,
    packer: Packer,
}

impl Import {
    pub fn add(&mut self, engine: &Engine, source: Source) -> Result<()> {
        let (k, n) = (source.k, self.weights.n + source.n);
        let fits = k <= MAX_DEPTH && source.panel_bytes() <= engine.backend.max_buffer_bytes() as u64;
        ensure!(fits, TOO_LARGE, "k is {k}, over the limit of {MAX_DEPTH}");
        let first_k = self.sources.first().map_or(k, |first| first.k);
        ensure!(k == first_k, MISMATCH, "k is {k} in source {}, but {first_k} in the first", self.sources.len());
        ensure!(n <= MAX_ELEMENTS, TOO_LARGE, "the sources' n adds up to {n}, over the limit of {MAX_ELEMENTS}");
        (self.weights.k, self.weights.n) = (k, n);
        self.sources.push(source);
        Ok(())
    }

    /// Does a little more, and gives the weights once they are complete. It must have a source.
    pub fn step(&mut self, engine: &mut Engine) -> Result<Option<Weights>> {
        let (index, column) = self.place_of(self.done);
        if self.weights.pieces.last().is_none_or(|piece| piece.first_column + piece.columns == self.done) {
            self.add_piece(engine, index, column)?;
        }
        if self.done < self.weights.n {
            self.fill_slab(engine, index, column)?;
        }
        Ok((self.done == self.weights.n).then(|| std::mem::take(&mut self.weights)))
    }

    /// The source that has a column of the whole, and its own number for that column.
    fn place_of(&self, mut column: usize) -> (usize, usize) {
        for (index, source) in self.sources.iter().enumerate() {
            if column < source.n {
                return (index, column);
            }
            column -= source.n;
        }
        (0, 0)
    }

    /// Starts a piece at a column of a source. It goes on into the sources after that, while they continue its panels.
    fn add_piece(&mut self, engine: &mut Engine, index: usize, column: usize) -> Result<()> {
        let source @ &Source { k, encoding, .. } = &self.sources[index];
        let mut columns = source.n - column;
        for next in &self.sources[index + 1..] {
            if next.encoding != encoding || !columns.is_multiple_of(PANEL) {
                break;
            }
            columns += next.n;
        }
        let panel_bytes = source.panel_bytes() as usize;
        let columns = columns.min((engine.backend.max_buffer_bytes() / panel_bytes).min(MAX_ELEMENTS / PANEL) * PANEL);
        let storage = engine.allocate(columns.div_ceil(PANEL) * panel_bytes, Purpose::Weights)?;
        let has_scaled_halves = Device::WIDENS_F16_SLOWLY && encoding.float_dtype() == DType::F16;
        let (buffer, first_column) = (storage.buffer(), self.done);
        self.weights.pieces.push(Packed { buffer, encoding, has_scaled_halves, k, first_column, columns });
        self.weights.storage.push(storage);
        Ok(())
    }

    fn fill_slab(&mut self, engine: &mut Engine, index: usize, column: usize) -> Result<()> {
        let (source, piece) = (&self.sources[index], self.weights.pieces.last_mut().expect("just added"));
        let in_piece = self.done - piece.first_column;
        let count = source.slab_columns().min(source.n - column).min(piece.columns - in_piece);
        engine.require_room(source.scratch_bytes(count))?;
        let (sections, packed) = (piece.sections(), self.packer.pack(source, column..column + count, piece)?);
        for (section, words) in Section::ALL.into_iter().zip(packed).filter(|(_, words)| !words.is_empty()) {
            let is_scaled = piece.has_scaled_halves && piece.encoding.has_floats_in(section);
            if is_scaled && !scale_halves(bytemuck::cast_slice_mut(words)) {
                // One of them is too large for that, so the piece starts again without it.
                (piece.has_scaled_halves, self.done) = (false, piece.first_column);
                return Ok(());
            }
            let offset = sections[section].start + in_piece / PANEL * sections[section].panel_bytes;
            engine.backend.write(piece.buffer, offset, bytemuck::cast_slice(words));
        }
        self.done += count;
        Ok(())
    }
}
