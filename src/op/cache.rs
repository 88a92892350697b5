//! Key-value caches: how they lie in memory, and the work of appending to one.

use super::operand::Operand;
use super::rope::Rotation;
use crate::codes::PANEL;

/// A cache has room for whole blocks of this many positions.
pub const CACHE_BLOCK: usize = PANEL * PANEL;

/// One buffer holds a plane for each head of each sequence, and a plane holds both its keys and its values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CacheLayout {
    pub batch: usize,
    pub heads: usize,
    pub capacity: usize,
    pub head_size: usize,
    /// In panels, each block is its keys and then its values, each laid out as the right side of its product, so that
    /// attention reads one stream. Otherwise a plane is a row for each key, and then a row for each value.
    pub is_in_panels: bool,
}

/// Which half of a cache.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Keys,
    Values,
}

impl CacheLayout {
    pub fn planes(&self) -> usize {
        self.batch * self.heads
    }

    /// The elements of a key or a value, with its padding.
    pub fn pitch(&self) -> usize {
        self.head_size.next_multiple_of(PANEL)
    }

    pub fn plane_len(&self) -> usize {
        2 * self.capacity.next_multiple_of(CACHE_BLOCK) * self.pitch()
    }

    /// Where a side starts in its plane, and its strides along: the blocks, the eights of positions in a block, those
    /// positions, the eights of elements in a head, and those elements.
    pub fn strides(&self, side: Side) -> (usize, [usize; 5]) {
        let (pitch, block) = (self.pitch(), CACHE_BLOCK * self.pitch());
        let rows = [block, PANEL * pitch, pitch, PANEL, 1];
        match (self.is_in_panels, side) {
            (false, Side::Keys) => (0, rows),
            (false, Side::Values) => (self.plane_len() / 2, rows),
            (true, Side::Keys) => (0, [2 * block, PANEL * pitch, 1, PANEL * PANEL, PANEL]),
            (true, Side::Values) => (block, [2 * block, PANEL * PANEL, PANEL, CACHE_BLOCK * PANEL, 1]),
        }
    }
}

/// Adds keys and values to a cache, in place.
#[derive(Clone, Copy, Debug)]
pub struct Append {
    /// The whole buffer.
    pub cache: Operand,
    pub layout: CacheLayout,
    /// The positions that it holds before. In a recording, each replay sets this anew.
    pub past: usize,
    pub tokens: usize,
    /// Each has strides for the batch, the heads, the tokens and the elements.
    pub k: Operand,
    pub v: Operand,
    /// The keys are turned by it first.
    pub rotation: Option<Rotation>,
}

impl Append {
    /// The positions that the cache holds afterwards.
    pub fn length(&self) -> usize {
        self.past + self.tokens
    }

    /// The elements that it stores.
    pub fn count(&self) -> usize {
        2 * self.layout.planes() * self.tokens * self.layout.pitch()
    }

    pub fn operands_mut(&mut self) -> impl Iterator<Item = &mut Operand> {
        let frequencies = self.rotation.as_mut().map(|rotation| &mut rotation.frequencies);
        [&mut self.cache, &mut self.k, &mut self.v].into_iter().chain(frequencies)
    }
}
