//! What the 8-bit products share: dot products of words of four signed bytes, and the slabs that hold those.

use cubecl::prelude::*;
use webgemm_abi::kernels::variants::DotTile;

use crate::lanes::{I4, U4, four, ints};

/// A dot product with this sums the bytes of a word.
pub const ONES: u32 = 0x0101_0101;

/// CubeCL cannot emit `dot4I8Packed`. The step after emission puts it in the place of this placeholder.
#[cube]
fn dot(a: u32, b: u32) -> i32 {
    i32::reinterpret((a ^ b).reverse_bits())
}

/// The dot product of the signed bytes of `a` with those of each lane of `b`.
#[cube]
pub fn dots(a: u32, b: U4, #[comptime] packed_dot: bool) -> I4 {
    let mut sums = I4::new(0);
    if comptime!(packed_dot) {
        sums = four::<i32>(
            dot(a, b.extract(0usize)),
            dot(a, b.extract(1usize)),
            dot(a, b.extract(2usize)),
            dot(a, b.extract(3usize)),
        );
    } else {
        #[unroll]
        for byte in 0..4u32 {
            let shift = comptime!(24 - 8 * byte);
            sums += I4::new(i32::reinterpret(a << shift) >> 24) * (ints(b << U4::new(shift)) >> I4::new(24));
        }
    }
    sums
}

/// `sums`, plus sixteen bytes of a row of A times four columns of B, whose four words start at `first` in `b`.
#[cube]
pub fn add_dots(sums: I4, a: U4, b: &Array<U4>, #[comptime] first: usize, #[comptime] packed_dot: bool) -> I4 {
    let mut total = sums;
    #[unroll]
    for word in 0..4usize {
        total += dots(a.extract(word), b[comptime!(first + word)], packed_dot);
    }
    total
}

/// The quad of each operand that a unit brings to the slabs.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Staging {
    /// Sixteen bytes of a row of A: the first or the second half of a slab.
    pub row: u32,
    pub half: u32,
    /// One of the slab's eight words of each of four columns of B.
    pub word: u32,
    pub quad: u32,
    /// Their places in the slabs.
    pub a_place: usize,
    pub b_place: usize,
}

#[cube]
impl Staging {
    /// Sixteen neighbours take one panel of weights, which is adjacent memory.
    pub fn of_unit(#[comptime] tile: DotTile) -> Staging {
        let unit = UNIT_POS_X;
        let (row, half, word, quad) = (unit / 2, unit % 2, unit / 2 % 8, unit / 16 * 2 + unit % 2);
        let a_place = (half * comptime!(tile.a_pitch() as u32) + row) as usize;
        let b_place = (word * comptime!(tile.b_pitch() as u32) + quad) as usize;
        Staging { row, half, word, quad, a_place, b_place }
    }
}

/// The eight words that a slab of B has of one quad of columns.
#[cube]
pub fn columns_of(b_slab: &Shared<[U4]>, quad: u32, #[comptime] tile: DotTile) -> Array<U4> {
    let mut words = Array::<U4>::new(8usize);
    #[unroll]
    for word in 0..8usize {
        words[word] = b_slab[(quad + comptime!((word * tile.b_pitch()) as u32)) as usize];
    }
    words
}
