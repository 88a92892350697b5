//! Vectors on SIMD128, and on relaxed SIMD where the build has it.

use std::arch::wasm32::*;

/// Four 32-bit lanes. It is aligned as one lane is, so a slice of these may start at any element.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub struct V(v128);

// SAFETY: 16 bytes with no padding, of which every pattern is valid.
unsafe impl bytemuck::Zeroable for V {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for V {}

macro_rules! methods {
    ($($name:ident($($other:ident)?) = $instruction:expr;)*) => {
        impl V { $(
            #[inline(always)]
            pub fn $name(self $(, $other: Self)?) -> Self { Self($instruction(self.0 $(, $other.0)?)) }
        )* }
    };
}

methods! {
    fadd(b) = f32x4_add;
    fsub(b) = f32x4_sub;
    fmul(b) = f32x4_mul;
    fdiv(b) = f32x4_div;
    fmin(b) = f32x4_min;
    fmax(b) = f32x4_max;
    at_most(b) = f32x4_pmin;
    at_least(b) = f32x4_pmax;
    flt(b) = f32x4_lt;
    feq(b) = f32x4_eq;
    fne(b) = f32x4_ne;
    sqrt() = f32x4_sqrt;
    floor() = f32x4_floor;
    ceil() = f32x4_ceil;
    nearest() = f32x4_nearest;
    int_to_float() = f32x4_convert_i32x4;
    uint_to_float() = f32x4_convert_u32x4;
    float_to_int() = i32x4_trunc_sat_f32x4;
    float_to_uint() = u32x4_trunc_sat_f32x4;
    iadd(b) = i32x4_add;
    isub(b) = i32x4_sub;
    imul(b) = i32x4_mul;
    imin(b) = i32x4_min;
    imax(b) = i32x4_max;
    igt(b) = i32x4_gt;
    ieq(b) = i32x4_eq;
    iabs() = i32x4_abs;
    and(b) = v128_and;
    or(b) = v128_or;
    xor(b) = v128_xor;
    and_not(b) = v128_andnot;
    swap_halves() = |a| i32x4_shuffle::<2, 3, 0, 1>(a, a);
    swap_neighbours() = |a| i32x4_shuffle::<1, 0, 3, 2>(a, a);

    swap_middle() = |a| i32x4_shuffle::<0, 2, 1, 3>(a, a);
    even_lanes(b) = i32x4_shuffle::<0, 2, 4, 6>;
    add_bytes(b) = i8x16_add;
    even_bytes() = |a| i16x8_shr(i16x8_shl(a, 8), 8);
    odd_bytes() = |a| i16x8_shr(a, 8);
    narrow_ints(b) = i16x8_narrow_i32x4;
    narrow_shorts(b) = i8x16_narrow_i16x8;
    dot_pairs(b) = i32x4_dot_i16x8;
}

#[cfg(target_feature = "relaxed-simd")]
methods! {
    dot_bytes_short(b) = i16x8_relaxed_dot_i8x16_i7x16;
    add_shorts(b) = i16x8_add;
    sum_short_pairs() = i32x4_extadd_pairwise_i16x8;
}

impl V {
    #[inline(always)]
    pub fn splat(bits: u32) -> Self {
        Self(u32x4_splat(bits))
    }

    #[inline(always)]
    pub fn madd(self, b: Self, c: Self) -> Self {
        #[cfg(target_feature = "relaxed-simd")]
        return Self(f32x4_relaxed_madd(self.0, b.0, c.0));
        #[cfg(not(target_feature = "relaxed-simd"))]
        self.fmul(b).fadd(c)
    }

    /// Adds the products of signed bytes with `b`'s bytes. How those above 127 are read is up to the machine.
    #[cfg(target_feature = "relaxed-simd")]
    #[inline(always)]
    pub fn dot_bytes(self, b: Self, sums: Self) -> Self {
        Self(i32x4_relaxed_dot_i8x16_i7x16_add(self.0, b.0, sums.0))
    }

    #[inline(always)]
    pub fn select(self, then: Self, otherwise: Self) -> Self {
        #[cfg(target_feature = "relaxed-simd")]
        return Self(i32x4_relaxed_laneselect(then.0, otherwise.0, self.0));
        #[cfg(not(target_feature = "relaxed-simd"))]
        Self(v128_bitselect(then.0, otherwise.0, self.0))
    }

    #[inline(always)]
    pub fn shift_left(self, bits: u32) -> Self {
        Self(i32x4_shl(self.0, bits))
    }

    #[inline(always)]
    pub fn shift_right(self, bits: u32) -> Self {
        Self(u32x4_shr(self.0, bits))
    }

    #[inline(always)]
    pub fn shift_signed(self, bits: u32) -> Self {
        Self(i32x4_shr(self.0, bits))
    }

    #[inline(always)]
    pub fn any(self) -> bool {
        v128_any_true(self.0)
    }

    #[inline(always)]
    pub fn interleave(self, b: Self) -> [Self; 2] {
        [Self(i32x4_shuffle::<0, 4, 1, 5>(self.0, b.0)), Self(i32x4_shuffle::<2, 6, 3, 7>(self.0, b.0))]
    }

    /// Has this value computed here. Left free, LLVM moves the arithmetic of an unrolled loop after all of its loads,
    /// and registers run out. The build removes the call once the optimisers are done.
    #[inline(always)]
    pub fn pinned(self) -> Self {
        #[inline(never)]
        #[expect(improper_ctypes_definitions, reason = "Rust's own convention passes a vector through memory")]
        extern "C" fn pin_vector(vector: v128) {
            std::hint::black_box(vector);
        }
        pin_vector(self.0);
        self
    }

    #[inline(always)]
    pub(super) unsafe fn load_volatile(at: *const Self) -> Self {
        // SAFETY: the caller vouches for the address, and wasm allows a `V` to be read at any alignment.
        unsafe { at.read_volatile() }
    }
}
