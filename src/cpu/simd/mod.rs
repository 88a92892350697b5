//! A thin layer over 128-bit vectors. Without SIMD128, and natively, the same operations run lane by lane.
#![allow(unsafe_code)]

#[cfg(not(target_feature = "simd128"))]
mod scalar;
#[cfg(target_feature = "simd128")]
mod wasm;

#[cfg(not(target_feature = "simd128"))]
pub use scalar::V;
#[cfg(target_feature = "simd128")]
pub use wasm::V;

pub const SIGN: u32 = 1 << 31;

/// A constant in every lane. It is loaded whole from memory, in one instruction: V8 rebuilds a `v128.const` from
/// integer registers each time that a loop reaches it, and takes two for a broadcast.
macro_rules! constant {
    ($value:expr) => {
        $crate::cpu::simd::opaque(bytemuck::cast_ref(const { &[$value; 4] }))
    };
}

/// Repeats `body` for each of four steps, whatever LLVM thinks of its length.
macro_rules! four_times {
    ($step:ident => $body:block) => {
        $crate::cpu::simd::four_times!($step => $body, 0, 1, 2, 3)
    };
    ($step:ident => $body:block, $($value:literal),*) => {
        $({
            let $step: usize = $value;
            $body
        })*
    };
}

pub(crate) use {constant, four_times};

impl V {
    pub const ZERO: Self = Self::from_lanes([0; 4]);
    pub const LANE_INDICES: Self = Self::from_lanes([0, 1, 2, 3]);

    #[inline(always)]
    pub const fn from_lanes(lanes: [u32; 4]) -> Self {
        // SAFETY: both are 16 bytes of plain data.
        unsafe { std::mem::transmute(lanes) }
    }

    #[inline(always)]
    pub fn lanes(self) -> [u32; 4] {
        bytemuck::cast(self)
    }

    #[inline(always)]
    pub fn float(value: f32) -> Self {
        Self::splat(value.to_bits())
    }

    /// The first lane, as a float.
    #[inline(always)]
    pub fn first(self) -> f32 {
        f32::from_bits(self.lanes()[0])
    }

    /// A mask of the first `count` lanes.
    #[inline(always)]
    pub fn leading(count: usize) -> Self {
        Self::splat(count as u32).igt(Self::LANE_INDICES)
    }

    /// Combines the four lanes, leaving the result in each.
    #[inline(always)]
    pub fn across(self, combine: impl Fn(Self, Self) -> Self) -> Self {
        let pairs = combine(self, self.swap_halves());
        combine(pairs, pairs.swap_neighbours())
    }

    #[inline(always)]
    pub fn transpose([a, b, c, d]: [Self; 4]) -> [Self; 4] {
        let ([ac0, ac1], [bd0, bd1]) = (a.interleave(c), b.interleave(d));
        let ([w, x], [y, z]) = (ac0.interleave(bd0), ac1.interleave(bd1));
        [w, x, y, z]
    }
}

pub fn words(vectors: &[V]) -> &[u32] {
    bytemuck::cast_slice(vectors)
}

pub fn words_mut(vectors: &mut [V]) -> &mut [u32] {
    bytemuck::cast_slice_mut(vectors)
}

/// The vectors that cover `len` words from `at` on. The last may reach past them.
#[inline(always)]
pub fn vectors(words: &[u32], at: usize, len: usize) -> &[V] {
    bytemuck::cast_slice(&words[at..][..len.next_multiple_of(4)])
}

#[inline(always)]
pub fn vectors_mut(words: &mut [u32], at: usize, len: usize) -> &mut [V] {
    bytemuck::cast_slice_mut(&mut words[at..][..len.next_multiple_of(4)])
}

/// Reads a vector in program order. Left free, LLVM moves the loads of a micro-kernel to where registers run out.
///
/// # Safety
/// `at` must be valid for reads.
#[inline(always)]
pub unsafe fn load_in_order(at: *const V) -> V {
    // SAFETY: the caller's promise.
    unsafe { V::load_volatile(at) }
}

/// Loads four words unseen by LLVM, which would fold a constant, or turn a copying loop into `memory.copy`.
#[inline(always)]
pub fn opaque(words: &[u32; 4]) -> V {
    // SAFETY: a `V` has the size and alignment of four words.
    unsafe { load_in_order(words.as_ptr().cast()) }
}

/// Copies a run of words, in fewer instructions than `memory.copy` takes to start.
#[inline(always)]
pub fn copy_run(from: &[u32], into: &mut [u32]) {
    /// Copies `N` vectors a turn. The last turn may overlap the one before it.
    #[inline(always)]
    unsafe fn copy<const N: usize>(mut from: *const V, mut into: *mut V, len: usize) {
        // SAFETY: the caller promises `len` words at both addresses, and at least `N` vectors.
        unsafe {
            let (last_from, last_into) = (from.byte_add(4 * len).sub(N), into.byte_add(4 * len).sub(N));
            while from < last_from {
                (0..N).for_each(|i| *into.add(i) = load_in_order(from.add(i)));
                (from, into) = (from.add(N), into.add(N));
            }
            (0..N).for_each(|i| *last_into.add(i) = load_in_order(last_from.add(i)));
        }
    }
    let (len, from) = (into.len(), &from[..into.len()]);
    // SAFETY: both are `len` words long.
    unsafe {
        match len {
            16.. => copy::<4>(from.as_ptr().cast(), into.as_mut_ptr().cast(), len),
            4.. => copy::<1>(from.as_ptr().cast(), into.as_mut_ptr().cast(), len),
            _ => into.iter_mut().zip(from).for_each(|(to, from)| *to = std::ptr::read_volatile(from)),
        }
    }
}
